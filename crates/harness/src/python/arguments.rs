//! A call as a Python function is handed it: in row-major terms, so that the answer is `a @ b`.
//!
//! The harness's column-major D, read as row-major, is its transpose: op(B) transposed times op(A) transposed.
//! So Python's `a` is the harness's B, and its `b` is A.

use crate::operand::{Call, Matrix};
use model::number::Format;
use model::problem::{Role, Scale, Transpose};
use serde::Serialize;
use serde_json::{Map, Value, json};

/// An array in the device's memory.
#[derive(Serialize)]
struct Array {
    address: u64,
    /// From the first element to the end of the last.
    bytes: usize,
    dtype: &'static str,
    shape: Vec<u64>,
    /// In elements.
    strides: Vec<u64>,
}

/// Each parameter that a function may have, with its value. Groups that are no experts have a list for each operand.
pub fn of(call: &Call, fast_accum: Option<bool>) -> Map<String, Value> {
    let settings = [
        ("alpha", json!(call.alpha)),
        ("beta", json!(call.beta)),
        (
            "activation",
            json!(call.activation.map(|activation| activation.to_string())),
        ),
        ("quantize_a", json!(call.quantize_b.map(format_name))),
        ("quantize_b", json!(call.quantize_a.map(format_name))),
        ("fast_accum", json!(fast_accum)),
        (
            "groups",
            json!(Some(call.members.len()).filter(|&count| count > 0)),
        ),
    ];
    let operands = Role::ALL.iter().map(|&role| {
        let arrays: Option<Vec<_>> = call
            .parts()
            .iter()
            .map(|part| Array::of(part, role))
            .collect();
        let value = match arrays {
            Some(arrays) if call.members.is_empty() => json!(arrays[0]),
            arrays => json!(arrays),
        };
        (role.parameter(), value)
    });
    operands
        .chain(settings)
        .map(|(name, value)| (name.into(), value))
        .collect()
}

/// The parameters without which a function cannot compute this call. With each, whether `prepare` may take it instead.
pub fn needed(call: &Call) -> Vec<(&'static str, bool)> {
    let settings = [
        ("c", call.beta != 0.0),
        ("alpha", call.alpha != 1.0),
        ("beta", call.beta != 0.0),
        ("activation", call.activation.is_some()),
        ("groups", !call.members.is_empty()),
    ];
    let settings = settings.into_iter().filter(|(_, is_needed)| *is_needed);
    let operands = call
        .stored()
        .filter(|(role, _)| ![Role::A, Role::B, Role::C, Role::D].contains(role));
    let operands = operands.map(|(role, _)| (role.parameter(), role.is_weight()));
    settings
        .map(|(name, _)| (name, false))
        .chain(operands)
        .collect()
}

impl Array {
    fn of(call: &Call, role: Role) -> Option<Self> {
        let matrix = call.get(role)?;
        let Matrix {
            rows,
            columns,
            leading,
            ..
        } = matrix;
        let is_scalar = role.input().is_some_and(|input| {
            let [values, .., global_scale] = input.roles();
            role == global_scale
                || role != values && call.multiplicand(input).grain == Some(Scale::Tensor)
        });
        let mut axes = match role {
            _ if is_scalar => vec![],
            Role::Bias | Role::Offsets => vec![(rows, 1)],
            Role::A if call.trans_a == Transpose::T => vec![(rows, 1), (columns, leading)],
            Role::B if call.trans_b == Transpose::T => vec![(rows, 1), (columns, leading)],
            _ => vec![(columns, leading), (rows, 1)],
        };
        let is_each_experts = !call.experts.is_empty() && (role.is_weight() || role == Role::Bias);
        if matrix.batch > 1 || is_each_experts {
            axes.insert(0, (matrix.batch, matrix.stride()));
        }
        let (shape, strides) = axes.into_iter().unzip();
        let dtype = if matrix.format.bits() < 8 {
            "uint8"
        } else {
            format_name(matrix.format)
        };
        Some(Self {
            address: matrix.address,
            bytes: matrix.span(),
            dtype,
            shape,
            strides,
        })
    }
}

/// As numpy, ml_dtypes and PyTorch name it.
fn format_name(format: Format) -> &'static str {
    match format {
        Format::Double => "float64",
        Format::Float => "float32",
        Format::Half => "float16",
        Format::Bf16 => "bfloat16",
        Format::E4m3 => "float8_e4m3fn",
        Format::E5m2 => "float8_e5m2",
        Format::E4m3Fnuz => "float8_e4m3fnuz",
        Format::E5m2Fnuz => "float8_e5m2fnuz",
        Format::E2m3 => "float6_e2m3fn",
        Format::E3m2 => "float6_e3m2fn",
        Format::E2m1 => "float4_e2m1fn",
        Format::E8m0 => "float8_e8m0fnu",
        Format::Int4 => "int4",
        Format::Uint4 => "uint4",
        Format::Int8 => "int8",
        Format::Uint8 => "uint8",
        Format::Int32 => "int32",
    }
}
