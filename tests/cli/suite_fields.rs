//! A suite's fields beyond sizes and types, and suites on several clients.

use crate::support::*;
use serde_json::{Value, json};

fn listed(suite: &str, flags: &str) -> Value {
    let sandbox = Sandbox::new();
    sandbox.write("s.yaml", suite);
    let listing = sandbox.ok(&format!("ls --suite s.yaml --format json {flags}"));
    listing.json()["items"].clone()
}

fn words(item: &Value) -> String {
    let argv = item["argv"].as_array().unwrap().iter();
    let words: Vec<_> = argv.map(|word| word.as_str().unwrap()).collect();
    words.join(" ")
}

#[test]
fn extras_reach_the_problem() {
    let items = listed(
        "defaults: {M: 64, N: 32, K: 16, type: fp8, type_D: bf16}\nproblems:
         - {scale: row, scale_B: tensor, bias: true, activation: GELU, lda: 80, ldb: 16, calls: 7}
         - {bias: [false, float], activation: none}",
        "",
    );
    assert_eq!(
        items[0]["problem"]["variant"],
        json!({"scale_A": "row", "scale_B": "tensor", "bias": "bf16", "activation": "gelu", "lda": "80"})
    );
    assert_eq!(items[0]["calls"], 7);
    assert!(items[1]["problem"]["variant"].is_null());
    assert_eq!(items[2]["problem"]["variant"], json!({"bias": "float"}));
}

#[test]
fn a_field_that_a_template_uses_stays_the_users() {
    let items = listed(
        "timing: &unrelated {type: half}
command: [echo, '{config}', '{bias}', '{lda}', '{layout}', '{calls}', '{alpha}', '{beta}']
problems: [{<<: *unrelated, M: 8, N: 4, K: 2, alpha: 3, config: a, bias: [0.1, 1], lda: 1, layout: row, calls: 0}]",
        "--filter bias=1",
    );
    assert_eq!(words(&items[0]), "echo a 1 1 row 0 3 0.5");
    let problem = &items[0]["problem"];
    assert_eq!((&problem["M"], &problem["alpha"]), (&json!(8), &json!(3.0)));
    assert!(problem["variant"].is_null() && items[0]["calls"].is_null() && items[1].is_null());
}

#[test]
fn a_row_major_suite_is_its_column_major_mirror() {
    let row = listed(
        "layout: row\ncommand: [echo, '{M}', '{trans_B}']
problems: [{M: 8, N: 4, K: 2, trans_B: T, type_A: fp8, type_B: bf8, scale_A: row, lda: 6, groups: M/2}]",
        "",
    );
    let column = listed(
        "problems: [{M: 4, N: 8, K: 2, trans_A: T, type_A: bf8, type_B: fp8, scale_B: row, ldb: 6, groups: N/2}]",
        "",
    );
    assert_eq!(row[0]["problem"], column[0]["problem"]);
    assert_eq!(words(&row[0]), "echo 8 T");
}

#[test]
fn each_client_gets_each_problem_once_with_all_its_calls() {
    let suite = "client: [builtin, rocroller]\ndefaults: {M: 8, N: 8, calls: 3}
problems: [{K: 8, mac_m: [16, 32]}, {K: 4}, {K: 4}]";
    let own = listed(suite, "");
    assert_eq!(
        column(&own, "client"),
        "builtin builtin builtin rocroller rocroller rocroller rocroller"
    );
    let asked = listed(suite, "--client hipblaslt --client builtin");
    assert_eq!(column(&asked, "calls"), "3 6 3 6");
    assert_eq!(asked[1]["name"], "8x8x4_float_NN@hipblaslt");
}

#[test]
fn rocroller_is_asked_for_scales_in_its_own_words() {
    let items = listed(
        "client: rocroller\nproblems: [{M: 8, N: 8, K: 64, type: fp4, scale: [1x32, row]}]",
        "",
    );
    contains(
        &words(&items[0]),
        "--scale_A=Separate --scale_B=Separate --scaleType_A=E8M0 --scaleType_B=E8M0 --scaleBlockSize=32",
    );
    contains(items[1]["refusal"].as_str().unwrap(), "scale_A: row");
}

#[test]
fn a_wrong_value_is_refused_with_its_cure() {
    let sandbox = Sandbox::new();
    let mistakes = [
        ("lda: 7", "give 8 or more"),
        ("activation: swish", "relu or gelu"),
        ("timing: hot", "cold, warm"),
        ("tolerance: 0.01", "1 or more"),
        ("groups: 4x4x4", "first of the `groups`"),
        ("batch: [1,024, 4,096]", "write 1024"),
        ("batch: [1,280, 2,560]", "write 1280"),
        ("batch: 1,024", "thousands"),
    ];
    for (field, cure) in mistakes {
        sandbox.write(
            "s.yaml",
            format!("problems:\n- {{M: 8, N: 8, K: 8, {field}}}"),
        );
        sandbox
            .run("ls --suite s.yaml")
            .exits(2)
            .says("s.yaml:2:")
            .says(cure);
    }
    assert_eq!(
        listed("problems: [{M: [1,128,256], N: 8, K: 8}]", "")[2]["problem"]["M"],
        256
    );
    sandbox
        .run("ls --suite smoke --client kernel.rs")
        .exits(2)
        .says(".cu");
}

