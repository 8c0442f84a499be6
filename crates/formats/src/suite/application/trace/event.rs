//! The little that is kept of each event. Nothing here allocates, as a trace has millions of them.

use serde::Deserialize;
use serde::de::{self, Deserializer, Visitor};
use std::fmt;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Event {
    pub cat: Text<Category>,
    pub name: Text<Name>,
    pub pid: Number,
    pub tid: Number,
    /// In microseconds.
    pub ts: Number,
    pub dur: Number,
    pub args: Option<Links>,
}

#[derive(Default, Clone, Copy, Deserialize)]
#[serde(default)]
pub(super) struct Links {
    /// Shared by an operator and the kernels that it launched itself.
    #[serde(rename = "External id", alias = "external id")]
    pub operator: Option<u64>,
    /// Shared by a kernel and the call of the runtime that launched it.
    pub correlation: Option<u64>,
}

#[derive(Default, Clone, Copy, PartialEq)]
pub(super) enum Category {
    Operator,
    /// A call of CUDA's or HIP's runtime or driver.
    Runtime,
    /// A kernel, or the clearing of memory that some GEMMs begin with.
    Device,
    #[default]
    Other,
}

/// What a name tells, whichever kind of event has it.
#[derive(Default, Clone, Copy)]
pub(super) struct Name {
    pub operator: Option<super::operator::Kind>,
    pub launches_graph: bool,
    pub is_gemm_kernel: bool,
    pub uses_tf32: bool,
}

/// What is made of a string's bytes. Names of Python functions and kernels are not always UTF-8.
#[derive(Default)]
pub(super) struct Text<T>(pub T);

/// A number, which some versions write in quotes. Other text, such as a thread's name, stands for itself by its hash.
#[derive(Default, Clone, Copy)]
pub(super) struct Number(pub f64);

impl From<&[u8]> for Category {
    fn from(name: &[u8]) -> Self {
        match name {
            b"cpu_op" | b"Operator" => Self::Operator,
            b"cuda_runtime" | b"cuda_driver" | b"Runtime" => Self::Runtime,
            b"kernel" | b"Kernel" | b"gpu_memset" | b"Memset" => Self::Device,
            _ => Self::Other,
        }
    }
}

impl From<&[u8]> for Name {
    fn from(name: &[u8]) -> Self {
        if let Some(operator) = name.strip_prefix(b"aten::") {
            return Self {
                operator: str::from_utf8(operator)
                    .ok()
                    .and_then(super::operator::Kind::named),
                ..Self::default()
            };
        }
        let name = str::from_utf8(name).unwrap_or_default();
        let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        let is_gemm_kernel = has(&["gemm", "Gemm", "gemv", "nvjet", "Cijk_", "matmul"]);
        Self {
            operator: None,
            launches_graph: name.contains("GraphLaunch"),
            is_gemm_kernel,
            // Tensile calls the mode xf32, and marks it with `MX` after the type.
            uses_tf32: is_gemm_kernel && has(&["tf32", "xf32", "tensorop_s1688gemm", "_S_MX_"]),
        }
    }
}

impl<'de, T: for<'a> From<&'a [u8]> + Default> Deserialize<'de> for Text<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_bytes(Self::default())
    }
}

impl<T: for<'a> From<&'a [u8]>> Visitor<'_> for Text<T> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Self, E> {
        Ok(Self(bytes.into()))
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl Visitor<'_> for Number {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a number or a string")
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Self, E> {
        Ok(Self(value))
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Self, E> {
        Ok(Self(value as f64))
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Self, E> {
        Ok(Self(value as f64))
    }

    fn visit_unit<E: de::Error>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self, E> {
        let hash = || BuildHasherDefault::<DefaultHasher>::new().hash_one(text) as f64;
        let number = text.parse().ok().filter(|number: &f64| number.is_finite());
        Ok(Self(number.unwrap_or_else(hash)))
    }
}
