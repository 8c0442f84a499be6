//! Omniperf and rocprof-compute, in each layout.

use crate::support::*;
use serde_json::json;

fn sandbox(version: &str) -> Sandbox {
    let mut sandbox = Sandbox::with(&["rocminfo", "app"]);
    sandbox.standin(
        "rocprof-compute",
        if version < "3" {
            "bin/omniperf"
        } else {
            "bin/rocprof-compute"
        },
    );
    sandbox.set("STANDIN_VERSION", version);
    sandbox
}

fn profile_calls(sandbox: &Sandbox) -> Vec<String> {
    sandbox
        .calls("")
        .into_iter()
        .filter(|call| call.contains(" profile -n"))
        .collect()
}

#[test]
fn every_version_is_profiled_and_analysed_on_one_warm_call() {
    let versions = [
        ("1.0.10", "-b SQ TCP TCC"),
        ("2.0.1", "-b SQ TCP TCC"),
        ("3.0.0", "-b SQ TCP TCC"),
        ("3.2.2", "-b 2 --"),
        ("3.3.0", "-b 2.1.0 2.1.1 2.1.2 2.1.3 2.1.5"),
        ("3.5.0", "--output-directory"),
        ("3.7.0", "--output-directory"),
        ("3.10.0", "--output-directory"),
    ];
    for (version, flags) in versions {
        let sandbox = sandbox(version);
        sandbox.write(
            "s.yaml",
            "command: [app, '{M}', \"a b\", '', \"it's $HOME;\"]\nproblems: [{M: [1024, 2048], N: 1024, K: 1024}]",
        );
        sandbox.write("my out/keep", "");
        sandbox.ok("profile --suite s.yaml --output_dir 'my out' --repeats 1");
        for item in sandbox.items("my out") {
            assert_eq!(
                item["kernels"],
                json!(["my_kernel<half, 4>", "splitKreduce_kernel"]),
                "{version}"
            );
            assert_eq!(
                ["kernel_time_ns", "l2_hit_pct", "registers"]
                    .map(|key| item["metrics"][key].as_f64()),
                [Some(106_000.0), Some(75.0), Some(128.0)]
            );
            assert!(
                item["metrics"].get("l1_hit_pct").is_none()
                    && item["absent"]["l1_hit_pct"].is_string()
            );
        }
        let reading = sandbox.read("my out/results_01.txt");
        assert!(
            reading.find("roofline benchmark").unwrap() < reading.find("vendor report").unwrap()
        );
        contains(
            &reading,
            if version == "3.10.0" {
                "-b 2 7 -d 8 9"
            } else {
                "-b 2 7 -d 7 8"
            },
        );
        let calls = profile_calls(&sandbox);
        contains(&calls[0], flags);
        assert_eq!(
            [0, 1].map(|item| calls[item].contains("--no-roof")),
            [false, true]
        );
        assert!(
            sandbox
                .lines("calls")
                .iter()
                .filter(|call| call.starts_with("app"))
                .all(|call| call.ends_with("\ta b\t\tit's $HOME;"))
        );
        assert!(sandbox.has("my out/keep") && sandbox.has("my out/data_00/client.log"));
        assert!(sandbox.has(if version == "1.0.10" {
            "my out/data_00/profile_00/mi200/sysinfo.csv"
        } else {
            "my out/data_00/profile_00/sysinfo.csv"
        }));
        assert_eq!(
            sandbox.ok("analyze 'my out' --format json").json()["kernels"][0]["dispatches"],
            4
        );
    }
}

#[test]
fn items_are_timed_profiled_and_analysed_strictly_in_turn() {
    let sandbox = sandbox("3.0.0");
    crate::rocroller::checkout(&sandbox);
    sandbox.ok("profile --suite smoke --build_dir rr/build --output_dir out --repeats 1");
    let step = |call: &String| {
        call.split(' ')
            .find(|word| ["rocroller-gemm", "profile", "analyze"].contains(word))
            .map(|word| word[..1].to_owned())
    };
    assert_eq!(
        sandbox
            .calls("")
            .iter()
            .filter_map(step)
            .collect::<String>(),
        "rprrarprra"
    );
    assert_eq!(
        sandbox
            .calls("rocroller")
            .iter()
            .filter(|call| !call.contains("--noCheck"))
            .count(),
        2,
        "one check for each item"
    );
}

#[test]
fn a_flawed_profile_is_partial_and_keeps_its_time() {
    let faults = [
        ("1.0.10", "STANDIN_STATUS", "7", "status 7"),
        ("3.0.0", "STANDIN_STATUS", "7", "status 7"),
        ("3.0.0", "STANDIN_FAULT", "no-rows", "no kernel dispatches"),
        ("3.0.0", "STANDIN_FAULT", "only-fills", "no GEMM"),
        ("3.0.0", "STANDIN_FAULT", "lost-pass", "pass pmc_perf_1"),
        ("3.7.0", "STANDIN_FAULT", "lost-pass", "pass pmc_perf_1"),
        ("3.0.0", "STANDIN_FAULT", "analyze-fails", "analyze exited"),
        ("3.0.0", "STANDIN_FAULT", "hang", "timed out"),
    ];
    for (version, variable, value, words) in faults {
        let mut sandbox = sandbox(version);
        let timeout = if value == "hang" { 2 } else { 60 };
        sandbox
            .set(variable, value)
            .run(&format!(
                "profile --output_dir out --timeout {timeout} -- app"
            ))
            .exits(3);
        let item = &sandbox.items("out")[0];
        assert!(
            item["status"] == "partial" && item["time_ns"].is_number(),
            "{item}"
        );
        contains(item["error"].as_str().unwrap(), words);
    }
}

