//! Properties that hold for any problem, in every format that can state it.

use crate::suite::{self, Finder, Item};
use model::abilities;
use model::environment::Env;
use model::problem::{DataType, Problem, Transpose};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;
use std::path::Path;

fn read(text: &str) -> Option<Vec<Item>> {
    let env = Env::new();
    Finder::new(abilities::for_suites(), &env)
        .parse(text, Path::new("calls"))
        .ok()
}

fn problems(items: &[Item]) -> Vec<&Problem> {
    items
        .iter()
        .filter_map(|item| item.subject.problem.as_ref())
        .collect()
}

/// Sizes start at 2, since a size of 1 leaves strides ambiguous.
fn any_problem() -> impl Strategy<Value = Problem> {
    let sizes = prop::array::uniform4(2_u64..100_000);
    let kinds = select(vec![
        DataType::Half,
        DataType::Bf16,
        DataType::Float,
        DataType::Double,
    ]);
    (
        sizes,
        kinds,
        any::<[bool; 2]>(),
        prop::array::uniform2(0_u64..3),
    )
        .prop_map(|([m, n, k, batch], kind, [a, b], padding)| {
            let mut problem = Problem {
                batch,
                trans_a: Transpose::when(a),
                trans_b: Transpose::when(b),
                ..super::product(m, n, k, &kind)
            };
            let (rows_a, rows_b) = problem.stored_rows();
            problem.set_leading_dimensions([rows_a + padding[0], rows_b + padding[1], 0, 0]);
            problem
        })
}

/// The problem as each tool records one call of it.
fn recordings(problem: &Problem) -> [String; 6] {
    let Problem { m, n, k, batch, .. } = *problem;
    let [lda, ldb, ..] = problem.leading_dimensions();
    let (a, b) = (problem.trans_a.letter(), problem.trans_b.letter());
    let [rocm, cuda, sums, torch] = match problem.type_a {
        DataType::Half => ["f16_r", "R_16F", "32", "Half"],
        DataType::Bf16 => ["bf16_r", "R_16BF", "32", "BFloat16"],
        DataType::Float => ["f32_r", "R_32F", "32", "float"],
        _ => ["f64_r", "R_64F", "64", "double"],
    };
    let options = format!(
        "-m {m} -n {n} -k {k} --lda {lda} --ldb {ldb} --batch_count {batch} --a_type {rocm} --b_type {rocm} --c_type {rocm} --d_type {rocm} --compute_type f{sums}_r"
    );
    let matrix = |letter, rows, columns, ld| {
        let (rows, columns) = if letter == "T" {
            (columns, rows)
        } else {
            (rows, columns)
        };
        format!("[type={cuda} rows={rows} cols={columns} ld={ld} batchCount={batch}]")
    };
    let (a_desc, b_desc, d_desc) = (
        matrix(a, m, k, lda),
        matrix(b, k, n, ldb),
        matrix("N", m, n, m),
    );
    let arguments = format!(
        "transa=CUBLAS_OP_{a} transb=CUBLAS_OP_{b} m={m} n={n} k={k} Atype=CUDA_{cuda} lda={lda} Btype=CUDA_{cuda} ldb={ldb} Ctype=CUDA_{cuda} ldc={m} batchCount={batch} computeType=CUBLAS_COMPUTE_{sums}F"
    );
    let argument = |word: &str| format!("i!  {}\n", word.replace('=', ": type=t; val="));
    let strides = |letter, ld| {
        if letter == "T" {
            [1 << 40, 1, ld]
        } else {
            [1 << 40, ld, 1]
        }
    };
    let operator = json!({"ph": "X", "cat": "cpu_op", "name": "aten::bmm", "args": {
        "Input type": [torch, torch], "Input Dims": [[batch, n, k], [batch, k, m]], "Input Strides": [strides(b, ldb), strides(a, lda)],
    }});
    [
        format!("hipblaslt-bench --api_method c --transA {a} --transB {b} {options}\n"),
        format!(
            "./rocblas-bench -f gemm_strided_batched_ex --transposeA {a} --transposeB {b} {options}\n"
        ),
        format!(
            "[cublasLt][1][Trace][cublasLtMatmul] Adesc={a_desc} Bdesc={b_desc} Cdesc={d_desc} Ddesc={d_desc} computeDesc=[computeType=COMPUTE_{sums}F transa=OP_{a} transb=OP_{b}] beta=0 stream=0\n"
        ),
        format!(
            "I! cuBLAS (v13) function cublasStatus_t cublasGemmStridedBatchedEx() called:\n{}",
            arguments.split(' ').map(argument).collect::<String>()
        ),
        format!(
            "GemmStridedBatchedTunableOp_{torch}_{a}{b},{a}{b}_{m}_{n}_{k}_B_{batch}_ld_{lda}_{ldb}_{m}\n"
        ),
        json!({"traceEvents": [operator]}).to_string(),
    ]
}

proptest! {
    #![proptest_config(Config { cases: 100, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_format_gives_the_same_problem_and_keeps_it_as_yaml(problem in any_problem()) {
        for text in recordings(&problem) {
            let items = read(&text).unwrap();
            prop_assert_eq!(problems(&items), [&problem], "{}", text);
            let kept = read(&suite::to_yaml("kept", &items).unwrap()).unwrap();
            prop_assert_eq!(problems(&kept), [&problem]);
            prop_assert_eq!(kept[0].calls, items[0].calls);
        }
    }

    #[test]
    fn a_log_cut_anywhere_never_gives_another_problem(first in any_problem(), last in any_problem(), cut in any::<Index>()) {
        for (whole, rest) in recordings(&first).iter().zip(recordings(&last)).take(5) {
            let text = format!("{whole}{}", &rest[..cut.index(rest.len())]);
            let items = read(&text).unwrap_or_default();
            prop_assert!(problems(&items).iter().all(|found| [&first, &last].contains(found)), "{}", text);
        }
    }
}