#[test]
fn a_programs_own_words_decide_whether_it_was_right() {
    let sandbox = Sandbox::new();
    let cases = [
        ("echo PASSED", "ok", true),
        ("printf PASSED >&2", "ok", true),
        ("true", "incorrect", false),
        (
            "echo PASSED; echo 3 FAILED >&2; seq 100000",
            "incorrect",
            false,
        ),
        ("echo FAILED; exit 1", "incorrect", false),
        ("exit 1", "failed", false),
    ];
    let scripts: Vec<_> = cases.iter().map(|(script, ..)| script).collect();
    let suite = json!({
        "command": ["sh", "-c", "{script}"],
        "check": {"right": "^PASSED$", "wrong": "FAILED"},
        "problems": [{"script": scripts}],
    });
    sandbox.write("s.yaml", suite.to_string());
    sandbox
        .run("run --suite s.yaml --repeats 1 --output_dir out")
        .exits(3)
        .says("3 FAILED");
    for (item, (script, status, checked)) in sandbox.items("out").iter().zip(cases) {
        assert_eq!(
            (&item["status"], &item["checked"]),
            (&json!(status), &json!(checked)),
            "{script}"
        );
    }
}

#[test]
fn the_twenty_are_those_that_timing_was_judged_on() {
    let Some(path) = recorded("nvidia/timing-methods.csv") else {
        return;
    };
    let table = std::fs::read_to_string(path).unwrap();
    let name = |row: &str| {
        format!(
            "{}_half_TN",
            row.split(',').collect::<Vec<_>>()[2..5].join("x")
        )
    };
    let expected: std::collections::BTreeSet<_> = table.lines().skip(1).map(name).collect();
    let items = Sandbox::new().ok("ls --suite twenty --format json").json()["items"].clone();
    let mut names: Vec<_> = column(&items, "name")
        .split(' ')
        .map(str::to_owned)
        .collect();
    names.sort();
    assert_eq!(names, Vec::from_iter(expected));
}

#[test]
fn a_timing_that_the_flag_overrides_leaves_no_trace_in_a_name() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "s.yaml",
        "problems: [{M: 8, N: 8, K: 8, timing: [cold, warm]}]",
    );
    sandbox.ok("run --suite s.yaml --repeats 1 --timing warm --output_dir out");
    let items = sandbox.items("out");
    assert_eq!(items.len(), 2);
    for item in items {
        assert_eq!(item["timing"]["mode"], "warm");
        assert!(!item["name"].to_string().contains("timing"), "{item}");
    }
}

#[test]
fn a_form_that_makes_no_sense_is_refused_with_its_line_and_its_cure() {
    let senseless = [
        (
            "type_B: int4, scale_B: 1x33",
            "straddle two blocks of `scale_B: 1x33`",
        ),
        ("type: fp4, K: 65", "K is 65; make it a multiple of 2"),
        ("type: fp6, scale: 1x6", "a multiple of 4"),
        ("type_B: uint4", "add `scale_B: 1x128`"),
        ("type_D: int4", "only A and B can be int4"),
        (
            "groups: M/3, routing: '0,3,60'",
            "add up to 63, and M is 64",
        ),
        ("groups: M/3, routing: '3,61'", "has counts for 2"),
        ("groups: M/3, routing: [0, 3, 61]", "in quotes"),
        ("groups: M/3, routing: lumpy", "write even, skewed"),
        ("routing: skewed", "write `groups: M/8`"),
        ("activation: swiglu, N: 33", "N is 33; make it even"),
        ("quantize_A: fp8", "needs `scale_A`"),
        ("quantize_A: half, scale_A: row", "not bf16 to half"),
        ("type: fp8, quantize_A: fp4, scale: 1x32", "`type_A`"),
        ("fast_accum: true", "these are of bf16"),
        ("scale_A: 1x0", "such as 1x32"),
    ];
    let sandbox = Sandbox::new();
    for (fields, cure) in senseless {
        let defaults = "defaults: {M: 64, N: 32, K: 128, type: bf16}";
        sandbox.write(
            "s.yaml",
            format!("layout: row\n{defaults}\nproblems:\n  - {{}}\n  - {{{fields}}}"),
        );
        let refused = sandbox.run("run --suite s.yaml --output_dir out");
        refused.exits(2).says("s.yaml:5").says(cure);
        assert!(!sandbox.has("out"));
    }
    let refused = sandbox.run("gemm -n 64 --groups N/2 --routing 1,2");
    refused.exits(2).says("add up to 3, and N is 64");
}

#[test]
fn quantised_and_routed_problems_are_written_as_they_were_read() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "s.yaml",
        "layout: row
defaults: {M: 64, N: 32, K: 128, type: bf16}
problems:
  - {type_B: uint4, scale_B: 1x64_bf16}
  - {type_B: int8, scale_B: row, activation: silu}
  - {type_B: fp8, quantize_A: fp8, scale_A: 1x128, scale_B: 128x128, fast_accum: no}
  - {groups: M/3, routing: ['0, 3, 61', Skewed, even], activation: swiglu}",
    );
    let problems = |suite: &str| {
        let listed = sandbox
            .ok(&format!("ls --suite {suite} --format json"))
            .json();
        let items = listed["items"].as_array().unwrap().iter();
        Vec::from_iter(items.map(|item| item["problem"].clone()))
    };
    let read = problems("s.yaml");
    assert_eq!(
        (&read[1]["type_A"], &read[1]["type_acc"]),
        (&"int8".into(), &"float".into())
    );
    assert_eq!(read[2]["variant"]["quantize_B"], "fp8");
    assert_eq!(read[2]["variant"]["fast_accum"], "false");
    assert_eq!(read[3]["variant"]["routing"], "0,3,61");
    assert!(read[5]["variant"]["routing"].is_null());
    let written = sandbox.ok("ls --suite s.yaml --format yaml");
    sandbox.write("again.yaml", &written.stdout);
    assert_eq!(problems("again.yaml"), read);
}
