//! Verdicts from stored runs.

mod noise;

use crate::support::*;
use serde_json::{Value, json};

/// A run of sizes 1 to 3 whose client takes its time in microseconds from `times`, one for each process in turn.
pub fn measure(sandbox: &Sandbox, dir: &str, times: &str, flags: &str) {
    let repeats = times.split(' ').count();
    sandbox.client(
        "1, 2, 3",
        &format!(
            "times=({times}); echo >> turns; echo took ${{times[$(wc -l < turns) % {repeats}]}} us"
        ),
    );
    sandbox.ok(&format!(
        "run --suite suite.yaml --output_dir {dir} --repeats {repeats} {flags}"
    ));
}

fn verdicts(sandbox: &Sandbox, line: &str, code: i32) -> Value {
    sandbox
        .run(&format!("compare {line} --format json"))
        .exits(code)
        .json()
}

#[test]
fn each_verdict_needs_its_evidence() {
    let sandbox = Sandbox::new();
    measure(&sandbox, "base", "1000 1001 1002", "");
    for (name, times, verdict, code) in [
        ("a", "1050 1051 1052", "slower", 1),
        ("b", "900 901 902", "faster", 0),
        ("c", "1004 1005 1006", "same", 0),
        ("d", "960 1040 1100", "inconclusive", 0),
    ] {
        measure(&sandbox, name, times, "");
        let row = verdicts(&sandbox, &format!("base {name}"), code)["rows"][0].clone();
        assert_eq!(
            (row["verdict"].as_str(), row["processes_needed"].is_u64()),
            (Some(verdict), verdict == "inconclusive")
        );
        assert!(
            row["ci"][0].as_f64() < row["ratio"].as_f64()
                && row["ratio"].as_f64() < row["ci"][1].as_f64()
        );
    }
    near(
        &verdicts(&sandbox, "base a", 1)["geometric_mean"],
        1.05,
        1e-3,
    );
    assert_eq!(
        verdicts(&sandbox, "base a --threshold 10%", 0)["rows"][0]["verdict"],
        "same"
    );
    verdicts(&sandbox, "base d --strict", 1);
}

#[test]
fn one_process_a_side_is_judged_cautiously_and_directories_pool() {
    let sandbox = Sandbox::new();
    for (dir, time) in [
        ("long", "200"),
        ("long13", "226"),
        ("long30", "260"),
        ("short", "10"),
        ("short2", "20"),
        ("x", "201"),
        ("y", "227"),
    ] {
        measure(&sandbox, dir, time, "");
    }
    sandbox.ok("compare long long13").says("assumed");
    assert_eq!(
        verdicts(&sandbox, "short short2", 0)["rows"][0]["verdict"],
        "inconclusive"
    );
    verdicts(&sandbox, "long long30", 1);
    verdicts(&sandbox, "--baseline long x --candidate long13 y", 1);
    verdicts(
        &sandbox,
        "--baseline long ./long --candidate long13 long13/",
        0,
    );
}

#[test]
fn a_subset_is_clean_a_planned_failure_is_broken_and_strangers_are_an_error() {
    let sandbox = Sandbox::new();
    measure(&sandbox, "base", "100 100", "");
    measure(&sandbox, "subset", "100 100", "--filter M=2");
    let subset = verdicts(&sandbox, "base subset", 0);
    assert_eq!(
        ["matched", "only_baseline", "only_candidate"].map(|key| subset[key].as_u64().unwrap()),
        [1, 2, 0]
    );
    sandbox.ok("compare base subset").says("3x64x64");
    sandbox.client("1, 2, 3", "[[ $1 == 2 ]] && exit 1; echo took 200 us");
    sandbox
        .run("run --suite suite.yaml --output_dir bad")
        .exits(3);
    assert_eq!(
        column(&verdicts(&sandbox, "base bad", 3)["rows"], "verdict"),
        "broken slower slower"
    );
    verdicts(&sandbox, "base bad --filter M=1", 1);
    sandbox.shell("truncate -s 100 subset/data_00/result.json");
    sandbox
        .run("compare base subset")
        .exits(3)
        .says("data_00/result.json is damaged");
    sandbox.shell("truncate -s 100 subset/plans/*");
    assert_eq!(
        verdicts(&sandbox, "base subset", 3)["counts"]["broken"],
        3,
        "nothing says that it was a subset"
    );
    sandbox.suite("9");
    sandbox.ok("run --suite suite.yaml --output_dir other");
    sandbox
        .run("compare base other")
        .exits(2)
        .says("no problem in common");
    sandbox
        .run("compare base bin")
        .exits(2)
        .says("holds no results");
    sandbox.run("compare base typo").exits(2).says("typo");
}

