//! What a comparison of D with its right answer found. `gpu/helpers.cu` repeats this for the device.

use super::operand::{Matrix, Table};
use super::protocol::Place;

/// Of `Findings::worst`, these low bits hold the offset.
const OFFSET_BITS: u32 = 40;

/// What one element of D should be.
#[derive(Debug, Clone, Copy)]
#[repr(C)]
pub struct Cell {
    pub value: f64,
    /// The most that it may differ by; infinite where the value overflows D's type.
    pub allowance: f64,
    /// The root mean square of the error that the least exact of right kernels makes.
    pub typical_error: f64,
    /// The error of rounding `value` once to D's type.
    pub least_error: f64,
}

/// What every element of D should be.
pub type Expected = Table<Cell>;

/// One D in each of several sets of operands.
#[derive(Debug, Clone, Copy)]
pub struct Outputs {
    pub first: Matrix,
    pub count: u64,
    /// Each lies this many bytes below the one before.
    pub distance: u64,
    /// Whether only wrong elements are of interest, and not the errors of right ones.
    pub is_verdict_enough: bool,
}

impl From<Matrix> for Outputs {
    fn from(first: Matrix) -> Self {
        Self {
            first,
            count: 1,
            distance: 0,
            is_verdict_enough: false,
        }
    }
}

#[derive(Debug, Clone, Copy)]
#[repr(C)]
pub struct Findings {
    /// The elements whose error is beyond their allowance. The next three are kinds of them.
    pub wrong: u64,
    pub unwritten: u64,
    pub not_finite: u64,
    pub zero: u64,
    /// The least row, column and product of the batch that has a wrong element.
    pub first: [u64; 3],
    /// The greatest of each.
    pub last: [u64; 3],
    /// How far a wrong element lies, at most, from the nearer of D's last row and last column.
    pub depth: u64,
    /// The greatest share of an allowance, above its element's offset, so that one maximum finds both.
    worst: u64,
    /// Sums of squares: of the errors, of the errors in units of the typical one, of the right values, and of the
    /// errors of rounding those once.
    pub errors: f64,
    pub scaled_errors: f64,
    pub values: f64,
    pub least_errors: f64,
}

impl Findings {
    pub const NONE: Self = Self {
        wrong: 0,
        unwritten: 0,
        not_finite: 0,
        zero: 0,
        first: [u64::MAX; 3],
        last: [0; 3],
        depth: 0,
        worst: 0,
        errors: 0.0,
        scaled_errors: 0.0,
        values: 0.0,
        least_errors: 0.0,
    };

    /// Adds one element of D.
    pub fn note(&mut self, d: &Matrix, place: Place, cell: &Cell, found: f64, is_blank: bool) {
        if cell.allowance == f64::INFINITY {
            return;
        }
        let error = (found - cell.value).abs();
        let share = (error / cell.allowance).abs() as f32;
        let offset = place.batch * d.stride() + place.column * d.leading + place.row;
        // Positive floats are in the same order as their bits, and NaN comes last.
        let rank = u64::from(share.to_bits() >> 7);
        self.worst = self.worst.max((rank << OFFSET_BITS) | offset);
        let scaled_error = error / cell.typical_error;
        self.errors += error * error;
        self.scaled_errors += scaled_error * scaled_error;
        self.values += cell.value * cell.value;
        self.least_errors += cell.least_error * cell.least_error;
        if error <= cell.allowance {
            return;
        }
        let indices = [place.row, place.column, place.batch];
        self.merge(&Self {
            wrong: 1,
            unwritten: is_blank.into(),
            not_finite: (!is_blank && !found.is_finite()).into(),
            zero: (found == 0.0).into(),
            first: indices,
            last: indices,
            depth: (d.rows - 1 - place.row).min(d.columns - 1 - place.column),
            ..Self::NONE
        });
    }

    pub fn merge(&mut self, other: &Self) {
        self.wrong += other.wrong;
        self.unwritten += other.unwritten;
        self.not_finite += other.not_finite;
        self.zero += other.zero;
        for axis in 0..3 {
            self.first[axis] = self.first[axis].min(other.first[axis]);
            self.last[axis] = self.last[axis].max(other.last[axis]);
        }
        self.depth = self.depth.max(other.depth);
        self.worst = self.worst.max(other.worst);
        self.errors += other.errors;
        self.scaled_errors += other.scaled_errors;
        self.values += other.values;
        self.least_errors += other.least_errors;
    }

    /// The offset in D, in elements, of the one whose error is the greatest share of its allowance.
    pub fn worst_offset(&self) -> u64 {
        self.worst & ((1 << OFFSET_BITS) - 1)
    }

    /// NaN if that element is.
    pub fn worst_share(&self) -> f64 {
        f32::from_bits(((self.worst >> OFFSET_BITS) as u32) << 7).into()
    }

    pub fn relative_error(&self) -> f64 {
        (self.errors / self.values.max(f64::MIN_POSITIVE)).sqrt()
    }
}
