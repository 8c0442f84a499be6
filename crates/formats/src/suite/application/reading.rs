//! What the readers share: their result, and the reading of one logged call's values.

use crate::suite::item::Item;
use model::problem::{DataType, Problem};
use model::text;

pub const SHARED_STRIDES: [&str; 2] = ["stride_a", "stride_b"];

/// What a reader found.
pub struct Application {
    pub items: Vec<Item>,
    /// What was left out or assumed.
    pub notes: Vec<String>,
}

/// Why a logged call gives no problem.
#[derive(Debug, Clone)]
pub enum Unread {
    /// It is whole, but no GEMM that can be measured. The text says what it is.
    LeftOut(String),
    /// It lacks something, or holds what makes no sense.
    Damaged(String),
}

pub fn damaged(name: &str, value: Option<&str>) -> Unread {
    Unread::Damaged(match value {
        Some(value) => format!("its `{name}` is `{}`", text::clip(value, 60)),
        None => format!("it has no `{name}`"),
    })
}

/// The whole number that a call gives under this name.
pub fn whole(name: &str, value: Option<&str>) -> Result<u64, Unread> {
    let number = value.and_then(|value| value.parse().ok());
    number
        .filter(|&number| number <= Problem::MAX_SIZE)
        .ok_or_else(|| damaged(name, value))
}

/// As `whole`, for what a call may leave unsaid.
pub fn whole_or(default: u64, name: &str, value: Option<&str>) -> Result<u64, Unread> {
    match value {
        Some(_) => whole(name, value),
        None => Ok(default),
    }
}

pub fn scalar_or(default: f64, name: &str, value: Option<&str>) -> Result<f64, Unread> {
    match value.map(str::parse::<f64>) {
        None => Ok(default),
        Some(Ok(number)) if number.is_finite() => Ok(number),
        Some(_) => Err(damaged(name, value)),
    }
}

pub fn data_type(name: &str, value: Option<&str>) -> Result<DataType, Unread> {
    let value = value.ok_or_else(|| damaged(name, None))?;
    DataType::known(value).ok_or_else(|| Unread::LeftOut(format!("type {}", text::clip(value, 40))))
}

/// The product alone, with operands and result of one type.
pub fn product(m: u64, n: u64, k: u64, kind: &DataType) -> Problem {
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
pub fn compute_in_tf32(problem: &mut Problem) {
    if problem.type_a == DataType::Float && problem.type_b == DataType::Float {
        problem.type_a = DataType::Tf32;
        problem.type_b = DataType::Tf32;
    }
    problem.type_acc = DataType::Float;
}

/// Libraries ignore the request for other types than FP8.
pub fn accumulate_fast(problem: &mut Problem) {
    if problem.multiplied().is_fp8() {
        problem.fast_accum = Some(true);
    }
}

/// Marks A and B where one copy serves a whole batch. The words are hipBLASLt's, so that its client can run it.
pub fn share_operands(problem: &mut Problem, are_shared: [bool; 2]) {
    for (name, is_shared) in SHARED_STRIDES.into_iter().zip(are_shared) {
        if is_shared && problem.batch > 1 {
            problem.variant.insert(name.into(), "0".into());
        }
    }
}

/// From the strides of A, B and the result between the members of a batch. Where the result has none, they were not logged.
pub fn share_by_strides(problem: &mut Problem, [a, b, result]: [Option<&str>; 3]) {
    if result.is_some_and(|stride| stride != "0") {
        share_operands(problem, [a, b].map(|stride| stride == Some("0")));
    }
}
