//! The other profilers.

use crate::support::*;
use serde_json::{Value, json};

#[track_caller]
fn profiled(sandbox: &Sandbox, flags: &str) -> Value {
    sandbox
        .ok(&format!("profile --format json --repeats 1 {flags}"))
        .json()["items"][0]
        .clone()
}

#[test]
fn rocprofv3_collects_the_whole_vocabulary_in_passes_that_fit() {
    for arch in ["gfx90a", "gfx942", "gfx950"] {
        let mut sandbox = Sandbox::with(&["rocprofv3", "rocminfo", "app"]);
        let item = profiled(
            sandbox.set("STANDIN_ARCH", arch),
            "--profiler rocprofv3 --output_dir '100%' -- app",
        );
        assert_eq!(
            (
                item.get("absent"),
                &item["metrics"]["kernel_time_ns"],
                &item["metrics"]["l2_hit_pct"]
            ),
            (None, &json!(106_000.0), &json!(75.0)),
            "{item}"
        );
        assert!(sandbox.calls("rocprofv3").len() <= 4);
        assert_eq!(
            sandbox
                .ok("analyze '100%/data_00/profile_00' --format json")
                .json()["kernels"][0]["metrics"]["bank_conflicts_per_access"],
            0.25
        );
    }
}

#[test]
fn rocprofv3_takes_counter_files_traces_and_filters() {
    let mut sandbox = Sandbox::with(&["rocprofv3", "rocminfo", "app"]);
    sandbox.write(
        "pmc.txt",
        "# two passes\npmc: TCC_HIT_sum TCC_MISS_sum\npmc: SQ_WAVES\n",
    );
    sandbox.write("extra.yaml", "MINE: {}");
    let flags = "--profiler rocprofv3 --counters pmc.txt --extra_counters extra.yaml --trace hip,kokkos --raw_json --kernel my_ --dispatch 2:3";
    assert_eq!(
        profiled(&sandbox, &format!("{flags} -- app"))["metrics"]["kernel_time_ns"],
        102_500.0
    );
    let calls = sandbox.calls("rocprofv3");
    assert_eq!(calls.len(), 2);
    [
        "csv json --hip-trace --kokkos-trace",
        "extra.yaml",
        "--kernel-iteration-range [2-3]",
    ]
    .iter()
    .for_each(|words| contains(&calls[0], words));
    profiled(
        &sandbox,
        "--profiler rocprofv3 --counters extra.yaml -- app",
    );
    contains(
        &sandbox.calls("rocprofv3")[2],
        &format!("-i {} -- ", sandbox.path("extra.yaml").display()),
    );
    sandbox
        .set("STANDIN_FAULT", "lost-pass")
        .run(&format!("profile {flags} -- app"))
        .exits(3)
        .says("partial")
        .says("pass pmc_2");
}

/// Any real library will do, since the loader must be able to open it.
fn sdk(libraries: &[&str]) -> Sandbox {
    let sandbox = Sandbox::with(&["sdk-app", "rocminfo"]);
    sandbox.write("tool.c", "#include <stdio.h>\n#include <stdlib.h>\nint rocattach_attach(int pid) { return pid != 77; }\nint rocattach_detach(int pid) { return system(\"LD_PRELOAD=$ROCPROF_ATTACH_TOOL_LIBRARY sdk-app\"); }");
    sandbox.shell("cc -shared -fPIC tool.c -o tool.so");
    libraries.iter().for_each(|library| {
        sandbox.link(&sandbox.path("tool.so"), &format!("rocm/lib/{library}.so"))
    });
    sandbox
}

#[test]
fn the_sdk_is_preloaded_beside_the_users_own_library() {
    let mut sandbox = sdk(&[
        "rocprofiler-sdk/librocprofiler-sdk-tool",
        "librocprofiler-sdk-rocattach",
    ]);
    let own = sandbox.path("tool.so").display().to_string();
    let item = profiled(
        sandbox.set("LD_PRELOAD", &own),
        "--profiler rocprofiler-sdk -- sdk-app",
    );
    assert_eq!(
        (item.get("absent"), &item["metrics"]["l2_hit_pct"]),
        (None, &json!(75.0))
    );
    contains(&sandbox.calls("LD_PRELOAD")[0], &format!("={own}:"));
    let roofline = profiled(
        &sandbox,
        "--profiler rocprofiler-sdk --roof_only -- sdk-app",
    )["metrics"]
        .clone();
    assert!(roofline["arithmetic_intensity"].is_number() && roofline["l2_hit_pct"].is_null());
    assert_eq!(
        profiled(
            &sandbox,
            "--profiler rocprofiler-sdk --attach_pid 77 --attach_duration_msec 10"
        )["metrics"]["l2_hit_pct"],
        75.0
    );
    sandbox
        .run("profile --profiler rocprofiler-sdk --attach_pid 78 --attach_duration_msec 10")
        .exits(3)
        .says("cannot attach");
    sandbox
        .run("profile --profiler rocprofiler-sdk --trace kokkos -- sdk-app")
        .exits(2)
        .says("rocprofv3");
    sandbox
        .run("profile --profiler rocprofiler-sdk --iteration_multiplexing -- sdk-app")
        .exits(4)
        .says("3.5");
}