#[test]
fn different_conditions_are_not_comparable_unless_forced() {
    let mut sandbox = Sandbox::with(&["rocminfo"]);
    sandbox.standin("rocroller-gemm", "build/client/rocroller-gemm");
    let mut run = |dir: &str, model: &str, extra: &str| {
        sandbox.write(
            "s.yaml",
            format!("client: rocroller\nproblems: [{{M: 64, N: 64, K: 64{extra}}}]"),
        );
        sandbox
            .set("STANDIN_DIALECT", "nested")
            .set("STANDIN_MODEL", model)
            .ok(&format!(
                "run --suite s.yaml --build_dir build --output_dir {dir}"
            ));
    };
    run("base", "MI300X", "");
    run("device", "MI325X", "");
    run("zeros", "MI300X", ", initMode_A: Zeros");
    for (dir, words) in [
        ("device", "MI300X and on MI325X"),
        ("zeros", "inputs filled"),
    ] {
        sandbox
            .run(&format!("compare base {dir}"))
            .exits(2)
            .says("not_comparable")
            .says(words);
        assert_eq!(
            verdicts(&sandbox, &format!("base {dir} --force"), 0)["rows"][0]["verdict"],
            "same"
        );
    }
    measure(&sandbox, "reported", "100", "");
    sandbox.shell("sed -i /^time/d suite.yaml");
    sandbox.ok("run --suite suite.yaml --output_dir wall");
    sandbox
        .run("compare reported wall")
        .exits(2)
        .says("timed by");
}

#[test]
fn dialects_pair_and_a_sole_solution_may_be_retuned() {
    let mut sandbox = Sandbox::new();
    sandbox.standin("rocroller-gemm", "build/client/rocroller-gemm");
    for (dir, dialect, tile, registers) in [
        ("flat", "flat", 64, "128"),
        ("typed", "typed", 64, "128"),
        ("nested", "nested", 128, "168"),
    ] {
        sandbox.write("s.yaml", format!("client: rocroller\nproblems: [{{M: 64, N: 64, K: 64, mac_m: {tile}}}, {{M: 8, N: 8, K: 8, mac_k: [16, {tile}]}}]"));
        sandbox.write("build/vgprs", registers);
        sandbox.set("STANDIN_DIALECT", dialect).ok(&format!(
            "run --suite s.yaml --build_dir build --output_dir {dir}"
        ));
    }
    assert_eq!(
        column(
            &verdicts(&sandbox, "flat typed", 0)["rows"],
            "changed_fields"
        ),
        "{} {} {}"
    );
    let retuned = verdicts(&sandbox, "typed nested", 0);
    assert_eq!(
        ["matched", "only_baseline", "only_candidate"].map(|key| retuned[key].as_u64().unwrap()),
        [2, 1, 1]
    );
    assert_eq!(
        retuned["rows"][0]["changed_fields"],
        json!({"mac_m": ["64", "128"]})
    );
    sandbox
        .ok("compare typed nested")
        .says("registers 128 to 168");
    assert_eq!(
        verdicts(&sandbox, "typed nested --match problem", 0)["only_baseline"],
        0
    );
}

#[test]
fn rrperfs_false_greens_are_broken_here() {
    let Some(dir) = recorded("rrperf/standin") else {
        return;
    };
    let sandbox = Sandbox::new();
    sandbox.link(&dir, "r");
    for fault in [
        "crashed",
        "unsupported",
        "wrong_answer",
        "cut_in_header",
        "cut_in_samples",
        "empty_file",
    ] {
        let found = verdicts(&sandbox, &format!("r/base r/{fault}"), 3);
        assert_eq!(
            (
                &found["matched"],
                &found["counts"]["broken"],
                &found["rows"][0]["verdict"]
            ),
            (&json!(6), &json!(1), &json!("broken")),
            "{fault}"
        );
    }
    assert_eq!(
        verdicts(&sandbox, "r/base r/twice_as_slow", 1)["counts"]["slower"],
        6
    );
    assert_eq!(verdicts(&sandbox, "r/codegen r/codegen", 0)["matched"], 3);
    sandbox.shell("for run in base cut_in_header; do mkdir $run; cp r/$run/*.yaml $run; done");
    assert_eq!(
        verdicts(&sandbox, "base cut_in_header", 3)["matched"],
        6,
        "without logs too"
    );
}

#[test]
fn real_results_of_later_dialects_pair_and_show_their_resources() {
    let Some(dir) = recorded("rrperf/real") else {
        return;
    };
    let sandbox = Sandbox::new();
    sandbox.link(&dir, "r");
    near(
        &verdicts(&sandbox, "r/typed/1 r/typed/1_modified_resource_usage", 0)["rows"][0]["ratio"],
        1.0022,
        1e-4,
    );
    assert_eq!(
        column(
            &verdicts(&sandbox, "r/nested/1 r/nested/1_increase_usage", 0)["rows"][0]["resources"],
            "metric"
        ),
        "registers vgprs sgprs"
    );
    assert_eq!(
        sandbox
            .run("compare r/typed/1 r/nested/1 --format json")
            .json()["matched"],
        1
    );
}
