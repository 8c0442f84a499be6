//! How one number is stored. `gpu/helpers.cu` repeats `encode` and `decode` for the device.

use model::problem::DataType;

/// The device's helper kernels know these by their numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub enum Element {
    Double = 0,
    Float = 1,
    Half = 2,
    Bf16 = 3,
    E4m3 = 4,
    E5m2 = 5,
    Int8 = 6,
    Int32 = 7,
}

/// The fields of a floating-point type that is narrower than a float.
#[derive(Clone, Copy)]
struct Narrow {
    exponent_bits: u32,
    fraction_bits: u32,
}

const HALF: Narrow = Narrow::new(5, 10);
const BF16: Narrow = Narrow::new(8, 7);
const E4M3: Narrow = Narrow::new(4, 3);
const E5M2: Narrow = Narrow::new(5, 2);

impl Element {
    /// `None` for the types that the harness cannot fill or read.
    pub fn of(kind: &DataType) -> Option<Self> {
        match kind {
            DataType::Double => Some(Self::Double),
            // tf32 is a way to multiply floats, not to store them.
            DataType::Float | DataType::Tf32 => Some(Self::Float),
            DataType::Half => Some(Self::Half),
            DataType::Bf16 => Some(Self::Bf16),
            DataType::Fp8 => Some(Self::E4m3),
            DataType::Bf8 => Some(Self::E5m2),
            DataType::Int8 => Some(Self::Int8),
            DataType::Int32 => Some(Self::Int32),
            _ => None,
        }
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::Double => 8,
            Self::Float | Self::Int32 => 4,
            Self::Half | Self::Bf16 => 2,
            Self::E4m3 | Self::E5m2 | Self::Int8 => 1,
        }
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::Int8 | Self::Int32)
    }

    /// The greatest relative error of rounding to the nearest value; 0 for integers.
    pub fn roundoff(self) -> f64 {
        let significant_bits = match self {
            Self::Double => 53,
            Self::Float => 24,
            Self::Half => 11,
            Self::Bf16 => 8,
            Self::E4m3 => 4,
            Self::E5m2 => 3,
            Self::Int8 | Self::Int32 => return 0.0,
        };
        power_of_two(-significant_bits)
    }

    /// The least positive value that keeps all its precision.
    pub fn smallest(self) -> f64 {
        match self {
            Self::Double => f64::MIN_POSITIVE,
            Self::Float | Self::Bf16 => f32::MIN_POSITIVE.into(),
            Self::Half | Self::E5m2 => power_of_two(-14),
            Self::E4m3 => power_of_two(-6),
            Self::Int8 | Self::Int32 => 1.0,
        }
    }

    pub fn largest(self) -> f64 {
        match self {
            Self::Double => f64::MAX,
            Self::Float => f32::MAX.into(),
            Self::Half => half::f16::MAX.into(),
            Self::Bf16 => half::bf16::MAX.into(),
            Self::E4m3 => 448.0,
            Self::E5m2 => 57344.0,
            Self::Int8 => i8::MAX.into(),
            Self::Int32 => i32::MAX.into(),
        }
    }

    /// The bits of a value near this one, which must be in range.
    pub fn encode(self, value: f32) -> u64 {
        match self {
            // Fractions are scaled a little, which fills the low bits that a float leaves zero.
            Self::Double if value.fract() != 0.0 => (f64::from(value) * 0.999_999).to_bits(),
            Self::Double => f64::from(value).to_bits(),
            Self::Float => value.to_bits().into(),
            Self::Half => HALF.encode(value),
            Self::Bf16 => BF16.encode(value),
            Self::E4m3 => E4M3.encode(value),
            Self::E5m2 => E5M2.encode(value),
            Self::Int8 => (value as i8).cast_unsigned().into(),
            Self::Int32 => (value as i32).cast_unsigned().into(),
        }
    }

    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Self::Double => f64::from_bits(bits),
            Self::Float => f32::from_bits(bits as u32).into(),
            Self::Half => half::f16::from_bits(bits as u16).to_f64(),
            Self::Bf16 => half::bf16::from_bits(bits as u16).to_f64(),
            // e5m2 is the upper byte of a half.
            Self::E5m2 => half::f16::from_bits((bits as u16) << 8).to_f64(),
            Self::E4m3 => decode_e4m3(bits as u8),
            Self::Int8 => (bits as i8).into(),
            Self::Int32 => (bits as i32).into(),
        }
    }

    /// The bits of the element that `bytes` begins with.
    pub fn load(self, bytes: &[u8]) -> u64 {
        let mut bits = [0; 8];
        bits[..self.bytes()].copy_from_slice(&bytes[..self.bytes()]);
        u64::from_le_bytes(bits)
    }
}

impl Narrow {
    const fn new(exponent_bits: u32, fraction_bits: u32) -> Self {
        Self {
            exponent_bits,
            fraction_bits,
        }
    }

    /// Gives zero in place of a subnormal value, which some hardware would read as zero anyway.
    fn encode(self, value: f32) -> u64 {
        let dropped_bits = 23 - self.fraction_bits;
        let rounded = (value.abs().to_bits() + (1 << (dropped_bits - 1))) >> dropped_bits;
        let exponent_offset = (128 - (1 << (self.exponent_bits - 1))) << self.fraction_bits;
        if rounded < exponent_offset + (1 << self.fraction_bits) {
            return 0;
        }
        let sign = (value.to_bits() >> 31) << (self.exponent_bits + self.fraction_bits);
        (sign | (rounded - exponent_offset)).into()
    }
}

/// This type has no infinities, and only one NaN of each sign.
fn decode_e4m3(bits: u8) -> f64 {
    let exponent = i32::from((bits >> 3) & 15);
    let fraction = f64::from(bits & 7);
    let magnitude = match exponent {
        15 if fraction == 7.0 => f64::NAN,
        0 => fraction * power_of_two(-9),
        _ => (8.0 + fraction) * power_of_two(exponent - 10),
    };
    if bits < 128 { magnitude } else { -magnitude }
}

pub fn power_of_two(exponent: i32) -> f64 {
    2_f64.powi(exponent)
}

#[cfg(test)]
mod tests {
    use super::Element::*;

    #[test]
    fn eight_bit_floats_have_the_values_of_their_standard() {
        let known = [
            (E4m3, 0x38, 1.0),
            (E4m3, 0xfe, -448.0),
            (E4m3, 0x08, 0.015625),
            (E4m3, 0x01, 0.001953125),
            (E5m2, 0x3c, 1.0),
            (E5m2, 0xfb, -57344.0),
        ];
        for (element, bits, value) in known {
            assert_eq!(element.decode(bits), value);
        }
        assert!(E4m3.decode(0x7f).is_nan());
    }

    #[test]
    fn encoding_gives_the_nearest_value_or_zero() {
        let mut random = fastrand::Rng::with_seed(1);
        for element in [Float, Half, Bf16, E4m3, E5m2] {
            for _ in 0..2000 {
                let value = (random.f32() - 0.5) * 2_f32.powi(random.i32(-16..9));
                let found = element.decode(element.encode(value));
                let value = f64::from(value);
                let is_near = (found - value).abs() <= element.roundoff() * value.abs();
                let is_flushed = found == 0.0 && value.abs() < element.smallest();
                let is_least = found.abs() == element.smallest() && value.abs() < found.abs();
                assert!(is_near || is_flushed || is_least, "{element:?} {value}");
            }
        }
    }
}
