//! The harness on the CPU, through `gemm` and through the worker's protocol.

use crate::support::{BINARY, Sandbox, column, contains, installed, repository};
use serde_json::{Value, json};

const SMALL: &str = "gemm --backend cpu -m 37 -n 21 -k 70 --format json";

fn open() -> Value {
    json!({"request": "open", "protocol": 1, "platform": "cpu", "kernel": {"kind": "builtin"}})
}

fn load(kind: &str, mode: &str) -> Value {
    let problem = json!({
        "M": 24, "N": 16, "K": 40, "batch": 1, "trans_A": "N", "trans_B": "T", "type_A": kind, "type_B": kind,
        "type_C": kind, "type_D": kind, "type_acc": "float", "alpha": 1.0, "beta": 0.0,
    });
    json!({"request": "load", "problem": problem, "seed": 1, "mode": mode, "launches": 4, "threads": 1})
}

fn ask(request: &str) -> Value {
    json!({"request": request})
}

fn write_requests(sandbox: &Sandbox, requests: &[Value]) {
    let lines: Vec<String> = requests.iter().map(|line| format!("{line}\n")).collect();
    sandbox.write("requests", lines.concat());
}

fn parse(lines: &str) -> Value {
    let reply = |line| serde_json::from_str::<Value>(line).unwrap();
    lines.lines().map(reply).collect()
}

#[test]
fn a_worker_answers_each_request_and_outlives_a_refusal() {
    let sandbox = Sandbox::new();
    let requests = [
        open(),
        load("fp4", "warm"),
        ask("time"),
        load("half", "warm"),
        ask("check"),
        ask("time"),
        ask("check"),
        ask("turn"),
        ask("mark"),
        json!({"request": "count", "loads": [load("half", "warm")], "metrics": []}),
        ask("dance"),
    ];
    write_requests(&sandbox, &requests);
    let piped = parse(
        &sandbox
            .shell(&format!("'{BINARY}' worker < requests"))
            .stdout,
    );
    sandbox.ok("worker --requests requests --replies replies");
    for replies in [piped, parse(&sandbox.read("replies"))] {
        assert_eq!(
            column(&replies, "reply"),
            "opened refused refused loaded checked timed checked timed marked refused refused"
        );
        let kinds = [1, 2, 9, 10].map(|index| replies[index]["kind"].as_str().unwrap());
        assert_eq!(kinds, ["unsupported", "failed", "unavailable", "failed"]);
        assert_eq!(replies[4]["error_multiple"], replies[6]["error_multiple"]);
        assert!(replies[5]["judged"].as_u64().unwrap() > 4);
        assert_eq!(replies[5]["times_ns"].as_array().unwrap().len(), 4);
        assert_eq!(replies[5]["method"], "host_clock");
        assert_eq!(replies[7]["times_ns"].as_array().unwrap().len(), 1);
    }
}

#[test]
fn a_worker_refuses_another_version_of_the_protocol() {
    let sandbox = Sandbox::new();
    let mut newer = open();
    newer["protocol"] = json!(1000);
    write_requests(&sandbox, &[newer, load("float", "warm")]);
    let replies = parse(&sandbox.run("worker --requests requests").exits(3).stdout);
    assert_eq!(column(&replies, "kind"), "unavailable");
    contains(replies[0]["reason"].as_str().unwrap(), "not 1000");
}

#[test]
fn every_mode_says_how_it_timed() {
    let sandbox = Sandbox::new();
    let timed = |flags: &str| sandbox.ok(&format!("{SMALL} --no_check {flags}")).json();
    let warm = timed("--launches 7");
    assert_eq!(warm["launches_ns"].as_array().unwrap().len(), 7);
    assert_eq!(
        (&warm["timing"], &warm["operand_sets"]),
        (&json!("warm"), &json!(1))
    );
    let cold = timed("--timing cold --launches 2");
    assert!(cold["operand_sets"].as_u64().unwrap() > 1);
    let sustained = timed("--timing sustained");
    assert_eq!(sustained["timing"], "sustained");
    assert!(sustained["watts"].is_null() && sustained["clock_mhz"].is_null());
}

