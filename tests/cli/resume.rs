//! What `--resume` keeps, and what it runs again.

use crate::support::*;

/// The sizes that this command measured.
fn measured(sandbox: &Sandbox, flags: &str) -> String {
    let before = sandbox.lines("ran").len();
    sandbox.run(&format!(
        "run --suite suite.yaml --resume --repeats 1 {flags}"
    ));
    sandbox.lines("ran")[before..].join("")
}

#[test]
fn only_a_changed_fingerprint_or_a_failure_runs_again() {
    let mut sandbox = Sandbox::with(&["rocminfo"]);
    let body = "echo $1 >> ran; [[ $1 == 2 && ! -e mended ]] && exit 1; echo took 5 us";
    sandbox.client("1, 2, 3", body);
    assert_eq!(measured(&sandbox, ""), "123");
    sandbox.write("mended", "");
    sandbox.suite("4, 3, 2, 1");
    assert_eq!(measured(&sandbox, "--timeout 99"), "42");
    let dir = format!("results/{}", sandbox.list("results").join(" "));
    assert_eq!(
        (
            sandbox.statuses(&dir),
            &sandbox.json(&format!("{dir}/data_01/result.json"))["status"]
        ),
        ("ok ok ok ok".into(), &"failed".into())
    );
    sandbox.shell("touch client");
    assert_eq!(measured(&sandbox, ""), "");
    sandbox.client("1, 2", &format!("{body} # rebuilt"));
    assert_eq!(measured(&sandbox, ""), "12");
    assert_eq!(measured(&sandbox, "--repeats 2"), "1122");
    assert_eq!(measured(sandbox.set("STANDIN_MODEL", "MI325X"), ""), "12");
    sandbox.shell("echo 'env: {X: 1}' >> suite.yaml");
    assert_eq!(measured(&sandbox, ""), "12");
    assert_eq!(
        sandbox.items(&dir).len(),
        4,
        "an edited item takes the place of its earlier form"
    );
}

#[test]
fn a_rebuilt_library_reruns_everything() {
    let sandbox = Sandbox::new();
    sandbox.suite("1");
    sandbox.write("main.c", "#include <stdio.h>\nint us(void);\nint main() { fputs(\"1\\n\", fopen(\"ran\", \"a\")); printf(\"took %d us\\n\", us()); }");
    let library = |us: u32| {
        sandbox.shell(&format!(
            "echo 'int us(void) {{ return {us}; }}' | cc -shared -fPIC -xc - -o libus.so"
        ))
    };
    library(5);
    sandbox.shell("cc main.c -L. -lus -Wl,-rpath,$PWD -o client");
    assert_eq!([measured(&sandbox, ""), measured(&sandbox, "")], ["1", ""]);
    library(6);
    assert_eq!(measured(&sandbox, ""), "1");
}

#[test]
fn it_continues_the_latest_run_of_the_same_suite() {
    let sandbox = Sandbox::new();
    sandbox.client("1", "echo $1 >> ran; echo took 5 us");
    sandbox.ok("run --suite suite.yaml --repeats 1");
    sandbox.ok("run -- true");
    assert_eq!(
        (measured(&sandbox, ""), sandbox.list("results").len()),
        (String::new(), 2)
    );
    sandbox.ok("profile --suite suite.yaml --repeats 1 --resume");
    assert_eq!(
        sandbox.lines("ran").len(),
        3,
        "a timed item has no profile yet"
    );
}

#[test]
fn twins_that_swap_places_both_stay() {
    let sandbox = Sandbox::new();
    for counts in ["1, 2", "2, 1"] {
        sandbox.write(
            "s.yaml",
            format!("problems: [{{M: 8, N: 8, K: 8, numInner: [{counts}]}}]"),
        );
        sandbox.ok("run --suite s.yaml --output_dir out --repeats 1 --resume");
        assert_eq!(
            column(&sandbox.items("out").into(), "dir"),
            "data_00 data_01"
        );
    }
}
