//! What a GEMM is, whichever client runs it.

mod data_type;
mod extra;
mod groups;
mod scale;
mod stored;
mod wording;

pub use data_type::DataType;
pub use extra::{Activation, Extra, Padding};
pub use groups::{Dimension, Groups, Sizes};
pub use scale::{Block, Factor, Scale};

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

/// `D = activation(alpha * op(A) * op(B) + beta * C + bias)`, column-major, `batch` times.
/// A and B are first multiplied by their scales.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "stored::Stored", into = "stored::Stored")]
pub struct Problem {
    pub m: u64,
    pub n: u64,
    pub k: u64,
    pub batch: u64,
    pub trans_a: Transpose,
    pub trans_b: Transpose,
    pub type_a: DataType,
    pub type_b: DataType,
    pub type_c: DataType,
    pub type_d: DataType,
    pub type_acc: DataType,
    /// Unknown where the client chooses, as Tensile does.
    pub alpha: Option<f64>,
    pub beta: Option<f64>,
    pub scale_a: Option<Scale>,
    pub scale_b: Option<Scale>,
    /// The type of a vector of M values that is added to every column.
    pub bias: Option<DataType>,
    pub activation: Option<Activation>,
    pub padding: Padding,
    pub groups: Option<Groups>,
    /// Whatever else makes this another computation, in the words of the client that knows it.
    pub variant: Fields,
    /// The vendor's words that the typed fields above were read from. They are no part of its identity.
    pub wording: Fields,
}

impl Problem {
    /// Far beyond any memory, and small enough that products of sizes stay finite.
    pub const MAX_SIZE: u64 = 1_000_000_000_000;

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
            scale_a: None,
            scale_b: None,
            bias: None,
            activation: None,
            padding: Padding::default(),
            groups: None,
            variant: Fields::new(),
            wording: Fields::new(),
        }
    }

    /// The sizes of each product in one batch: only its own, unless it is grouped.
    pub fn members(&self) -> Vec<Sizes> {
        let whole = Sizes {
            m: self.m,
            n: self.n,
            k: self.k,
        };
        match &self.groups {
            Some(groups) => groups.members(whole),
            None => vec![whole],
        }
    }

    /// The products' multiplications and additions. As is the custom, scaling and the epilogue add none.
    pub fn flops(&self) -> f64 {
        let one_batch: f64 = self.members().into_iter().map(Sizes::flops).sum();
        one_batch * self.batch as f64
    }

    pub fn tflops(&self, time_ns: f64) -> f64 {
        self.flops() / time_ns / 1e3
    }

    /// The least memory traffic that computes it: each operand, scale and bias once, and no padding.
    pub fn bytes(&self) -> Option<f64> {
        let members = self.members().into_iter();
        let one_batch: Option<f64> = members.map(|sizes| self.member_bytes(sizes)).sum();
        Some(one_batch? * self.batch as f64)
    }

    fn member_bytes(&self, sizes: Sizes) -> Option<f64> {
        let (m, n, k) = (sizes.m as f64, sizes.n as f64, sizes.k as f64);
        let width = |kind: &DataType| Some(f64::from(kind.bits()?) / 8.0);
        let mut bytes = m * k * width(&self.type_a)?
            + k * n * width(&self.type_b)?
            + m * n * width(&self.type_d)?;
        if self.beta != Some(0.0) {
            bytes += m * n * width(&self.type_c)?;
        }
        if let Some(kind) = &self.bias {
            bytes += m * width(kind)?;
        }
        if let Some(scale) = self.scale_a {
            bytes += scale.bytes(sizes.m, sizes.k);
        }
        if let Some(scale) = self.scale_b {
            bytes += scale.bytes(sizes.n, sizes.k);
        }
        Some(bytes)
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

    /// `[lda, ldb, ldc, ldd]`, padded or not.
    pub fn leading_dimensions(&self) -> [u64; 4] {
        let (rows_a, rows_b) = self.stored_rows();
        let Padding { lda, ldb, ldc, ldd } = self.padding;
        [
            lda.unwrap_or(rows_a),
            ldb.unwrap_or(rows_b),
            ldc.unwrap_or(self.m),
            ldd.unwrap_or(self.m),
        ]
    }

    /// Notes those that are above their minimum. Set the sizes and transposes first.
    pub fn set_leading_dimensions(&mut self, [lda, ldb, ldc, ldd]: [u64; 4]) {
        let (rows_a, rows_b) = self.stored_rows();
        let above = |given: u64, least: u64| (given > least).then_some(given);
        self.padding = Padding {
            lda: above(lda, rows_a),
            ldb: above(ldb, rows_b),
            ldc: above(ldc, self.m),
            ldd: above(ldd, self.m),
        };
    }

    /// A short name such as `4096x4096x1024_half_NT`.
    pub fn label(&self) -> String {
        let mut counts = String::new();
        if self.batch != 1 {
            counts += &format!("_b{}", self.batch);
        }
        if self.groups.is_some() {
            counts += &format!("_g{}", self.members().len());
        }
        let mut types = self.type_a.to_string();
        if self.type_b != self.type_a || self.type_d != self.type_a {
            types = format!("{types}-{}-{}", self.type_b, self.type_d);
        }
        format!(
            "{}x{}x{}{counts}_{types}_{}{}",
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
            self.extra_fields()
        )
    }

    pub fn identity(&self) -> String {
        format!("{}/{:?}/{:?}", self.shape_identity(), self.alpha, self.beta)
    }

    /// Every field under its name in a suite, but for extras that a vendor's words stand for.
    pub fn fields(&self) -> Fields {
        self.fields_with(self.extras_as_text())
    }

    /// Every field under its name in a suite, whatever words its source used.
    pub fn own_fields(&self) -> Fields {
        self.fields_with(self.extra_fields())
    }

    fn fields_with(&self, mut fields: Fields) -> Fields {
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
        fields.extend(sizes.map(|(name, size)| (name.into(), size.to_string())));
        fields.extend(names.map(|(name, value)| (name.into(), value.into())));
        for (name, scalar) in [("alpha", self.alpha), ("beta", self.beta)] {
            fields.extend(scalar.map(|value| (name.into(), value.to_string())));
        }
        fields
    }
}
