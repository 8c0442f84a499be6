//! What hipblaslt-bench is asked, and how its error is judged.

use crate::support::*;

const RUN: &str = "run --suite s.yaml --output_dir out --repeats 1";
const OLD_HELP: &str = "--sizem |-m \n--sizen |-n \n--sizek |-k \n--batch_count \n--transA \n--transB \n--alpha \n--beta \n\
    --a_type f8_r \n--b_type \n--c_type \n--d_type \n--compute_type \n--iters |-i \n--cold_iters |-j \n--verify |-v \n\
    --scaleA s = scalar, v = vector. \n--scaleB s = scalar, v = vector. \n";

fn bench(error_column: &str, error: &str) -> Sandbox {
    let mut sandbox = Sandbox::with(&["hipblaslt-bench"]);
    sandbox.write(
        "output",
        format!("transA,hipblaslt-Gflops,us,{error_column}\nN,100,12.5,{error}\n"),
    );
    sandbox.set("STANDIN_OUTPUT", "output");
    sandbox
}

fn write_suite(sandbox: &Sandbox, fields: &str) {
    let problem = format!("{{M: 1024, N: 512, K: 256, {fields}}}");
    sandbox.write(
        "s.yaml",
        format!("client: hipblaslt\nproblems: [{problem}]"),
    );
}

fn last_call(sandbox: &Sandbox) -> String {
    sandbox.calls("hipblaslt-bench").pop().unwrap()
}

#[test]
fn the_error_is_held_against_a_limit_for_the_type() {
    let cases = [
        ("norm_error", "1.02", "type: bf16", "incorrect"),
        ("norm_error_1", "1.02", "type: float", "incorrect"),
        ("norm_error_1", "0.004", "type: float", "incorrect"),
        ("norm_error_1", "0.004", "type: bf16", "ok"),
        ("norm_error", "0.004", "type: float, tolerance: 10", "ok"),
        ("norm_error", "0.004", "type: float, batch: 64", "ok"),
        ("norm_error", "1.02", "type: bf16, batch: 64", "incorrect"),
    ];
    for (column, error, fields, status) in cases {
        let sandbox = bench(column, error);
        write_suite(&sandbox, fields);
        sandbox.run(RUN);
        assert_eq!(sandbox.statuses("out"), status, "{column} {error} {fields}");
        assert!(status != "ok" || sandbox.items("out")[0]["checked"] == true);
    }
}

#[test]
fn a_problems_extras_become_options_that_the_real_bench_lists() {
    let Some(help) = recorded("rrperf/hipblaslt-logs/hipblaslt-bench-7.1.1-help.txt") else {
        return;
    };
    let cases = [
        (
            "type_A: fp8_fnuz, type_B: fp8_fnuz, scale_A: tensor, scale_B: row",
            "--scaleA 1 --scaleB 2",
        ),
        (
            "type_A: fp4, type_B: fp6, scale_A: block",
            "--a_type f4_r --b_type f6_r",
        ),
        (
            "type: half, bias: float, activation: gelu",
            "--bias_vector --bias_type f32_r --activation_type gelu",
        ),
        ("lda: 2048", "--lda 2048"),
        (
            "groups: N/2",
            "-m 1024 -n 256 -k 256 -m 1024 -n 256 -k 256 --batch_count 1",
        ),
    ];
    for (fields, options) in cases {
        let mut sandbox = bench("norm_error", "0");
        write_suite(&sandbox, fields);
        sandbox.set("STANDIN_HELP", help.to_str().unwrap()).ok(RUN);
        contains(&last_call(&sandbox), options);
    }
}

#[test]
fn a_newer_log_is_put_in_an_older_benchs_words_unless_that_changes_the_problem() {
    let mut sandbox = bench("norm_error", "0");
    sandbox.write("help", OLD_HELP);
    let call = "hipblaslt-bench -m 64 -n 32 -k 16 --a_type f8_fnuz_r --alphai 0.000000 --aux_type f32_r --any_stride";
    let log = format!("{call} --scaleA 1 --scaleB 0\n{call} --swizzleB\n{call} --scaleA 3\n");
    sandbox.write("s.yaml", log);
    sandbox.set("STANDIN_HELP", "help").ok(RUN);
    assert_eq!(sandbox.statuses("out"), "ok unsupported unsupported");
    assert_eq!(
        last_call(&sandbox),
        "hipblaslt-bench -m 64 -n 32 -k 16 --a_type f8_r --scaleA s -i 10 -j 2 -v"
    );
    assert_eq!(sandbox.items("out")[0]["timing"]["source"], "host_clock");
}

#[test]
fn cold_timing_rotates_through_more_operands_than_the_cache_holds() {
    let mut sandbox = bench("norm_error", "0");
    write_suite(&sandbox, "type: half, beta: 0, timing: cold");
    sandbox.ok(RUN);
    // One set of operands is 1.75 MiB.
    contains(&last_call(&sandbox), "--rotating 512 -i 293");
    sandbox.write("help", OLD_HELP);
    sandbox
        .set("STANDIN_HELP", "help")
        .run(RUN)
        .exits(2)
        .says("--rotating");
    write_suite(&sandbox, "timing: sustained");
    sandbox.run(RUN).exits(2).says("sustained");
}

#[test]
fn a_groups_row_has_a_value_for_each_member_in_one_cell() {
    for members in [1, 2, 5, 8] {
        let each = |value| format!("({})", vec![value; members].join(","));
        let sandbox = bench("norm_error", "0");
        let header = "[0]:transA,m,stride_b,hipblaslt-Gflops,us,norm_error";
        let row = format!("N,{},{},314.5,20,2e-05", each("256"), each("3072"));
        sandbox.write("output", format!("{header}\n    {row}\n"));
        write_suite(&sandbox, "type: half");
        sandbox.ok(RUN);
        let item = &sandbox.items("out")[0];
        assert!(item["time_ns"] == 20e3 && item["checked"] == true, "{item}");
    }
}

#[test]
fn a_row_that_does_not_fit_its_header_gives_no_time() {
    let sandbox = bench("norm_error", "0,7");
    write_suite(&sandbox, "type: half");
    sandbox.run(RUN).exits(3).says("more or fewer cells");
    assert_eq!(sandbox.statuses("out"), "invalid");
}

#[test]
fn the_fastest_solution_is_named() {
    let mut sandbox = bench("norm_error", "0");
    let table = |index, us| {
        format!(
            "[0]:m,hipblaslt-Gflops,us\n  8,100,{us}\n  --Solution index: {index}\n  --Solution name:  S{index}\n  \
             --kernel name:    K{index}\n"
        )
    };
    sandbox.write("output", table(71, 12) + &table(72, 13));
    sandbox.write("help", format!("{OLD_HELP}--print_kernel_info \n"));
    write_suite(&sandbox, "type: half");
    sandbox.set("STANDIN_HELP", "help").ok(RUN);
    contains(&last_call(&sandbox), "--print_kernel_info");
    let item = &sandbox.items("out")[0];
    assert_eq!(
        item["solution"],
        serde_json::json!({"index": 71, "name": "S71"})
    );
    assert_eq!(item["kernels"][0], "K71");
    contains(&sandbox.read("out/report.html"), "index 71, S71");
}
