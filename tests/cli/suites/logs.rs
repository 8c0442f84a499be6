//! Libraries' logs, bench scripts and TunableOp's files.

use super::*;

fn logged(m: u64) -> String {
    format!(
        "hipblaslt-bench --api_method c -m {m} -n 8 -k 1024 --transA T --transB N --a_type bf16_r --b_type bf16_r --c_type bf16_r --d_type bf16_r --compute_type f32_r"
    )
}

fn command(item: &Value) -> String {
    item["argv"]
        .as_array()
        .unwrap()
        .iter()
        .map(|word| format!("{} ", word.as_str().unwrap()))
        .collect()
}

#[test]
fn a_script_is_read_as_a_shell_reads_it() {
    let script = r#"#!/bin/bash
echo "it's hipblaslt-bench -m 1 -n 1 -k 1 next"
LOG=/tmp/rocblas-bench.log
# hipblaslt-bench -m 2 -n 2 -k 2 \
A=1 "/opt/my rocm/hipblaslt-bench" --sizem 640 -n '384' -k 256 \
  --transA T --batch_count 4 -r bf16_r -i 50 2>&1 | grep -m 1 us > hipblaslt-bench.out # -k 9
true # hipblaslt-bench -m 3 -n 3 -k 3
./rocblas-bench -f gemm -r d -m 4 -n 5 -k 6 --transposeB=T; ./rocblas-bench -f gemv -m 7 -n 7 && rocblas-bench -m 4 -n 4 -k 4
"#;
    let listed = listing_of("bench.sh", script);
    assert_eq!(
        brief(&listed),
        [
            "640x384x256x4 bf16>bf16 TN x1",
            "4x5x6x1 double>double NT x1",
            "4x4x4x1 float>float NN x1"
        ]
    );
    contains(&command(&listed["items"][0]), " -i 50 ");
    contains(&notes(&listed), "gemv (1 call)");
    refused(
        "a.sh",
        "hipblaslt-bench -m 1 -n 1 -k 16 -v\nhipblaslt-bench -m 2 -n 1 -k 1",
        "line break",
    );
    refused(
        "loop.sh",
        "for m in 1 2; do\nhipblaslt-bench -m $m -n 1 -k 1\ndone\n",
        "bash -x",
    );
    refused(
        "var.sh",
        "BENCH=./hipblaslt-bench\n$BENCH -m 1 -n 1 -k 1\n",
        "bash -x",
    );
}

#[test]
fn calls_on_one_line_are_all_kept_and_a_cut_one_is_never_guessed() {
    let both = [
        "64x8x1024x1 bf16>bf16 TN x1",
        "128x8x1024x1 bf16>bf16 TN x1",
    ];
    for between in ["", " ", "\r", "\r\n", "\x1b[0m\n[GPU #1]\u{a0}"] {
        assert_eq!(
            brief(&listing_of(
                "a.log",
                [logged(64), logged(128)].join(between)
            )),
            both
        );
    }
    let sandbox = Sandbox::new();
    let last = logged(128);
    for length in (30..last.len() - 4).step_by(5) {
        sandbox.write("cut.log", format!("{}\n{}", logged(64), &last[..length]));
        let listed = sandbox.ok("ls --suite cut.log --format json").json();
        assert_eq!(brief(&listed), both[..1], "{}", &last[..length]);
        contains(&notes(&listed), "cut short");
    }
    refused(
        "a.log",
        format!("{}\n{}\n", &last[..40], logged(64)),
        "a.log:1:",
    );
}

#[test]
fn a_log_gives_hipblaslt_its_problem_and_none_of_its_zeros() {
    let record = "- { function: matmul, M: 64, N: 8, K: 32, transA: T, scaleA: 2, scaleB: 0, swizzleB: true, bias_vector: true, \
        a_type: f8_fnuz_r, b_type: bf8_fnuz_r, c_type: bf16_r, d_type: bf16_r, bias_type: f32_r, compute_type: c_f32_fast_bf16_r, \
        activation_type: gelu, rotating: 0, cold_iters: 0, iters: 0, pointer_mode: 0, activation_arg0: 0, activation_arg1: 0, call_count: 6 }";
    let text = format!(
        "{record}\n{} --solution_index 4 --rotating 0 --cold_iters 0 --iters 0\n",
        logged(8)
    );
    let listed = listing_of("a.log", text);
    assert_eq!(
        brief(&listed)[0],
        "64x8x32x1 fp8_fnuz>bf16 TN activation_type=gelu bias=float bias_vector=true compute_type=f32_bf16_r scaleA=2 swizzleB=true x6"
    );
    for item in listed["items"].as_array().unwrap() {
        for dropped in [
            "iters 0",
            "rotating 0",
            "pointer_mode",
            "activation_arg",
            "solution_index",
        ] {
            assert!(!command(item).contains(dropped), "{}", command(item));
        }
    }
}

