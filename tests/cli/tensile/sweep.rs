//! Which dispatches, and which mishaps, belong to which size of a Tensile sweep.

use super::{RUN, sandbox};
use crate::support::*;
use serde_json::Value;

const A: &str = "Cijk_Alik_Bljk_SB_MT128x128x16_SN_K1";
const B: &str = "Cijk_Alik_Bljk_SB_MT128x128x32_SN_K1";

/// A sweep whose `rows` each give a size and then every solution's GFLOP/s.
fn sweep(solutions: &[&str], rows: &[(&str, &str)], launches: &str) -> Sandbox {
    let mut sandbox = sandbox();
    let mut table = format!(
        "GFlops, SizeI, SizeJ, SizeK, SizeL, TotalFlops, {}\n",
        solutions.join(", ")
    );
    for (number, (size, rates)) in rows.iter().enumerate() {
        let flops: u64 = size
            .split(',')
            .map(|extent| extent.parse::<u64>().unwrap())
            .product();
        table += &format!("{number}, {size}, {}, {rates}\n", 2 * flops);
    }
    sandbox.write("r/00_Final.csv", table);
    sandbox.write("r/stdout.txt", "");
    sandbox.write("r/launches.txt", format!("{launches}\n"));
    let sizes: Vec<_> = rows.iter().map(|(size, _)| *size).collect();
    let recording = sandbox.path("r").display().to_string();
    sandbox
        .set("STANDIN_RECORDING", recording)
        .set("STANDIN_SIZES", sizes.join(" "));
    sandbox
}

/// Each size's profiled time, or its status where it has none.
fn profiled(sandbox: &Sandbox) -> String {
    sandbox.run("profile --config c.yaml --tensile_repo t --output_dir out --repeats 1");
    let cell = |item: &Value| match item["metrics"]["kernel_time_ns"].as_f64() {
        Some(time) => time.to_string(),
        None => item["status"].as_str().unwrap().to_owned(),
    };
    Vec::from_iter(sandbox.items("out").iter().map(cell)).join(" ")
}

#[test]
fn sizes_with_unequal_numbers_of_launches_get_their_own_counters() {
    let rows = [("512,256,1,128", "900, 500"), ("128,128,1,128", "300, 400")];
    let launches = format!("1 {A} 1100 8\n1 {B} 1200 8\n7 {A} 2100 1\n7 {B} 2200 1");
    assert_eq!(profiled(&sweep(&[A, B], &rows, &launches)), "1100 2200");
    let rows = [("512,256,1,128", "900"), ("128,128,1,128", "300")];
    let launches = format!("1 {A} 1100 8\n7 {A} 2100 1");
    assert_eq!(profiled(&sweep(&[A], &rows, &launches)), "1100 2100");
}

#[test]
fn sizes_on_one_grid_are_told_apart_only_if_their_launches_must_be_equally_many() {
    let rows = [
        ("128,128,1,896", "900"),
        ("128,128,1,128", "300"),
        ("256,128,1,64", "200"),
    ];
    let even = sweep(
        &[A],
        &rows,
        &format!("2 {A} 1100 1\n2 {A} 2100 1\n2 {A} 3100 2"),
    );
    assert_eq!(profiled(&even), "1100 2100 3100");
    let mut uneven = sweep(
        &[A],
        &rows,
        &format!("1 {A} 1100 1\n7 {A} 2100 1\n4 {A} 3100 2"),
    );
    uneven.set("STANDIN_CLIENT_ARGS", "--min-flops-per-sync=29360128");
    assert_eq!(profiled(&uneven), "partial partial 3100");
}

#[test]
fn kernels_in_another_order_than_the_solutions_are_not_tied() {
    let rows = [("512,256,1,128", "900, 500")];
    let launches = format!("2 {B} 1200 8\n2 {A} 1100 8");
    assert_eq!(profiled(&sweep(&[A, B], &rows, &launches)), "partial");
}

#[test]
fn a_solution_with_no_time_may_or_may_not_have_been_launched() {
    let rows = [("512,256,1,128", "900, -1"), ("128,128,1,128", "300, -1")];
    let skipped = format!("2 {A} 1100 8\n2 {A} 2100 1");
    assert_eq!(profiled(&sweep(&[A, B], &rows, &skipped)), "1100 2100");
    let launched = format!("2 {A} 1100 8\n1 {B} 1 8\n2 {A} 2100 1\n1 {B} 1 1");
    assert_eq!(profiled(&sweep(&[A, B], &rows, &launched)), "1100 2100");
}

#[test]
fn tensilelites_solutions_may_share_one_kernel() {
    let solutions = [1, 4].map(|split| format!("{A}_GSU{split}_SU32_SUM0_WGM8"));
    let launches = format!(
        "2 {A} 1100 8\n1 Cijk_S 10\n1 {A} 700 32\n1 Cijk_SS_PostGSU4 50\n1 Cijk_S 10\n1 {A} 700 32\n1 Cijk_SS_PostGSU4 50"
    );
    let sandbox = sweep(
        &[&solutions[0], &solutions[1]],
        &[("512,256,1,128", "900, 500")],
        &launches,
    );
    assert_eq!(profiled(&sandbox), "1100");
}

#[test]
fn a_solution_whose_launch_failed_is_named() {
    for name in ["not-run", "not-run-unvalidated"] {
        let Some(recording) = recorded(&format!("tensile/outputs/{name}")) else {
            return;
        };
        let mut sandbox = sandbox();
        sandbox
            .set("STANDIN_RECORDING", recording.to_str().unwrap())
            .ok(RUN);
        let note = "1 solution failed to launch: Cijk_Alik_Bljk_SB_MT64x64x32_SN_GLVWA4_GLVWB4_K1 (Error 2(hipErrorOutOfMemory))";
        assert_eq!(sandbox.items("out")[1]["error"], note);
        contains(&sandbox.read("out/report.html"), "failed to launch");
    }
}

#[test]
fn a_solution_and_its_own_kernel_are_not_different_kernels() {
    let compare_with_profile_of = |solution: &str, kernel: &str| {
        let rows = [("512,256,1,128", "900")];
        let timed = sweep(&[&format!("{A}_GSU1_SU32_WGM8")], &rows, "");
        timed.ok(RUN);
        let other = sweep(&[solution], &rows, &format!("2 {kernel} 37000 8"));
        assert_eq!(profiled(&other), "37000");
        let baseline = quoted(&timed.path("out"));
        other
            .run(&format!("compare {baseline} out --format json"))
            .stdout
    };
    let same = compare_with_profile_of(&format!("{A}_GSU1_SU32_WGM8"), A);
    assert!(!same.contains("different kernel"), "{same}");
    contains(
        &compare_with_profile_of(&format!("{B}_GSU1_SU32_WGM8"), B),
        "different kernel",
    );
}