#[test]
fn the_native_library_gives_the_same_metrics_with_or_without_multiplexing() {
    let sandbox = sdk(&[
        "rocprofiler-sdk/librocprofiler-sdk-tool",
        "rocprofiler-compute/librocprofiler-compute-tool",
    ]);
    let in_passes = profiled(&sandbox, "--profiler rocprofiler-sdk -- sdk-app")["metrics"].clone();
    let runs = sandbox.calls("ROCPROF_COUNTER_COLLECTION=0").len();
    assert_eq!(
        profiled(
            &sandbox,
            "--profiler rocprofiler-sdk --iteration_multiplexing kernel -- sdk-app"
        )["metrics"],
        in_passes
    );
    assert_eq!(
        (
            sandbox.calls("ROCPROF_COUNTER_COLLECTION=0").len() - runs,
            &in_passes["dram_write_bytes"]
        ),
        (1, &json!(128_000.0))
    );
}

#[test]
fn legacy_rocprof_gives_times_and_its_statistics() {
    let mut sandbox = Sandbox::with(&["app"]);
    sandbox.standin("rocprof", "elsewhere/rocprof");
    let item = profiled(
        sandbox.set("ROCPROF_PATH", "elsewhere/rocprof"),
        "--profiler rocprof --output_dir out -- app '$(touch pwned)'",
    );
    assert_eq!(
        (&item["metrics"]["kernel_time_ns"], sandbox.has("pwned")),
        (&json!(106_000.0), false)
    );
    contains(&sandbox.read("out/results_00.txt"), "AverageNs");
    sandbox
        .set("STANDIN_FAULT", "silent")
        .run("profile --profiler rocprof -- app")
        .exits(3)
        .says("partial");
}

#[test]
fn ncu_leaves_the_clocks_alone_and_is_not_believed_without_a_report() {
    let mut sandbox = Sandbox::with(&["ncu", "app"]);
    let item = profiled(&sandbox, "--profiler ncu --output_dir out -- app");
    assert_eq!(
        ["kernel_time_ns", "dram_read_bytes"].map(|key| item["metrics"][key].as_f64()),
        [Some(106_000.0), Some(3e6)]
    );
    contains(&sandbox.read("out/results_00.txt"), "Speed Of Light");
    contains(&sandbox.calls("ncu -f")[0], "--clock-control none");
    profiled(&sandbox, "--profiler ncu --preset full -- app");
    assert_eq!(
        [0, 1].map(|run| sandbox.calls("ncu -f")[run].contains("--set full")),
        [false, true]
    );
    sandbox
        .run("profile --profiler ncu -- true")
        .exits(3)
        .says("profiled no kernel");
    sandbox
        .set("STANDIN_STATUS", "5")
        .run("profile --profiler ncu -- app")
        .exits(3)
        .says("status 5");
}

