//! Metrics from recorded output, against what the vendors' own tools printed.

mod causes;
mod choice;
mod code;
mod ncu_formats;
mod size;

use crate::support::*;
use serde_json::{Value, json};
use std::path::Path;

fn kernels(path: &Path, flags: &str) -> Vec<Value> {
    Sandbox::new()
        .ok(&format!("analyze {} --format json {flags}", quoted(path)))
        .json()["kernels"]
        .as_array()
        .unwrap()
        .clone()
}

/// What the vendor printed, in our vocabulary.
fn translate(workload: &str, printed: &Value) -> Vec<(&'static str, Option<f64>)> {
    let value = |key: &str| printed[key]["value"].as_f64();
    let same = [
        ("kernel_time_ns", "duration_ns"),
        ("matrix_util_pct", "mfma_util_pct"),
        ("vector_util_pct", "valu_util_pct"),
        ("ipc", "ipc"),
        ("l1_hit_pct", "l1_hit_pct"),
        ("l2_hit_pct", "l2_hit_pct"),
        ("bank_conflicts_per_access", "lds_conflicts_per_access"),
        ("dram_read_bytes", "hbm_read_bytes"),
        ("dram_write_bytes", "hbm_write_bytes"),
        ("dram_read_gbps", "hbm_read_gb_s"),
        ("dram_write_gbps", "hbm_write_gb_s"),
        ("vgprs", "vgpr"),
        ("agprs", "agpr"),
        ("sgprs", "sgpr"),
        ("shared_bytes", "lds_bytes"),
        ("scratch_bytes", "scratch_bytes"),
    ];
    let mut expected: Vec<_> = same
        .into_iter()
        .filter(|(_, theirs)| printed.get(theirs).is_some())
        .map(|(ours, theirs)| (ours, value(theirs)))
        .collect();
    expected.push((
        "occupancy_pct",
        value("occupancy_waves")
            .zip(printed["occupancy_waves"]["peak"].as_f64())
            .map(|(waves, peak)| 100.0 * waves / peak),
    ));
    let rates = printed
        .as_object()
        .unwrap()
        .keys()
        .filter(|key| key.ends_with("_gflops"));
    expected.push((
        "gflops",
        value("valu_gflops").map(|_| rates.filter_map(|key| value(key)).sum()),
    ));
    // The tool reports half of gfx950's reads, and this recording lacks the counters for the true figure.
    expected
        .iter_mut()
        .filter(|(key, _)| workload.starts_with("mi350") && key.starts_with("dram_read"))
        .for_each(|(_, value)| *value = None);
    // Omniperf 1.0.10 does not know this recording's older name for the column.
    expected.retain(|(key, _)| workload != "mi200-omniperf1" || *key != "vgprs");
    expected
}

#[test]
fn amd_metrics_match_the_real_tool() {
    let Some(dir) = recorded("amd") else { return };
    let expected: Value =
        serde_json::from_slice(&std::fs::read(dir.join("expected.json")).unwrap()).unwrap();
    let mut compared = 0;
    for (name, printed) in expected["workloads"].as_object().unwrap() {
        let path = dir.join("workloads").join(name);
        let cases = match name.as_str() {
            // Its kernels all differ, so only the single dispatch can be compared.
            "mi200-omniperf1" => {
                let table = csv::Reader::from_path(path.join("pmc_perf.csv"))
                    .unwrap()
                    .into_records()
                    .nth(50)
                    .unwrap()
                    .unwrap();
                let own = kernels(&path, "")
                    .into_iter()
                    .find(|kernel| table[1].starts_with(kernel["name"].as_str().unwrap()));
                vec![("dispatch", own.unwrap())]
            }
            _ => vec![
                ("all", kernels(&path, "").remove(0)),
                ("dispatch", kernels(&path, "--dispatch 3").remove(0)),
            ],
        };
        for (case, kernel) in cases {
            for (key, value) in translate(name, &printed[case]) {
                let own = kernel["metrics"][key].as_f64();
                let agrees = own.zip(value).map_or(
                    own == value && kernel["absent"][key].is_string(),
                    |(own, value)| (own - value).abs() < 4e-6,
                );
                assert!(
                    agrees,
                    "{name} {case} {key}: {own:?}, but the tool printed {value:?}"
                );
                compared += usize::from(own.is_some());
            }
        }
    }
    assert!(compared > 280, "{compared}");
}

