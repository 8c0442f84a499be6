//! Feeds bytes to each parser, for the fuzzer in `fuzz/` and for the property tests below. Not in a normal build.

use crate::profiler::{Choice, Evidence};
use formats::code;
use formats::raw;
use formats::suite::{self, Filter, Finder};
use formats::{rrperf, tensile, yaml};
use model::abilities;
use model::metrics::{Reading, causes};
use model::record::Subject;
use report::Report;
use report::compare;
use report::compare::Criteria;
use std::path::Path;

type Parser = fn(&str);

/// Each parser's name, a valid input to start from, and a use of everything that it returns.
pub const PARSERS: [(&str, &str, Parser); 26] = [
    (
        "yaml",
        "a: &x [1, 0x1F, 1_0, 1:30, .5e+3, ~, yes]\nb: {<<: {c: *x}, d: !!str 2}\n---\n- |\n  text\n",
        |text| drop(yaml::parse_all(text)),
    ),
    (
        "suite",
        "command: [./a, '{M}']\ntime: {pattern: '(x)', unit: us}\nenv: {A: '{K}'}\ndefaults: {type: half}\nproblems:\n- {M: [1, 2], N: 3, K: 4, alpha: 0.5, mac_m: 64}\n",
        |text| read_suite(text, "s.yaml"),
    ),
    (
        "shapes",
        "Title;;\n\nM;N;K;type;alpha\n1.024;2;3;fp16;0,5\n",
        |text| read_suite(text, "s.csv"),
    ),
    (
        "hipblaslt_log",
        "hipblaslt-bench -m 1 -n 2 -k 3 --transA T --lda 9 --a_type bf16_r\n- {function: matmul, M: 4, N: 5, K: 6, call_count: 2}\n",
        read_log,
    ),
    (
        "tensile_config",
        "GlobalParameters: {Device: 1}\nBenchmarkProblems:\n- - {OperationType: GEMM, DataType: h, Batched: true, UseBias: 1}\n  - ForkParameters: [{A: [1, 2]}, {Groups: [[{B: 1}]]}]\n    BenchmarkFinalParameters: [{ProblemSizes: [{Range: [[8, 8, 4, 64], 0, [1], [16, 64]]}, {Exact: {sizes: [1, 2, 3, 4], stridesA: [1, 9]}}]}]\n",
        |text| drop(tensile::Config::parse(text, None, None)),
    ),
    (
        "tensile_results",
        "problem-identifier=Contraction_l_Ailk_Bljk_Cijk_Dijk\na-type=Half\nb-type=Half\nc-type=Half\nd-type=Half\nalpha-type=Float\ncsv-merge-same-problems=1\nnum-benchmarks=1\nproblem-size=1,2,3,4\na-strides=-1,9,-1\n====GFlops, SizeI, SizeJ, SizeK, SizeL, TotalFlops, A_MT1, A_MT2\n0, 1, 2, 3, 4, 48, 5.5, 7\n",
        read_tensile_results,
    ),
    (
        "rrperf_result",
        "---\nclient: GEMMv00\nM: 1\nN: 2\nK: 3\ntypes: {type_A: half}\nworkgroupMapping: [0, 2]\nnumOuter: 1\nnumInner: 2\nkernelExecute: [5, 6]\ncorrect: true\n...\n",
        |text| read_run("gemm-000000.yaml", text),
    ),
    (
        "own_result",
        r#"{"format":1,"key":"k","seconds":1.5,"measurements":[{"subject":{"name":"n","problem":{"M":1,"N":2,"K":3,"batch":1,"trans_A":"N","trans_B":"T","type_A":"half","type_B":"half","type_C":"half","type_D":"half","type_acc":"float"}},"status":"ok","processes":[{"median_ns":5.0,"launches":2,"launches_ns":[4.0,6.0]},{"median_ns":7.0,"launches":1}],"profile":{"metrics":{"registers":8}},"peaks":{"gflops":9.0,"gbps":2.0}}]}"#,
        |text| read_run("data_00/result.json", text),
    ),
    (
        "amd_counters",
        "Dispatch_Id,Kernel_Name,Grid_Size,Counter_Name,Counter_Value,Start_Timestamp,End_Timestamp\n1,\"k(a, b)\",64,TCC_HIT_sum,3e0,1,9\n1,\"k(a, b)\",64,TCC_MISS_sum,1,1,9\n2,reduce,1,TCC_HIT_sum,1,2,3\n",
        read_profile,
    ),
    (
        "ncu_csv",
        "==PROF== x\n\"ID\",\"Kernel Name\",\"CC\",\"gpu__time_duration.sum\",\"dram__bytes_read.sum\"\n\"\",\"\",\"\",\"us\",\"Mbyte\"\n\"0\",\"k\",\"9.0\",\"1,234.5\",\"2\"\n",
        read_profile,
    ),
    (
        "ncu_text",
        "[1] a@b\n  k(a, b) (2, 1, 1)x(32, 1, 1), Context 1, Stream 7, Device 0, CC 9.0\n    --------- -- --------\n    Duration  us 1,234.50\n    Grid Size           2\n",
        |text| with_file("details.txt", text, read_dispatches),
    ),
    (
        "ncu_summary",
        "  k(a), Block Size 32, Grid Size 2, Device 0, 3 invocations\n    -------- -- ------- ------- -------\n    Duration us 1.234,5 1.234,5 1.234,5\n  k(a), 2021-Mar-01 10:00:00, Context 1, Stream 7\n    -------- -- -------\n    Duration ns (!) nan\n",
        |text| with_file("details.txt", text, read_dispatches),
    ),
    (
        "ncu_details",
        "Kernel Name,Grid Size,Invocations,Metric Name,Metric Unit,Minimum,Maximum,Average\nk,\"(2, 1, 1)\",3,Duration,ns,1,2,250.496\nj,4,1,launch__grid_size,,4,4,4\n",
        read_profile,
    ),
    (
        "disassembly",
        "Disassembly of section .text:\n v_mfma_f32 a, b // 00: D3C5\n s_cbranch_scc1 65533 // 08: BF85FFFD\nFunction : k\n /*00*/ HMMA R1 ; \n /*10*/ @P0 BRA 0x0 ;\n /*20*/ EXIT ;\n",
        code::samples::read_listing,
    ),
    ("amd_code", "0 0 0 0 0 0", |text| {
        code::samples::read_edited(code::samples::amd(), text)
    }),
    ("nvidia_code", "0 0 0 0 0 0", |text| {
        code::samples::read_edited(code::samples::nvidia(), text)
    }),
    (
        "suite_extras",
        "client: [k.cu::f, builtin]\ncompile_args: ['-DT={t}']\nlayout: row\nproblems:\n- {M: 8, N: 4, K: 64, t: [1, 2], scale: 1x32, bias: true, lda: 70, groups: M/3, calls: 2, variant: {a: b}}\n",
        |text| read_suite(text, "s.yaml"),
    ),
    (
        "bench_script",
        "A=1 ./hipblaslt-bench --grouped_gemm -m 1 -n '2' -k 3 \\\n -m 4 --lda 9 2>&1 | tee x # y\n 3 ./rocblas-bench -f gemm_batched -r s -m 4 -n 5 -k 6 --batch_count 2\n- {rocblas_function: rocblas_sgemm, M: 4, N: 5, K: 6}\n",
        read_log,
    ),
    (
        "cublaslt_log",
        "[cublasLt][1][Trace][cublasLtMatmul] Adesc=[type=R_16F rows=2 cols=3 ld=2] Bdesc=[type=R_16F rows=2 cols=4 ld=2 order=ORDER_ROW] Cdesc=[type=R_16F ld=3] Ddesc=[type=R_16F rows=3 cols=4 ld=3 batchCount=2] computeDesc=[computeType=COMPUTE_32F transa=OP_T epilogue=EPILOGUE_BIAS aScalePointer=0x1] beta=0\n",
        read_log,
    ),
    (
        "cublas_log",
        "I! cuBLAS (v13) function cublasStatus_t cublasSgemm_v2() called:\ni! transa: type=t; val=CUBLAS_OP_T(1)\ni! transb: type=t; val=CUBLAS_OP_N(0)\ni! m: type=t; val=2\ni! n: type=t; val=3\ni! k: type=t; val=4\ni! lda: type=t; val=4\ni! ldb: type=t; val=4\ni! ldc: type=t; val=2\n",
        read_log,
    ),
    (
        "tunableop",
        "Validator,PT_VERSION,2\nScaledGemmTunableOp_Float8_e4m3fn_Float8_e5m2_Half_TN,tn_2_3_4_ld_4_4_2_rw_1_bias_Half,Default,0.1\n",
        read_log,
    ),
    (
        "trace",
        r#"{"a": 1, "traceEvents": [{"cat": "cpu_op", "name": "aten::_scaled_mm", "ts": 1, "dur": 9, "args": {"Input type": ["c10::Float8_e5m2", "c10::Float8_e5m2", "float", "float"], "Input Dims": [[ 2, 3 ], [ 3, 4 ], [ 2 ], [ 4 ]], "Input Strides": [[ 3, 1 ], [ 1, 3 ]]}}, {"cat": "cuda_runtime", "ts": 2, "args": {"correlation": 5 }}, {"cat": "kernel", "dur": 2.5, "args": {"correlation": 5 }}]}"#,
        read_log,
    ),
    (
        "model_config",
        r#"{"model_type": "mixtral", "hidden_size": 64, "intermediate_size": 96, "num_attention_heads": 4, "num_key_value_heads": 2, "num_hidden_layers": 3, "vocab_size": 50, "num_local_experts": 8, "num_experts_per_tok": 2, "quantization_config": {"quant_method": "fp8", "weight_block_size": [ 16, 16 ]}}"#,
        read_log,
    ),
    (
        "rocprofv3_json",
        r#"{"rocprofiler-sdk-tool": [{"agents": [{"id": {"handle": 9 }, "name": "gfx942", "cu_count": 304 }], "counters": [{"id": {"handle": 1 }, "name": "TCC_HIT_sum"}], "kernel_symbols": [{"kernel_id": 4, "kernel_name": "k", "arch_vgpr_count": 96 }], "callback_records": {"counter_collection": [{"dispatch_data": {"start_timestamp": 1, "end_timestamp": 9, "dispatch_info": {"dispatch_id": 1, "kernel_id": 4, "agent_id": {"handle": 9 }, "grid_size": {"x": 64, "y": 4, "z": 1 }, "workgroup_size": {"x": 64, "y": 1, "z": 1 }}}, "records": [{"counter_id": {"handle": 1 }, "value": 2 }]}]}}]}"#,
        |text| with_file("1_results.json", text, read_dispatches),
    ),
    ("rocpd", "0 0 0 0 0 0", |text| {
        let database = code::samples::edited(raw::samples::ROCPD.clone(), text);
        with_file("1_results.db", database, read_dispatches)
    }),
    ("flags", "M=4\n^a.*\n4:7", read_flags),
];

