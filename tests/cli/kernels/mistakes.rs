//! The mistakes that kernel authors make, each of which must be `incorrect`, with its place and a likely reason.

use super::*;

/// Each function of `mistakes.c` and `mistakes.py`, with words that its message must hold. To a Python function the
/// harness's rows are columns, and its B is `a`.
const MISTAKES: [(&str, &[&str]); 8] = [
    ("edge_tile", &["s 32 to 36", "edge tile"]),
    ("first_call_only", &["rows 0 to", "only on its first call"]),
    ("tires_while_timed", &["rows 0 to", "first call"]),
    ("cached_by_pointer", &["row", "cached by pointer"]),
    ("changes_input", &["changed its input"]),
    ("writes_past_output", &["past the end of D", "byte 8"]),
    ("reduced_precision", &["row", "reduced precision"]),
    // On a loaded machine the thread may be late for the harness's second look too, which changes the reason.
    ("left_running", &["row", "Likely reason"]),
];

/// Returns their messages.
fn catches_every_mistake_in(file: &str) -> Vec<String> {
    let sandbox = with_kernels();
    let functions = MISTAKES.map(|(function, _)| function);
    let clients = clients(file, functions.into_iter().chain(["right"]));
    sandbox
        .run(&format!("{RUN} --retries 1 {clients}"))
        .exits(3);
    assert_eq!(
        sandbox.statuses("out"),
        "incorrect ".repeat(MISTAKES.len()) + "ok"
    );
    for ((_, expected), error) in MISTAKES.iter().zip(errors(&sandbox)) {
        expected.iter().for_each(|words| contains(&error, words));
    }
    for item in &sandbox.items("out")[..MISTAKES.len()] {
        assert!(item["time_ns"].is_null() && item["attempts"] == 1, "{item}");
    }
    errors(&sandbox)
}

#[test]
fn every_mistake_is_caught_in_c() {
    let errors = catches_every_mistake_in("mistakes.c");
    contains(&errors[0], "rows 32 to 36");
    contains(&errors[4], "B, first at row 3, column 0");
}

#[test]
fn every_mistake_is_caught_in_python() {
    if has_module("numpy") {
        let errors = catches_every_mistake_in("mistakes.py");
        contains(&errors[0], "columns 32 to 36");
        contains(&errors[4], "a, first at row 0, column 3");
    }
}

#[test]
fn a_suite_can_widen_the_tolerance_and_the_report_says_so() {
    let sandbox = with_kernels();
    sandbox.write("suite.yaml", format!("tolerance: 5000\n{ONE_PROBLEM}"));
    let clients = clients("mistakes.c", ["reduced_precision", "edge_tile"]);
    sandbox.run(&format!("{RUN} {clients}")).exits(3);
    assert_eq!(sandbox.statuses("out"), "ok incorrect");
    contains(&sandbox.read("out/report.md"), "5000");
}
