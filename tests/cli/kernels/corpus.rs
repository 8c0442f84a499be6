//! Right and wrong kernels across types, layouts and sizes. `docs/checking.md` publishes how many there are.

use super::*;

/// The ways of `corpus.c` in which right kernels work.
const RIGHT: [&str; 7] = [
    "right",
    "backwards",
    "split_k",
    "interleaved",
    "cuts_off",
    "plans_by_address",
    "repacks",
];

/// Every way computes each of these, and so does the built-in client.
const PROBLEMS: &str = "
  - {M: 1, N: 1, K: [1, 2, 3001], type: [half, bf16]}
  - {M: 19, N: 7, K: 70, type: [half, bf16, float, double, int8], trans_A: [N, T], alpha: -3, beta: 1}
  - {M: 5, N: 34, K: 33, type: bf16, trans_B: T, batch: 3, lda: 8, ldb: 40, ldc: 6, ldd: 9, alpha: 0.3, beta: 0.7}
  - {M: 12, N: 5, K: 200, type: half, bias: half, activation: [relu, gelu, silu, swiglu], beta: [0, 0.5]}
  - {M: 9, N: 3, K: 130, type: [fp8, bf8, fp8_fnuz, bf8_fnuz, int8], type_D: half, scale: [tensor, row]}
  - {M: 21, N: 3, K: 400, type: fp8, type_D: [bf16, float], scale_A: [16x128, 16x128_e8m0], scale_B: 1x128, fast_accum: false}
  - {M: 6, N: 5, K: 72, type: [fp8, fp6, bf6, fp4], type_D: bf16, scale: 1x32, trans_A: [N, T]}
  - {M: 6, N: 5, K: 40, type: fp4, type_D: [half, float], scale: 1x16, trans_B: T}
  - {M: 7, N: 2, K: 100, type: [half, bf16], type_A: [int4, uint4, int8, fp8], scale_A: 1x64_half}
  - {M: 8, N: 11, K: 64, type: bf16, groups: N/4, routing: '0,3,8,0', bias: bf16, activation: swiglu, trans_B: [N, T]}
  - {M: 20, N: 9, K: 96, type: fp8, type_D: bf16, groups: N/12, routing: skewed, scale_A: [8x32, tensor], scale_B: 1x32}
  - {M: 8, N: 4, K: 16, type: half, groups: ['8x4x16,8x9x16', '8x4x16,3x5x70', K/2]}
  - {M: 9, N: 4, K: 140, type: bf16, type_A: fp8, scale_A: row, quantize_B: [fp8, int8], scale_B: 1x64}";

/// What is wrong in any problem is tried on these.
const SOME: &str = "M: 9, N: 5, K: 31, type: [half, bf16, float], trans_A: [N, T]";
/// With enough timed calls for a fault that comes late.
const OFTEN: &str = "M: 9, N: 5, K: 31, type: [half, bf16, float], trans_A: [N, T], numInner: 50";
/// Enough work to be told from a comparison of its inputs.
const LONG: &str = "M: 32, N: 32, K: 256, type: [bf16, float]";
const ODD_DEPTHS: &str = "M: [1, 9], N: [1, 4], K: [66, 4097, 14337], type: bf16";

/// Each mistake, the problems on which it is one, and words that its message must hold.
const WRONG: [(&str, &str, &str); 18] = [
    ("first_call", SOME, "only on its first call"),
    ("one_in_50", OFTEN, "on the timed inputs"),
    ("skips_one_in_50", OFTEN, "on the timed inputs"),
    ("keeps_addresses", SOME, "keeps the addresses"),
    ("keeps_output_address", SOME, "keeps the addresses"),
    ("reads_past_a", SOME, "reads past A"),
    (
        "reads_past_b",
        "M: 9, N: 5, K: 31, type: [fp8, fp8_fnuz, double], layout: row",
        "reads past A",
    ),
    ("reads_d", SOME, "reads D before"),
    ("edge_drops_tail", ODD_DEPTHS, "step of K"),
    ("drops_one_step", ODD_DEPTHS, "Likely reason"),
    (
        "through_half",
        "M: [1, 9], N: 2, K: 40, type: bf16, type_D: [bf16, half, float]",
        "narrower",
    ),
    (
        "sums_in_half",
        "M: 9, N: 5, K: 64, type: [half, fp8], type_D: float",
        "Likely reason",
    ),
    (
        "no_minimum",
        "M: [1, 40], N: [1, 9], K: 40, type: int8",
        "most negative",
    ),
    (
        "sums_in_float",
        "M: 9, N: 2, K: 4096, type: int8",
        "overflow",
    ),
    (
        "subnormals_as_normal",
        "M: 9, N: [1, 9], K: 64, type: [half, fp8, bf8, fp8_fnuz], type_D: [half, float]",
        "subnormal",
    ),
    (
        "scales_in_half",
        "M: 9, N: 4, K: 128, type: [int8, fp8], type_D: half, scale: [tensor, row]",
        "scale",
    ),
    ("remembers", LONG, "remembers its last answer"),
    ("declines_later", OFTEN, "declined a later call"),
];

