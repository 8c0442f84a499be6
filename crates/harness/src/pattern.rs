//! An operand's values, as a function of their place. Nothing is kept: to see whether an input was changed,
//! its values are worked out again. `gpu/helpers.cu` repeats these types and functions for the device.

use super::element::Element;

/// Fills whatever should not be read, and D before a call. In every type it gives NaN or the largest values.
pub const BLANK: u8 = 0x7f;

/// Column-major matrices in a device's memory, stored back to back.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub struct Matrix {
    pub address: u64,
    pub rows: u64,
    pub columns: u64,
    /// The elements from the start of one column to that of the next.
    pub leading: u64,
    /// How many matrices there are.
    pub batch: u64,
    pub element: Element,
}

impl Matrix {
    pub fn vector(address: u64, length: u64, element: Element) -> Self {
        Self {
            address,
            rows: length,
            columns: 1,
            leading: length,
            batch: 1,
            element,
        }
    }

    /// The elements from the start of one matrix to that of the next.
    pub fn stride(&self) -> u64 {
        self.leading * self.columns
    }

    /// The bytes of one column, without its padding.
    pub fn column_bytes(&self) -> usize {
        self.rows as usize * self.element.bytes()
    }

    /// The bytes from the start of one column to that of the next.
    pub fn pitch(&self) -> usize {
        self.leading as usize * self.element.bytes()
    }

    /// The bytes from the first element to the end of the last.
    pub fn span(&self) -> usize {
        self.pitch() * (self.columns * self.batch - 1) as usize + self.column_bytes()
    }
}

/// Sorts the rows or columns of an operand into a few classes, whose members hold the same values.
#[derive(Debug, Clone, Copy)]
#[repr(C)]
pub struct Classes {
    seed: u32,
    /// A power of two, or 0 where each index is a class of its own.
    count: u32,
}

impl Classes {
    pub const NONE: Self = Self { seed: 0, count: 0 };
    pub const ONE: Self = Self { seed: 0, count: 1 };

    pub fn new(seed: u32, count: u32) -> Self {
        assert!(count.is_power_of_two());
        Self { seed, count }
    }

    /// 0 for [`Self::NONE`].
    pub fn count(self) -> u32 {
        self.count
    }

    /// Each aligned run of `count` indices has every class once, in an order of its own. So neighbours always
    /// differ, and a kernel that mixes up distant indices is unlikely to meet the same values there.
    pub fn of(self, index: u32) -> u32 {
        if self.count == 0 {
            return index;
        }
        let order = mix(self.seed.wrapping_add(index >> self.count.trailing_zeros()));
        index.wrapping_mul(order | 1).wrapping_add(order >> 16) & (self.count - 1)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub enum Values {
    /// Every byte is [`BLANK`].
    Blank = 0,
    /// From -1 to 1.
    Uniform = 1,
    /// -1 or 1.
    Signs = 2,
    /// From 0.5 to 0.875, so that a scale that is left out always shows.
    Factors = 3,
}

/// The outer index of an element is its row in op(A), C or D, and its column in op(B).
/// The inner index is the other one: the step of K, or the column of C.
#[derive(Debug, Clone, Copy)]
#[repr(C)]
pub struct Pattern {
    pub element: Element,
    pub values: Values,
    pub seed: u32,
    /// Multiplies every value.
    pub amplitude: f32,
    /// At each inner index, one outer class in this many is not zero. A power of two.
    pub thinning: u32,
    pub outer: Classes,
    pub inner: Classes,
    pub batch: Classes,
    /// Whether the outer index runs along the stored columns.
    pub is_transposed: bool,
}

impl Pattern {
    /// With no two rows alike.
    pub fn new(element: Element, values: Values, seed: u32) -> Self {
        Self {
            element,
            values,
            seed,
            amplitude: 1.0,
            thinning: 1,
            outer: Classes::NONE,
            inner: Classes::NONE,
            batch: Classes::NONE,
            is_transposed: false,
        }
    }

    pub fn blank(element: Element) -> Self {
        Self {
            outer: Classes::ONE,
            inner: Classes::ONE,
            batch: Classes::ONE,
            ..Self::new(element, Values::Blank, 0)
        }
    }

    /// The stored bits of the elements that are in these three classes.
    pub fn bits(&self, batch: u32, outer: u32, inner: u32) -> u64 {
        let step = mix(self.seed.wrapping_add(batch.wrapping_mul(SPREAD)) ^ mix(inner));
        if outer.wrapping_add(step) & (self.thinning - 1) != 0 {
            return 0;
        }
        let random = mix(step.wrapping_add(outer.wrapping_mul(SPREAD)));
        let value = match self.values {
            Values::Blank => return blank_bits(self.element),
            Values::Uniform => random.cast_signed() as f32 / 2_147_483_648.0,
            Values::Signs if random >> 31 == 0 => 1.0,
            Values::Signs => -1.0,
            Values::Factors => 0.5 + (random >> 16) as f32 * (3.0 / 524_288.0),
        };
        self.element.encode(value * self.amplitude)
    }

    pub fn value(&self, batch: u32, outer: u32, inner: u32) -> f64 {
        self.element.decode(self.bits(batch, outer, inner))
    }

    /// The root mean square of the values that are not thinned out.
    pub fn typical(&self) -> f64 {
        let amplitude = f64::from(self.amplitude);
        match self.values {
            Values::Uniform => amplitude / 3_f64.sqrt(),
            Values::Blank | Values::Signs | Values::Factors => amplitude,
        }
    }
}

pub fn blank_bits(element: Element) -> u64 {
    element.load(&[BLANK; 8])
}

/// An odd number with no pattern in its bits, by which consecutive numbers are spread apart.
const SPREAD: u32 = 0x9e37_79b9;

/// MurmurHash3's finaliser: each bit of the input decides every bit of the result.
fn mix(mut bits: u32) -> u32 {
    bits = (bits ^ (bits >> 16)).wrapping_mul(0x85eb_ca6b);
    bits = (bits ^ (bits >> 13)).wrapping_mul(0xc2b2_ae35);
    bits ^ (bits >> 16)
}
