//! The column-major problem that each of PyTorch's GEMM operators hands to its library.

use super::arguments::{Arguments, Matrix, unreadable};
use crate::suite::application::{Unread, accumulate_fast, product, share_operands};
use model::problem::{Activation, Block, DataType, Dimension, Groups, Problem, Scale, Transpose};

/// `aten::linear` and `aten::matmul` only call these.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Product,
    IntegerProduct,
    /// With a C or a bias before A and B.
    Added,
    Activated,
    Scaled,
    ScaledV2,
    Grouped,
    ScaledGrouped,
}

impl Kind {
    /// From its name after `aten::`.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "mm" | "bmm" => Self::Product,
            "_int_mm" => Self::IntegerProduct,
            "addmm" | "addmm_" | "baddbmm" | "baddbmm_" => Self::Added,
            "_addmm_activation" => Self::Activated,
            "_scaled_mm" => Self::Scaled,
            "_scaled_mm_v2" => Self::ScaledV2,
            "_grouped_mm" => Self::Grouped,
            "_scaled_grouped_mm" => Self::ScaledGrouped,
            _ => return None,
        })
    }

    pub fn problem(self, arguments: &Arguments) -> Result<Problem, Unread> {
        let mut problem = self.product(arguments)?;
        let use_fast_accum = match self {
            Self::Scaled => 7,
            Self::ScaledGrouped => 8,
            Self::ScaledV2 => 11,
            _ => return Ok(problem),
        };
        if arguments.is_true(use_fast_accum) {
            accumulate_fast(&mut problem);
        }
        Ok(problem)
    }

    fn product(self, arguments: &Arguments) -> Result<Problem, Unread> {
        match self {
            Self::Product => {
                let out = arguments.is_tensor(2).then_some(2);
                let mut problem = multiply(arguments, 0, out)?;
                set_result_type(&mut problem, arguments.named_type(2)?);
                Ok(problem)
            }
            Self::IntegerProduct => {
                let mut problem = multiply(arguments, 0, None)?;
                set_result_type(&mut problem, Some(DataType::Int32));
                Ok(problem)
            }
            Self::Added | Self::Activated => added(arguments, self == Self::Activated),
            Self::Scaled => scaled(arguments),
            Self::ScaledV2 => {
                let mut problem =
                    with_bias_and_result(multiply(arguments, 0, None)?, arguments, 8, 9)?;
                (problem.scale_b, problem.scale_a) =
                    (recipe(arguments.value(3))?, recipe(arguments.value(6))?);
                Ok(problem)
            }
            Self::Grouped => with_bias_and_result(grouped(arguments, 2)?, arguments, 3, 4),
            Self::ScaledGrouped => {
                let mut problem = grouped(arguments, 4)?;
                set_result_type(&mut problem, Some(DataType::Bf16));
                problem.scale_b = Some(block_scale(arguments.type_name(2)).unwrap_or(Scale::Row));
                problem.scale_a = Some(block_scale(arguments.type_name(3)).unwrap_or(Scale::Row));
                with_bias_and_result(problem, arguments, 5, 7)
            }
        }
    }
}

/// The product of the arguments at `first` and after it. Row-major `A B` is column-major `B A`, so
/// PyTorch's second operand is our A.
fn multiply(arguments: &Arguments, first: usize, out: Option<usize>) -> Result<Problem, Unread> {
    let (mut left, mut right) = (arguments.matrix(first)?, arguments.matrix(first + 1)?);
    let (mut left_type, mut right_type) = (
        arguments.element_type(first)?,
        arguments.element_type(first + 1)?,
    );
    if left.columns != right.rows {
        return Err(unreadable());
    }
    let batch = left.batch.and(right.batch);
    let (result_order, ldd) = match out.map(|out| arguments.matrix(out)) {
        Some(Ok(out)) => out.storage(),
        _ => (Transpose::N, 0),
    };
    // A column-major result needs no exchange, and PyTorch takes a batch of single columns for one.
    let is_column = batch.is_some() && right.columns == 1 && left.rows > 1;
    if result_order == Transpose::T || is_column {
        (left, right) = (right.transposed(), left.transposed());
        (left_type, right_type) = (right_type, left_type);
    }
    // PyTorch's 4-bit type holds two values in each element.
    let packed = if right_type == DataType::Fp4 { 2 } else { 1 };
    let ((trans_a, lda), (trans_b, ldb)) = (right.storage(), left.storage());
    let mut problem = Problem {
        batch: batch.unwrap_or(1),
        trans_a,
        trans_b,
        type_b: left_type,
        ..product(right.columns, left.rows, packed * left.columns, &right_type)
    };
    share_operands(&mut problem, [right.is_shared, left.is_shared]);
    problem.set_leading_dimensions([packed * lda, packed * ldb, ldd, ldd]);
    Ok(problem)
}

fn set_result_type(problem: &mut Problem, kind: Option<DataType>) {
    if let Some(kind) = kind {
        (problem.type_c, problem.type_d) = (kind.clone(), kind);
    }
}

