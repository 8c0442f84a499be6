//! Tensile's configs, build and client.

mod build;
mod sweep;

use crate::support::*;
use serde_json::{Value, json};

pub const CONFIG: &str = "BenchmarkProblems:
- - {OperationType: GEMM, DataType: s, TransposeA: true, TransposeB: false, Batched: true}
  - BenchmarkFinalParameters: [{ProblemSizes: [{Exact: [1024, 512, 1, 2048]}, {Exact: [256, 128, 4, 64]}]}]
";
const RUN: &str = "run --config c.yaml --tensile_repo t --output_dir out";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::with(&["rocprof-compute", "rocminfo"]);
    sandbox.standin("Tensile", "t/Tensile/bin/Tensile");
    sandbox.write("c.yaml", CONFIG);
    sandbox
}

#[test]
fn each_size_gets_its_winner_and_that_winners_dispatch() {
    for version in ["1.0.10", "2.0.1", "3.9.0"] {
        let mut sandbox = sandbox();
        sandbox
            .set("STANDIN_VERSION", version)
            .ok("profile --config c.yaml --tensile_repo t --output_dir out");
        let items = sandbox.items("out");
        assert_eq!(
            column(&items.clone().into(), "dir"),
            "data_tensile data_tensile"
        );
        for (item, (time, kernel, profiled, batch)) in items.iter().zip([
            (67_108.864, "MT128x128x8", 70_000.0, 1),
            (4194.304, "MT64x64x8", 4000.0, 4),
        ]) {
            near(&item["time_ns"], time, 0.01);
            contains(item["kernels"][0].as_str().unwrap(), kernel);
            assert_eq!(
                (
                    &item["metrics"]["kernel_time_ns"],
                    &item["problem"]["batch"],
                    &item["problem"]["trans_A"]
                ),
                (&json!(profiled), &json!(batch), &json!("T"))
            );
        }
        contains(&sandbox.read("out/data_tensile/00_Final.csv"), "32000");
        contains(&sandbox.read("out/results_tensile.txt"), "vendor report");
        assert!(
            sandbox.has("out/data_tensile/build.log")
                && !sandbox.calls("rocprof-compute profile")[0].contains(" -b ")
        );
        assert_eq!(sandbox.list("tmp"), [""; 0]);
    }
}

#[test]
fn faults_of_the_client_fail_even_where_tensile_exits_0() {
    for (fault, statuses) in [("wrong", "incorrect ok"), ("abort", "failed")] {
        let mut sandbox = sandbox();
        sandbox
            .set("STANDIN_FAULT", fault)
            .set("STANDIN_EXIT_ON_FAILS", "0")
            .run(RUN)
            .exits(3);
        assert_eq!(sandbox.statuses("out"), statuses);
        assert!(
            fault != "wrong"
                || sandbox.items("out")[0]["kernels"][0] == "Cijk_Alik_Bljk_SB_MT64x64x8"
        );
    }
}

#[test]
fn recorded_outputs_get_their_statuses() {
    let cases = [
        ("passed", 0, "ok ok"),
        ("wrong-answer", 2, "incorrect incorrect"),
        ("aborted", 134, "failed"),
        ("none-ran", 0, "invalid invalid"),
        ("not-run", 0, "ok ok"),
        ("two-runs-merged", 0, "ok ok"),
        ("two-runs-no-winner", 0, "ok ok"),
    ];
    for (name, status, statuses) in cases {
        let Some(recording) = recorded(&format!("tensile/outputs/{name}")) else {
            return;
        };
        let mut sandbox = sandbox();
        sandbox
            .set("STANDIN_RECORDING", recording.to_str().unwrap())
            .set("STANDIN_STATUS", status.to_string())
            .run(RUN);
        assert_eq!(sandbox.statuses("out"), statuses, "{name}");
        if name == "passed" {
            near(&sandbox.items("out")[0]["time_ns"], 65_561.2, 0.2);
        }
    }
}

#[test]
fn a_failed_build_keeps_its_tree_and_the_suite_still_runs() {
    let mut sandbox = sandbox();
    sandbox.client("1", "echo took 5 us");
    let ran = sandbox
        .set("STANDIN_FAULT", "refused")
        .run(&format!("{RUN} --suite suite.yaml"))
        .exits(3)
        .says("Bogus");
    let tree = &sandbox.lines("calls.trees")[0];
    assert!(sandbox.has(tree) && ran.stdout.contains(tree));
    assert_eq!(sandbox.statuses("out"), "failed ok");
}

#[test]
fn the_tree_is_removed_on_every_other_way_out() {
    for name in ["INT", "TERM", "KILL"] {
        let mut sandbox = sandbox();
        let child = sandbox.set("STANDIN_FAULT", "slow-build").spawn(RUN);
        sandbox.wait_for("calls.trees");
        assert_eq!(sandbox.list("tmp").len(), 1);
        signal(&child, name);
        Ran::of(child);
        wait_until(|| sandbox.list("tmp").is_empty());
    }
    let sandbox = sandbox();
    sandbox
        .ok(&format!("{RUN} --keep_build"))
        .says(&sandbox.lines("calls.trees")[0]);
    assert_eq!(sandbox.list("tmp").len(), 1);
}

