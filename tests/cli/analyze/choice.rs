//! The profiled call is the one that was timed.

use crate::support::*;
use serde_json::Value;

/// ncu, as far as it chooses launches: the first three of each kernel, or of each kernel and grid, perhaps only between
/// the program's marks. The program lists its launches as `KERNEL GRID MICROSECONDS MATRIX_OPS VECTOR_FMAS [marked]`.
const NCU: &str = r#"
echo "$*" >> "$STANDIN_LOG"
case $1 in
    --version) exit ;;
    --help) echo "$HELP"; exit ;;
    --import) cat "$2"; exit ;;
esac
by_grid=0 marks=0
[[ $* == *per-launch-config* ]] && by_grid=1
[[ $* == *'--profile-from-start off'* ]] && marks=1
ops=sm__ops_path_tensor_src_fp16.sum,sm__ops_path_tensor_src_bf16_dst_fp32.sum,sm__ops_path_tensor_src_tf32_dst_fp32.sum
ops+=,smsp__sass_thread_inst_executed_op_ffma_pred_on.sum
awk -v by_grid=$by_grid -v marks=$marks '(!marks || $6) && ++seen[$1, by_grid * $2] <= 3 {
    printf "%d,%s,9.0,%d,%d,%d,0,0,%d\n", NR, $1, $2, $3 * 1000, $4, $5 }' "$LAUNCHES" > "$TMPDIR/rows"
[[ -s $TMPDIR/rows ]] || exit 0
{ echo "ID,Kernel Name,CC,launch__grid_size,gpu__time_duration.sum,$ops"; cat "$TMPDIR/rows"; } > "$3.ncu-rep"
"#;

/// 2 x 64^3.
const MATRIX: &str = "524288 0";
const VECTOR: &str = "0 262144";

/// A program that reports `timed_us`, and makes each of these launches that many times.
fn program(timed_us: u32, launches: &[(usize, String)]) -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.script("bin/ncu", NCU);
    sandbox.client("64", &format!("echo took {timed_us} us"));
    let lines: String = launches
        .iter()
        .map(|(count, launch)| format!("{launch}\n").repeat(*count))
        .collect();
    sandbox.write("launches", lines);
    let path = sandbox.path("launches").display().to_string();
    sandbox
        .set("LAUNCHES", path)
        .set("HELP", "per-launch-config");
    sandbox
}

#[track_caller]
fn profiled(sandbox: &Sandbox, flags: &str, code: i32) -> Value {
    let line =
        format!("profile --suite suite.yaml --profiler ncu --repeats 1 --output_dir out {flags}");
    sandbox.run(&line).exits(code);
    sandbox.items("out").remove(0)
}

fn autotuned() -> Sandbox {
    let tries = [(4096, 800), (1024, 225), (512, 300)];
    let mut launches =
        Vec::from(tries.map(|(grid, us)| (20, format!("_linear_fwd {grid} {us} {MATRIX}"))));
    launches.push((1, format!("nvjet_gemm 132 150 {MATRIX}")));
    launches.push((10, format!("_linear_fwd 1024 225 {MATRIX}")));
    program(224, &launches)
}

#[test]
fn an_autotuners_winner_is_profiled_and_the_others_are_named() {
    for flags in ["", "--kernel linear", "--no_timing"] {
        let item = profiled(&autotuned(), flags, 0);
        assert_eq!(
            (&item["kernels"][0], &item["metrics"]["workgroups"]),
            (&"_linear_fwd".into(), &1024.0.into())
        );
    }
    let sandbox = autotuned();
    let reading = profiled(&sandbox, "", 0)["reading"].to_string();
    contains(
        &reading,
        "Other candidates for the GEMM: nvjet_gemm in 132 workgroups (150 us), _linear_fwd in 512",
    );
    assert_eq!(
        sandbox.calls("-f").len(),
        1,
        "the time decides, so the marks are not tried"
    );
    let analysed = sandbox.ok("analyze out --format json").json();
    assert_eq!(analysed["kernels"][0]["metrics"]["workgroups"], 1024.0);
}

#[test]
fn a_call_that_cannot_be_the_timed_one_makes_the_item_partial() {
    let mut old_ncu = program(
        224,
        &[
            (9, format!("matmul 4096 450 {MATRIX}")),
            (9, format!("matmul 1024 225 {MATRIX}")),
        ],
    );
    old_ncu.set("HELP", "");
    let too_little = program(224, &[(3, "scale 16 4 0 4096".into())]);
    for (sandbox, profiled_time) in [(old_ncu, "450 us"), (too_little, "4 us")] {
        let item = profiled(&sandbox, "", 3);
        assert_eq!(item["status"], "partial");
        contains(
            item["error"].as_str().unwrap(),
            &format!("takes {profiled_time} in the profile, and the program reported 224 us"),
        );
    }
}

#[test]
fn counters_repeats_and_the_time_outrank_names_and_length() {
    let cases = [
        (
            "",
            "mine",
            [
                (9, format!("mine 64 900 {VECTOR}")),
                (9, format!("cublas_gemm 64 100 {MATRIX}")),
            ],
        ),
        (
            "--no_timing",
            "mine",
            [
                (9, format!("mine 64 100 {MATRIX}")),
                (1, format!("cublas_gemm 64 900 {MATRIX}")),
            ],
        ),
        (
            "--no_timing",
            "tc",
            [
                (9, format!("tc 64 100 {MATRIX}")),
                (9, format!("slow 64 9000 {VECTOR}")),
            ],
        ),
        (
            "--no_timing",
            "tc",
            [
                (1, format!("tc 64 100 {MATRIX}")),
                (9, format!("ref_kernel 64 9000 {VECTOR}")),
            ],
        ),
        (
            "--no_timing",
            "mine",
            [
                (9, format!("mine 64 100 {VECTOR}")),
                (9, "gemm_pack 64 900 0 0".into()),
            ],
        ),
        (
            "",
            "gemm_check_bounds",
            [
                (9, format!("gemm_check_bounds 64 900 {VECTOR}")),
                (9, "scale 64 9 0 64".into()),
            ],
        ),
    ];
    for (flags, kernel, launches) in cases {
        let item = profiled(&program(900, &launches), flags, 0);
        assert_eq!(item["kernels"], Value::from([kernel]), "{launches:?}");
    }
}

#[test]
fn a_reference_that_takes_turns_with_the_kernel_is_no_part_of_its_call() {
    let turn = [
        (1, format!("mine 64 900 {VECTOR}")),
        (1, format!("cublas_gemm 64 100 {MATRIX}")),
    ];
    let item = profiled(&program(900, &[&turn[..], &turn, &turn].concat()), "", 0);
    assert_eq!(item["kernels"], Value::from(["mine"]));
}

#[test]
fn the_programs_own_marks_decide_between_kernels_of_one_speed() {
    for (mark, kernel) in [("marked", "first"), ("", "second")] {
        let launches = [
            (9, format!("first 64 99 {MATRIX} {mark}")),
            (9, format!("second 64 100 {MATRIX}")),
        ];
        let sandbox = program(100, &launches);
        assert_eq!(profiled(&sandbox, "", 0)["kernels"], Value::from([kernel]));
        assert!(!sandbox.has("out/data_00/marked"));
    }
}
