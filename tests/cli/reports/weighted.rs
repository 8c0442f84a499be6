//! Problems weighted by their calls.

use crate::support::*;

/// Three problems whose calls take 1, 6 and 3 ms in all. `$SLOW` makes the second 10% slower.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.script(
        "client",
        "[[ $1 == $CRASH ]] && exit 1; [[ $SLOW && $1 == 200 ]] && echo took 220 us || echo took $1 us",
    );
    sandbox.write(
        "s.yaml",
        "command: [./client, '{M}']
time: {pattern: 'took (\\S+) us', unit: us}
defaults: {N: 64, K: 64}
problems:
- {name: rare, M: 1000, calls: 1, app_time_ns: 1000000}
- {name: hot, M: 200, calls: 30, app_time_ns: 125000}
- {name: small, M: 10, calls: 300, app_time_ns: 10500}
",
    );
    sandbox
}

const RUN: &str = "run --suite s.yaml --no_guard --output_dir";

#[test]
fn a_run_is_ordered_by_share_and_held_against_the_application() {
    let mut sandbox = sandbox();
    let shown = sandbox
        .ok(&format!("{RUN} out"))
        .says("All calls take 10 ms (unchecked) on command, 90% of it in 2 of 3 problems")
        .says("The application took 7.9 ms, and we measure +26.6%. That is a gap")
        .stdout;
    assert!(shown.find("hot") < shown.find("small") && shown.find("small") < shown.find("rare"));
    let summary = sandbox.json("out/summary.json");
    let problems = &summary["workload"]["problems"];
    assert_eq!(summary["total_time_ns"], 1e7);
    assert_eq!(column(&summary["items"], "calls"), "1 30 300");
    assert_eq!(
        ["name", "share", "gap"].map(|key| column(problems, key)),
        ["hot small rare", "0.6 0.3 0.1", "true false false"]
    );
    contains(&sandbox.read("out/summary.csv"), ",30,125000,false,");
    let failed = sandbox
        .set("CRASH", "10")
        .run(&format!("{RUN} bad --format json"))
        .exits(3);
    assert!(
        failed.json()["total_time_ns"].is_null(),
        "a smaller sum would read as a gain"
    );
}

#[test]
fn a_comparison_gives_the_change_in_the_total() {
    let mut sandbox = sandbox();
    sandbox.ok(&format!("{RUN} a"));
    let in_turns = sandbox
        .run("ab --suite s.yaml --candidate_env SLOW=1 --format json")
        .exits(1)
        .json();
    sandbox.set("SLOW", "1").ok(&format!("{RUN} b"));
    let stored = sandbox.run("compare a b --format json").exits(1).json();
    for found in [in_turns, stored] {
        near(&found["weighted_ratio"], 1.06, 1e-9);
        let [low, high] = [0, 1].map(|end| found["weighted_ci"][end].as_f64().unwrap());
        assert!(1.05 < low && low < 1.06 && 1.06 < high && high < 1.07);
        assert_eq!(column(&found["rows"], "name"), "hot small rare");
    }
    sandbox.run("compare a b").says("Weighted by calls: +6.0%");
    crate::compare::measure(&sandbox, "plain", "100", "");
    assert!(sandbox.ok("compare plain plain --format json").json()["weighted_ratio"].is_null());
}

#[test]
fn savings_are_counted_at_the_best_client_and_at_the_roofline() {
    let sandbox = super::side_by_side::two_clients(", calls: 10");
    let workload = &sandbox.json("out/summary.json")["workload"];
    assert_eq!(workload["clients"]["rocroller"]["measured_time_ns"], 1e7);
    assert_eq!(workload["clients"]["rocroller"]["left_out"], 1);
    assert_eq!(workload["clients"]["command"]["total_time_ns"], 1.75e7);
    let beaten = &workload["problems"][0];
    assert_eq!(
        (&beaten["best_client"], &beaten["saving_at_best_ns"]),
        (&"command".into(), &2.5e6.into())
    );
    // An MI300X does 256 float operations a clock on each of 304 units, at 2.1 GHz.
    let at_roofline_ns = 2.0 * 1024_f64.powi(3) / (256.0 * 304.0 * 2.1);
    near(
        &beaten["saving_at_roofline_ns"],
        10.0 * (5e5 - at_roofline_ns),
        1.0,
    );
}

#[test]
fn the_few_problems_that_ran_are_not_given_as_the_total() {
    let sandbox = super::side_by_side::two_clients(", calls: 10");
    let summary = sandbox.json("out/summary.json");
    let workload = &summary["workload"];
    assert!(summary["total_time_ns"].is_null() && workload["problems"][0]["share"].is_null());
    assert!(workload["clients"]["rocroller"]["total_time_ns"].is_null());
    let covered = "only 2 of 3 problems and 20 of 30 calls";
    sandbox
        .ok("report out --format md")
        .says(&format!(
            "There is no total: rocroller has a time for {covered}. Those take 10 ms."
        ))
        .says("command 17.5 ms for 3 problems")
        .says("⚠️");
    let one_client = "run --suite s.yaml --build_dir build --repeats 1 --filter client=rocroller";
    sandbox.ok(&format!("{one_client} --output_dir a"));
    sandbox.ok(&format!("{one_client} --filter M=512 --output_dir b"));
    sandbox
        .ok("compare a a")
        .says(&format!("That covers {covered}."));
    let subset = sandbox.ok("compare a b --format json").json();
    assert_eq!(subset["weighted_coverage"]["calls_left_out"], 20);
}

#[test]
fn a_crowded_comparison_fits_a_window_of_1200_pixels() {
    if !installed("chromium") {
        return;
    }
    let mut sandbox = sandbox();
    sandbox.shell("sed -i 's/hot/model.layers.self_attn.qkv_proj_4096x4096x4096_half_TN/' s.yaml");
    sandbox.ok(&format!("{RUN} a"));
    sandbox
        .set("SLOW", "1")
        .set("CRASH", "10")
        .run(&format!("{RUN} b"));
    for (dir, spilled) in [("a", 0), ("b", 292)] {
        let metrics = format!(r#""kernel_time_ns":2e5,"registers":128,"scratch_bytes":{spilled}"#);
        sandbox.shell(&format!(
            r#"sed -i 's/"metrics":{{}}/"metrics":{{{metrics}}}/' {dir}/*/result.json"#
        ));
    }
    sandbox.run("compare a b --output_dir c").exits(3);
    contains(&sandbox.read("c/report.md"), "| slower | spills |");
    let overflowing = "const boxes = [...document.querySelectorAll('.scroll, tr:first-child > td')];
        return boxes.filter(box => box.scrollWidth > box.clientWidth + 1).length + ' of ' + boxes.length;";
    assert_eq!(
        crate::browser::evaluate(&sandbox, "c/report.html", 1200, overflowing),
        "0 of 31"
    );
}
