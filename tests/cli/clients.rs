//! hipblaslt-bench and hipcc.

mod hipblaslt;

use crate::support::*;
use serde_json::{Value, json};

fn bench(output: &str, status: &str) -> (Sandbox, Value) {
    let mut sandbox = Sandbox::with(&["hipblaslt-bench"]);
    sandbox.write("output", output);
    sandbox.write(
        "s.yaml",
        "client: hipblaslt\nproblems: [{M: 64, N: 32, K: 16, type: bf16, trans_B: T}]",
    );
    let item = sandbox
        .set("STANDIN_OUTPUT", "output")
        .set("STANDIN_STATUS", status)
        .run("run --suite s.yaml --format json")
        .json()["items"][0]
        .clone();
    (sandbox, item)
}

#[test]
fn exit_0_is_not_enough_for_hipblaslt() {
    let table = |row: &str| {
        format!(
            "Is supported 1 / Total solutions: 1\n[0]:transA,hipblaslt-Gflops,us,norm_error,atol\n    N,100,{row}\n"
        )
    };
    let (sandbox, item) = bench(&table("12.5,1e-05,0.01"), "0");
    assert_eq!(
        (&item["time_ns"], &item["checked"]),
        (&json!(12_500.0), &json!(true))
    );
    contains(
        &sandbox.calls("hipblaslt")[0],
        "-m 64 -n 32 -k 16 --batch_count 1 --transA N --transB T",
    );
    assert_eq!(
        sandbox
            .calls("hipblaslt")
            .iter()
            .filter(|call| call.ends_with(" -v"))
            .count(),
        1
    );
    let cases = [
        (table("12.5,0.9,failed"), "0", "incorrect"),
        (table("12.5,-nan,0.01"), "0", "incorrect"),
        (table("0,0,0"), "0", "invalid"),
        (table("-3,0,0"), "0", "invalid"),
        (table("inf,0,0"), "0", "invalid"),
        ("hipBLASLt version: 1000\n".into(), "0", "invalid"),
        (
            "Is supported 0 / Total solutions: 0\n".into(),
            "0",
            "unsupported",
        ),
        (table("12.5,0,0"), "255", "failed"),
    ];
    for (output, exit, status) in cases {
        assert_eq!(bench(&output, exit).1["status"], status, "{output}");
    }
}

#[test]
fn every_recorded_output_gives_its_last_rows_time() {
    let Some(dir) = recorded("rrperf/hipblaslt") else {
        return;
    };
    let outputs: Vec<_> = std::fs::read_dir(dir)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().unwrap() == "txt")
        .collect();
    assert_eq!(outputs.len(), 7);
    for path in outputs {
        let output = std::fs::read_to_string(&path).unwrap();
        let lines: Vec<_> = output.lines().collect();
        let header = lines
            .iter()
            .rposition(|line| line.contains("Gflops"))
            .unwrap();
        let (_, us) = lines[header]
            .split(',')
            .zip(lines[header + 1].split(','))
            .find(|(name, _)| name.trim() == "us")
            .unwrap();
        near(
            &bench(&output, "0").1["time_ns"],
            1e3 * us.trim().parse::<f64>().unwrap(),
            1e-6,
        );
    }
}

#[test]
fn an_applications_log_is_a_suite_with_duplicates_counted() {
    let sandbox = Sandbox::new();
    let line = |m| {
        format!(
            "hipblaslt-bench --api_method c  -m {m} -n 8 -k 16 --transA T --transB N --a_type bf16_r --b_type bf16_r --c_type bf16_r --d_type bf16_r\n"
        )
    };
    sandbox.write(
        "app.log",
        format!("starting up\n{}{}{}", line(64), line(128), line(64)),
    );
    let items = sandbox.ok("ls --suite app.log --format json").json()["items"].clone();
    assert_eq!(
        (
            column(&items, "calls"),
            &items[1]["problem"]["M"],
            &items[1]["problem"]["type_A"]
        ),
        ("2 1".into(), &json!(128), &json!("bf16"))
    );
}

#[test]
fn hipcc_compiles_each_source_once_and_its_errors_are_shown() {
    if !installed("hipcc") {
        return;
    }
    let mut sandbox = Sandbox::new();
    let real = sandbox.shell("command -v hipcc").stdout;
    sandbox.script(
        "my hipcc",
        &format!(
            "[[ $1 == --version ]] || echo \"$*\" >> {}/compiles; exec env -u ROCM_PATH {} \"$@\"",
            sandbox.root.display(),
            real.trim()
        ),
    );
    sandbox.set("HIPCC_PATH", sandbox.path("my hipcc").display().to_string());
    sandbox.write("my dir/s.yaml", "source: k.hip\narch: gfx90a\nargs: ['{M}']\ntime: {pattern: 'took (\\S+)', unit: ms}\nproblems: [{M: [2, 3], N: 1, K: 1}]");
    sandbox.write("my dir/k.hip", "#include <hip/hip_runtime.h>\n#include <cstdio>\n__global__ void k(float *x) { *x = 1; }\nint main(int, char **v) { printf(\"took %s\\n\", v[1]); }");
    sandbox.ok("run --suite 'my dir/s.yaml' --output_dir out");
    assert_eq!(
        column(&sandbox.items("out").into(), "time_ns"),
        "2000000.0 3000000.0"
    );
    assert!(
        sandbox.lines("compiles").len() == 1
            && sandbox.read("compiles").contains("--offload-arch=gfx90a")
    );
    sandbox.write("my dir/k.hip", "int main() { return undeclared_name; }");
    sandbox
        .run("run --suite 'my dir/s.yaml' --output_dir out --resume")
        .exits(3)
        .says("undeclared_name");
    sandbox
        .run("run --suite 'my dir/s.yaml' --build_timeout 1ms")
        .exits(3)
        .says("timed out");
}