#[test]
fn several_scripts_are_refused_before_the_build_unless_chosen() {
    let mut sandbox = sandbox();
    sandbox.write("c.yaml", format!("{CONFIG}  - {{}}\n"));
    sandbox.set(
        "STANDIN_GROUPS",
        "Cijk_Alik_Bljk_SB_00 Cijk_Alik_Bljk_SB_01",
    );
    sandbox
        .run(RUN)
        .exits(2)
        .says("Cijk_Alik_Bljk_SB_01")
        .says("--group all");
    assert!(sandbox.calls("Tensile").is_empty());
    sandbox.ok(&format!("{RUN} --group all"));
    assert_eq!(
        column(&sandbox.items("out").into(), "dir"),
        "data_tensile data_tensile data_tensile_01 data_tensile_01"
    );
    assert_eq!(sandbox.calls("Tensile").len(), 1);
    sandbox.write("c.yaml", CONFIG);
    sandbox.run(RUN).exits(3).says("gives 2 run.sh files");
    sandbox
        .set("STANDIN_GROUPS", "")
        .run(RUN)
        .exits(3)
        .says("wrote no");
}

#[test]
fn pinning_is_turned_off_and_a_cached_build_is_reused_until_its_key_changes() {
    let mut sandbox = sandbox();
    sandbox.write(
        "c.yaml",
        format!("GlobalParameters: {{PinClocks: true}}\n{CONFIG}"),
    );
    let cached = format!("{RUN} --tensile_cache cache");
    sandbox.ok(&cached).says("--pin_clocks");
    contains(&sandbox.calls("Tensile")[0], "PinClocks=False");
    sandbox.ok(&cached).says("reusing");
    assert_eq!(
        (sandbox.calls("Tensile").len(), sandbox.statuses("out")),
        (1, "ok ok".into())
    );
    sandbox.set("STANDIN_ARCH", "gfx950").ok(&cached);
    sandbox.write("t/Tensile/Common.py", "# changed");
    sandbox.ok(&cached);
    sandbox.write("c.yaml", CONFIG);
    sandbox.ok(&cached);
    assert_eq!(sandbox.calls("Tensile").len(), 4);
}

#[test]
fn a_suite_and_a_config_meet_only_on_exactly_the_same_gemm() {
    let sandbox = sandbox();
    sandbox.standin("rocroller-gemm", "build/client/rocroller-gemm");
    sandbox.write("build/time_ns", "134213");
    sandbox.write("s.yaml", "client: rocroller\nproblems: [{M: 1024, N: 512, K: 2048, trans_A: [T, N]}, {M: 256, N: 128, K: 64, trans_A: T}]");
    sandbox
        .ok("profile --config c.yaml --suite s.yaml --build_dir build --tensile_repo t --output_dir out")
        .says("50% of best")
        .says("no match");
    let guideposts = sandbox.json("out/summary.json")["guideposts"].clone();
    assert_eq!(
        (
            guideposts.as_array().unwrap().len(),
            column(&guideposts[0]["entries"], "client")
        ),
        (1, "tensile rocroller".into())
    );
    near(&guideposts[0]["entries"][1]["share_of_best"], 0.5, 1e-3);
}

fn json_file(path: &std::path::Path) -> Vec<Value> {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

#[test]
fn ls_agrees_with_tensile_on_the_corpus() {
    let Some(corpus) = recorded("tensile") else {
        return;
    };
    let (sandbox, mut groups) = (Sandbox::new(), 0);
    sandbox.write("lite/Tensile/Activation.py", "");
    sandbox.write("classic/Tensile/Tensile.py", "");
    for expected in json_file(&corpus.join("expected.json"))
        .iter()
        .filter(|expected| expected["rejected"].is_null())
    {
        let file = expected["file"].as_str().unwrap();
        let flavour = if expected["variant"].as_str().unwrap().contains("lite") {
            "lite"
        } else {
            "classic"
        };
        let sizes = expected["size_list"]
            .as_str()
            .map(|list| format!("--sizes {}", quoted(&corpus.join(list))))
            .unwrap_or_default();
        let listed = sandbox
            .ok(&format!(
                "ls --format json --tensile_repo {flavour} --config {} {sizes}",
                quoted(&corpus.join(file))
            ))
            .json();
        assert_eq!(listed["run_scripts"], expected["run_sh"], "{file}");
        assert_eq!(
            column(&listed["groups"], "sizes"),
            column(&expected["groups"], "num_sizes"),
            "{file}"
        );
        assert_eq!(
            column(&listed["groups"], "fork_permutations"),
            column(&expected["groups"], "fork_permutations"),
            "{file}"
        );
        for (own, theirs) in listed["groups"]
            .as_array()
            .unwrap()
            .iter()
            .zip(expected["groups"].as_array().unwrap())
        {
            if own["problem_type"]["operation"] == "GEMM" {
                let mut first = own["size_list"][0].as_array().unwrap().clone();
                if theirs["batched"] == false {
                    first.insert(2, json!(1));
                }
                assert_eq!(
                    (&own["dir"], &json!(first[..4])),
                    (&theirs["dir"], &theirs["first"]),
                    "{file}"
                );
                groups += 1;
            }
        }
    }
    assert!(groups >= 433, "{groups}");
}

#[test]
fn ls_expands_sizes_as_tensile_does() {
    let Some(path) = recorded("tensile/size-cases.json") else {
        return;
    };
    let sandbox = Sandbox::new();
    for case in json_file(&path) {
        let kind = json!({"OperationType": "GEMM", "DataType": "s", "Batched": case["batched"], "TransposeA": case["transpose_a"], "TransposeB": case["transpose_b"]});
        let sizes = case["problem_sizes"].as_str().unwrap();
        sandbox.write(
            "c.yaml",
            format!("BenchmarkProblems: [[{kind}, {{BenchmarkFinalParameters: [{{ProblemSizes: {sizes}}}]}}]]"),
        );
        let ran = sandbox.run("ls --config c.yaml --format json");
        match &case["sizes"] {
            Value::Null => drop(ran.exits(2)),
            sizes => assert_eq!(&ran.json()["groups"][0]["size_list"], sizes, "{case}"),
        }
    }
}
