//! A problem as JSON. Item keys are digests of this form, so a field may be neither moved nor added.

use super::{DataType, Fields, Problem, Transpose};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(super) struct Stored {
    #[serde(rename = "M")]
    m: u64,
    #[serde(rename = "N")]
    n: u64,
    #[serde(rename = "K")]
    k: u64,
    batch: u64,
    #[serde(rename = "trans_A")]
    trans_a: Transpose,
    #[serde(rename = "trans_B")]
    trans_b: Transpose,
    #[serde(rename = "type_A")]
    type_a: DataType,
    #[serde(rename = "type_B")]
    type_b: DataType,
    #[serde(rename = "type_C")]
    type_c: DataType,
    #[serde(rename = "type_D")]
    type_d: DataType,
    type_acc: DataType,
    alpha: Option<f64>,
    beta: Option<f64>,
    /// All that goes beyond a plain GEMM, typed or not.
    #[serde(default, skip_serializing_if = "Fields::is_empty")]
    variant: Fields,
}

impl From<Problem> for Stored {
    fn from(problem: Problem) -> Self {
        Self {
            variant: problem.extras_as_text(),
            m: problem.m,
            n: problem.n,
            k: problem.k,
            batch: problem.batch,
            trans_a: problem.trans_a,
            trans_b: problem.trans_b,
            type_a: problem.type_a,
            type_b: problem.type_b,
            type_c: problem.type_c,
            type_d: problem.type_d,
            type_acc: problem.type_acc,
            alpha: problem.alpha,
            beta: problem.beta,
        }
    }
}

impl From<Stored> for Problem {
    fn from(stored: Stored) -> Self {
        let mut problem = Self {
            batch: stored.batch,
            trans_a: stored.trans_a,
            trans_b: stored.trans_b,
            type_a: stored.type_a,
            type_b: stored.type_b,
            type_c: stored.type_c,
            type_d: stored.type_d,
            type_acc: stored.type_acc,
            alpha: stored.alpha,
            beta: stored.beta,
            ..Self::new(stored.m, stored.n, stored.k)
        };
        problem.read_extras(stored.variant);
        problem
    }
}
