//! `ab` and `bisect`, where each side has a kernel file of its own.
//!
//! A busy machine makes any verdict on the CPU inconclusive, so verdicts on speed are tested on the fake GPU.

use super::*;

const C_KERNEL: &str = "#include \"product.h\"
#include \"choice.h\"
GEMMPROF_EXPORT int gemm(const gemmprof_call *call) { return product_of(call, ROWS); }";
const HIP_KERNEL: &str = "#include \"choice.h\"
GEMMPROF_EXPORT int repeats(const gemmprof_call *call) {
    for (int launch = 0; launch < LAUNCHES; launch++) gemm(call);
    return GEMMPROF_OK;
}";

/// Commits tagged c0, c1, …, in which `file` has these contents.
fn commit_each(sandbox: &Sandbox, client: &str, file: &str, contents: &[&str]) {
    sandbox.write(
        "suite.yaml",
        format!("client: {client}\nproblems: [{{M: 8, N: 8, K: 8}}]"),
    );
    sandbox.shell("git init -q; git add *.*");
    for (number, text) in contents.iter().enumerate() {
        sandbox.write(file, text);
        sandbox.shell(&format!(
            "git add {file}; git -c user.name=t -c user.email=t@t commit -q --allow-empty -m c{number}; git tag c{number}"
        ));
    }
}

fn hip_history(headers: &[&str]) -> Option<Sandbox> {
    let sandbox = hip::amd_machine()?;
    sandbox.write("kernel.hip", sandbox.read("streams.hip") + HIP_KERNEL);
    commit_each(&sandbox, "kernel.hip::repeats", "choice.h", headers);
    Some(sandbox)
}

const AB: &str = "ab --suite suite.yaml --no_guard --max_repeats 4 --format json";

fn ab(baseline: &str, candidate: &str) -> String {
    format!("{AB} --build true --baseline {baseline} --candidate {candidate}")
}

#[test]
fn each_side_compiles_its_own_header_and_a_slowdown_is_explained() {
    let Some(sandbox) = hip_history(&["#define LAUNCHES 1", "#define LAUNCHES 2"]) else {
        return;
    };
    let comparison = sandbox
        .run(&(ab("c0", "c1") + " --explain"))
        .exits(1)
        .json();
    let row = &comparison["rows"][0];
    assert_eq!(row["verdict"], "slower");
    near(&row["ratio"], 2.0, 1e-3);
    assert!(!row["why"].as_array().unwrap().is_empty(), "{row}");
}

/// Functions whose behaviour depends on whose memory they are given.
const PLACED_KERNELS: &str = "extern \"C\" int standin_owner_of(const void *memory);
GEMMPROF_EXPORT int placed(const gemmprof_call *call) {
    prologue<<<1 + standin_owner_of(call->a) % 61, 1, 0, call->stream>>>(0);
    return gemm(call);
}
GEMMPROF_EXPORT int rude_guest(const gemmprof_call *call) {
    return standin_owner_of(call->a) == getpid() ? gemm(call) : writes_past_output(call);
}";

fn with_placed_kernels() -> Option<Sandbox> {
    let sandbox = hip::amd_machine()?;
    sandbox.write("kernel.hip", sandbox.read("streams.hip") + PLACED_KERNELS);
    sandbox.write("suite.yaml", "problems: [{M: 8, N: [2, 3], K: 8}]");
    Some(sandbox)
}

#[test]
fn both_sides_are_timed_on_the_same_memory() {
    let Some(sandbox) = with_placed_kernels() else {
        return;
    };
    let comparison = sandbox
        .ok(&format!("{AB} --client kernel.hip::placed"))
        .json();
    assert_eq!(column(&comparison["rows"], "verdict"), "same same");
    for row in comparison["rows"].as_array().unwrap() {
        let [ours, theirs] = ["baseline", "candidate"]
            .map(|side| row[side]["process_medians_ns"].as_array().unwrap());
        assert_eq!(ours, theirs);
        assert!(ours.iter().any(|time| *time != ours[0]), "{row}");
    }
}

