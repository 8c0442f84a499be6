//! One operand, at its address.

use crate::protocol::Place;
use model::number::Format;
use std::ops::Range;

/// Column-major matrices in a device's memory, stored back to back.
///
/// Its lengths count *units*. A unit is an element, or a byte where elements of 4 or 6 bits are packed along K.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Matrix {
    pub address: u64,
    pub rows: u64,
    pub columns: u64,
    /// From the start of one column to that of the next.
    pub leading: u64,
    /// How many matrices there are.
    pub batch: u64,
    pub format: Format,
}

impl Matrix {
    pub fn vector(address: u64, length: u64, format: Format) -> Self {
        Self {
            address,
            rows: length,
            columns: 1,
            leading: length,
            batch: 1,
            format,
        }
    }

    /// The bytes of a unit.
    pub fn width(&self) -> usize {
        self.format.bits().div_ceil(8) as usize
    }

    /// From the start of one matrix to that of the next.
    pub fn stride(&self) -> u64 {
        self.leading.saturating_mul(self.columns)
    }

    /// The bytes of one column, without its padding.
    pub fn column_bytes(&self) -> usize {
        self.rows as usize * self.width()
    }

    /// The bytes from the start of one column to that of the next.
    pub fn pitch(&self) -> usize {
        self.leading as usize * self.width()
    }

    /// The bytes from the first unit to the end of the last.
    pub fn span(&self) -> usize {
        self.pitch() * (self.columns * self.batch - 1) as usize + self.column_bytes()
    }

    /// With all its padding. In floating point, because absurd sizes overflow an integer.
    pub fn stored_bytes(&self) -> f64 {
        self.leading as f64 * self.columns as f64 * self.batch as f64 * self.width() as f64
    }

    /// The place of the unit at this offset.
    pub fn place_of(&self, offset: u64) -> Place {
        Place {
            row: offset % self.leading,
            column: offset / self.leading % self.columns,
            batch: offset / self.stride(),
        }
    }

    /// The matrix of this number, which is the only one if all share it.
    pub fn nth(&self, number: u64) -> Self {
        Self {
            batch: 1,
            ..self.advanced(number % self.batch * self.stride())
        }
    }

    pub fn rows_in(&self, rows: Range<u64>) -> Self {
        Self {
            rows: rows.end - rows.start,
            ..self.advanced(rows.start)
        }
    }

    pub fn columns_in(&self, columns: Range<u64>) -> Self {
        Self {
            columns: columns.end - columns.start,
            ..self.advanced(columns.start * self.leading)
        }
    }

    fn advanced(&self, units: u64) -> Self {
        Self {
            address: self.address + units * self.width() as u64,
            ..*self
        }
    }
}

/// The code that `bytes` hold, which are those of one unit.
pub fn load(bytes: &[u8]) -> u64 {
    let mut code = [0; 8];
    code[..bytes.len()].copy_from_slice(bytes);
    u64::from_le_bytes(code)
}

/// Fills whatever should not be read, and D before a call. Repeated, it is NaN in every format that has one, so
/// that it spoils a result even when it is multiplied by zero.
pub fn blank_byte(format: Format) -> u8 {
    format.nan().map_or(0x7f, |code| (code as u8) | 0x80)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_blank_is_nan_wherever_there_is_one() {
        use Format::*;
        for format in [
            Double, Float, Half, Bf16, E4m3, E5m2, E4m3Fnuz, E5m2Fnuz, E8m0,
        ] {
            assert!(
                format.decode(load(&[blank_byte(format); 8])).is_nan(),
                "{format:?}"
            );
        }
    }
}
