//! The GEMMs of an application, from what it logged, from its trace, or from its model's description.

pub mod bench;
mod cublas;
mod cublaslt;
mod model;
#[cfg(test)]
mod properties;
mod tally;
pub mod trace;
mod tunableop;

pub use model::Workload;

use super::item::Item;
use crate::error::Mistake;
use crate::problem::{DataType, Problem};
use crate::text;

/// What a reader found.
pub struct Application {
    pub items: Vec<Item>,
    /// What was left out or assumed.
    pub notes: Vec<String>,
}

/// The kinds of text that applications leave.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Model,
    Bench,
    CublasLt,
    Cublas,
    TunableOp,
}

impl Format {
    /// One file may hold two logs of the same calls. The one that says more about them comes first here.
    pub fn of(text: &str) -> Option<Self> {
        if model::is_config(text) {
            Some(Self::Model)
        } else if bench::is_log(text) {
            Some(Self::Bench)
        } else if cublaslt::is_log(text) {
            Some(Self::CublasLt)
        } else if cublas::is_log(text) {
            Some(Self::Cublas)
        } else if tunableop::is_table(text) {
            Some(Self::TunableOp)
        } else {
            None
        }
    }

    /// `client` takes the problems, unless the format is one of ROCm's.
    pub fn read(
        self,
        text: &str,
        client: &str,
        workload: &Workload,
    ) -> Result<Application, Mistake> {
        match self {
            Self::Model => model::read(text, client, workload),
            Self::Bench => bench::read(text),
            Self::CublasLt => cublaslt::read(text, client),
            Self::Cublas => cublas::read(text, client),
            Self::TunableOp => tunableop::read(text, client),
        }
    }
}

/// Why a logged call gives no problem.
#[derive(Debug, Clone)]
enum Unread {
    /// It is whole, but no GEMM that can be measured. The text says what it is.
    LeftOut(String),
    /// It lacks something, or holds what makes no sense.
    Damaged(String),
}

fn damaged(name: &str, value: Option<&str>) -> Unread {
    Unread::Damaged(match value {
        Some(value) => format!("its `{name}` is `{}`", text::clip(value, 60)),
        None => format!("it has no `{name}`"),
    })
}

/// The whole number that a call gives under this name.
fn whole(name: &str, value: Option<&str>) -> Result<u64, Unread> {
    let number = value.and_then(|value| value.parse().ok());
    number
        .filter(|&number| number <= Problem::MAX_SIZE)
        .ok_or_else(|| damaged(name, value))
}

/// As `whole`, for what a call may leave unsaid.
fn whole_or(default: u64, name: &str, value: Option<&str>) -> Result<u64, Unread> {
    match value {
        Some(_) => whole(name, value),
        None => Ok(default),
    }
}

fn scalar_or(default: f64, name: &str, value: Option<&str>) -> Result<f64, Unread> {
    match value.map(str::parse::<f64>) {
        None => Ok(default),
        Some(Ok(number)) if number.is_finite() => Ok(number),
        Some(_) => Err(damaged(name, value)),
    }
}

fn data_type(name: &str, value: Option<&str>) -> Result<DataType, Unread> {
    let value = value.ok_or_else(|| damaged(name, None))?;
    DataType::known(value).ok_or_else(|| Unread::LeftOut(format!("type {}", text::clip(value, 40))))
}

/// The product alone, with operands and result of one type.
fn product(m: u64, n: u64, k: u64, kind: &DataType) -> Problem {
    Problem {
        type_a: kind.clone(),
        type_b: kind.clone(),
        type_c: kind.clone(),
        type_d: kind.clone(),
        type_acc: kind.accumulator(),
        alpha: Some(1.0),
        beta: Some(0.0),
        ..Problem::new(m, n, k)
    }
}

/// Libraries call TF32 a way of computing on floats; here it is the type of the inputs.
fn compute_in_tf32(problem: &mut Problem) {
    if problem.type_a == DataType::Float && problem.type_b == DataType::Float {
        problem.type_a = DataType::Tf32;
        problem.type_b = DataType::Tf32;
    }
    problem.type_acc = DataType::Float;
}