#[test]
fn nvidia_metrics_match_ncu_in_every_layout_and_unit() {
    let Some(dir) = recorded("nvidia/ncu") else {
        return;
    };
    let [raw, base, details] = ["raw", "raw.base-units", "details"]
        .map(|page| kernels(&dir.join(format!("half_4096.{page}.csv")), "").remove(0));
    let printed = std::fs::read_to_string(dir.join("half_4096.details.txt")).unwrap();
    let rows = [
        ("Duration", "kernel_time_ns", 1e3),
        ("L2 Hit Rate", "l2_hit_pct", 1.0),
        ("L1/TEX Hit Rate", "l1_hit_pct", 1.0),
        ("Achieved Occupancy", "occupancy_pct", 1.0),
        ("Executed Ipc Active", "ipc", 1.0),
        ("Registers Per Thread", "registers", 1.0),
    ];
    for (label, key, scale) in rows {
        let line = printed
            .lines()
            .find(|line| line.trim_start().starts_with(label))
            .unwrap();
        let value = scale
            * line
                .split_whitespace()
                .last()
                .unwrap()
                .parse::<f64>()
                .unwrap();
        [&raw, &base, &details]
            .iter()
            .for_each(|kernel| near(&kernel["metrics"][key], value, 0.0051 * scale));
    }
    for key in ["dram_read_bytes", "dram_write_bytes", "shared_bytes"] {
        near(
            &raw["metrics"][key],
            base["metrics"][key].as_f64().unwrap(),
            1.0,
        );
    }
    assert_eq!(kernels(&dir.join("half_4096.details.txt"), ""), [details]);
    assert_eq!(raw["bound"], "compute");
    let split = Value::from(kernels(&dir.join("half_16x4096x16384_splitk.raw.csv"), ""));
    assert_eq!(
        (column(&split, "in_call"), &split[0]["bound"]),
        ("true true false".into(), &json!("memory"))
    );
    assert_eq!(
        column(
            &kernels(&dir.join("half_512.live-stdout.txt"), "").into(),
            "name"
        ),
        "nvjet_sm90_hsh_64x48_64x15_2x4_h_bz_NNT fill(__half *, unsigned long, unsigned int)"
    );
}

#[test]
fn the_other_amd_tools_are_read() {
    let Some(dir) = recorded("amd/tools") else {
        return;
    };
    let first = |file: &str, pattern: &str| {
        kernels(&dir.join(file), &format!("--kernel {pattern}")).remove(0)
    };
    let statistics = first("rocprof_results.stats.csv", "laplacian");
    assert_eq!(
        (&statistics["dispatches"], &statistics["metrics"]),
        (&json!(1001), &json!({"kernel_time_ns": 2_606_012.0}))
    );
    assert_eq!(
        first("rocprof_results.head.csv", "test_function")["metrics"]["kernel_time_ns"],
        1_130_883.0
    );
    assert_eq!(
        first("rocprofv3_kernel_trace.csv", "divide")["metrics"]["workgroups"],
        16_384.0
    );
    assert_eq!(
        first("rocprofv3_counter_collection.csv", "subtract")["metrics"]["registers"],
        8.0
    );
    assert_eq!(
        first("rocprof-compute_results_pmc_perf_12.csv", "vecCopy")["dispatches"],
        3
    );
    Sandbox::new()
        .run(&format!(
            "analyze {}",
            quoted(&dir.join("rocprofv3_hip_api_stats.csv"))
        ))
        .exits(2);
}

