//! Quantised and grouped problems in Python, where ml_dtypes reads what the harness has written.

use super::*;
use serde_json::Value;
use std::collections::HashSet;

/// No block divides them.
const SIZES: &str = "layout: row\ndefaults: {M: 21, N: 140, K: 392, numWarmUp: 0, numInner: 1}";

fn with_forms() -> Option<Sandbox> {
    has_module("ml_dtypes").then(with_kernels)
}

/// Each form's problem, and its planted mistakes with words that their messages must hold.
fn forms() -> Vec<(String, Vec<(String, String)>)> {
    let text = std::fs::read_to_string(repository("tests/fixtures/kernels/forms.json")).unwrap();
    let form = |form: &Value| {
        let mistakes = form["mistakes"].as_object().unwrap().iter();
        let mistakes =
            mistakes.map(|(name, words)| (name.clone(), words.as_str().unwrap().to_owned()));
        (
            form["problem"].as_str().unwrap().to_owned(),
            mistakes.collect(),
        )
    };
    let forms: Value = serde_json::from_str(&text).unwrap();
    forms.as_object().unwrap().values().map(form).collect()
}

fn run(sandbox: &Sandbox, client: &str, problems: impl IntoIterator<Item = String>) -> Vec<Value> {
    let problems: String = problems
        .into_iter()
        .map(|problem| format!("  - {{{problem}}}\n"))
        .collect();
    sandbox.write(
        "suite.yaml",
        format!("client: {client}\n{SIZES}\nproblems:\n{problems}"),
    );
    let ran = sandbox.run(&format!("{RUN} --seed 1"));
    assert!(sandbox.has("out/summary.json"), "{}", ran.stderr);
    sandbox.items("out")
}

#[test]
fn a_right_kernel_passes_every_form() {
    let Some(sandbox) = with_forms() else { return };
    let problems = forms()
        .into_iter()
        .map(|(problem, _)| problem + ", trans_B: [N, T]");
    let fast = "type: fp8, type_D: bf16, scale: tensor, fast_accum: true".to_owned();
    let items = run(&sandbox, "forms.py", problems.chain([fast]));
    let misjudged = items.iter().filter(|item| item["status"] != "ok");
    assert_all_judged_rightly(misjudged, &format!("| Right | Python | {} |", items.len()));
    let measurement = &sandbox.json("out/data_00/result.json")["measurements"][0];
    assert!(measurement["prepare_ns"].as_f64().unwrap() > 0.0);
}

#[test]
fn every_planted_mistake_is_incorrect_with_its_reason() {
    let Some(sandbox) = with_forms() else { return };
    let (mut problems, mut expected) = (Vec::new(), Vec::new());
    for (problem, mistakes) in forms() {
        assert!(mistakes.len() >= 5);
        for (mistake, words) in mistakes {
            problems.push(format!("{problem}, trans_B: T, mistake: {mistake}"));
            expected.push(words);
        }
    }
    let items = run(&sandbox, "forms.py", problems);
    let is_caught = |item: &Value, words: &str| {
        item["status"] == "incorrect" && item["error"].as_str().unwrap().contains(words)
    };
    let misjudged = items
        .iter()
        .zip(&expected)
        .filter(|(item, words)| !is_caught(item, words));
    assert_all_judged_rightly(
        misjudged.map(|(item, _)| item),
        &format!("| Wrong | Python | {} |", items.len()),
    );
}

#[test]
fn groups_of_different_sizes_come_as_lists() {
    let Some(sandbox) = with_forms() else { return };
    let problem = "M: 3, N: 5, K: 7, groups: '3x5x7,9x2x40'".to_owned();
    run(
        &sandbox,
        "[forms.py::listed, mistakes.py::right]",
        [problem],
    );
    assert_eq!(sandbox.statuses("out"), "ok unsupported");
    contains(&errors(&sandbox)[1], "`groups`");
}

