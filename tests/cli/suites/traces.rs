//! Traces of PyTorch's profiler.

use super::*;
use serde_json::json;

/// An operator from `ts` to `ts + 10`, whose id is `ts`. Each argument is its type, dims, strides and value.
fn operator(name: &str, ts: u64, arguments: Value) -> Value {
    let list = |position: usize, absent: Value| -> Value {
        let arguments = arguments.as_array().unwrap().iter();
        arguments
            .map(|argument| argument.get(position).unwrap_or(&absent).clone())
            .collect()
    };
    json!({"ph": "X", "cat": "cpu_op", "name": format!("aten::{name}"), "pid": 1, "tid": 1, "ts": ts, "dur": 10, "args": {
        "External id": ts, "Input type": list(0, json!("")), "Input Dims": list(1, json!([])),
        "Input Strides": list(2, json!([])), "Concrete Inputs": list(3, json!("")),
    }})
}

fn mm(ts: u64) -> Value {
    operator(
        "mm",
        ts,
        json!([["float", [4, 2], [2, 1]], ["float", [2, 8], [1, 2]]]),
    )
}

fn kernel(name: &str, dur: f64, links: Value) -> Value {
    json!({"ph": "X", "cat": "kernel", "name": name, "pid": 0, "tid": "stream 7", "ts": 900, "dur": dur, "args": links})
}

fn launch(name: &str, ts: u64, correlation: u64) -> Value {
    json!({"ph": "X", "cat": "cuda_runtime", "name": name, "pid": 1, "tid": 1, "ts": ts, "dur": 1, "args": {"correlation": correlation}})
}

fn trace(events: &[Value]) -> String {
    serde_json::to_string_pretty(
        &json!({"schemaVersion": 1, "traceEvents": events, "traceName": "t"}),
    )
    .unwrap()
}

#[test]
fn each_operator_gives_its_column_major_problem() {
    let scalar = |value: &str| json!(["Scalar", [], [], value]);
    let (a, b) = (
        json!(["c10::Half", [4, 32], [32, 1]]),
        json!(["c10::Half", [32, 8], [1, 32]]),
    );
    let narrow = |kind: &str| {
        [
            json!([kind, [4, 256], [256, 1]]),
            json!([kind, [256, 256], [1, 256]]),
        ]
    };
    let ([a8, b8], [a4, b4]) = (
        narrow("c10::Float8_e4m3fn"),
        narrow("c10::Float4_e2m1fn_x2"),
    );
    let list = json!(["TensorList", [[4, 32]], [[32, 1]]]);
    let recipe = json!(["ScalarList", [], [], "[2, 0]"]);
    let cases = [
        (
            "mm",
            json!([["float", [4, 2], [1, 6]], ["float", [2, 8], [9, 1]]]),
            "8x4x2x1 float>float NT lda=9 ldb=6",
        ),
        ("mm", json!([a, b, scalar("6")]), "8x4x32x1 half>float TN"),
        (
            "_int_mm",
            json!([
                ["signed char", [4, 2], [2, 1]],
                ["signed char", [2, 8], [8, 1]]
            ]),
            "8x4x2x1 int8>int32 NN",
        ),
        (
            "addmm",
            json!([["c10::Half", [8], [1]], a, b, scalar("1"), scalar("1")]),
            "8x4x32x1 half>half TN bias=half",
        ),
        (
            "addmm",
            json!([
                ["float", [4, 8], [8, 1]],
                a,
                b,
                scalar("6"),
                scalar("0.5"),
                scalar("2.")
            ]),
            "8x4x32x1 half>float TN",
        ),
        (
            "_addmm_activation",
            json!([
                ["c10::Half", [8], [1]],
                a,
                b,
                scalar("1"),
                scalar("1"),
                scalar("True")
            ]),
            "8x4x32x1 half>half TN activation=gelu bias=half",
        ),
        (
            "baddbmm",
            json!([
                ["double", [3, 4, 8], [32, 8, 1]],
                ["double", [3, 4, 2], [8, 2, 1]],
                ["double", [3, 2, 8], [16, 8, 1]],
                scalar("0"),
                scalar("1")
            ]),
            "8x4x2x3 double>double NN",
        ),
        (
            "_scaled_mm",
            json!([
                a8,
                b8,
                ["float", [4, 2]],
                ["float", [2, 2]],
                [],
                [],
                scalar("15")
            ]),
            "256x4x256x1 fp8>bf16 TN scale_A=128x128 scale_B=1x128",
        ),
        (
            "_scaled_mm_v2",
            json!([
                a4,
                b4,
                list,
                recipe,
                [],
                list,
                recipe,
                [],
                ["c10::BFloat16", [256]],
                scalar("15")
            ]),
            "256x4x512x1 fp4>bf16 TN bias=bf16 scale_A=1x16 scale_B=1x16",
        ),
        (
            "_grouped_mm",
            json!([a, b, ["int", [4]]]),
            "8x4x32x1 half>half TN groups=K/4",
        ),
    ];
    let events: Vec<_> = (1..)
        .zip(&cases)
        .map(|(n, (name, arguments, _))| operator(name, 20 * n, arguments.clone()))
        .collect();
    let listed = listing_of("t.json", trace(&events));
    assert_eq!(
        brief(&listed),
        cases.map(|(.., problem)| format!("{problem} x1"))
    );
    let added = &listed["items"][4]["problem"];
    assert_eq!(
        (&added["alpha"], &added["beta"]),
        (&json!(2.0), &json!(0.5))
    );
}