fn with_bias_and_result(
    mut problem: Problem,
    arguments: &Arguments,
    bias: usize,
    out_dtype: usize,
) -> Result<Problem, Unread> {
    set_result_type(&mut problem, arguments.named_type(out_dtype)?);
    if arguments.is_tensor(bias) {
        problem.bias = Some(arguments.element_type(bias)?);
    }
    Ok(problem)
}

/// C, A and B; in one overload an `out_dtype`; beta and alpha; then `use_gelu` or `out`.
fn added(arguments: &Arguments, is_activated: bool) -> Result<Problem, Unread> {
    let has_out_dtype = !is_activated && arguments.is_scalar(5);
    let beta_at = if has_out_dtype { 4 } else { 3 };
    let out_at = beta_at + if is_activated { 3 } else { 2 };
    let mut problem = multiply(arguments, 1, arguments.is_tensor(out_at).then_some(out_at))?;
    if has_out_dtype {
        set_result_type(&mut problem, arguments.named_type(3)?);
    }
    // Older traces record no values; 1 is the default of both.
    let scalar = |position| {
        let value = arguments.value(position).parse().ok();
        value.filter(|value: &f64| value.is_finite()).unwrap_or(1.0)
    };
    problem.alpha = Some(scalar(beta_at + 1));
    if scalar(beta_at) == 1.0 && is_bias(arguments, &problem) {
        problem.bias = Some(arguments.element_type(0)?);
    } else {
        problem.beta = Some(scalar(beta_at));
    }
    if is_activated {
        problem.activation = Some(if arguments.is_true(5) {
            Activation::Gelu
        } else {
            Activation::Relu
        });
    }
    Ok(problem)
}

/// Whether C is one row, which is added to every row of the result.
fn is_bias(arguments: &Arguments, problem: &Problem) -> bool {
    match (&arguments.dims(0)[..], &arguments.strides(0)[..]) {
        ([length], _) | ([_, length], [0, 1]) => *length == problem.m,
        ([1, length], _) => *length == problem.m && problem.n > 1,
        _ => false,
    }
}

fn scaled(arguments: &Arguments) -> Result<Problem, Unread> {
    // Before PyTorch 2.5 the bias and the type came before the scales.
    let is_old = !arguments.is_tensor(3);
    let (scales, bias, out_dtype) = if is_old { (4, 2, 3) } else { (2, 4, 6) };
    let mut problem =
        with_bias_and_result(multiply(arguments, 0, None)?, arguments, bias, out_dtype)?;
    let factors = |position| {
        arguments
            .dims(position)
            .into_iter()
            .fold(1, u64::saturating_mul)
    };
    let are_single = factors(scales) == 1 && factors(scales + 1) == 1;
    let scale = |position, rows: u64| {
        if let Some(block) = block_scale(arguments.type_name(position)) {
            block
        } else if are_single || arguments.dims(position).is_empty() {
            Scale::Tensor
        } else if factors(position) == rows {
            Scale::Row
        } else if factors(position) == rows.saturating_mul(problem.k.div_ceil(128)) {
            Scale::Block(Block::new(1, 128))
        } else {
            Scale::Block(Block::new(128, 128))
        }
    };
    (problem.scale_b, problem.scale_a) = (
        Some(scale(scales, problem.n)),
        Some(scale(scales + 1, problem.m)),
    );
    Ok(problem)
}

/// Factors of 8 bits come in only one size of block each.
fn block_scale(factor_type: &str) -> Option<Scale> {
    match factor_type {
        "c10::Float8_e8m0fnu" => Some(Scale::MX),
        "c10::Float8_e4m3fn" => Some(Scale::Block(Block::new(1, 16))),
        _ => None,
    }
}

/// From a list such as `[2, 0]`, whose first entry is the finest scale.
fn recipe(list: &str) -> Result<Option<Scale>, Unread> {
    let first = list.trim_matches(['[', ']']).split(',').next();
    let name = match first.unwrap_or_default().trim() {
        "0" => "tensor",
        "1" => "row",
        "2" => "1x16",
        "3" => "1x32",
        "4" => "1x128",
        "5" => "128x128",
        _ => return Err(Unread::LeftOut("an unknown recipe for scales".into())),
    };
    Ok(Scale::named(name))
}

/// The dimension that an operand lacks a batch for is the one that the groups share out.
fn grouped(arguments: &Arguments, offsets: usize) -> Result<Problem, Unread> {
    let mut problem = multiply(arguments, 0, None)?;
    let (Matrix { batch: left, .. }, Matrix { batch: right, .. }) =
        (arguments.matrix(0)?, arguments.matrix(1)?);
    let (along, count) = match (left, right, arguments.dims(offsets).first()) {
        (Some(_), Some(_), _) => return Ok(problem),
        (None, Some(count), _) => (Dimension::N, count),
        (Some(count), None, _) => (Dimension::M, count),
        (None, None, Some(&count)) => (Dimension::K, count),
        (None, None, None) => return Err(unreadable()),
    };
    if !(1..=Groups::MOST_MEMBERS).contains(&count) {
        return Err(unreadable());
    }
    problem.groups = Some(Groups::Split { along, count });
    Ok(problem)
}