fn read_log(text: &str) {
    read_suite(text, "calls.log");
}

fn read_suite(text: &str, name: &str) {
    let env = Default::default();
    let mut finder = Finder::new(abilities::for_suites(), &env);
    finder.workload.tokens = vec![7];
    let Ok(mut items) = finder.parse(text, Path::new(name)) else {
        return;
    };
    suite::identify(&mut items);
    drop(suite::to_yaml(name, &items));
    for problem in items
        .iter()
        .filter_map(|item| item.subject.problem.as_ref())
    {
        assert!(problem.flops() > 0.0 && problem.bytes().is_none_or(f64::is_finite));
    }
}

fn read_tensile_results(text: &str) {
    let (ini, csv) = text.split_once("====").unwrap_or((text, text));
    let results = tensile::Results::parse(ini, csv);
    if let Ok(found) = results.measurements(&Subject::default(), tensile::Transcript(csv), &[]) {
        let launches =
            ["fill", "A_MT1", "A_MT1", "A_Post", "A_MT2", "A_MT2"].map(|kernel| tensile::Launch {
                kernel,
                workgroups: Some(2),
            });
        drop(results.place(&launches, &found, ""));
    }
}

fn with_file(name: &str, contents: impl AsRef<[u8]>, read: impl FnOnce(&Path)) {
    let dir = tempfile::tempdir().expect("a temporary directory");
    let path = dir.path().join(name);
    std::fs::create_dir_all(path.parent().expect("it is in the directory"))
        .and_then(|()| std::fs::write(&path, contents))
        .expect("a temporary file");
    read(dir.path());
}

