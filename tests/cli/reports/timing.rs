//! Timing modes, clocks, power and tolerances in the reports.

use crate::support::*;
use serde_json::{Value, json};

/// A real run, whose result then gets a fixed time and a quiet machine.
fn measure(sandbox: &Sandbox, dir: &str, fields: &str, flags: &str) {
    sandbox.write(
        "s.yaml",
        format!("problems: [{{M: 32, N: 32, K: 32{fields}}}]"),
    );
    sandbox.ok(&format!(
        "run --suite s.yaml --output_dir {dir} --repeats 1 --no_guard {flags}"
    ));
    edit(sandbox, dir, |result| {
        result["measurements"][0]["processes"][0]["median_ns"] = 2e5.into();
        result["telemetry"] = json!({});
    });
}

/// Edits the stored result of a run's only problem.
fn edit(sandbox: &Sandbox, dir: &str, change: impl Fn(&mut Value)) {
    let path = format!("{dir}/data_00/result.json");
    let mut result = sandbox.json(&path);
    change(&mut result);
    sandbox.write(&path, result.to_string());
}

fn timed_as(sandbox: &Sandbox, dir: &str, timing: Value) {
    edit(sandbox, dir, |result| {
        result["measurements"][0]["timing"] = timing.clone()
    });
}

#[test]
fn modes_are_stated_and_never_mixed() {
    let sandbox = Sandbox::new();
    measure(&sandbox, "nights/warm", "", "");
    measure(&sandbox, "nights/cold", "", "--timing cold");
    assert_eq!(sandbox.items("nights/warm")[0]["timing"]["mode"], "warm");
    contains(
        &sandbox.read("nights/cold/report.md"),
        "Timing: cold (operands not in cache)",
    );
    contains(&sandbox.read("nights/cold/summary.csv"), ",cold,");
    sandbox
        .run("compare nights/warm nights/cold")
        .exits(2)
        .says("not_comparable")
        .says("--timing warm");
    let forced = sandbox
        .run("compare nights/warm nights/cold --force --format json")
        .json();
    assert!(forced["rows"][0]["ratio"].is_f64());
    let history = sandbox.ok("history nights --format json").json();
    assert_eq!(column(&history["series"], "runs"), "[0] [1]");
    sandbox.ok("history nights").says("timing").says("warm");
}

#[test]
fn results_from_before_the_modes_pair_with_the_mode_that_times_alike() {
    let sandbox = Sandbox::new();
    for (dir, timing) in [
        ("gpu/old", json!({"source": "gpu_events"})),
        (
            "gpu/queued",
            json!({"source": "gpu_events", "mode": "queued", "method": "gpu_events"}),
        ),
        (
            "gpu/graph",
            json!({"source": "gpu_events", "mode": "cold", "method": "graph"}),
        ),
        (
            "gpu/held",
            json!({"source": "gpu_events", "mode": "cold", "method": "held_events"}),
        ),
    ] {
        measure(&sandbox, dir, "", "");
        timed_as(&sandbox, dir, timing);
    }
    sandbox.ok("compare gpu/old gpu/queued");
    sandbox.ok("compare gpu/graph gpu/held");
    for sides in ["gpu/old gpu/graph", "gpu/graph gpu/old"] {
        sandbox
            .run(&format!("compare {sides}"))
            .exits(2)
            .says("--timing cold");
    }
    sandbox.ok("report gpu/held").says("timed between events");
    let history = sandbox.ok("history gpu --format json").json();
    assert_eq!(column(&history["series"], "runs"), "[0,1] [2,3]");

    measure(&sandbox, "old", "", "");
    timed_as(
        &sandbox,
        "old",
        json!({"source": "host_clock", "init": "uniform"}),
    );
    for (mode, code) in [("warm", 0), ("cold", 2)] {
        measure(&sandbox, mode, "", &format!("--timing {mode}"));
        sandbox.run(&format!("compare old {mode}")).exits(code);
    }
    measure(&sandbox, "queued", "", "");
    let queued = json!({"source": "host_clock", "init": "uniform", "mode": "queued", "method": "host_clock"});
    timed_as(&sandbox, "queued", queued);
    sandbox.ok("compare old queued");
    sandbox.run("compare queued warm").exits(2);
}

#[test]
fn the_roofline_is_also_given_at_the_measured_clock_with_power_and_energy() {
    let sandbox = Sandbox::new();
    measure(&sandbox, "out", "", "");
    edit(&sandbox, "out", |result| {
        result["device"]["clock_mhz"] = 2000.into();
        let found = &mut result["measurements"][0];
        // Twice the rate of 32 cubed in 200 us.
        found["peaks"] = json!({"gflops": 0.65536});
        for (reading, value) in [
            ("clock_mhz", 1250.0),
            ("power_w", 650.0),
            ("energy_j", 0.13),
        ] {
            found["processes"][0][reading] = value.into();
        }
    });
    sandbox
        .ok("report out --format md")
        .says("| 50% | 80% | 650 W | 130 mJ |");
    let item = &sandbox.items("out")[0];
    near(&item["roofline_share_at_clock"], 0.8, 1e-9);
    assert_eq!(
        ["clock_mhz", "power_w", "energy_j"].map(|key| &item[key]),
        [1250.0, 650.0, 0.13]
    );
}

#[test]
fn a_widened_tolerance_is_stated() {
    let sandbox = Sandbox::new();
    measure(&sandbox, "out", ", tolerance: 4", "");
    assert_eq!(sandbox.items("out")[0]["tolerance"], 4.0);
    for line in ["report out --format md", "compare out out --format md"] {
        sandbox
            .ok(line)
            .says("checked with a tolerance widened 4 times");
    }
}
