//! What a GEMM is, whichever client runs it.

mod data_type;
mod extra;
mod groups;
mod operand;
mod routing;
mod scale;
mod sense;
mod stored;
mod wording;
mod work;

pub use data_type::DataType;
pub use extra::{Activation, Extra, Padding};
pub use groups::{Dimension, Groups, Sizes};
pub use operand::{Input, Operand, Role};
pub use routing::Routing;
pub use scale::{Block, Factor, Scale};
pub use sense::Layout;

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
    /// A arrives in its own type with no scales, and the kernel may round it to this one, at the grain of `scale_a`.
    pub quantize_a: Option<DataType>,
    pub quantize_b: Option<DataType>,
    /// Whether FP8 sums stay in the matrix units' short accumulator. Where it is unsaid, they may.
    pub fast_accum: Option<bool>,
    /// The type of a vector of M values that is added to every column.
    pub bias: Option<DataType>,
    pub activation: Option<Activation>,
    pub padding: Padding,
    pub groups: Option<Groups>,
    /// The shares of groups that are a split.
    pub routing: Routing,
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
            quantize_a: None,
            quantize_b: None,
            fast_accum: None,
            bias: None,
            activation: None,
            padding: Padding::default(),
            groups: None,
            routing: Routing::Even,
            variant: Fields::new(),
            wording: Fields::new(),
        }
    }

    pub fn sizes(&self) -> Sizes {
        Sizes {
            m: self.m,
            n: self.n,
            k: self.k,
        }
    }

    /// The sizes of each product in one batch: only its own, unless it is grouped. An idle expert has a size of 0.
    pub fn all_members(&self) -> Vec<Sizes> {
        match &self.groups {
            Some(groups) => groups.members(self.sizes(), &self.routing),
            None => vec![self.sizes()],
        }
    }

    /// Those of them that have something to compute.
    pub fn members(&self) -> Vec<Sizes> {
        let mut members = self.all_members();
        if let Some(Groups::Split { along, .. }) = self.groups {
            members.retain_mut(|member| *member.along(along) > 0);
        }
        members
    }

    /// The rows of D, for a product of `m` rows.
    pub fn output_rows(&self, m: u64) -> u64 {
        match self.activation {
            Some(Activation::Swiglu) => m / 2,
            _ => m,
        }
    }

    /// The type in which the products are formed, and whose peak therefore counts: the narrower operand is widened.
    pub fn multiplied(&self) -> &DataType {
        let a = self.quantize_a.as_ref().unwrap_or(&self.type_a);
        let b = self.quantize_b.as_ref().unwrap_or(&self.type_b);
        match (a.bits(), b.bits()) {
            (Some(narrower), Some(wider)) if narrower < wider => b,
            _ => a,
        }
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
            ldd.unwrap_or(self.output_rows(self.m)),
        ]
    }

    /// Notes those that are above their minimum. Set the sizes, transposes and activation first.
    pub fn set_leading_dimensions(&mut self, [lda, ldb, ldc, ldd]: [u64; 4]) {
        let (rows_a, rows_b) = self.stored_rows();
        let above = |given: u64, least: u64| (given > least).then_some(given);
        self.padding = Padding {
            lda: above(lda, rows_a),
            ldb: above(ldb, rows_b),
            ldc: above(ldc, self.m),
            ldd: above(ldd, self.output_rows(self.m)),
        };
    }

    /// A short name such as `4096x4096x1024_half_NT`.
    pub fn label(&self) -> String {
        let mut counts = String::new();
        if self.batch != 1 {
            counts += &format!("_b{}", self.batch);
        }
        if let Some(groups) = &self.groups {
            counts += &format!("_g{}", groups.count());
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