fn read_run(name: &str, text: &str) {
    drop(rrperf::Request::from_argv(&Vec::from_iter(text.split_whitespace())).subject());
    with_file(name, text, |dir| {
        let Ok(run) = store::load(dir).map(|run| [run]) else {
            return;
        };
        let history = compare::History::new(
            vec![compare::Night::of(
                run[0].clone(),
                &Default::default(),
                |_| true,
            )],
            0.01,
        );
        for report in [
            &run[0] as &dyn Report,
            &compare::compare(&run, &run, Criteria::default()),
            &history,
        ] {
            let Ok(()) =
                report::for_each_file(report, "", |_, _| Ok::<_, std::convert::Infallible>(()));
        }
    });
}

fn read_profile(text: &str) {
    with_file("profile.csv", text, read_dispatches);
}

fn read_dispatches(dir: &Path) {
    let Ok(mut profile) = raw::read(dir) else {
        return;
    };
    profile.hardware.arch.get_or_insert("gfx942".into());
    let (choice, dispatches) = (Choice::default(), &profile.dispatches);
    let (accepted, hardware) = (choice.accepted(dispatches, false), &profile.hardware);
    let timed = Evidence {
        timed_ns: Some(1e4),
        ..Evidence::of(hardware)
    };
    let call = choice
        .call(dispatches, &accepted, timed)
        .describe(dispatches, hardware);
    drop(Reading::of(&call.metrics, None, hardware).to_string());
    let first = crate::profiler::Call::of([0]).describe(dispatches, hardware);
    drop(causes::leads(&first.into(), &call.into(), 1.1));
}

