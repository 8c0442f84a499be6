//! `doctor`'s trial of Tensile, and its self-test.

use crate::support::*;
use serde_json::Value;

const FINDINGS: &str = "gemmprof-self-test.json";
/// 2 x 2048^3 FLOPs, in the matrix counters' units of 512.
const RIGHT_COUNT: u64 = 1 << 25;

/// An MI300X whose hipblaslt-bench takes 40 us, and whose kernel the profiler sees take `kernel_ns`.
fn amd(kernel_ns: u64, operations: u64) -> Sandbox {
    let mut sandbox = Sandbox::with(&["rocminfo", "rocprofv3", "rocprof", "hipblaslt-bench"]);
    sandbox.write(
        "output",
        "transA,hipblaslt-Gflops,us,norm_error\nN,429000,40,1e-05\n",
    );
    let output = sandbox.path("output").display().to_string();
    sandbox.set("STANDIN_OUTPUT", output);
    sandbox.set("STANDIN_KERNEL_NS", kernel_ns.to_string());
    sandbox.set("STANDIN_F16_OPERATIONS", operations.to_string());
    sandbox
}

/// The trial of hipblaslt-bench under this profiler.
fn trial(sandbox: &Sandbox, profiler: &str) -> Value {
    let trials = sandbox.json(FINDINGS)["self_test"]
        .as_array()
        .unwrap()
        .clone();
    let is_it = |trial: &Value| trial["client"] == "hipblaslt" && trial["profiler"] == profiler;
    trials.into_iter().find(is_it).unwrap()
}

#[test]
fn the_self_test_passes_on_the_cpu() {
    let sandbox = Sandbox::new();
    sandbox
        .ok("doctor --self_test")
        .says("self-test passed")
        .says(FINDINGS);
    let first = &sandbox.json(FINDINGS)["self_test"][0];
    assert_eq!([&first["client"], &first["profiler"]], ["builtin", "host"]);
    assert_eq!(first["findings"]["confirmed"][0], "the answer is right");
    assert_eq!(sandbox.json(FINDINGS)["self_test"][1]["client"], "kernel.c");
    assert_eq!(sandbox.list("tmp"), [""; 0]);
}

#[test]
fn the_self_test_holds_counted_flops_and_kernel_time_against_what_they_must_be() {
    let sandbox = amd(38_000, RIGHT_COUNT);
    sandbox.ok("doctor --self_test");
    contains(
        &trial(&sandbox, "rocprofv3")["findings"]["confirmed"].to_string(),
        "of 2MNK",
    );
    assert_eq!(trial(&sandbox, "rocprof")["ok"], true);
    for (sandbox, fault) in [
        (amd(38_000, RIGHT_COUNT / 8), "counted FLOPs are 0.125"),
        (amd(100_000, RIGHT_COUNT), "100 us"),
    ] {
        sandbox.run("doctor --self_test").exits(3);
        contains(
            &trial(&sandbox, "rocprofv3")["findings"]["faults"].to_string(),
            fault,
        );
    }
}

#[test]
fn the_self_tests_file_holds_what_went_wrong_and_no_secret() {
    let mut sandbox = Sandbox::with(&["rocminfo"]);
    sandbox.script(
        "bin/hipblaslt-bench",
        "echo \"$HOME/licence refused for $MY_TOKEN\" >&2; exit 1",
    );
    sandbox
        .set("MY_TOKEN", "hunter2-hunter2")
        .set("HOME", "/home/ada");
    sandbox
        .run("doctor --self_test --output found.json")
        .exits(3);
    let text = sandbox.read("found.json");
    contains(&text, "~/licence refused");
    assert!(!text.contains("hunter2") && !text.contains("/home/ada"));
}

#[test]
fn tensile_is_started_and_its_compilers_are_looked_for() {
    let mut sandbox = Sandbox::new();
    sandbox.standin("Tensile", "t/Tensile/bin/Tensile");
    let finding = |sandbox: &Sandbox| {
        let checks = sandbox.ok("doctor --tensile_repo t --format json").json()["checks"].clone();
        let mut checks = checks.as_array().unwrap().iter();
        checks
            .find(|check| check["name"] == "Tensile")
            .unwrap()
            .clone()
    };
    contains(finding(&sandbox)["cure"].as_str().unwrap(), "amdclang++");
    for compiler in ["rocm/bin/amdclang++", "rocm/llvm/bin/clang-offload-bundler"] {
        sandbox.link("/bin/true".as_ref(), compiler);
    }
    assert_eq!(finding(&sandbox)["ok"], true);
    contains(
        finding(sandbox.set("STANDIN_FAULT", "no-packages"))["cure"]
            .as_str()
            .unwrap(),
        "msgpack",
    );
}

#[test]
fn the_self_test_takes_tensile_only_with_a_built_client() {
    let mut sandbox = Sandbox::with(&["rocminfo", "rocprof-compute", "rocprofv3"]);
    sandbox.standin("Tensile", "t/Tensile/bin/Tensile");
    let self_test = "doctor --self_test --tensile_repo t";
    sandbox
        .run(self_test)
        .exits(3)
        .says("no client is installed");
    // The stand-in's first size is 1024 x 512 x 2048, and that of rocprof-compute counts no FLOPs.
    sandbox.set("STANDIN_F16_OPERATIONS", (1 << 22).to_string());
    sandbox.run(&format!("{self_test} --tensile_client /bin/true"));
    let trials = sandbox.json(FINDINGS)["self_test"].clone();
    contains(&column(&trials, "client"), "tensile tensile builtin");
    contains(
        &trials[0]["findings"]["faults"].to_string(),
        "no FLOPs were counted",
    );
    assert_eq!(trials[1]["ok"], true, "{}", trials[1]);
}
