//! What a GEMM is, whichever client runs it.

mod data_type;

pub use data_type::DataType;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Named values in a canonical spelling.
pub type Fields = BTreeMap<String, String>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Transpose {
    N,
    T,
}

impl Transpose {
    pub fn named(name: &str) -> Option<Self> {
        match name.trim().to_ascii_lowercase().as_str() {
            "n" | "false" | "no" | "0" => Some(Self::N),
            "t" | "true" | "yes" | "1" => Some(Self::T),
            _ => None,
        }
    }

    pub fn when(transposed: bool) -> Self {
        if transposed { Self::T } else { Self::N }
    }

    pub fn letter(self) -> &'static str {
        if self == Self::T { "T" } else { "N" }
    }
}

/// `D = alpha * op(A) * op(B) + beta * C`, column-major, `batch` times.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Problem {
    #[serde(rename = "M")]
    pub m: u64,
    #[serde(rename = "N")]
    pub n: u64,
    #[serde(rename = "K")]
    pub k: u64,
    pub batch: u64,
    #[serde(rename = "trans_A")]
    pub trans_a: Transpose,
    #[serde(rename = "trans_B")]
    pub trans_b: Transpose,
    #[serde(rename = "type_A")]
    pub type_a: DataType,
    #[serde(rename = "type_B")]
    pub type_b: DataType,
    #[serde(rename = "type_C")]
    pub type_c: DataType,
    #[serde(rename = "type_D")]
    pub type_d: DataType,
    pub type_acc: DataType,
    /// Unknown where the client chooses, as Tensile does.
    pub alpha: Option<f64>,
    pub beta: Option<f64>,
    /// Whatever else makes this another computation: scaling, an epilogue, padded storage.
    #[serde(default, skip_serializing_if = "Fields::is_empty")]
    pub variant: Fields,
}

impl Problem {
    /// A problem with rrperf's defaults.
    pub fn new(m: u64, n: u64, k: u64) -> Self {
        Self {
            m,
            n,
            k,
            batch: 1,
            trans_a: Transpose::N,
            trans_b: Transpose::N,
            type_a: DataType::Float,
            type_b: DataType::Float,
            type_c: DataType::Float,
            type_d: DataType::Float,
            type_acc: DataType::Float,
            alpha: Some(2.0),
            beta: Some(0.5),
            variant: Fields::new(),
        }
    }

    pub fn flops(&self) -> f64 {
        2.0 * self.m as f64 * self.n as f64 * self.k as f64 * self.batch as f64
    }

    pub fn tflops(&self, time_ns: f64) -> f64 {
        self.flops() / time_ns / 1e3
    }

    /// The least memory traffic that computes it: each operand once.
    pub fn bytes(&self) -> Option<f64> {
        let (m, n, k) = (self.m as f64, self.n as f64, self.k as f64);
        let bits = |kind: &DataType| kind.bits().map(f64::from);
        let c_bits = if self.beta == Some(0.0) {
            0.0
        } else {
            bits(&self.type_c)?
        };
        let one = m * k * bits(&self.type_a)?
            + k * n * bits(&self.type_b)?
            + m * n * (c_bits + bits(&self.type_d)?);
        Some(one / 8.0 * self.batch as f64)
    }

    /// The rows of A and of B as stored, which are their least leading dimensions.
    pub fn stored_rows(&self) -> (u64, u64) {
        let a = if self.trans_a == Transpose::T {
            self.k
        } else {
            self.m
        };
        let b = if self.trans_b == Transpose::T {
            self.n
        } else {
            self.k
        };
        (a, b)
    }

    /// Notes any of `[lda, ldb, ldc, ldd]` that is above its minimum.
    pub fn set_leading_dimensions(&mut self, given: [u64; 4]) {
        let (a, b) = self.stored_rows();
        for ((name, least), given) in [("lda", a), ("ldb", b), ("ldc", self.m), ("ldd", self.m)]
            .into_iter()
            .zip(given)
        {
            if given > least {
                self.variant.insert(name.into(), given.to_string());
            }
        }
    }

    /// A short name such as `4096x4096x1024_half_NT`.
    pub fn label(&self) -> String {
        let batch = if self.batch == 1 {
            String::new()
        } else {
            format!("_b{}", self.batch)
        };
        let mut types = self.type_a.to_string();
        if self.type_b != self.type_a || self.type_d != self.type_a {
            types = format!("{types}-{}-{}", self.type_b, self.type_d);
        }
        format!(
            "{}x{}x{}{batch}_{types}_{}{}",
            self.m,
            self.n,
            self.k,
            self.trans_a.letter(),
            self.trans_b.letter()
        )
    }

    /// Equal for the same GEMM on any client. Leaves out alpha and beta, which Tensile picks itself.
    pub fn shape_identity(&self) -> String {
        format!(
            "{}/{}/{}/{:?}",
            self.label(),
            self.type_c,
            self.type_acc,
            self.variant
        )
    }

    pub fn identity(&self) -> String {
        format!("{}/{:?}/{:?}", self.shape_identity(), self.alpha, self.beta)
    }

    /// Every field under its name in a suite.
    pub fn fields(&self) -> Fields {
        let sizes = [
            ("M", self.m),
            ("N", self.n),
            ("K", self.k),
            ("batch", self.batch),
        ];
        let names = [
            ("trans_A", self.trans_a.letter()),
            ("trans_B", self.trans_b.letter()),
            ("type_A", self.type_a.name()),
            ("type_B", self.type_b.name()),
            ("type_C", self.type_c.name()),
            ("type_D", self.type_d.name()),
            ("type_acc", self.type_acc.name()),
        ];
        let mut fields = self.variant.clone();
        fields.extend(sizes.map(|(name, size)| (name.into(), size.to_string())));
        fields.extend(names.map(|(name, value)| (name.into(), value.into())));
        for (name, scalar) in [("alpha", self.alpha), ("beta", self.beta)] {
            fields.extend(scalar.map(|value| (name.into(), value.to_string())));
        }
        fields
    }
}
