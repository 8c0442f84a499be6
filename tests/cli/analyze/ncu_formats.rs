//! ncu's output as different releases, locales and flags leave it.

use crate::support::*;
use serde_json::{Value, json};

const HEADING: &str =
    "gemm(const float *, float *) (64, 64, 1)x(256, 1, 1), Context 1, Stream 7, Device 0, CC 8.0";

/// A label, a unit and a value.
type Metric<'a> = [&'a str; 3];

/// One launch of a printed report.
fn printed(heading: &str, metrics: &[Metric]) -> String {
    let rule = format!(
        "    {} {} {}\n",
        "-".repeat(60),
        "-".repeat(15),
        "-".repeat(24)
    );
    let row = |[label, unit, value]: &Metric| format!("    {label:<60} {unit:>15} {value:>24}\n");
    let rows: String = metrics.iter().map(row).collect();
    format!("  {heading}\n    Section: Metrics\n{rule}{rows}{rule}\n")
}

/// A summary of five launches, with its values aligned as old releases or new ones have them.
fn summarised(metrics: &[Metric], is_old: bool) -> String {
    let heading = match is_old {
        true => "gemm(float*), Block Size 256, Grid Size 4096, Device 0, 5 invocations ",
        false => "gemm(float *) (64, 64, 1)x(256, 1, 1), Device 0, CC 8.0, Invocations 5",
    };
    let rule = [60, 15, 9, 9, 24].map(|width| "-".repeat(width)).join(" ");
    let row = |[label, unit, value]: &Metric| match is_old {
        true => format!("    {label:<60} {unit:<15} {:<9} {:<9} {value:<24}\n", 1, 2),
        false => format!("    {label:<60} {unit:>15} {:>9} {:>9} {value:>24}\n", 1, 2),
    };
    let rows: String = metrics.iter().map(row).collect();
    format!("  {heading}\n    Section: Metrics\n    {rule}\n{rows}    {rule}\n")
}

fn details_page(metrics: &[Metric]) -> String {
    let row = |[label, unit, value]: &Metric| {
        format!("\"0\",\"gemm\",\"8.0\",\"{label}\",\"{unit}\",\"{value}\"\n")
    };
    let rows: String = metrics.iter().map(row).collect();
    format!(
        "\"ID\",\"Kernel Name\",\"CC\",\"Metric Name\",\"Metric Unit\",\"Metric Value\"\n{rows}"
    )
}

fn summary_page(metrics: &[Metric]) -> String {
    let row = |[label, unit, value]: &Metric| {
        format!("\"gemm\",\"5\",\"{label}\",\"{unit}\",\"1\",\"2\",\"{value}\"\n")
    };
    let rows: String = metrics.iter().map(row).collect();
    format!("Kernel Name,Invocations,Metric Name,Metric Unit,Minimum,Maximum,Average\n{rows}")
}

fn raw_page(metrics: &[Metric]) -> String {
    let cells = |part: usize| {
        metrics
            .iter()
            .map(|metric| format!(",\"{}\"", metric[part]))
            .collect::<String>()
    };
    format!(
        "ID,Kernel Name,CC{}\n,,{}\n0,gemm,8.0{}\n",
        cells(0),
        cells(1),
        cells(2)
    )
}

fn analysis(report: &str) -> Value {
    let sandbox = Sandbox::new();
    sandbox.write("report", report);
    sandbox.ok("analyze report --format json").json()
}

fn metrics(report: &str) -> Value {
    analysis(report)["kernels"][0]["metrics"].clone()
}

/// `plain` has a decimal point, if it has a fraction, and no groups.
fn localised(plain: &str, [group_mark, decimal_mark]: [&str; 2]) -> String {
    let (whole, fraction) = plain.split_once('.').unwrap_or((plain, ""));
    let groups: Vec<_> = whole
        .as_bytes()
        .rchunks(3)
        .rev()
        .map(String::from_utf8_lossy)
        .collect();
    let mark = if fraction.is_empty() {
        ""
    } else {
        decimal_mark
    };
    format!("{}{mark}{fraction}", groups.join(group_mark))
}