#[test]
fn scales_epilogues_and_padding_are_right_in_every_type() {
    let sandbox = Sandbox::new();
    let types = [
        "--type half",
        "--type half --type_C float --type_D float",
        "--type bf16",
        "--type float",
        "--type double",
        "--type int8",
    ];
    let extras = [
        "--lda 40 --ldb 77 --ldc 41 --ldd 41 --beta 1",
        "--ldc 50 --ldd 39 --alpha 2 --beta -1 --batch 5 --trans_A T --lda 71",
        "--scale_A tensor --scale_B row --bias float --activation relu",
        "--scale_A row --bias half --activation gelu --alpha 0.3 --beta 0.7 --trans_B T --batch 2",
    ];
    for kind in types {
        for extra in extras {
            let answer = sandbox.ok(&format!("{SMALL} --launches 1 --warmup 0 {kind} {extra}"));
            assert!(answer.json()["worst_share"].as_f64().unwrap() < 0.8);
        }
    }
    sandbox
        .run(&format!("{SMALL} --lda 36"))
        .exits(2)
        .says("stored with 37 rows");
    sandbox
        .run(&format!("{SMALL} --groups N/2 --batch 2"))
        .exits(2)
        .says("groups or a batch");
    sandbox
        .run(&format!("{SMALL} --type half --alpha 1e9"))
        .exits(2)
        .says("overflow");
}

#[test]
fn the_same_words_make_the_same_problem_in_a_suite_and_as_flags() {
    let sandbox = Sandbox::new();
    let problems = [
        "type_A=half",
        "type_B=bf16 trans_A=yes",
        "type=half type_D=float",
        "type=float type_C=half batch=2",
        "type=int8",
        "type=tf32",
        "type=torch.float16 layout=row trans_B=T lda=32 scale_A=row bias=true",
        "type=half scale=tensor activation=ReLU",
    ];
    for words in problems {
        let words = format!("M=8 N=16 K=24 alpha=1 beta=0 {words}");
        let fields = words.replace(' ', ", ").replace('=', ": ");
        sandbox.write("s.yaml", format!("problems: [{{{fields}}}]"));
        let listed = sandbox.ok("ls --suite s.yaml --format json").json();
        let flags = words.replace(' ', " --");
        let measured = sandbox.run(&format!("gemm --format json --launches 1 --{flags}"));
        let measured = measured.json();
        assert_eq!(
            measured["problem"], listed["items"][0]["problem"],
            "{words}"
        );
    }
}

#[test]
fn a_profiler_of_whole_programs_is_given_a_worker_and_its_requests() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "s.yaml",
        "problems: [{M: 8, N: 8, K: 8, type: float, type_acc: [float, int8]}]",
    );
    sandbox.ok("profile --suite s.yaml --no_timing --output_dir out");
    assert_eq!(sandbox.statuses("out"), "ok unsupported");
    assert_eq!(sandbox.items("out")[0]["checked"], true);
    let requests = parse(&sandbox.read("out/data_00/profiled.requests"));
    assert_eq!(column(&requests, "request"), "open load check time check");
}

#[test]
fn the_inputs_that_are_saved_follow_from_the_seed() {
    let sandbox = Sandbox::new();
    let saved = |dir: &str, seed: u32| {
        sandbox.ok(&format!(
            "{SMALL} --launches 1 --seed {seed} --save_inputs {dir}"
        ));
        std::fs::read(sandbox.path(&format!("{dir}/A.bin"))).unwrap()
    };
    let first = saved("first", 1);
    assert_eq!(first.len(), 37 * 70 * 4);
    assert!(first == saved("again", 1) && first != saved("other", 2));
}

#[test]
fn the_stored_ptx_is_what_the_helpers_compile_to() {
    if !installed("clang-19") {
        return;
    }
    let sandbox = Sandbox::new();
    let gpu = repository("crates/harness/src/gpu");
    let compile = format!("'{}/compile' \"$PWD/helpers.ptx\"", gpu.display());
    sandbox.shell(&compile);
    let stored = std::fs::read_to_string(gpu.join("helpers.ptx")).unwrap();
    assert!(
        sandbox.read("helpers.ptx") == stored,
        "helpers.ptx is stale; run crates/harness/src/gpu/compile"
    );
}
