//! Element types, under all their usual names.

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
    Int8,
    Int32,
    Other(Box<str>),
}

/// Each type with its width in bits and its names, ours first.
const KNOWN: [(DataType, u32, &str); 14] = [
    (DataType::Double, 64, "double fp64 f64 float64 d 64f"),
    (DataType::Float, 32, "float fp32 f32 float32 single s 32f"),
    (DataType::Tf32, 32, "tf32 xf32 xfloat32 tfloat32 x"),
    (DataType::Half, 16, "half fp16 f16 float16 h 16f"),
    (DataType::Bf16, 16, "bf16 bfloat16 bfp16 b 16bf"),
    (
        DataType::Fp8,
        8,
        "fp8 f8 float8 e4m3 e4m3fn fp8_e4m3 float8_e4m3 float8_e4m3fn 8f_e4m3",
    ),
    (
        DataType::Bf8,
        8,
        "bf8 b8 bfloat8 e5m2 fp8_e5m2 float8_e5m2 8f_e5m2",
    ),
    (
        DataType::Fp8Fnuz,
        8,
        "fp8_fnuz f8_fnuz f8n float8_fnuz e4m3fnuz float8_e4m3fnuz 8f_e4m3_fnuz",
    ),
    (
        DataType::Bf8Fnuz,
        8,
        "bf8_fnuz b8n bfloat8_fnuz e5m2fnuz float8_e5m2fnuz 8f_e5m2_fnuz",
    ),
    (DataType::Fp6, 6, "fp6 f6 float6 e2m3 6f_e2m3"),
    (DataType::Bf6, 6, "bf6 b6 bfloat6 e3m2 6f_e3m2"),
    (
        DataType::Fp4,
        4,
        "fp4 f4 float4 e2m1 float4_e2m1fn_x2 4f_e2m1",
    ),
    (DataType::Int8, 8, "int8 i8 8i"),
    (DataType::Int32, 32, "int32 i32 i int 32i"),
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
            .find(|(_, _, names)| names.split(' ').any(|known| known == name))
            .map(|(kind, ..)| kind.clone())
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
            Self::Int8 => Self::Int32,
            _ => Self::Float,
        }
    }

    /// Whether inputs of this type usually give a result of it: floating point of 16 bits or more.
    pub fn holds_results(&self) -> bool {
        matches!(self, Self::Half | Self::Bf16 | Self::Float | Self::Double)
    }

    pub fn named(name: &str) -> Self {
        Self::known(name).unwrap_or_else(|| Self::Other(name.to_ascii_lowercase().into()))
    }

    pub fn names() -> impl Iterator<Item = &'static str> {
        KNOWN.iter().map(|(_, _, names)| first_word(names))
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Other(name) => name,
            _ => KNOWN
                .iter()
                .find(|(kind, ..)| kind == self)
                .map_or("", |(_, _, names)| first_word(names)),
        }
    }

    pub fn bits(&self) -> Option<u32> {
        KNOWN
            .iter()
            .find(|(kind, ..)| kind == self)
            .map(|(_, bits, _)| *bits)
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
