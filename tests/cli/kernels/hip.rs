//! The harness on an AMD GPU: over a stand-in runtime, and over the real one as far as "no device".

use super::*;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// What the stand-in's clock charges for each block of a kernel. `streams.hip` launches one for each column.
const BLOCK_NS: f64 = 1e5;

/// The directory of the stand-in libamdhip64, which is built once.
static RUNTIME: LazyLock<PathBuf> = LazyLock::new(|| {
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("standin-hip");
    let script = "rm -rf \"$1\"; mkdir -p \"$1\"; cd \"$1\"; ln -s \"$0/hipcc\" .
        c++ -std=c++20 -O1 -w -shared -fPIC \"$0/runtime.cpp\" -o libamdhip64.so";
    let mut build = Command::new("sh");
    build
        .args(["-ec", script])
        .arg(repository("tests/standins/hip"))
        .arg(&dir);
    assert!(build.status().unwrap().success());
    dir
});

/// A machine with one stand-in GPU. It needs HIP's real headers, which come with hipcc.
pub(super) fn amd_machine() -> Option<Sandbox> {
    if !installed("hipcc") {
        return None;
    }
    let mut sandbox = with_kernels();
    for tool in ["rocminfo", "rocprofv3", "rocprof-compute"] {
        sandbox.standin(tool, &format!("bin/{tool}"));
    }
    sandbox.standin("hip/hipcc", "bin/hipcc");
    let runtime = RUNTIME.to_str().unwrap();
    sandbox
        .set("STANDIN_HIP", runtime)
        .set("LD_LIBRARY_PATH", runtime);
    Some(sandbox)
}

#[test]
fn the_template_is_compiled_for_the_gpu_and_is_right() {
    let Some(sandbox) = amd_machine() else { return };
    sandbox.shell("rm suite.yaml");
    sandbox.ok("init hip");
    sandbox.write(
        "small.yaml",
        "client: kernel.hip\ncompile_args: [-DTILE=8]\n\
         problems: [{M: 21, N: 9, K: 10, type: [float, half, double], trans_A: T, batch: 2, beta: 0.5}]",
    );
    sandbox.ok("run --suite small.yaml --output_dir out --repeats 1 --no_guard");
    assert_eq!(sandbox.statuses("out"), "ok ok unsupported");
    contains(&sandbox.calls("hipcc")[0], "--offload-arch=gfx942");
    contains(&sandbox.read("out/report.md"), "MI300X");
}

#[test]
fn every_mode_times_the_kernel_and_nothing_of_the_harness() {
    let Some(sandbox) = amd_machine() else { return };
    sandbox.write(
        "suite.yaml",
        "client: streams.hip\nproblems: [{M: 8, N: 3, K: 8}]",
    );
    for (flag, mode) in [
        ("", "cold"),
        ("--timing warm", "warm"),
        ("--timing sustained", "sustained"),
    ] {
        sandbox.ok(&format!("{RUN} --output_dir {mode} {flag}"));
        let item = &sandbox.items(mode)[0];
        assert_eq!(item["timing"]["mode"], mode);
        near(&item["time_ns"], 3.0 * BLOCK_NS, 1.0);
    }
}

#[test]
fn a_call_that_cannot_be_captured_is_timed_another_way_and_mistakes_are_caught() {
    let Some(sandbox) = amd_machine() else { return };
    let functions = [
        "gemm",
        "null_stream",
        "waits",
        "other_stream",
        "edge_tile",
        "writes_past_output",
    ];
    sandbox
        .run(&format!("{RUN} {}", clients("streams.hip", functions)))
        .exits(3);
    assert_eq!(
        sandbox.statuses("out"),
        "ok ok ok incorrect incorrect incorrect"
    );
    let items = sandbox.items("out");
    assert_eq!(items[0]["timing"]["method"], "graph");
    assert_ne!(items[1]["timing"]["method"], "graph");
    assert_eq!(items[2]["timing"]["method"], "gpu_events");
    for item in &items[..3] {
        near(&item["time_ns"], 19.0 * BLOCK_NS, 1.0);
    }
    let errors = errors(&sandbox);
    contains(&errors[3], "another stream");
    contains(&errors[4], "rows 32 to 36");
    contains(&errors[5], "past the end of D");
}

