//! What a problem asks for beyond a plain GEMM.

use super::{DataType, Fields, Groups, Problem, Routing, Scale};

/// Applied to each element of the result, after the bias.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Activation {
    Relu,
    /// The approximation by tanh, which cuBLASLt and hipBLASLt both use.
    Gelu,
    /// x / (1 + exp(-x)).
    Silu,
    /// SiLU of the first half of each column, times its second half. D then has half as many rows.
    Swiglu,
}

/// The leading dimensions of A, B, C and D, each only if it is above its minimum.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Padding {
    pub lda: Option<u64>,
    pub ldb: Option<u64>,
    pub ldc: Option<u64>,
    pub ldd: Option<u64>,
}

/// One way in which a problem goes beyond a plain GEMM. A client refuses those that it cannot do.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Extra<'a> {
    ScaleA(Scale),
    ScaleB(Scale),
    Bias(&'a DataType),
    Activation(Activation),
    /// `name` is `lda`, `ldb`, `ldc` or `ldd`.
    Leading {
        name: &'static str,
        length: u64,
    },
    Groups(&'a Groups),
    /// Any but an even one.
    Routing(&'a Routing),
    QuantizeA(&'a DataType),
    QuantizeB(&'a DataType),
    FastAccum(bool),
    /// Something that only the client whose word it is can compute.
    Unmodelled {
        name: &'a str,
        value: &'a str,
    },
}

impl<'a> Extra<'a> {
    /// Its field in a suite.
    pub fn name(self) -> &'a str {
        match self {
            Self::ScaleA(_) => "scale_A",
            Self::ScaleB(_) => "scale_B",
            Self::Bias(_) => "bias",
            Self::Activation(_) => "activation",
            Self::Groups(_) => "groups",
            Self::Routing(_) => "routing",
            Self::QuantizeA(_) => "quantize_A",
            Self::QuantizeB(_) => "quantize_B",
            Self::FastAccum(_) => "fast_accum",
            Self::Leading { name, .. } => name,
            Self::Unmodelled { name, .. } => name,
        }
    }

    /// Its value in a suite.
    pub fn value(self) -> String {
        match self {
            Self::ScaleA(scale) | Self::ScaleB(scale) => scale.to_string(),
            Self::Bias(kind) | Self::QuantizeA(kind) | Self::QuantizeB(kind) => kind.to_string(),
            Self::Activation(activation) => activation.to_string(),
            Self::Leading { length, .. } => length.to_string(),
            Self::Groups(groups) => groups.to_string(),
            Self::Routing(routing) => routing.to_string(),
            Self::FastAccum(is_fast) => is_fast.to_string(),
            Self::Unmodelled { value, .. } => value.to_owned(),
        }
    }
}

impl Problem {
    /// All that it asks for beyond a plain GEMM; empty for one.
    pub fn extras(&self) -> Vec<Extra<'_>> {
        let leading = |name, length: Option<u64>| {
            Some(Extra::Leading {
                name,
                length: length?,
            })
        };
        let typed = [
            self.groups.as_ref().map(Extra::Groups),
            (self.routing != Routing::Even).then_some(Extra::Routing(&self.routing)),
            self.scale_a.map(Extra::ScaleA),
            self.scale_b.map(Extra::ScaleB),
            self.quantize_a.as_ref().map(Extra::QuantizeA),
            self.quantize_b.as_ref().map(Extra::QuantizeB),
            self.fast_accum.map(Extra::FastAccum),
            self.bias.as_ref().map(Extra::Bias),
            self.activation.map(Extra::Activation),
            leading("lda", self.padding.lda),
            leading("ldb", self.padding.ldb),
            leading("ldc", self.padding.ldc),
            leading("ldd", self.padding.ldd),
        ];
        let unmodelled = self
            .variant
            .iter()
            .map(|(name, value)| Extra::Unmodelled { name, value });
        typed.into_iter().flatten().chain(unmodelled).collect()
    }

    /// The extras as a suite gives them, whatever words their source used.
    pub fn extra_fields(&self) -> Fields {
        self.extras()
            .into_iter()
            .map(|extra| (extra.name().to_owned(), extra.value()))
            .collect()
    }
}