#[test]
fn every_layout_in_every_locale_gives_the_numbers_that_went_in() {
    let layouts: [fn(&[Metric]) -> String; 7] = [
        |metrics| printed(HEADING, metrics),
        |metrics| {
            printed(
                "gemm(float*), 2021-Mar-01 10:00:00, Context 1, Stream 7",
                metrics,
            )
        },
        |metrics| summarised(metrics, true),
        |metrics| summarised(metrics, false),
        details_page,
        summary_page,
        raw_page,
    ];
    let locales = [
        [",", "."],
        [".", ","],
        ["\u{202f}", ","],
        ["'", "."],
        ["", "."],
        ["", ","],
    ];
    let mut random = fastrand::Rng::with_seed(16);
    for (layout, locale) in layouts
        .iter()
        .flat_map(|layout| locales.map(|locale| (layout, locale)))
    {
        let is_summary = layout(&[]).contains("nvocations");
        let [time, bytes] = [(); 2].map(|()| random.u64(1..10_u64.pow(random.clone().u32(1..8))));
        // ncu either scales a value and gives two decimals, or gives a count in base units.
        let (units, scale, decimals) = match random.bool() || is_summary {
            true => (["usecond", "Kbyte"], 1e3, ".25"),
            false => (["ns", "byte"], 1.0, ""),
        };
        let [time, bytes] = [time, bytes].map(|value| format!("{value}{decimals}"));
        let report = layout(&[
            [
                "gpu__time_duration.sum",
                units[0],
                &localised(&time, locale),
            ],
            ["dram__bytes_read.sum", units[1], &localised(&bytes, locale)],
            ["launch__grid_size", "", &localised("4096", locale)],
        ]);
        let found = &analysis(&report)["kernels"][0];
        let [time, bytes] = [time, bytes].map(|plain| plain.parse::<f64>().unwrap() * scale);
        assert_eq!(
            ["kernel_time_ns", "dram_read_bytes", "workgroups"]
                .map(|key| found["metrics"][key].as_f64()),
            [time, bytes, 4096.0].map(Some),
            "{report}"
        );
        assert_eq!(found["dispatches"], if is_summary { 5 } else { 1 });
    }
}

#[test]
fn three_digits_after_a_point_are_a_fraction_unless_the_metric_is_a_count() {
    let time = |unit, value, other| {
        let page = details_page(&[["Duration", unit, value], ["L2 Hit Rate", "%", other]]);
        metrics(&page)["kernel_time_ns"].clone()
    };
    assert_eq!(time("ns", "250.496", "50"), 250_496.0);
    assert_eq!(time("ns", "250.496", "50.25"), 250.496);
    assert_eq!(time("us", "1.125", "50"), 1125.0);
    assert_eq!(time("us", "1.125", "50,25"), 1_125_000.0);
}

#[test]
fn other_names_for_the_same_counters_are_read() {
    let renamed = metrics(&printed(
        HEADING,
        &[
            ["dram__bytes_op_read.sum", "Mbyte", "200.00"],
            ["dram__bytes_op_write.sum", "Mbyte", "50.00"],
            ["gpu__time_duration.sum", "us", "250.00"],
        ],
    ));
    assert_eq!(
        (&renamed["dram_write_bytes"], &renamed["dram_gbps"]),
        (&json!(50e6), &json!(1000.0))
    );
    for unit in ["smsp", "sm"] {
        let fma = format!("{unit}__sass_thread_inst_executed_op_ffma_pred_on.sum");
        let counted = analysis(&details_page(&[
            ["Duration", "ns", "200000"],
            [&fma, "inst", "100000000"],
        ]));
        let found = &counted["kernels"][0]["metrics"];
        assert_eq!(
            (&found["vector_flops"], &found["gflops"]),
            (&json!(2e8), &json!(1000.0))
        );
        contains(
            &counted["warnings"].to_string(),
            "only those of the vector instructions",
        );
    }
}

