//! Suites as people write them, and the limits on them.

mod logs;
mod models;
mod tables;
mod traces;

use crate::support::*;
use serde_json::Value;

fn problems(sandbox: &Sandbox, file: &str) -> Vec<Value> {
    let items = sandbox
        .ok(&format!("ls --suite {file} --format json"))
        .json()["items"]
        .clone();
    items
        .as_array()
        .unwrap()
        .iter()
        .map(|item| item["problem"].clone())
        .collect()
}

/// Each item as `label variant xCALLS`, the last two only where it has them.
fn brief(listing: &Value) -> Vec<String> {
    let describe = |item: &Value| {
        let problem = &item["problem"];
        let text = |key: &str| problem[key].to_string().replace('"', "");
        let mut line = ["M", "N", "K", "batch"].map(text).join("x");
        line += &format!(
            " {}>{} {}{}",
            text("type_A"),
            text("type_D"),
            text("trans_A"),
            text("trans_B")
        );
        for (name, value) in problem["variant"].as_object().into_iter().flatten() {
            line += &format!(" {name}={}", value.as_str().unwrap());
        }
        if let Some(calls) = item["calls"].as_u64() {
            line += &format!(" x{calls}");
        }
        line
    };
    listing["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(describe)
        .collect()
}

/// The listing of a suite, which must also read back the same from `--format yaml`.
fn listing(sandbox: &Sandbox, suite: &str) -> Value {
    let listed = sandbox
        .ok(&format!("ls --format json --suite {suite}"))
        .json();
    sandbox.write(
        "kept.yaml",
        sandbox
            .ok(&format!("ls --format yaml --suite {suite}"))
            .stdout,
    );
    let kept = sandbox.ok("ls --format json --suite kept.yaml").json();
    for key in ["problem", "client", "calls", "app_time_ns", "refusal"] {
        assert_eq!(
            column(&kept["items"], key),
            column(&listed["items"], key),
            "{key} of {suite}"
        );
    }
    listed
}

fn listing_of(name: &str, contents: impl AsRef<[u8]>) -> Value {
    let sandbox = Sandbox::new();
    sandbox.write(name, contents);
    listing(&sandbox, name)
}

fn refused(name: &str, contents: impl AsRef<[u8]>, words: &str) {
    let sandbox = Sandbox::new();
    sandbox.write(name, contents);
    sandbox
        .run(&format!("ls --suite {name}"))
        .exits(2)
        .says(name)
        .says(words);
}

fn notes(listing: &Value) -> String {
    listing["notes"].to_string()
}

#[test]
fn lists_sweep_and_filters_select() {
    let sandbox = Sandbox::new();
    sandbox.write("s.yaml", "defaults: {type_A: half, type_B: half}\nproblems:\n- {M: 64, N: 32, K: [1, 2], trans_B: [N, T]}\n- {M: 8, N: 8, K: 8, name: tiny}");
    assert_eq!(
        column(&problems(&sandbox, "s.yaml").into(), "K"),
        "1 1 2 2 8"
    );
    assert_eq!(
        column(&problems(&sandbox, "s.yaml --filter trans_B=T").into(), "K"),
        "1 2"
    );
    assert_eq!(
        column(
            &problems(&sandbox, "s.yaml --filter K=1 --filter K=8 --filter ^tin").into(),
            "K"
        ),
        "8"
    );
    assert_eq!(problems(&sandbox, "'*.yaml'").len(), 5);
}

#[test]
fn every_shipped_suite_and_config_can_be_listed_for_every_client() {
    let sandbox = Sandbox::new();
    for suite in sandbox.ok("ls --format json").json()["suites"]
        .as_array()
        .unwrap()
    {
        assert!(suite["description"].is_string(), "{suite}");
        for client in ["builtin", "rocroller", "hipblaslt"] {
            assert!(
                !problems(&sandbox, &format!("{} --client {client}", suite["name"])).is_empty()
            );
        }
    }
    let configs = repository("tensile_configs/**/*.yaml");
    for config in glob::glob(configs.to_str().unwrap()).unwrap() {
        assert_eq!(
            sandbox
                .ok(&format!(
                    "ls --format json --config {}",
                    quoted(&config.unwrap())
                ))
                .json()["run_scripts"],
            1
        );
    }
}

#[test]
fn a_suite_reads_the_same_however_it_was_saved_or_spelt() {
    let sandbox = Sandbox::new();
    let clean =
        "problems:\n  - {M: 4096, N: 4096, K: 64, type_A: half, type_B: half, trans_A: T}\n";
    sandbox.write("clean.yaml", clean);
    let utf16 = |order: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{clean}")
            .encode_utf16()
            .flat_map(order)
            .collect::<Vec<u8>>()
    };
    let forms: [(&str, Vec<u8>); 9] = [
        ("bom.yaml", format!("\u{feff}{clean}").into()),
        ("crlf.yaml", clean.replace('\n', "\r\n").into()),
        ("le.yaml", utf16(u16::to_le_bytes)),
        ("be.yaml", utf16(u16::to_be_bytes)),
        ("merge.yaml", "defaults: &h {type_A: fp16, type_B: f16_r}\nproblems: [{<<: *h, M: &n 4096, N: *n, K: 64, trans_A: T}]".into()),
        ("case.yaml", "Problems: [{m: '4096', n: 4_096, k: 64.0, TYPE_A: HALF, type_b: Half, Trans_a: t}]".into()),
        ("plain.csv", "Remarks,M,N,K,type_A,type_B,trans_A\nbig,4096,4096,64,half,half,T\nTotal,4096,4096,64,,,\n".into()),
        ("excel.csv", "\u{feff}Shapes for March;;;;;\r\n;;;;;\r\nm;n;k;type_a;type_b;trans_a\r\n;;;;;\r\n4096;4096,0;64;FP16;fp16;T\r\n;;;;;\r\n".into()),
        ("tabs.tsv", "M\tN\tK\ttype_A\ttype_B\ttrans_A\n\"4,096\"\t4096\t64\thalf\thalf\tT\n".into()),
    ];
    // A table's defaults for these two differ from a suite's.
    let read = |name| problems(&sandbox, &format!("{name} --set alpha=1 --set beta=0"));
    for (name, bytes) in forms {
        sandbox.write(name, bytes);
        assert_eq!(read(name), read("clean.yaml"), "{name}");
    }
}