#[test]
fn tracers_capture_from_the_start_and_claim_no_metrics() {
    for (tool, paused) in [
        ("hipprof", "--trace-off"),
        ("nsys", "--capture-range=cudaProfilerApi"),
    ] {
        let mut sandbox = Sandbox::with(&["app"]);
        sandbox.standin("tracer", &format!("tools/{tool}"));
        assert_eq!(
            profiled(
                &sandbox,
                &format!("--profiler {tool} --profiler_path tools -- app")
            )["metrics"],
            json!({})
        );
        profiled(
            &sandbox,
            &format!("--profiler_path tools/{tool} --start_paused -- app"),
        );
        assert_eq!(
            [0, 1].map(|run| sandbox.calls(tool)[run].contains(paused)),
            [false, true]
        );
        sandbox.script(
            "torchrun",
            "for rank in 0 1 2; do RANK=$rank LOCAL_RANK=$rank \"${PYTHON_EXEC:-true}\" 'train me.py'; done",
        );
        profiled(
            sandbox.set("PYTHON_EXEC", "app"),
            &format!(
                "--profiler_path tools/{tool} --per_worker --ranks 0,2 --output_dir out -- ./torchrun"
            ),
        );
        let workers = sandbox.list("out/data_00/profile_00");
        assert!(
            workers.len() == 2 && workers[1].contains("_global2_local2_pid"),
            "{workers:?}"
        );
        assert!(
            sandbox.calls(tool)[2..]
                .iter()
                .all(|call| call.ends_with(" app train me.py"))
        );
        sandbox
            .set("STANDIN_FAULT", "silent")
            .run(&format!("profile --profiler_path tools/{tool} -- app"))
            .exits(3)
            .says("wrote no file");
    }
}

#[test]
fn doctor_names_the_gpu_and_a_cure_for_what_is_missing() {
    let sandbox = Sandbox::with(&["rocminfo", "rocprof-compute"]);
    let report = sandbox
        .ok("doctor")
        .says("AMD Instinct MI300X (gfx942, 304 compute units)")
        .says("version 3.0.0")
        .says("--tensile_repo");
    assert!(!report.stdout.contains("Example CPU"));
    let Some(recording) = recorded("amd/tools/rocminfo_mi300x.txt") else {
        return;
    };
    sandbox.shell("rm bin/rocminfo");
    sandbox.script("bin/rocminfo", &format!("cat {}", quoted(&recording)));
    let gpu = sandbox.ok("doctor --format json").json()["devices"][0].clone();
    assert_eq!(
        (&gpu["arch"], &gpu["units"]),
        (&json!("gfx941"), &json!(304.0))
    );
}

#[test]
fn a_profilers_own_exit_status_is_not_a_wrong_answer() {
    let sandbox = Sandbox::new();
    crate::rocroller::checkout(&sandbox);
    sandbox.script("bin/rocprofv3", "echo unrecognized arguments; exit 2");
    sandbox
        .run("profile --build_dir rr/build --profiler rocprofv3 --output_dir out")
        .exits(3);
    assert_eq!(sandbox.statuses("out"), "partial");
}

#[test]
fn rocm_6_gets_counter_definitions_in_its_own_layout() {
    let mut sandbox = Sandbox::with(&["rocprofv3", "rocminfo", "app"]);
    let item = profiled(
        sandbox.set("STANDIN_ROCM", "6"),
        "--profiler rocprofv3 -- app",
    );
    assert!(item["metrics"]["occupancy_pct"].is_number(), "{item}");
}

#[test]
fn a_radeon_is_profiled_by_rocprofv3_and_has_peaks() {
    for (arch, gflops) in [("gfx1100", 68_812.8), ("gfx1201", 137_625.6)] {
        let mut sandbox = Sandbox::with(&["rocprof-compute", "rocprofv3", "rocminfo", "app"]);
        sandbox.write(
            "s.yaml",
            "command: [app]\nproblems: [{M: 64, N: 64, K: 64, type: half}]",
        );
        sandbox.set("STANDIN_ARCH", arch).set("STANDIN_UNITS", "64");
        let item = profiled(&sandbox, "--suite s.yaml --output_dir out");
        assert_eq!(item["metrics"]["l2_hit_pct"], 75.0);
        let result = sandbox.json("out/data_00/result.json");
        assert_eq!(result["profiler"], "rocprofv3");
        near(&result["measurements"][0]["peaks"]["gflops"], gflops, 0.1);
    }
}

#[test]
fn the_sdk_suits_its_libraries_to_the_release() {
    let sandbox = sdk(&[
        "rocprofiler-sdk/librocprofiler-sdk-tool",
        "rocprofiler-sdk/librocprofv3-attach",
        "rocprofiler-compute/librocprofiler-compute-tool",
    ]);
    profiled(
        &sandbox,
        "--profiler rocprofiler-sdk --attach_pid 77 --attach_duration_msec 10",
    );
    sandbox.write("rocm/libexec/rocprofiler-compute/VERSION", "3.6.0\n");
    profiled(&sandbox, "--profiler rocprofiler-sdk -- sdk-app");
    assert!(!sandbox.read("calls").contains("compute-tool"));
}