#[test]
fn matrix_flops_of_a_type_that_was_not_counted_are_absent() {
    let flops = |ops, busy| {
        let page = details_page(&[
            ["sm__ops_path_tensor_src_tf32_dst_fp32.sum", "", ops],
            [
                "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed",
                "%",
                busy,
            ],
        ]);
        metrics(&page)["matrix_flops"].as_f64()
    };
    let found = [
        flops("64", "50"),
        flops("0", "0.9"),
        flops("0", "50"),
        flops("0", "n/a"),
    ];
    assert_eq!(found, [Some(64.0), Some(0.0), None, None]);
}

#[test]
fn the_default_sections_name_a_bound() {
    for (sm, dram) in [
        ("Compute (SM) Throughput", "DRAM Throughput"),
        ("SM [%]", "SOL FB"),
    ] {
        for (shares, reading) in [
            (["88.00", "20.00"], "Bound by compute: SM 88%, DRAM 20%."),
            (["20.00", "88.00"], "Bound by memory: SM 20%, DRAM 88%."),
        ] {
            let report = printed(
                HEADING,
                &[
                    [sm, "%", shares[0]],
                    [dram, "%", shares[1]],
                    ["Duration", "us", "300.00"],
                ],
            );
            assert_eq!(analysis(&report)["kernels"][0]["reading"], reading);
        }
    }
}

#[test]
fn a_failed_launch_costs_only_itself() {
    let launch = |kernel, time| {
        printed(
            &HEADING.replace("gemm", kernel),
            &[["Duration", "us", time]],
        )
    };
    let report = [
        launch("gemm", "300.00"),
        launch("gemm", "(!) nan"),
        launch("other", "(!) nan"),
    ]
    .concat();
    let found = analysis(&report);
    let [gemm, other] = [0, 1].map(|row| &found["kernels"][row]);
    assert_eq!(
        (&gemm["metrics"]["kernel_time_ns"], &gemm["in_call"]),
        (&json!(300e3), &json!(true))
    );
    assert!(other["absent"]["kernel_time_ns"].is_string());
    contains(
        &found["warnings"].to_string(),
        "a launch of other(const float *, float *) failed",
    );
}

#[test]
fn one_kernel_at_two_grids_has_a_row_for_each() {
    let launch = |grid, time| {
        printed(
            &HEADING.replace("64, 64", grid),
            &[["Duration", "us", time]],
        )
    };
    let report = [
        launch("64, 64", "100"),
        launch("2, 1", "4"),
        launch("64, 64", "102"),
    ]
    .concat();
    let rows = &analysis(&report)["kernels"];
    assert_eq!(column(rows, "dispatches"), "2 1");
    assert_eq!(
        [0, 1].map(|row| rows[row]["metrics"]["kernel_time_ns"].as_f64()),
        [Some(101e3), Some(4e3)]
    );
    let one_grid = analysis(&[launch("2, 1", "100"), launch("2, 1", "4")].concat());
    contains(&one_grid["warnings"].to_string(), "from 4 us to 100 us");
}

#[test]
fn exports_joined_into_one_file_keep_their_own_units() {
    let export = |unit, time| raw_page(&[["gpu__time_duration.sum", unit, time]]);
    let found = analysis(&(export("us", "900") + &export("ms", "1.1")));
    assert_eq!(found["kernels"][0]["dispatches"], 2);
    near(&found["kernels"][0]["metrics"]["kernel_time_ns"], 1e6, 1e-3);
}

#[test]
fn a_refusal_names_the_real_cause() {
    let sandbox = Sandbox::new();
    let cases = [
        (String::new(), "is empty"),
        (
            "==ERROR== ERR_NVGPUCTRPERM - no permission".into(),
            "not allowed the GPU's counters",
        ),
        (
            "==WARNING== No kernels were profiled.".into(),
            "profiled no kernel",
        ),
        (
            "==ERROR== LaunchFailed\n".into(),
            "ncu failed: LaunchFailed",
        ),
        ("==PROF== Report: /tmp/r.ncu-rep".into(), "only ncu's log"),
        ("{\"traceEvents\": []}".into(), "run --suite"),
        (
            printed("", &[["Duration", "us", "1"]]),
            "lacks the lines that name its kernels",
        ),
        (
            details_page(&[["Stack Size", "", "1"]]),
            "no metric that gemmprof reads",
        ),
        (
            details_page(&[["Duration", "us", "#REF!"]]),
            "report:2: Duration is `#REF!`",
        ),
        (
            details_page(&[["Duration", "us", "1,5"], ["L2 Hit Rate", "%", "1.5"]]),
            "LC_ALL=C",
        ),
    ];
    for (report, cause) in cases {
        sandbox.write("report", report);
        sandbox.run("analyze report").exits(2).says(cause);
    }
}