#[test]
fn one_profiling_pass_serves_a_group_and_each_item_gets_its_own_call() {
    for (profiler, started_as) in [
        ("rocprofv3", "rocprofv3"),
        ("rocprof-compute", "rocprof-compute profile"),
    ] {
        let Some(sandbox) = amd_machine() else { return };
        let profile = |sizes: &str, dir: &str| {
            sandbox.write(
                "suite.yaml",
                format!("client: streams.hip\nproblems: [{{M: 8, N: [{sizes}], K: 8}}]"),
            );
            sandbox.write("calls", "");
            sandbox.ok(&format!("profile --suite suite.yaml --output_dir {dir} --repeats 1 --no_guard --profiler {profiler}"));
            sandbox.calls(started_as).len()
        };
        assert_eq!(profile("2, 5, 4, 7", "out"), profile("2", "one"));
        assert_eq!(sandbox.statuses("out"), "ok unsupported ok ok");
        for (number, blocks) in [(0, 2.0), (2, 5.0), (3, 7.0)] {
            near(
                &sandbox.items("out")[number]["metrics"]["kernel_time_ns"],
                blocks * BLOCK_NS,
                1.0,
            );
            let analysed = sandbox
                .ok(&format!("analyze out/data_0{number}"))
                .says("columns");
            assert!(!analysed.stdout.contains("harness_"), "{}", analysed.stdout);
        }
    }
}

#[test]
fn each_of_several_devices_has_workers_of_its_own() {
    let Some(mut sandbox) = amd_machine() else {
        return;
    };
    sandbox.write(
        "suite.yaml",
        "client: streams.hip\nproblems: [{M: 8, N: [1, 2, 3, 6], K: 8}]",
    );
    sandbox
        .set("STANDIN_GPUS", "2")
        .ok(&format!("{RUN} --devices 0,1"));
    assert_eq!(sandbox.statuses("out"), "ok ok ok ok");
    let scripts = sandbox.shell("cat out/data_*/repeat.sh");
    scripts
        .says("HIP_VISIBLE_DEVICES=0")
        .says("HIP_VISIBLE_DEVICES=1");
}

#[test]
fn the_built_in_client_says_what_to_use_on_hip() {
    let sandbox = with_kernels();
    sandbox
        .run(&format!("{RUN} --backend hip"))
        .exits(2)
        .says("hipblaslt");
}

#[test]
fn the_real_compiler_and_runtime_get_as_far_as_finding_no_device() {
    if !installed("hipcc") || Path::new("/dev/kfd").exists() {
        return;
    }
    let mut sandbox = Sandbox::with(&["rocminfo"]);
    let installed_at = std::env::var("ROCM_PATH").unwrap_or("/usr".into());
    sandbox.set("ROCM_PATH", installed_at);
    sandbox.set("STANDIN_ARCH", "gfx90a").ok("init hip");
    sandbox.shell("mkdir 'a $b'; mv kernel.hip suite.yaml a*/");
    let run = "run --suite 'a $b/suite.yaml' --filter tile=16";
    sandbox
        .run(run)
        .exits(4)
        .says("compiling kernel.hip")
        .says("hipErrorNoDevice");
}

#[test]
fn a_python_kernel_is_profiled_by_its_wheels_own_rocm_or_warned_about() {
    let mut sandbox = Sandbox::with(&["rocminfo", "rocprofv3"]);
    sandbox.write("k.py", "def gemm(a, b):\n    return a @ b\n");
    sandbox.write("suite.yaml", "client: k.py\nproblems: [{M: 8, N: 8, K: 8}]");
    sandbox.write(
        "site/torch/version.py",
        "cuda = None\nhip: Optional[str] = '6.2.41133-dd7f'\n",
    );
    sandbox.write("site/torch/lib/libamdhip64.so", "");
    let (site, rocm) = (sandbox.path("site"), sandbox.path("rocm"));
    sandbox
        .set("PYTHONPATH", site.to_str().unwrap())
        .set("ROCM_PATH", rocm.to_str().unwrap());
    let profile = "profile --suite suite.yaml --backend hip --dry_run --profiler rocprofv3";
    for (release, clashes) in [("7.1.0", true), ("6.20.0", true), ("6.2.4-60", false)] {
        sandbox.write("rocm/.info/version", release);
        let warning = format!("PyTorch brings HIP 6.2 and rocprofv3 is of ROCm {release}");
        assert_eq!(sandbox.ok(profile).stderr.contains(&warning), clashes);
    }
    sandbox.write("rocm/.info/version", "7.1.0");
    sandbox.standin("rocprofv3", "site/_rocm_sdk_core/bin/rocprofv3");
    let root = format!("{}/_rocm_sdk_core", site.display());
    let shown = sandbox.ok("profile --suite suite.yaml --backend hip --dry_run");
    let shown = shown
        .says(&format!("{root}/bin/rocprofv3"))
        .says(&format!("--rocm-root {root}"));
    assert!(!shown.stderr.contains("PyTorch brings"));
}
