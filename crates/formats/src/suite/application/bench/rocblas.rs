//! What a call of rocBLAS computes.

use super::call::Call;
use crate::suite::application::{
    Unread, compute_in_tf32, data_type, product, scalar_or, share_by_strides, whole, whole_or,
};
use model::problem::Problem;
use model::text;

/// After `gemm` in a function's name.
const KINDS: [&str; 6] = [
    "",
    "_ex",
    "_batched",
    "_batched_ex",
    "_strided_batched",
    "_strided_batched_ex",
];

pub(super) fn problem(call: &Call) -> Result<Problem, Unread> {
    if call
        .first_of(&["m", "n", "k", "f", "function", "rocblas_function"])
        .is_none()
    {
        return Err(Unread::LeftOut("no sizes".into()));
    }
    // A command says `-f gemm -r f32_r` where a record says `rocblas_sgemm`.
    let function = call
        .first_of(&["rocblas_function", "f", "function"])
        .unwrap_or("gemm");
    let name = function
        .trim_start_matches("rocblas_")
        .trim_end_matches("_64");
    let (letter, kind) = name
        .split_once("gemm")
        .filter(|(letter, kind)| letter.len() <= 1 && KINDS.contains(kind))
        .ok_or_else(|| Unread::LeftOut(text::clip(function, 60)))?;
    let precision = match letter {
        "" => call.first_of(&["r", "precision"]).unwrap_or("f32_r"),
        letter => letter,
    };
    let kind_of = |name| data_type(name, call.get(name).or(Some(precision)));
    let size = |name| whole(name, call.get(name));
    let mut problem = Problem {
        trans_a: call.transpose(&["transposeA", "transA"])?,
        trans_b: call.transpose(&["transposeB", "transB"])?,
        type_b: kind_of("b_type")?,
        type_c: kind_of("c_type")?,
        type_d: kind_of("d_type")?,
        type_acc: kind_of("compute_type")?,
        alpha: Some(scalar_or(1.0, "alpha", call.get("alpha"))?),
        beta: Some(scalar_or(0.0, "beta", call.get("beta"))?),
        ..product(size("m")?, size("n")?, size("k")?, &kind_of("a_type")?)
    };
    if kind.contains("batched") {
        problem.batch = whole_or(1, "batch_count", call.first_of(&["batch_count", "batch"]))?;
        share_by_strides(
            &mut problem,
            ["stride_a", "stride_b", "stride_c"].map(|name| call.get(name)),
        );
    }
    if call.get("math_mode") == Some("1") {
        compute_in_tf32(&mut problem);
    }
    let length = |name| whole_or(0, name, call.get(name));
    // Only the `_ex` functions have a D apart from C.
    let ldd = length(if kind.ends_with("_ex") { "ldd" } else { "ldc" })?;
    problem.set_leading_dimensions([length("lda")?, length("ldb")?, length("ldc")?, ldd]);
    Ok(problem)
}