#[test]
fn a_grouped_call_keeps_all_its_members() {
    let listed = listing_of(
        "a.log",
        "hipblaslt-bench --grouped_gemm -m 4096 -n 512 -k 1024 --lda 4096 -m 64 -n 8 -k 1024 --lda 64 -r f4_r\n",
    );
    assert_eq!(
        brief(&listed),
        ["4096x512x1024x1 fp4>fp4 NN grouped_gemm=true groups=4096x512x1024,64x8x1024 x1"]
    );
    contains(
        &command(&listed["items"][0]),
        "-m 4096 -n 512 -k 1024 --lda 4096 -m 64 -n 8",
    );
}

#[test]
fn rocblas_calls_have_the_types_that_they_state() {
    let text = r#"- { rocblas_function: "rocblas_sgemm", transA: 'N', transB: 'T', M: 192, N: 96, K: 64, lda: 200, call_count: 3 }
- { rocblas_function: "rocblas_dgemm_strided_batched", transA: 'N', transB: 'N', M: 8, N: 9, K: 4, batch_count: 5, call_count: 2 }
- { rocblas_function: "rocblas_gemm_ex", a_type: "i8_r", b_type: "i8_r", c_type: "i32_r", d_type: "i32_r", compute_type: "i32_r", M: 4, N: 4, K: 4 }
- { rocblas_function: "rocblas_cgemm", M: 1, N: 1, K: 1, call_count: 2 }
     17 ./rocblas-bench -f gemm_strided_batched_ex -m 2 -n 3 -k 4 --a_type h --b_type h --c_type s --d_type s --compute_type s --batch_count 6
"#;
    let listed = listing_of("a.yaml", text);
    assert_eq!(
        brief(&listed),
        [
            "192x96x64x1 float>float NT lda=200 x3",
            "8x9x4x5 double>double NN x2",
            "4x4x4x1 int8>int32 NN x1",
            "2x3x4x6 half>float NN x17"
        ]
    );
    contains(&notes(&listed), "type c (2 calls)");
}

#[test]
fn cublaslt_calls_keep_their_orders_scales_and_epilogues() {
    let call = |order: &str, compute: &str| {
        let matrix = |name, rows, cols| {
            let ld = if order.is_empty() { rows } else { cols };
            format!("{name}=0X1 {name}desc=[type=R_32F rows={rows} cols={cols} ld={ld}{order}]")
        };
        let matrices = [
            matrix("A", 8, 2),
            matrix("B", 2, 4),
            matrix("C", 8, 4),
            matrix("D", 8, 4),
        ]
        .join(" ");
        format!(
            "[t][cublasLt][1][Trace][cublasLtMatmul] {matrices} computeDesc=[computeType=COMPUTE_32F{compute}] beta=? stream=0X0\n"
        )
    };
    let text = [
        call(" order=ORDER_ROW", "_FAST_TF32"),
        call(
            "",
            " epilogue=EPILOGUE_GELU_BIAS aScalePointer=0x5 aScaleMode=VEC32_UE8M0",
        ),
        call("", " epilogue=EPILOGUE_DGELU"),
    ];
    let listed = listing_of("lt.log", text.concat());
    assert_eq!(
        brief(&listed),
        [
            "4x8x2x1 tf32>float NN x1",
            "8x4x2x1 float>float NN activation=gelu bias=float scale_A=1x32 x1",
            "8x4x2x1 float>float NN epilogue=dgelu x1"
        ]
    );
    contains(&notes(&listed), "beta");
    refused(
        "lt.log",
        "[t][cublasLt][1][Api][cublasLtCreate] handle=0\n",
        "CUBLASLT_LOG_LEVEL=2",
    );
}