#[test]
fn what_is_unknown_is_absent_with_its_reason() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "w/pmc_perf.csv",
        "TCC_MISS_sum,Kernel_Name,End_Timestamp,Dispatch_ID,Start_Timestamp,TCC_HIT_sum\n1,k,8.1E+14,0,8.1E+14,3\n",
    );
    sandbox.write(
        "w/sysinfo.csv",
        "gpu_model,gpu_arch,cu_per_gpu\nFuture,gfx1300,64\n",
    );
    let kernel = kernels(&sandbox.path("w"), "").remove(0);
    assert_eq!(kernel["metrics"], json!({}));
    contains(kernel["absent"]["l2_hit_pct"].as_str().unwrap(), "gfx1300");
    assert_eq!(
        kernels(&sandbox.path("w"), "--arch gfx942")[0]["metrics"],
        json!({"l2_hit_pct": 75.0})
    );
    sandbox.write(
        "w/pmc_perf.csv",
        "Dispatch_ID,Kernel_Name,Start_Timestamp,End_Timestamp\n0,k,1,9\n1,k,1",
    );
    sandbox.run("analyze w").exits(2).says("pmc_perf.csv:3");
    for reformatted in ["9,5", "1.550.151", "1.550,151", "#DIV/0!"] {
        sandbox.write(
            "w/pmc_perf.csv",
            format!("Dispatch_ID;Kernel_Name;Start_Timestamp;End_Timestamp\n0;k;1;{reformatted}\n"),
        );
        sandbox
            .run("analyze w")
            .exits(2)
            .says("pmc_perf.csv:2: End_Timestamp");
    }
}

const NCU_TEXT: &str = "==PROF== Disconnected from process 7
[7] app@127.0.0.1
  gemm<half, 2>(a, b) (2, 66, 1)x(384, 1, 1), Context 1, Stream 7, Device 0, CC 9.0
    Section: Command line profiler metrics
    ------------------------------ ----------- ------------
    Metric Name                    Metric Unit Metric Value
    ------------------------------ ----------- ------------
    device__attribute_display_name              NVIDIA H200
    dram__bytes_write.sum                           (!) n/a
    dram__bytes_read.sum                 Mbyte       148.25
    gpu__time_duration.sum                  ns      183,872
";

#[test]
fn ncus_printed_report_is_read_but_never_with_digits_lost() {
    let sandbox = Sandbox::new();
    for saved in [
        NCU_TEXT.into(),
        NCU_TEXT.replace(' ', "\u{a0}"),
        format!("\u{feff}{}", NCU_TEXT.replace('\n', " \r\n")),
    ] {
        sandbox.write("job.out", saved);
        let analysis = sandbox.ok("analyze job.out --format json").json();
        let (kernel, metrics) = (&analysis["kernels"][0], &analysis["kernels"][0]["metrics"]);
        assert_eq!(
            (&analysis["device"], &kernel["name"]),
            (&json!("NVIDIA H200"), &json!("gemm<half, 2>(a, b)"))
        );
        assert_eq!(
            [
                &metrics["kernel_time_ns"],
                &metrics["dram_read_bytes"],
                &metrics["dram_write_bytes"]
            ],
            [&json!(183_872.0), &json!(148.25e6), &Value::Null]
        );
    }
    for (damaged, place) in [
        (NCU_TEXT.replace(",872\n", ""), "job.out:11"),
        (NCU_TEXT.replace(".25", ",25"), "job.out:10"),
        (
            NCU_TEXT.to_owned() + &NCU_TEXT.replace("Context", "?"),
            "job.out:15",
        ),
    ] {
        sandbox.write("job.out", damaged);
        sandbox.run("analyze job.out").exits(2).says(place);
    }
}

#[test]
fn output_that_is_not_read_is_named_with_the_command_that_converts_it() {
    let cures = [
        ("7_results.db", "is not a rocpd database"),
        ("7_results.json", "is not rocprofv3's JSON"),
        ("r.ncu-rep", "ncu --import"),
    ];
    for (name, cure) in cures {
        let sandbox = Sandbox::new();
        sandbox.write(&format!("out/host/{name}"), b"\0\xff");
        for path in ["out", &format!("out/host/{name}")] {
            sandbox
                .run(&format!("analyze {path}"))
                .exits(2)
                .says(name)
                .says(cure);
        }
    }
}