#[test]
fn without_timing_the_profiled_client_is_still_judged() {
    let sandbox = sandbox("2.0.1");
    sandbox.standin("rocroller-gemm", "build/client/rocroller-gemm");
    sandbox.write(
        "s.yaml",
        "client: rocroller\nproblems: [{M: [100, 102, 103, 104], N: 64, K: 64}]",
    );
    sandbox
        .run("profile --suite s.yaml --build_dir build --output_dir out --no_timing")
        .exits(3);
    assert_eq!(sandbox.statuses("out"), "ok incorrect unsupported failed");
    assert!(sandbox.items("out")[0]["time_ns"].is_null());
}

#[test]
fn launch_numbers_mean_the_same_in_every_version() {
    for (version, flags) in [
        ("3.0.0", "-k my_k --"),
        ("3.3.0", "-k my_k -d 1:3"),
        ("3.5.0", "-d 2:3"),
        ("3.10.0", "--kernel-iteration-range 2:3"),
    ] {
        let sandbox = sandbox(version);
        sandbox
            .ok("profile --output_dir out --kernel my_k --dispatch 2:3 --profiler_arg=-v -- app");
        contains(&profile_calls(&sandbox)[0], flags);
        contains(&profile_calls(&sandbox)[0], " -v -- ");
        assert_eq!(
            sandbox.items("out")[0]["metrics"]["kernel_time_ns"],
            102_500.0,
            "{version}: the stand-in ignores filters"
        );
        sandbox
            .run("profile --output_dir late --dispatch 9 -- app")
            .exits(3)
            .says("partial");
    }
}

#[test]
fn options_are_checked_against_the_installed_version() {
    sandbox("3.0.0")
        .run("profile --iteration_multiplexing -- app")
        .exits(2)
        .says("3.0.0 has no --iteration-multiplexing");
    let sandbox = sandbox("3.5.0");
    sandbox.ok("profile --attach_pid 77 --attach_duration_msec 200 --roof_only --output_dir out");
    assert!(
        profile_calls(&sandbox)[0]
            .ends_with("--roof-only --attach-pid 77 --attach-duration-msec 200")
    );
    assert_eq!(sandbox.items("out")[0]["kernels"][0], "attached_gemm");
}

#[test]
fn an_install_that_cannot_analyse_is_found_before_the_run_and_can_be_done_without() {
    for version in ["3.6.0", "3.10.0"] {
        let mut sandbox = sandbox(version);
        sandbox.set("STANDIN_FAULT", "no-packages");
        sandbox.ok("doctor").says("requirements.txt");
        let profile = "profile --output_dir out --repeats 1";
        sandbox
            .run(&format!("{profile} -- app"))
            .exits(4)
            .says("--no_vendor_report");
        assert!(sandbox.calls("app").is_empty());
        sandbox.ok(&format!("{profile} --no_vendor_report -- app"));
        assert_eq!(sandbox.items("out")[0]["metrics"]["l2_hit_pct"], 75.0);
    }
}

#[test]
fn the_library_that_aborts_in_a_shell_is_kept_out_of_shells() {
    let mut sandbox = sandbox("3.6.0");
    sandbox.write(
        "native.c",
        "#define _GNU_SOURCE\n#include <errno.h>\n#include <stdlib.h>\n#include <string.h>\n\
         __attribute__((constructor)) static void start(void) { if (strstr(program_invocation_short_name, \"sh\")) abort(); }",
    );
    // It fails if it is profiled without the library.
    sandbox.write(
        "gemm.c",
        "#include <stdio.h>\n#include <stdlib.h>\n\
         int main(void) { char *path = getenv(\"STANDIN_KERNELS\"), *preload = getenv(\"LD_PRELOAD\"); if (!path) return 0;\n\
         fputs(\"gemm\\t5000\\t4096\\n\", fopen(path, \"a\")); return !preload || !*preload; }",
    );
    sandbox.shell("cc -shared -fPIC native.c -o native.so; cc gemm.c -o gemm");
    let native = sandbox.path("native.so").display().to_string();
    sandbox.set("STANDIN_NATIVE", native);
    sandbox.ok("profile --repeats 1 -- app");
    sandbox.ok("profile --repeats 1 --iteration_multiplexing kernel -- ./gemm");
}

#[test]
fn a_description_of_another_gpu_is_not_used() {
    let mut sandbox = sandbox("3.0.0");
    sandbox.write(
        "s.yaml",
        "command: [app]\nproblems: [{M: 64, N: 64, K: 64, type: half}]",
    );
    sandbox
        .set("STANDIN_UNITS", "80")
        .ok("profile --suite s.yaml --output_dir out --repeats 1");
    let reading = sandbox.read("out/results_00.txt");
    contains(&reading, "in half: 80 units x 2100 MHz");
    contains(&reading, "another GPU");
}

#[test]
fn the_rated_compute_peak_is_preferred_to_the_benchmarks() {
    let sandbox = sandbox("3.3.0");
    sandbox.write(
        "s.yaml",
        "command: [app]\nproblems: [{M: 64, N: 64, K: 64, type: float}]",
    );
    sandbox.ok("profile --suite s.yaml --output_dir out --repeats 1");
    let peaks = &sandbox.json("out/data_00/result.json")["measurements"][0]["peaks"];
    near(&peaks["gflops"], 163_430.4, 0.1);
    assert_eq!(peaks["gbps"], 4000.0);
}