fn read_flags(text: &str) {
    for word in text.lines().take(4).map(|word| [word.to_owned()]) {
        drop((
            Filter::parse(&word),
            Choice::parse(&[], &word),
            raw::counter_lines(&word[0]),
        ));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::sample::{Index, select};
    use proptest::test_runner::{Config, RngSeed};

    const PIECES: [&str; 22] = [
        "",
        "0",
        "-1",
        "1e308",
        "1e-320",
        "18446744073709551615",
        "9223372036854775807",
        ".nan",
        "é",
        "\u{feff}",
        "\0",
        "\n",
        "\t",
        ",",
        "\"",
        "[",
        "]",
        "{",
        ": ",
        "*x",
        "~",
        "<<",
    ];

    fn config() -> Config {
        Config {
            cases: 300,
            rng_seed: RngSeed::Fixed(7),
            failure_persistence: None,
            ..Config::default()
        }
    }

    proptest! {
        #![proptest_config(config())]

        #[test]
        fn no_edit_of_a_valid_input_makes_a_parser_panic(edits in prop::collection::vec((any::<Index>(), select(&PIECES[..])), 0..4)) {
            for (_, valid, parse) in PARSERS {
                let mut words: Vec<&str> = valid.split_inclusive([' ', ',', '\n', ':', '[', '=']).flat_map(|word| <[_; 2]>::from(word.split_at(word.len() - 1))).collect();
                for (place, piece) in &edits {
                    *place.get_mut(&mut words) = piece;
                }
                parse(&words.concat());
            }
        }

        #[test]
        fn no_damage_to_a_database_makes_its_reader_panic(edits in "[\\x00-\\x7f]{4,16}") {
            let (.., parse) = PARSERS.iter().find(|(name, ..)| *name == "rocpd").unwrap();
            parse(&edits);
        }

        #[test]
        fn a_sweep_gives_the_product_of_its_lists_and_a_table_the_same(lists in prop::array::uniform3(prop::collection::btree_set(1_u64..1 << 39, 1..4))) {
            let [m, n, k] = lists.map(Vec::from_iter);
            let rows: String = m.iter().flat_map(|m| n.iter().map(move |n| (m, n))).flat_map(|(m, n)| k.iter().map(move |k| format!("{m},{n},{k}\n"))).collect();
            let env = Default::default();
            let finder = Finder::new(abilities::for_suites(), &env);
            let problems = |text: String, name: &str| finder.parse(&text, Path::new(name)).unwrap().into_iter().map(|item| item.subject.problem).collect::<Vec<_>>();
            let swept = problems(format!("problems: [{{M: {m:?}, N: {n:?}, K: {k:?}, alpha: 1, beta: 0}}]"), "s.yaml");
            prop_assert_eq!(swept.len(), m.len() * n.len() * k.len());
            prop_assert_eq!(swept, problems(format!("M,N,K\n{rows}"), "s.csv"));
        }

        #[test]
        fn a_result_cut_anywhere_is_never_a_different_measurement(cut in any::<Index>()) {
            let whole = PARSERS[6].1;
            let time = |text: &str| rrperf::read_results(text).ok()?[0].measurement(Subject::default()).ok()?.time_ns();
            prop_assert_eq!(time(whole), Some(5.5));
            prop_assert!(time(&whole[..cut.index(whole.len())]).is_none_or(|time| time == 5.5));
        }
    }
}