#[test]
fn tunableop_files_are_read_tuned_or_not() {
    let text = "Validator,PT_VERSION,2.5.0
GemmTunableOp_Half_TN,tn_640_24_512,Gemm_Hipblaslt_1,0.012
GemmTunableOp_tf32_NT,nt_4_5_6_ld_9_5_4
ScaledGemmTunableOp_Float8_e4m3fnuz_Float8_e5m2fnuz_BFloat16_TN,tn_64_32_16_ld_16_16_64_rw_1_bias_BFloat16,Default,1
";
    assert_eq!(
        brief(&listing_of("tunableop_results0.csv", text)),
        [
            "640x24x512x1 half>half TN",
            "4x5x6x1 tf32>float NT lda=9",
            "64x32x16x1 fp8_fnuz>bf16 TN bias=bf16 scale_A=row scale_B=row"
        ]
    );
}

#[test]
fn recordings_of_the_same_calls_agree() {
    let Some(dir) = recorded("nvidia/applications") else {
        return;
    };
    let sandbox = Sandbox::new();
    let read = |name: &str| brief(&listing(&sandbox, &quoted(&dir.join(name))));
    let mut traced = [read("ops.pt.trace.json.gz"), read("infer.pt.trace.json.gz")].concat();
    // PyTorch runs a grouped product through its own kernel.
    assert_eq!(traced.remove(5), "384x512x256x1 bf16>bf16 TN groups=N/4 x1");
    assert_eq!(read("cublaslt.log"), traced);
    traced.retain(|line| !line.contains("scale"));
    let uncounted: Vec<_> = traced
        .iter()
        .map(|line| line.rsplit_once(" x").unwrap().0)
        .collect();
    assert_eq!(read("tunableop_untuned0.csv"), uncounted);
    traced.retain(|line| !line.contains("bias"));
    assert_eq!(read("cublas.log"), traced);
}

#[test]
fn a_logged_call_pairs_with_its_stored_form() {
    let mut sandbox = Sandbox::with(&["hipblaslt-bench"]);
    sandbox.write("output", "[0]:hipblaslt-Gflops,us\n1,12.5\n");
    sandbox.write(
        "a.log",
        format!(
            "{} --scaleA 1 --bias_vector --bias_type f32_r\n",
            logged(64)
        ),
    );
    sandbox
        .set("STANDIN_OUTPUT", "output")
        .ok("run --suite a.log --output_dir new");
    // Version 0.1 stored the same call without this entry of `variant`.
    sandbox.shell(r#"cp -r new old; grep -rq '"bias":"float",' old/plans; sed -i 's/"bias":"float",//' old/plans/* old/data_00/result.json"#);
    assert_eq!(
        sandbox.ok("compare old new --format json").json()["matched"],
        1
    );
}

#[test]
fn an_operand_that_a_batch_shares_stays_shared() {
    let call = |stride_a| {
        format!(
            "{} --batch_count 8 --stride_a {stride_a} --stride_b 8192 --stride_d 512\n",
            logged(64)
        )
    };
    let listed = listing_of("calls.log", call(0) + &call(65536));
    assert_eq!(
        brief(&listed),
        [
            "64x8x1024x8 bf16>bf16 TN stride_a=0 x1",
            "64x8x1024x8 bf16>bf16 TN x1"
        ]
    );
    let kept = listing_of(
        "s.yaml",
        "client: hipblaslt\nproblems: [{M: 8, N: 8, K: 8, batch: 2, variant: {stride_a: 0}}]",
    );
    contains(&command(&kept["items"][0]), "--stride_a 0 --any_stride");
    let rocblas = "rocblas-bench -f gemm_strided_batched -m 8 -n 8 -k 8 --batch_count 2 --stride_a 64 --stride_b 0 --stride_c 64\n";
    assert_eq!(
        brief(&listing_of("calls.log", rocblas)),
        ["8x8x8x2 float>float NN stride_b=0 x1"]
    );
}

#[test]
fn an_older_loggers_0_for_mx_scales_is_mended() {
    let call = logged(64).replacen("bf16_r", "f4_r", 2) + " --scaleA 0 --scaleB 0\n";
    let listed = listing_of("calls.log", call);
    contains(&command(&listed["items"][0]), "--scaleA 3 --scaleB 3");
    contains(&notes(&listed), "mode 3");
}

#[test]
fn a_tunableop_file_from_rocm_goes_to_amds_library() {
    let row = "GemmTunableOp_BFloat16_TN,tn_384_48_256_ld_256_256_384,Default,0.007\n";
    for (validator, client) in [
        ("GCN_ARCH_NAME,gfx942", "hipblaslt"),
        ("PT_VERSION,2.9.0", "builtin"),
    ] {
        let listed = listing_of(
            "tunableop_results0.csv",
            format!("Validator,{validator}\n{row}"),
        );
        assert_eq!(listed["items"][0]["client"], client);
    }
}