#[test]
fn a_heading_that_was_broken_in_two_is_read_and_a_lost_one_is_named() {
    let launch = |heading: &str, us| printed(heading, &[["Duration", "us", us]]);
    let (before_grid, before_stream) = (
        HEADING.replace(" (64", "\n  (64"),
        HEADING.replace(" Context", "\n  Context"),
    );
    let found =
        analysis(&(launch("", "7") + &launch(&before_grid, "1") + &launch(&before_stream, "3")));
    assert_eq!(
        column(&found["kernels"], "name"),
        "gemm(const float *, float *)"
    );
    assert_eq!(found["kernels"][0]["metrics"]["kernel_time_ns"], 2000.0);
    contains(&found["warnings"].to_string(), "first launch is left out");
}

#[test]
fn bank_conflicts_of_loads_and_of_stores_are_summed() {
    let found = metrics(&details_page(&[
        [
            "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ld.sum",
            "",
            "500",
        ],
        [
            "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_st.sum",
            "",
            "100",
        ],
        [
            "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum",
            "",
            "600",
        ],
        [
            "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_st.sum",
            "",
            "200",
        ],
    ]));
    assert_eq!(found["bank_conflicts_per_access"], 3.0);
}

#[test]
fn a_share_far_over_the_whole_is_doubted() {
    let warnings = |share| {
        let report = printed(
            HEADING,
            &[["Duration", "us", "31"], ["Achieved Occupancy", "%", share]],
        );
        analysis(&report)["warnings"].to_string()
    };
    contains(&warnings("128"), "128% for occupancy, which cannot be");
    assert_eq!(warnings("101"), "[]");
}

#[test]
fn reports_are_pooled_with_a_warning_unless_their_gpus_differ() {
    let report = printed(HEADING, &[["Duration", "us", "1"]]);
    let table = details_page(&[["Duration", "us", "1"]]);
    for (extension, contents) in [("txt", report), ("csv", table)] {
        let sandbox = Sandbox::new();
        sandbox.write(&format!("all/a.{extension}"), &contents);
        sandbox.write(&format!("all/b.{extension}"), &contents);
        let pooled = sandbox.ok("analyze all --format json").json();
        assert_eq!(pooled["kernels"][0]["dispatches"], 2);
        contains(&pooled["warnings"].to_string(), "2 profiles are pooled");
        sandbox.write(
            &format!("all/c.{extension}"),
            contents.replace("8.0", "9.0"),
        );
        sandbox.run("analyze all").exits(2).says("another GPU");
    }
}

#[test]
fn the_memory_section_gives_the_bandwidth() {
    for unit in ["Gbyte/s", "Gbyte/second"] {
        let rows = [
            ["Memory Throughput", "%", "60.00"],
            ["Duration", "ms", "1.50"],
            ["Memory Throughput", unit, "40.00"],
        ];
        for report in [printed(HEADING, &rows), details_page(&rows)] {
            assert_eq!(metrics(&report)["dram_gbps"], 40.0, "{report}");
        }
    }
}

#[test]
fn a_raw_page_without_a_column_for_the_capability_has_it_as_two_metrics() {
    let rows = [
        ["gpu__time_duration.sum", "ms", "1.50"],
        ["device__attribute_compute_capability_major", "", "8"],
        ["device__attribute_compute_capability_minor", "", "6"],
    ];
    let of_2022 = raw_page(&rows).replace(",CC,", ",Stream,");
    contains(&analysis(&of_2022)["device"].to_string(), "sm_86");
}