fn run(sandbox: &Sandbox, problems: &str, clients: &str) -> Vec<serde_json::Value> {
    let defaults = "defaults: {numWarmUp: 0, numInner: 1, threads: 1}";
    sandbox.write(
        "suite.yaml",
        format!("compile_args: [-O1, -lm]\n{defaults}\nproblems: {problems}"),
    );
    sandbox.shell("rm -rf out");
    let ran = sandbox.run(&format!("{RUN} {clients}"));
    assert!(sandbox.has("out/summary.json"), "{}", ran.stderr);
    sandbox.items("out")
}

#[test]
fn every_right_kernel_passes() {
    let clients = clients("corpus.c", RIGHT) + " --client builtin --seed 1";
    let items = run(&with_kernels(), PROBLEMS, &clients);
    let misjudged = items.iter().filter(|item| item["status"] != "ok");
    assert_all_judged_rightly(
        misjudged,
        &format!("| Right | C, and the built-in client | {} |", items.len()),
    );
}

#[test]
fn every_wrong_kernel_is_refused_with_its_true_reason() {
    let (sandbox, mut count, mut misjudged) = (with_kernels(), 0, Vec::new());
    for (function, problems, words) in WRONG {
        let status = if function == "declines_later" {
            "failed"
        } else {
            "incorrect"
        };
        for item in run(
            &sandbox,
            &format!("[{{{problems}}}]"),
            &(clients("corpus.c", [function]) + " --seed 1"),
        ) {
            count += 1;
            if item["status"] != status || !item["error"].as_str().unwrap().contains(words) {
                misjudged.push(item);
            }
        }
    }
    assert_all_judged_rightly(misjudged.iter(), &format!("| Wrong | C | {count} |"));
}

#[test]
fn a_kernel_that_rounds_its_partial_sums_has_a_larger_error() {
    let clients = clients("corpus.c", ["right", "split_k"]) + " --seed 1";
    let items = run(
        &with_kernels(),
        "[{M: 16, N: 8, K: 8192, type: bf16}]",
        &clients,
    );
    near(&items[0]["error_multiple"], 1.0, 0.05);
    // The root of half the number of roundings, give or take what so few sums leave to chance.
    near(&items[1]["error_multiple"], 8.0, 4.0);
}

#[test]
fn a_mistake_is_put_in_the_rows_and_columns_of_the_suite() {
    let problems = "[{M: 9, N: 5, K: 64, layout: [column, row]}]";
    for item in run(
        &with_kernels(),
        problems,
        " --client corpus.c::edge_drops_tail --seed 1",
    ) {
        contains(item["error"].as_str().unwrap(), "row 8, column 4");
    }
}

#[test]
fn a_kernel_that_is_timed_once_is_called_further() {
    let items = run(
        &with_kernels(),
        "[{M: 1, N: 1, K: 1}]",
        " --client corpus.c::one_in_50",
    );
    contains(items[0]["error"].as_str().unwrap(), "on the timed inputs");
}

#[test]
fn each_run_has_a_seed_of_its_own_which_repeats_its_mistake() {
    let sandbox = with_kernels();
    let messages = [0, 1].map(|_| {
        let item = &run(
            &sandbox,
            "[{M: 9, N: 5, K: 64, type: half, type_D: float, layout: row}]",
            " --client corpus.c::sums_in_half",
        )[0];
        let message = item["error"].as_str().unwrap().to_owned();
        sandbox
            .shell("sh out/data_00/repeat.sh || true")
            .says(&message);
        message
    });
    assert_ne!(messages[0], messages[1]);
}

#[test]
fn a_kernel_that_was_built_against_the_first_header_is_handed_no_later_form() {
    let sandbox = with_kernels();
    sandbox.shell("sed -i '1i #define gemmprof_header_version unexported' mistakes.c");
    let problems =
        "[{M: 8, N: 8, K: 32, activation: [none, silu]}, {M: 8, N: 8, K: 32, groups: N/2}]";
    let items = run(&sandbox, problems, " --client mistakes.c::right");
    assert_eq!(sandbox.statuses("out"), "ok unsupported unsupported");
    contains(items[2]["error"].as_str().unwrap(), "gemmprof init header");
}