#[test]
fn a_side_is_not_blamed_for_what_the_other_writes_in_its_memory() {
    let Some(sandbox) = with_placed_kernels() else {
        return;
    };
    sandbox.ok(&format!(
        "{AB} --client kernel.hip::rude_guest --output_dir out"
    ));
    for side in ["out/baseline", "out/candidate"] {
        assert_eq!(sandbox.statuses(side), "ok ok");
    }
}

#[test]
fn where_memory_cannot_be_shared_each_side_uses_its_own() {
    let Some(mut sandbox) = with_placed_kernels() else {
        return;
    };
    sandbox.set("STANDIN_FAULT", "no-ipc");
    let comparison = sandbox
        .ok(&format!("{AB} --client kernel.hip::rude_guest"))
        .json();
    assert_eq!(column(&comparison["rows"], "verdict"), "same same");
    near(
        &comparison["rows"][0]["baseline"]["process_medians_ns"][0],
        2e5,
        1.0,
    );
}

#[test]
fn a_wrong_faster_kernel_is_broken_and_one_that_does_not_compile_stops_the_comparison() {
    let sandbox = with_kernels();
    sandbox.write("kernel.c", C_KERNEL);
    let headers = ["#define ROWS call->m", "#define ROWS 1", "#error half done"];
    commit_each(&sandbox, "kernel.c", "choice.h", &headers);
    let broken = sandbox.run(&ab("c0", "c1")).exits(3).json();
    assert_eq!(column(&broken["rows"], "verdict"), "broken");
    sandbox.run(&ab("c0", "c2")).exits(3).says("half done");
}

#[test]
fn each_side_imports_its_own_module_also_from_a_subdirectory() {
    if !has_module("numpy") {
        return;
    }
    let sandbox = with_kernels();
    sandbox.write("kernels.d/kernel.py", "from pace import gemm");
    let quick = "def gemm(a, b): return a @ b";
    let slow = "import time\ndef gemm(a, b): return time.sleep(0.02) or a @ b";
    commit_each(&sandbox, "kernel.py", "kernels.d/pace.py", &[slow, quick]);
    let command = ab("c0", "HEAD").replace("suite.yaml", "../suite.yaml");
    let comparison = sandbox
        .shell(&format!("cd kernels.d; '{BINARY}' {command}"))
        .json();
    near(&comparison["rows"][0]["ratio"], 0.0, 0.5);
}

#[test]
fn a_commit_without_the_kernel_is_not_given_the_working_trees() {
    let sandbox = with_kernels();
    commit_each(&sandbox, "new.c", "choice.h", &["#define ROWS call->m", ""]);
    sandbox.write("new.c", C_KERNEL);
    sandbox
        .run(&ab("c0", "c1"))
        .exits(2)
        .says("new.c: there is no such kernel file");
}

#[test]
fn a_kernel_is_compared_with_the_built_in_client() {
    let sandbox = with_kernels();
    let against = |function| {
        sandbox.run(&format!(
            "{AB} --baseline_client builtin --candidate_client mistakes.c::{function}"
        ))
    };
    let row = against("right").json()["rows"][0].clone();
    assert!(
        row["ratio"].is_f64() && row["problem"]["beta"] == 0.0,
        "{row}"
    );
    let wrong = against("edge_tile").exits(3).json();
    assert_eq!(column(&wrong["rows"], "verdict"), "broken");
}

#[test]
fn bisect_steps_round_a_commit_that_does_not_compile() {
    let (quick, slow) = ("#define LAUNCHES 1", "#define LAUNCHES 2");
    let Some(sandbox) = hip_history(&[quick, quick, "#error half done", quick, slow]) else {
        return;
    };
    let bisect =
        "bisect --suite suite.yaml --build true --good c0 --bad HEAD --no_guard --format json";
    let found = sandbox
        .ok(bisect)
        .says("kernel.hip does not compile")
        .json();
    let culprit = sandbox.shell("git rev-parse c4").stdout;
    assert_eq!(found["first_bad"], culprit.trim());
}
