//! How one number is stored.

/// A way to store a number in a few bits. Its *code* is those bits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Double,
    Float,
    Half,
    Bf16,
    E4m3,
    E5m2,
    E4m3Fnuz,
    E5m2Fnuz,
    E2m3,
    E3m2,
    E2m1,
    /// A power of two, with no sign and no zero.
    E8m0,
    Int4,
    Uint4,
    Int8,
    Uint8,
    Int32,
}

/// A binary floating-point format: a sign, an exponent and a fraction, with subnormal values.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub struct Float {
    pub exponent_bits: u32,
    pub fraction_bits: u32,
    pub bias: i32,
    pub specials: Specials,
}

/// Which codes are no finite number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub enum Specials {
    None = 0,
    /// Those of the highest exponent: infinity, and then NaNs.
    Ieee = 1,
    /// The highest of each sign is NaN.
    HighestIsNan = 2,
    /// What would be the negative zero is NaN.
    NegativeZeroIsNan = 3,
}

const E8M0_BIAS: i32 = 127;

impl Format {
    /// `None` for the integers and for E8M0.
    #[inline]
    pub fn float(self) -> Option<Float> {
        let (exponent_bits, fraction_bits, bias, specials) = match self {
            Self::Double => (11, 52, 1023, Specials::Ieee),
            Self::Float => (8, 23, 127, Specials::Ieee),
            Self::Half => (5, 10, 15, Specials::Ieee),
            Self::Bf16 => (8, 7, 127, Specials::Ieee),
            Self::E4m3 => (4, 3, 7, Specials::HighestIsNan),
            Self::E5m2 => (5, 2, 15, Specials::Ieee),
            Self::E4m3Fnuz => (4, 3, 8, Specials::NegativeZeroIsNan),
            Self::E5m2Fnuz => (5, 2, 16, Specials::NegativeZeroIsNan),
            Self::E2m3 => (2, 3, 1, Specials::None),
            Self::E3m2 => (3, 2, 3, Specials::None),
            Self::E2m1 => (2, 1, 1, Specials::None),
            Self::E8m0 | Self::Int4 | Self::Uint4 | Self::Int8 | Self::Uint8 | Self::Int32 => {
                return None;
            }
        };
        Some(Float {
            exponent_bits,
            fraction_bits,
            bias,
            specials,
        })
    }

    #[inline]
    pub fn bits(self) -> u32 {
        match (self, self.float()) {
            (_, Some(float)) => 1 + float.exponent_bits + float.fraction_bits,
            (Self::Int4 | Self::Uint4, _) => 4,
            (Self::Int32, _) => 32,
            _ => 8,
        }
    }

    pub fn is_integer(self) -> bool {
        self.float().is_none() && self != Self::E8m0
    }

    fn is_signed(self) -> bool {
        !matches!(self, Self::E8m0 | Self::Uint4 | Self::Uint8)
    }

    /// The greatest relative error of rounding to the nearest normal value; 0 for integers.
    pub fn roundoff(self) -> f64 {
        match self.float() {
            Some(float) => power_of_two(-1 - float.fraction_bits as i32),
            None if self == Self::E8m0 => 0.5,
            None => 0.0,
        }
    }

    /// The least positive value that keeps all its precision.
    pub fn smallest(self) -> f64 {
        match self.float() {
            Some(float) => power_of_two(1 - float.bias),
            None if self == Self::E8m0 => power_of_two(-E8M0_BIAS),
            None => 1.0,
        }
    }

    #[inline]
    pub fn largest(self) -> f64 {
        self.decode(match self.float() {
            Some(float) => float.largest_code(),
            None if self == Self::E8m0 => 0xfe,
            None => (1 << (self.bits() - u32::from(self.is_signed()))) - 1,
        })
    }