#[test]
fn each_copy_of_the_weights_is_prepared_and_no_timed_call_prepares() {
    let Some(sandbox) = with_forms() else { return };
    let source = "def repacked_prepare(b, TAG):
    print(TAG, b.ctypes.data, file=open('prepared', 'a'))
    return b.ctypes.data, b.copy()
def repacked(a, b, prepared):
    assert prepared[0] == b.ctypes.data
    print(b.ctypes.data, file=open('called', 'a'))
    return a @ prepared[1]
def by_name(a, out, prepared): out[...] = a @ prepared
def by_name_prepare(b): return b.copy()
def prepare(b, a): pass
def peeks(a, prepared): pass";
    sandbox.write("kernel.py", source);
    let problem = "M: 2, N: 8, K: 8, timing: cold, numInner: 300, TAG: 0.5".to_owned();
    let items = run(
        &sandbox,
        "[kernel.py::repacked, kernel.py::peeks, kernel.py::by_name]",
        [problem],
    );
    assert_eq!(sandbox.statuses("out"), "ok failed ok");
    contains(&errors(&sandbox)[1], "prepare takes `a`");
    assert!(items[0]["prepare_ns"].as_f64().unwrap() > 0.0);
    assert!(items[0]["seed"].is_u64());
    contains(&sandbox.read("out/report.md"), "s to prepare");
    let (prepared, called) = (sandbox.lines("prepared"), sandbox.lines("called"));
    let copies: HashSet<_> = called.iter().collect();
    assert!(copies.len() > 1 && prepared[0].starts_with("0.5 "));
    // Each call of a check is prepared for, and each copy once, but none of the 300 timed calls.
    assert!(prepared.len() + 300 <= called.len() + copies.len());
    sandbox
        .shell("cat out/data_00/repeat.sh")
        .says("--field=TAG=0.5");
}

#[test]
fn a_field_that_one_client_takes_is_left_out_for_another() {
    let Some(sandbox) = with_forms() else { return };
    sandbox.write("kernel.py", "def gemm(a, b, BLOCK): return a @ b");
    let problems = "problems: [{M: 8, N: 8, K: 8, BLOCK: [1, 2]}]";
    sandbox.write("suite.yaml", problems);
    sandbox.ok("ab --suite suite.yaml --baseline_client builtin --candidate_client kernel.py --backend cpu --dry_run");
    sandbox.write("suite.yaml", format!("client: kernel.py\n{problems}"));
    sandbox.ok(&format!("{RUN} --client builtin"));
    assert_eq!(sandbox.statuses("out"), "ok");
}

#[test]
fn a_field_that_no_function_takes_is_still_a_mistake() {
    let sandbox = with_kernels();
    sandbox.write(
        "suite.yaml",
        "client: forms.py\nproblems:\n  - {M: 8, N: 8, K: 8, mistake: [x, y]}",
    );
    assert_eq!(
        sandbox
            .ok("ls --suite suite.yaml --format json")
            .stdout
            .matches("--field=mistake")
            .count(),
        2
    );
    sandbox.write(
        "suite.yaml",
        "client: forms.py\nproblems:\n  - {M: 8, N: 8, K: 8, tran_A: T}",
    );
    sandbox
        .run("ls --suite suite.yaml")
        .exits(2)
        .says("suite.yaml:3")
        .says("trans_A");
}

#[test]
fn on_a_gpu_experts_are_prepared_and_a_rare_fault_is_found() {
    let Some(sandbox) = hip::amd_machine() else {
        return;
    };
    let form = "type_A: int4, type_B: float, scale_A: 1x8, groups: N/3, routing: '2,0,1'";
    sandbox.write(
        "suite.yaml",
        format!("problems: [{{M: 5, N: 3, K: 20, {form}, numInner: 50}}]"),
    );
    sandbox
        .run(&format!(
            "{RUN} {}",
            clients("experts.hip", ["gemm", "one_in_50"])
        ))
        .exits(3);
    assert_eq!(sandbox.statuses("out"), "ok incorrect");
    contains(&errors(&sandbox)[1], "on the timed inputs");
}