#[test]
fn a_mistake_is_named_with_its_file_line_and_cure() {
    let sandbox = Sandbox::new();
    let mistakes = [
        (
            "problems:\n- {M: 1, N: 1, K: 1, tpye_A: half}",
            "s.yaml:2:",
            "did you mean `type_A`",
        ),
        ("problmes: []", "s.yaml:1:", "did you mean `problems`"),
        (
            "problems:\n- M: 1\n  N: 1\n  M: 2\n  K: 1",
            "s.yaml:4:",
            "twice",
        ),
        ("problems:\n\t- {M: 1, N: 1, K: 1}", "s.yaml:2:", "spaces"),
        (
            "problems:\n\n- {M: -4, N: 1, K: 1}",
            "s.yaml:3:",
            "whole number",
        ),
        (
            "problems:\n- {name: !big, M: 1, N: 1, K: 1}",
            "s.yaml:2:",
            "in quotes",
        ),
        ("name:\u{a0}x\nproblems: []", "s.yaml:2:", "no-break space"),
        ("problems:\n- {M: 1, N: 1}", "s.yaml:2:", "K"),
        (
            "problems:\n- {M: 1, N: 1, K: 1, type: hlaf}",
            "s.yaml:2:",
            "did you mean `half`",
        ),
    ];
    for (text, place, cure) in mistakes {
        sandbox.write("s.yaml", text);
        sandbox
            .run("run --suite s.yaml")
            .exits(2)
            .says(place)
            .says(cure);
    }
}

#[test]
fn input_past_a_limit_is_refused_in_bounded_memory() {
    let sandbox = Sandbox::new();
    let hundred = (1..=100)
        .map(|size| size.to_string())
        .collect::<Vec<_>>()
        .join(",");
    let bomb: String = (1..12)
        .map(|level| {
            format!(
                "x-{level}: &l{level} [{}]\n",
                vec![format!("*l{}", level - 1); 10].join(",")
            )
        })
        .collect();
    let range = "BenchmarkProblems: [[{DataType: s, Batched: true}, {BenchmarkFinalParameters: [{ProblemSizes: [{Range: RANGE}]}]}]]";
    let inputs = [
        (
            "suite",
            format!(
                "problems: [{{M: [{hundred}], N: [{hundred}], K: [{hundred}], batch: [{hundred}]}}]"
            ),
            "limit",
        ),
        (
            "suite",
            format!("x-0: &l0 [1]\n{bomb}problems: *l11"),
            "limit",
        ),
        (
            "suite",
            format!("problems: {}", "[".repeat(100_000)),
            "limit",
        ),
        ("suite", "#".repeat(17 << 20), "limit"),
        (
            "config",
            range.replace(
                "RANGE",
                "[[1, 1, 99999999], [1, 1, 99999999], [1], [1, 1, 99999999]]",
            ),
            "limit",
        ),
        (
            "config",
            range.replace("RANGE", "[[0, 16], [1], [1], [1]]"),
            "never",
        ),
    ];
    for (kind, text, words) in inputs {
        sandbox.write("big.yaml", text);
        sandbox
            .shell(&format!(
                "ulimit -v 2000000; '{BINARY}' ls --{kind} big.yaml || test $? = 2"
            ))
            .says("big.yaml")
            .says(words);
    }
}