#[test]
fn kernels_are_tied_to_the_outermost_operator_and_the_rest_is_accounted_for() {
    let mut inner = mm(102);
    inner["dur"] = json!(5);
    let events = [
        kernel("sgemm", 2.0, json!({"External id": 102})),
        inner,
        mm(100),
        mm(200),
        launch("cudaLaunchKernel", 205, 7),
        kernel("sgemm", 3.0, json!({"correlation": 7})),
        kernel("reduce", 1.0, json!({"External id": 200})),
        mm(250),
        kernel("xmma_gemm_tf32f32", 1.0, json!({"External id": 250})),
        launch("hipGraphLaunch", 300, 8),
        kernel("Cijk_Alik", 8.0, json!({"correlation": 8})),
        kernel("triton_matmul", 5.0, json!({})),
    ];
    let listed = listing_of("t.json", trace(&events));
    assert_eq!(
        brief(&listed),
        ["8x4x2x1 float>float TN x2", "8x4x2x1 tf32>float TN x1"]
    );
    assert_eq!(column(&listed["items"], "app_time_ns"), "3000.0 1000.0");
    for part in [
        "7 us (35%) was in these GEMMs",
        "8 us (40%) was in graph replays",
        "5 us (25%) was in kernels",
    ] {
        contains(&notes(&listed), part);
    }
}

#[test]
fn a_trace_that_gives_no_problem_gets_its_cure() {
    let mut shapeless = mm(1);
    shapeless["args"] = json!({"External id": 1});
    refused("t.json", trace(&[shapeless]), "record_shapes=True");
    let replay = [
        launch("cudaGraphLaunch", 1, 8),
        kernel("k", 8.0, json!({"correlation": 8})),
    ];
    refused("t.json", trace(&replay), "without graphs");
    let whole = trace(&[mm(1), mm(20)]);
    refused("t.json", &whole[..whole.len() / 2], "ends here");
    refused(
        "t.json",
        whole.replacen("\"ts\": 20", "\"ts\" 20", 1),
        "not valid JSON",
    );
}

#[test]
fn traces_that_were_joined_are_all_read_or_else_refused() {
    // Both give their operator the same id, as the ranks of one job do.
    let timed = |us| trace(&[mm(1), kernel("gemm", us, json!({"External id": 1}))]);
    let (first, list) = (timed(2.0), json!([mm(1)]).to_string());
    let unescaped = first.trim_end().strip_suffix('}').unwrap().to_owned()
        + r#", "traceName": "C:\my\trace.json"}"#;
    let sandbox = Sandbox::new();
    for (parts, calls, time_ns) in [
        ([&*first, "\n\u{feff}", &timed(4.0)], 2, 3000.0),
        ([&list, &first, &list], 3, 2000.0),
        ([&unescaped, "", ""], 1, 2000.0),
    ] {
        sandbox.write("t.json", parts.concat());
        let listed = listing(&sandbox, "t.json");
        assert_eq!(brief(&listed), [format!("8x4x2x1 float>float TN x{calls}")]);
        assert_eq!(listed["items"][0]["app_time_ns"], time_ns);
        assert_eq!(notes(&listed).contains("traces, whose calls"), calls > 1);
    }
    refused("t.json", unescaped + &first, "not valid JSON");
    refused("t.json", first.clone() + &first[..40], "ends here");
    refused("t.json", first + "hipblaslt-bench -m 1", "is no trace");
}

#[test]
fn a_long_trace_streams_through_a_pipe() {
    let sandbox = Sandbox::new();
    let events: Vec<_> = (1..=6000).map(|n| mm(20 * n).to_string()).collect();
    let odd = b"{\"ph\": \"X\", \"cat\": \"python_function\", \"name\": \"f\xff\xfe\", \"ts\": 1.5, \"args\": {\"a\": -inf, \"b\": nan}},";
    sandbox.write(
        "t.json",
        [
            b"\xef\xbb\xbf[",
            &odd[..],
            events.join(",\n").as_bytes(),
            b"]",
        ]
        .concat(),
    );
    let listed = sandbox.shell(&format!(
        "cat t.json | '{BINARY}' ls --suite /dev/stdin --format json"
    ));
    assert_eq!(brief(&listed.json()), ["8x4x2x1 float>float TN x6000"]);
}

