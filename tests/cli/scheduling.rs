//! What the one scheduler does for every command that measures.

use crate::support::*;
use serde_json::Value;

/// A call takes so many microseconds.
const SLOWED_KERNEL: &str = r#"#include "product.h"
#include <time.h>
static double now(void) { struct timespec t; clock_gettime(CLOCK_MONOTONIC, &t); return t.tv_sec * 1e6 + t.tv_nsec / 1e3; }
GEMMPROF_EXPORT int gemm(const gemmprof_call *call) {
    for (double start = now(); now() - start < MICROSECONDS;) {}
    return product_of(call, call->m);
}"#;

fn rounds(sandbox: &Sandbox, item: &str) -> String {
    let result = sandbox.json(&format!("out/{item}/result.json"));
    column(&result["measurements"][0]["processes"], "round")
}

#[test]
fn ab_judges_the_fastest_variant_on_samples_that_it_took_in_turns() {
    let sandbox = Sandbox::new();
    sandbox.link(&repository("tests/fixtures/kernels/product.h"), "product.h");
    sandbox.write("k.c", SLOWED_KERNEL);
    sandbox.write(
        "suite.yaml",
        "client: k.c\ncompile_args: ['-DMICROSECONDS={tile}']\nproblems: [{M: 8, N: 8, K: 8, tile: [900, 90]}]",
    );
    let comparison = sandbox
        .run(
            "ab --suite suite.yaml --baseline_client builtin --candidate_client k.c --backend cpu --no_guard \
             --max_repeats 4 --output_dir out --format json",
        )
        .json();
    let row = &comparison["rows"][0];
    assert_eq!(row["noise"], "paired");
    assert!(row["candidate"]["time_ns"].as_f64().unwrap() < 9e5, "{row}");
    assert_eq!(rounds(&sandbox, "baseline/data_00"), "0 1 2 3");
    assert_eq!(rounds(&sandbox, "candidate/data_01"), "0 1 2 3");
    assert_eq!(rounds(&sandbox, "candidate/data_00"), "null null null null");
}

#[test]
fn ab_repeats_the_control_problem_and_measures_both_sides_of_a_doubted_pair_again() {
    let sandbox = Sandbox::new();
    // Each pair takes 8 processes. The device is slow from the second pair until the control has been confirmed.
    sandbox.client(
        "1, 2",
        "echo $1 >> ran; n=$(wc -l < ran); echo took $((n > 8 && n <= 18 ? 900 : 500)) us",
    );
    sandbox
        .ok("ab --suite suite.yaml --control_interval 0.001ms --output_dir out")
        .says("control problem moved by +80.0%");
    assert_eq!(sandbox.lines("ran").join(""), "111111112222222211222222221");
    for side in ["out/baseline", "out/candidate"] {
        let items = Value::from(sandbox.items(side));
        assert_eq!(column(&items, "time_ns"), "500000.0 500000.0");
        assert_eq!(column(&items, "disturbed"), "false false");
    }
}

#[test]
fn bisect_repeats_the_control_problem() {
    let sandbox = crate::bisect::repository(&["100", "110"]);
    sandbox.ok(
        "bisect --repo repo --good c0 --bad c1 --build 'sh build' --suite suite.yaml --control_interval 0.001ms \
         --output_dir out",
    );
    let step = sandbox.json("out/bisect.json")["steps"][0]["dir"].clone();
    let controls = format!("out/{}/baseline/controls", step.as_str().unwrap());
    assert!(!sandbox.list(&controls).is_empty());
}

fn kill_at_the_stall(sandbox: &Sandbox, command: &str) {
    let mut child = sandbox.spawn(command);
    sandbox.wait_for("stalled");
    child.kill().unwrap();
    child.wait().unwrap();
}

/// Stalls in its process of this number. A file that it named would count as an input, which the kill then changes.
fn stalling_client(process: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.client(
        "1",
        &format!(
            "log=${{NONE}}ran; echo >> $log; n=$(wc -l < $log)
             [[ $n = {process} ]] && echo > ${{NONE}}stalled && sleep 600
             echo took $((1000000 + n)) us"
        ),
    );
    sandbox
}

#[test]
fn a_kill_keeps_an_items_samples_and_resume_takes_only_the_rest() {
    let (sandbox, run) = (
        stalling_client(3),
        "run --suite suite.yaml --output_dir out",
    );
    kill_at_the_stall(&sandbox, run);
    sandbox
        .run("report out --strict")
        .exits(3)
        .says("cut short after 2 samples");
    sandbox.ok(&format!("{run} --resume"));
    let result = sandbox.json("out/data_01/result.json");
    assert_eq!(
        column(&result["measurements"][0]["processes"], "median_ns"),
        "1000001000.0 1000002000.0 1000004000.0"
    );
    assert_eq!(sandbox.statuses("out"), "ok");
    assert!(!sandbox.has("out/data_01/draft.json"));
}

#[test]
fn a_kill_keeps_the_rounds_that_both_sides_had_finished() {
    let (sandbox, ab) = (stalling_client(6), "ab --suite suite.yaml --output_dir out");
    kill_at_the_stall(&sandbox, ab);
    sandbox.ok(&format!("{ab} --resume"));
    assert_eq!(sandbox.lines("ran").len(), 6 + 4);
    assert_eq!(rounds(&sandbox, "baseline/data_01"), "0 1 2 3");
    assert_eq!(rounds(&sandbox, "candidate/data_01"), "0 1 2 3");
}

#[test]
fn a_kill_keeps_what_a_groups_worker_had_found() {
    let sandbox = Sandbox::new();
    sandbox.link(&repository("tests/fixtures/kernels/product.h"), "product.h");
    sandbox.write(
        "k.c",
        r#"#include "product.h"
#include <stdlib.h>
#include <unistd.h>
GEMMPROF_EXPORT int gemm(const gemmprof_call *call) {
    if (call->m == 24 && system("test -e ${NONE}stalled")) { system("echo > ${NONE}stalled"); sleep(600); }
    return product_of(call, call->m == 16 ? 15 : call->m);
}"#,
    );
    sandbox.write(
        "suite.yaml",
        "client: k.c\nproblems: [{M: [8, 16, 24], N: 8, K: 8}]",
    );
    let run = "run --suite suite.yaml --repeats 1 --no_guard --output_dir out";
    kill_at_the_stall(&sandbox, run);
    sandbox.ok("report out");
    assert_eq!(sandbox.statuses("out"), "ok incorrect missing");
    let time_ns = sandbox.items("out")[0]["time_ns"].clone();
    sandbox.run(&format!("{run} --resume")).exits(3);
    assert_eq!(sandbox.statuses("out"), "ok incorrect ok");
    assert_eq!(sandbox.items("out")[0]["time_ns"], time_ns);
}
