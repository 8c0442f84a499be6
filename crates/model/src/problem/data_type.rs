//! Element types, under all their usual names.

use crate::number::Format;
use serde::{Deserialize, Serialize};
use std::fmt;

/// Stored under rrperf's name for it. A type that only a vendor knows keeps the vendor's name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum DataType {
    Double,
    Float,
    Tf32,
    Half,
    Bf16,
    Fp8,
    Bf8,
    /// gfx942's own 8-bit types, whose exponent has another bias and which have no negative zero.
    Fp8Fnuz,
    Bf8Fnuz,
    Fp6,
    Bf6,
    Fp4,
    /// Two's complement.
    Int4,
    /// From 0 to 15, less a zero point for each scale.
    Uint4,
    Int8,
    Int32,
    Other(Box<str>),
}

/// Each type with its names, ours first.
static KNOWN: [(DataType, &str); 16] = [
    (DataType::Double, "double fp64 f64 float64 d 64f"),
    (DataType::Float, "float fp32 f32 float32 single s 32f"),
    (DataType::Tf32, "tf32 xf32 xfloat32 tfloat32 x"),
    (DataType::Half, "half fp16 f16 float16 h 16f"),
    (DataType::Bf16, "bf16 bfloat16 bfp16 b 16bf"),
    (
        DataType::Fp8,
        "fp8 f8 float8 e4m3 e4m3fn fp8_e4m3 float8_e4m3 float8_e4m3fn 8f_e4m3",
    ),
    (
        DataType::Bf8,
        "bf8 b8 bfloat8 e5m2 fp8_e5m2 float8_e5m2 8f_e5m2",
    ),
    (
        DataType::Fp8Fnuz,
        "fp8_fnuz f8_fnuz f8n float8_fnuz e4m3fnuz float8_e4m3fnuz 8f_e4m3_fnuz",
    ),
    (
        DataType::Bf8Fnuz,
        "bf8_fnuz b8n bfloat8_fnuz e5m2fnuz float8_e5m2fnuz 8f_e5m2_fnuz",
    ),
    (DataType::Fp6, "fp6 f6 float6 e2m3 6f_e2m3"),
    (DataType::Bf6, "bf6 b6 bfloat6 e3m2 6f_e3m2"),
    (DataType::Fp4, "fp4 f4 float4 e2m1 float4_e2m1fn_x2 4f_e2m1"),
    (DataType::Int4, "int4 i4 s4 4i"),
    (DataType::Uint4, "uint4 u4 4u"),
    (DataType::Int8, "int8 i8 8i"),
    (DataType::Int32, "int32 i32 i int 32i"),
];

/// What PyTorch, hipBLASLt, CUDA and HIP put before a type's name.
const PREFIXES: [&str; 6] = ["torch.", "c10::", "c_", "cuda_r_", "hip_r_", "r_"];

fn first_word(names: &str) -> &str {
    names.split_once(' ').map_or(names, |(first, _)| first)
}

impl DataType {
    /// Ignores case, the libraries' prefixes, and the `_r` that ROCm puts after a real type.
    pub fn known(name: &str) -> Option<Self> {
        let name = name.trim().to_ascii_lowercase();
        let name = PREFIXES
            .iter()
            .find_map(|prefix| name.strip_prefix(prefix))
            .unwrap_or(&name)
            .trim_end_matches("_r");
        KNOWN
            .iter()
            .find(|(_, names)| names.split(' ').any(|known| known == name))
            .map(|(kind, _)| kind.clone())
    }

    /// The type under which a device's peak for this one is listed.
    pub fn rated_as(&self) -> &Self {
        match self {
            Self::Fp8Fnuz => &Self::Fp8,
            Self::Bf8Fnuz => &Self::Bf8,
            other => other,
        }
    }

    /// The type in which products of this one are usually summed.
    pub fn accumulator(&self) -> Self {
        match self {
            Self::Double => Self::Double,
            Self::Int4 | Self::Uint4 | Self::Int8 => Self::Int32,
            _ => Self::Float,
        }
    }

    /// Whether inputs of this type usually give a result of it: floating point of 16 bits or more.
    pub fn holds_results(&self) -> bool {
        matches!(self, Self::Half | Self::Bf16 | Self::Float | Self::Double)
    }

    /// How its values are stored; `None` for a type that only a vendor knows.
    pub fn format(&self) -> Option<Format> {
        Some(match self {
            Self::Double => Format::Double,
            // tf32 is a way to multiply floats, not to store them.
            Self::Float | Self::Tf32 => Format::Float,
            Self::Half => Format::Half,
            Self::Bf16 => Format::Bf16,
            Self::Fp8 => Format::E4m3,
            Self::Bf8 => Format::E5m2,
            Self::Fp8Fnuz => Format::E4m3Fnuz,
            Self::Bf8Fnuz => Format::E5m2Fnuz,
            Self::Fp6 => Format::E2m3,
            Self::Bf6 => Format::E3m2,
            Self::Fp4 => Format::E2m1,
            Self::Int4 => Format::Int4,
            Self::Uint4 => Format::Uint4,
            Self::Int8 => Format::Int8,
            Self::Int32 => Format::Int32,
            Self::Other(_) => return None,
        })
    }

    pub fn has_zero_point(&self) -> bool {
        *self == Self::Uint4
    }

    pub fn is_fp8(&self) -> bool {
        matches!(self, Self::Fp8 | Self::Bf8 | Self::Fp8Fnuz | Self::Bf8Fnuz)
    }

    pub fn named(name: &str) -> Self {
        Self::known(name).unwrap_or_else(|| Self::Other(name.to_ascii_lowercase().into()))
    }

    /// Every type that gemmprof knows.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        KNOWN.iter().map(|(kind, _)| kind)
    }

    pub fn names() -> impl Iterator<Item = &'static str> {
        KNOWN.iter().map(|(_, names)| first_word(names))
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Other(name) => name,
            _ => KNOWN
                .iter()
                .find(|(kind, _)| kind == self)
                .map_or("", |(_, names)| first_word(names)),
        }
    }

    pub fn bits(&self) -> Option<u32> {
        self.format().map(Format::bits)
    }
}

impl From<String> for DataType {
    fn from(name: String) -> Self {
        Self::named(&name)
    }
}

impl From<DataType> for String {
    fn from(kind: DataType) -> Self {
        kind.name().to_owned()
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}