#[test]
fn recorded_traces_have_the_counts_and_times_of_pytorchs_own_table() {
    let Some(dir) = recorded("nvidia/applications") else {
        return;
    };
    let sandbox = Sandbox::new();
    for name in ["ops", "infer"] {
        let trace = quoted(&dir.join(format!("{name}.pt.trace.json.gz")));
        let items = listing(&sandbox, &trace)["items"].clone();
        let table = std::fs::read_to_string(dir.join(format!("{name}.table.txt"))).unwrap();
        assert_eq!(items.as_array().unwrap().len(), table.lines().count());
        for (item, row) in items.as_array().unwrap().iter().zip(table.lines()) {
            let cells: Vec<f64> = row
                .split('\t')
                .skip(2)
                .map(|cell| cell.parse().unwrap())
                .collect();
            assert_eq!(item["calls"].as_f64(), Some(cells[0]), "{row}");
            let total_us = item["app_time_ns"].as_f64().unwrap() * cells[0] / 1e3;
            // For this operator the table has twice the time of the one kernel that the trace shows.
            let is_first = row.starts_with("aten::bmm\t[[8");
            assert!(
                (total_us * if is_first { 2.0 } else { 1.0 } - cells[1]).abs() < 0.06,
                "{row}: {total_us}"
            );
        }
        sandbox
            .ok(&format!("ls --suite {trace}"))
            .says("that these took in the application");
    }
}

fn timed(ts: u64, name: &str, dur: f64) -> [Value; 2] {
    [mm(ts), kernel(name, dur, json!({"External id": ts}))]
}

#[test]
fn what_pytorch_writes_in_place_of_json_is_read() {
    let other = json!({"ph": "X", "cat": "python_function", "name": "NAME", "args": {"Description": "VALUE", "size": 2}});
    let events = [
        &timed(100, "gemm", 10.0)[..],
        &[other],
        &timed(200, "gemm", 10.0),
    ]
    .concat();
    for whole in [trace(&events), json!({"traceEvents": events}).to_string()] {
        for (valid, written) in [
            ("NAME", r#"{"mode": "fast"}(3): step"#),
            ("NAME", r"pkg\model\layers.py"),
            ("\"VALUE\"", ""),
        ] {
            let listed = listing_of("t.json", whole.replace(valid, written));
            assert_eq!(brief(&listed), ["8x4x2x1 float>float TN x2"], "{written}");
            assert_eq!(listed["items"][0]["app_time_ns"], 10e3);
        }
    }
}

#[test]
fn a_kernel_with_no_time_does_not_lower_the_mean() {
    let events = [
        timed(100, "gemm", 10.0),
        timed(200, "gemm", 0.0),
        timed(300, "other", 0.0),
    ]
    .concat();
    let listed = listing_of("t.json", trace(&events));
    assert_eq!(brief(&listed), ["8x4x2x1 float>float TN x3"]);
    assert_eq!(listed["items"][0]["app_time_ns"], 10e3);
    contains(&notes(&listed), "2 calls have no time");
}

#[test]
fn amds_tf32_a_shared_operand_and_fast_accumulation_are_kept() {
    let fp8 = "c10::Float8_e4m3fn";
    let scaled = |ts, scales: [Value; 2], is_fast| {
        let [a, b] = scales.map(|dims| json!(["float", dims]));
        let rest = [
            json!([]),
            json!([]),
            json!(["Scalar", [], [], "15"]),
            json!(["Scalar", [], [], is_fast]),
        ];
        let operands = [
            json!([fp8, [4, 512], [512, 1]]),
            json!([fp8, [512, 256], [1, 512]]),
            a,
            b,
        ];
        operator("_scaled_mm", ts, [operands, rest].concat().into())
    };
    let shared = json!([
        ["c10::Half", [8, 32, 256], [8192, 256, 1]],
        ["c10::Half", [8, 256, 384], [0, 1, 256]]
    ]);
    let mut events = Vec::from(timed(100, "Cijk_Alik_Bljk_S_MX_B_Bias_MT128x32x32", 5.0));
    events.extend([
        operator("bmm", 200, shared),
        scaled(300, [json!([]), json!([])], "True"),
        scaled(400, [json!([4, 4]), json!([4, 2])], "False"),
    ]);
    assert_eq!(
        brief(&listing_of("t.json", trace(&events))),
        [
            "8x4x2x1 tf32>float TN x1",
            "384x32x256x8 half>half TN stride_a=0 x1",
            "256x4x512x1 fp8>bf16 TN fast_accum=true scale_A=tensor scale_B=tensor x1",
            "256x4x512x1 fp8>bf16 TN scale_A=128x128 scale_B=1x128 x1",
        ]
    );
}
