//! A call as a Python function is handed it: in row-major terms, so that the answer is `a @ b`.
//!
//! The harness's column-major D, read as row-major, is its transpose: op(B) transposed times op(A) transposed.
//! So Python's `a` is the harness's B, and its `b` is A.

use crate::element::Element;
use crate::kernel::Call;
use crate::pattern::Matrix;
use model::problem::{Problem, Scale, Transpose};
use serde::Serialize;

/// An array in the device's memory.
#[derive(Serialize)]
pub struct Array {
    address: u64,
    /// From the first element to the end of the last.
    bytes: usize,
    /// As numpy and PyTorch name it.
    dtype: &'static str,
    shape: Vec<u64>,
    /// In elements.
    strides: Vec<u64>,
}

#[derive(Serialize)]
pub struct Arguments {
    a: Array,
    b: Array,
    out: Array,
    // The function is handed each of the rest if it has a parameter of that name.
    c: Array,
    alpha: f64,
    beta: f64,
    bias: Option<Array>,
    scale_a: Option<Array>,
    scale_b: Option<Array>,
    activation: Option<String>,
}

impl Arguments {
    pub fn of(call: &Call, problem: &Problem) -> Self {
        // The shapes in which the factors of each row, and of each column, broadcast over the product.
        let factors = |matrix: Option<Matrix>, scale, shape: [u64; 2]| match scale {
            Some(Scale::Row) => Some(Array::new(&matrix?, &shape, &[shape[1], 1])),
            _ => Some(Array::new(&matrix?, &[], &[])),
        };
        Self {
            a: Array::row_major(&call.b, call.trans_b),
            b: Array::row_major(&call.a, call.trans_a),
            out: Array::row_major(&call.d, Transpose::N),
            c: Array::row_major(&call.c, Transpose::N),
            alpha: call.alpha,
            beta: call.beta,
            bias: call.bias.map(|bias| Array::new(&bias, &[call.m], &[1])),
            scale_a: factors(call.scale_b, problem.scale_b, [call.n, 1]),
            scale_b: factors(call.scale_a, problem.scale_a, [1, call.m]),
            activation: call.activation.map(|activation| activation.to_string()),
        }
    }
}

/// The parameters without which a function cannot compute this call.
pub fn needed(call: &Call) -> Vec<&'static str> {
    let needs = [
        ("c", call.beta != 0.0),
        ("alpha", call.alpha != 1.0),
        ("beta", call.beta != 0.0),
        ("bias", call.bias.is_some()),
        ("scale_a", call.scale_b.is_some()),
        ("scale_b", call.scale_a.is_some()),
        ("activation", call.activation.is_some()),
    ];
    let needed = needs.into_iter().filter(|(_, is_needed)| *is_needed);
    needed.map(|(name, _)| name).collect()
}

impl Array {
    fn new(matrix: &Matrix, shape: &[u64], strides: &[u64]) -> Self {
        Self {
            address: matrix.address,
            bytes: matrix.span(),
            dtype: dtype(matrix.element),
            shape: shape.into(),
            strides: strides.into(),
        }
    }

    /// The transpose of op(`matrix`), with a first axis for the batch if there is more than one product.
    fn row_major(matrix: &Matrix, transpose: Transpose) -> Self {
        let (mut shape, mut strides) = match transpose {
            Transpose::N => (vec![matrix.columns, matrix.rows], vec![matrix.leading, 1]),
            Transpose::T => (vec![matrix.rows, matrix.columns], vec![1, matrix.leading]),
        };
        if matrix.batch > 1 {
            shape.insert(0, matrix.batch);
            strides.insert(0, matrix.stride());
        }
        Self::new(matrix, &shape, &strides)
    }
}

fn dtype(element: Element) -> &'static str {
    match element {
        Element::Double => "float64",
        Element::Float => "float32",
        Element::Half => "float16",
        Element::Bf16 => "bfloat16",
        Element::E4m3 => "float8_e4m3fn",
        Element::E5m2 => "float8_e5m2",
        Element::Int8 => "int8",
        Element::Int32 => "int32",
    }
}
