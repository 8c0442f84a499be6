//! The factors that restore the range of a narrow operand.

use crate::number::Format;
use std::fmt;

/// How many elements of A or of B share one factor.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scale {
    /// One float for the whole operand.
    Tensor,
    /// One float for each row of op(A), or for each column of op(B).
    Row,
    Block(Block),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Block {
    /// The rows of op(A), or the columns of op(B), that one factor covers.
    pub rows: u64,
    /// The steps of K that it covers.
    pub depth: u64,
    pub factor: Factor,
}

/// The type of a block's factor.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Factor {
    Float,
    Half,
    Bf16,
    E8m0,
    E4m3,
}

impl Factor {
    pub fn format(self) -> Format {
        match self {
            Self::Float => Format::Float,
            Self::Half => Format::Half,
            Self::Bf16 => Format::Bf16,
            Self::E8m0 => Format::E8m0,
            Self::E4m3 => Format::E4m3,
        }
    }
}

impl Block {
    /// A block with the factor that is usual for its size: MX's for 1x32, NVFP4's for 1x16.
    pub fn new(rows: u64, depth: u64) -> Self {
        let factor = match (rows, depth) {
            (1, 32) => Factor::E8m0,
            (1, 16) => Factor::E4m3,
            _ => Factor::Float,
        };
        Self {
            rows,
            depth,
            factor,
        }
    }

    /// Reads `1x32`, or `1x16_e8m0` where the factor is not the usual one.
    fn named(name: &str) -> Option<Self> {
        let (size, factor) = match name.split_once('_') {
            Some((size, factor)) => (size, Some(factor.parse().ok()?)),
            None => (name, None),
        };
        let (rows, depth) = size.split_once('x')?;
        let usual = Self::new(rows.parse().ok()?, depth.parse().ok()?);
        if usual.rows == 0 || usual.depth == 0 {
            return None;
        }
        Some(Self {
            factor: factor.unwrap_or(usual.factor),
            ..usual
        })
    }
}

impl Scale {
    /// The microscaling formats' block: one E8M0 factor for 32 steps of K.
    pub const MX: Self = Self::Block(Block {
        rows: 1,
        depth: 32,
        factor: Factor::E8m0,
    });

    pub fn named(name: &str) -> Option<Self> {
        match name.trim().to_ascii_lowercase().as_str() {
            "tensor" => Some(Self::Tensor),
            "row" => Some(Self::Row),
            "block" => Some(Self::MX),
            other => Block::named(other).map(Self::Block),
        }
    }

    /// How many factors there are along the `rows` of an operand, which are M or N, and along K.
    pub fn shape(self, rows: u64, k: u64) -> (u64, u64) {
        match self {
            Self::Tensor => (1, 1),
            Self::Row => (rows, 1),
            Self::Block(block) => (rows.div_ceil(block.rows), k.div_ceil(block.depth)),
        }
    }

    pub fn factor(self) -> Factor {
        match self {
            Self::Tensor | Self::Row => Factor::Float,
            Self::Block(block) => block.factor,
        }
    }

    /// Whether one float multiplies all the factors, as in NVFP4, whose E4M3 factors have little range of their own.
    pub fn has_global(self) -> bool {
        self.factor() == Factor::E4m3
    }
}

impl fmt::Display for Scale {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Tensor => f.write_str("tensor"),
            Self::Row => f.write_str("row"),
            Self::Block(block) if block == Block::new(block.rows, block.depth) => {
                write!(f, "{}x{}", block.rows, block.depth)
            }
            Self::Block(block) => write!(f, "{}x{}_{}", block.rows, block.depth, block.factor),
        }
    }
}
