//! The error beside the time, and times whose answer nobody checked.

use crate::support::*;

const FORMATS: [&str; 4] = ["table", "md", "html", "junit"];

/// A run of one problem that takes `time_us`, as if the harness had found this error.
fn measure(sandbox: &Sandbox, dir: &str, time_us: u32, error: Option<f64>) {
    sandbox.client("8", &format!("echo took {time_us} us"));
    sandbox.ok(&format!(
        "run --suite suite.yaml --no_guard --output_dir {dir}"
    ));
    if let Some(error) = error {
        let edit = format!(r#"s/"checked":false/"checked":true,"error_multiple":{error}/"#);
        sandbox.shell(&format!("sed -i '{edit}' {dir}/data_00/result.json"));
    }
}

#[test]
fn every_format_gives_the_error_and_a_comparison_its_ratio() {
    let sandbox = Sandbox::new();
    measure(&sandbox, "nights/a", 200, Some(1.25));
    measure(&sandbox, "nights/b", 100, Some(7.5));
    for format in FORMATS {
        sandbox
            .ok(&format!("report nights/b --format {format}"))
            .says("7.50x");
        let compared = sandbox.ok(&format!("compare nights/a nights/b --format {format}"));
        compared
            .says("1.25x to 7.50x")
            .says("speed was bought with accuracy: the error is 6.0 times");
    }
    assert_eq!(sandbox.items("nights/b")[0]["error_multiple"], 7.5);
    contains(&sandbox.read("nights/b/summary.csv"), ",true,7.5,");
    let compared = sandbox
        .ok("compare nights/a nights/b --format json --output_dir c")
        .json();
    assert_eq!(compared["rows"][0]["error_ratio"], 6.0);
    contains(&sandbox.read("c/comparison.csv"), ",6,1.25,7.5\n");
    contains(&sandbox.read("c/report.md"), "⚠️ **No regression shown");
    sandbox.ok("history nights").says("7.50x");
}

#[test]
fn an_unchecked_time_says_so_wherever_it_is_shown() {
    let sandbox = Sandbox::new();
    measure(&sandbox, "a", 100, None);
    for format in FORMATS {
        sandbox
            .ok(&format!("report a --format {format}"))
            .says("unchecked");
        sandbox
            .ok(&format!("compare a a --format {format}"))
            .says("unchecked");
    }
    sandbox.ok("history a").says("unchecked");
    contains(&sandbox.read("a/results_00.txt"), "100 us (unchecked)");
    let again = sandbox.ok("run --suite suite.yaml --no_guard --output_dir b");
    contains(&again.stderr, "100 us (unchecked)");
}

#[test]
fn a_kernel_that_computes_nothing_is_not_the_best_of_unchecked_ones() {
    let sandbox = Sandbox::new();
    let idle = "for (volatile int i = 0; i < 3000; i++) {} return GEMMPROF_OK;";
    sandbox.write(
        "idle.c",
        format!("#include \"gemmprof.h\"\nGEMMPROF_EXPORT int gemm(const gemmprof_call *call) {{ {idle} }}"),
    );
    sandbox.write(
        "s.yaml",
        "client: [idle.c, builtin]\nproblems: [{M: 256, N: 256, K: 256, noCheck: true, calls: 2}]",
    );
    let shown =
        sandbox.ok("run --suite s.yaml --backend cpu --repeats 1 --no_guard --output_dir out");
    let shown = shown
        .says("(unchecked)")
        .says("idle.c is faster, but unchecked");
    assert!(!shown.stdout.contains("of best"), "{}", shown.stdout);
    contains(&sandbox.read("out/report.html"), "idle.c (unchecked)");
}

#[test]
fn a_total_says_how_many_of_its_times_are_unchecked() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "s.yaml",
        "defaults: {M: 8, N: 8, calls: 2}\nproblems: [{K: 8}, {K: 16, noCheck: true}]",
    );
    sandbox
        .ok("run --suite s.yaml --backend cpu --repeats 1 --no_guard --output_dir out")
        .says("(1 of 2 unchecked)");
    contains(
        &sandbox.read("out/report.html"),
        r#"class="n warn">unchecked"#,
    );
}