    /// A code that is no number, if there is one.
    pub fn nan(self) -> Option<u64> {
        let Some(float) = self.float() else {
            return (self == Self::E8m0).then_some(0xff);
        };
        match float.specials {
            Specials::None => None,
            Specials::Ieee | Specials::HighestIsNan => Some(float.sign() - 1),
            Specials::NegativeZeroIsNan => Some(float.sign()),
        }
    }

    /// Ignores the bits above the format's own.
    #[inline]
    pub fn decode(self, code: u64) -> f64 {
        let unused = 64 - self.bits();
        let code = code << unused >> unused;
        match (self, self.float()) {
            (Self::Double, _) => f64::from_bits(code),
            (_, Some(float)) => float.decode(code),
            (Self::E8m0, _) if code == 0xff => f64::NAN,
            (Self::E8m0, _) => power_of_two(code as i32 - E8M0_BIAS),
            _ if self.is_signed() => ((code << unused).cast_signed() >> unused) as f64,
            _ => code as f64,
        }
    }

    /// The code of the nearest finite value, with ties to even. NaN gives 0 in a format that has none.
    #[inline]
    pub fn encode(self, value: f64) -> u64 {
        if value.is_nan() {
            return self.nan().unwrap_or(0);
        }
        let largest = self.largest();
        match (self, self.float()) {
            (Self::Double, _) => value.clamp(-largest, largest).to_bits(),
            (_, Some(float)) => float.encode(value.clamp(-largest, largest)),
            (Self::E8m0, _) => {
                // Half of the way to the next power of two is 1.5, which 4/3 takes there.
                let value = value.clamp(self.smallest(), largest);
                (exponent_of(value / 0.75) + E8M0_BIAS) as u64
            }
            _ => {
                let least = if self.is_signed() {
                    -largest - 1.0
                } else {
                    0.0
                };
                let whole = value.clamp(least, largest).round_ties_even() as i64;
                whole.cast_unsigned() & ((1 << self.bits()) - 1)
            }
        }
    }
}

impl Float {
    fn sign(self) -> u64 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    fn largest_code(self) -> u64 {
        let specials = match self.specials {
            Specials::Ieee => 1 << self.fraction_bits,
            Specials::HighestIsNan => 1,
            Specials::None | Specials::NegativeZeroIsNan => 0,
        };
        self.sign() - 1 - specials
    }

    #[inline]
    fn decode(self, code: u64) -> f64 {
        let unsigned = code & (self.sign() - 1);
        let magnitude = match self.specials {
            Specials::NegativeZeroIsNan if code == self.sign() => f64::NAN,
            Specials::Ieee if unsigned == self.largest_code() + 1 => f64::INFINITY,
            _ if unsigned > self.largest_code() => f64::NAN,
            _ => {
                // Subnormal values have the steps of the lowest exponent, without its leading 1.
                let exponent = (unsigned >> self.fraction_bits).max(1);
                let steps = unsigned - ((exponent - 1) << self.fraction_bits);
                steps as f64 * power_of_two(exponent as i32 - self.bias - self.fraction_bits as i32)
            }
        };
        if code == unsigned {
            magnitude
        } else {
            -magnitude
        }
    }

    /// `value` is in range.
    #[inline]
    fn encode(self, value: f64) -> u64 {
        let exponent = exponent_of(value).max(1 - self.bias);
        let steps = value.abs() * power_of_two(self.fraction_bits as i32 - exponent);
        // A value that is rounded up to the next power of two carries into the exponent.
        let below = ((exponent + self.bias - 1) as u64) << self.fraction_bits;
        let unsigned = below + steps.round_ties_even() as u64;
        let has_sign = unsigned != 0 || self.specials != Specials::NegativeZeroIsNan;
        if value.is_sign_negative() && has_sign {
            unsigned | self.sign()
        } else {
            unsigned
        }
    }
}

/// For exponents from -1022 to 1023.
#[inline]
pub fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

fn exponent_of(value: f64) -> i32 {
    (value.abs().to_bits() >> 52) as i32 - 1023
}
