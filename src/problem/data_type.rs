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
    Fp6,
    Bf6,
    Fp4,
    Int8,
    Int32,
    Other(Box<str>),
}

/// Each type with its width in bits and its names, ours first.
const KNOWN: [(DataType, u32, &[&str]); 12] = [
    (
        DataType::Double,
        64,
        &["double", "fp64", "f64", "float64", "d"],
    ),
    (
        DataType::Float,
        32,
        &["float", "fp32", "f32", "float32", "single", "s"],
    ),
    (
        DataType::Tf32,
        32,
        &["tf32", "xf32", "xfloat32", "tfloat32", "x"],
    ),
    (DataType::Half, 16, &["half", "fp16", "f16", "float16", "h"]),
    (DataType::Bf16, 16, &["bf16", "bfloat16", "bfp16", "b"]),
    (DataType::Fp8, 8, &["fp8", "f8", "float8", "e4m3"]),
    (DataType::Bf8, 8, &["bf8", "b8", "bfloat8", "e5m2"]),
    (DataType::Fp6, 6, &["fp6", "f6"]),
    (DataType::Bf6, 6, &["bf6"]),
    (DataType::Fp4, 4, &["fp4", "f4"]),
    (DataType::Int8, 8, &["int8", "i8"]),
    (DataType::Int32, 32, &["int32", "i32", "i"]),
];

impl DataType {
    /// Ignores case, hipBLASLt's `c_` and `_r`, and PyTorch's `torch.`.
    pub fn known(name: &str) -> Option<Self> {
        let name = name.trim().to_ascii_lowercase();
        let name = name
            .trim_start_matches("torch.")
            .trim_start_matches("c_")
            .trim_end_matches("_r");
        KNOWN
            .iter()
            .find(|(_, _, names)| names.contains(&name))
            .map(|(kind, ..)| kind.clone())
    }

    pub fn named(name: &str) -> Self {
        Self::known(name).unwrap_or_else(|| Self::Other(name.to_ascii_lowercase().into()))
    }

    pub fn names() -> impl Iterator<Item = &'static str> {
        KNOWN.iter().map(|(_, _, names)| names[0])
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Other(name) => name,
            _ => KNOWN
                .iter()
                .find(|(kind, ..)| kind == self)
                .map_or("", |(_, _, names)| names[0]),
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
