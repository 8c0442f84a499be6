//! Verdicts on rough noise. `benches/verdicts` has the rates.

use crate::support::*;
use serde_json::Value;

/// A run with one problem for each of `times`, whose processes take the microseconds listed there.
fn measure(sandbox: &Sandbox, dir: &str, times: &[&str]) {
    let sizes: Vec<_> = (1..=times.len()).map(|size| size.to_string()).collect();
    sandbox.client(
        &sizes.join(","),
        "echo took $(head -1 times/$1) us; sed -i 1d times/$1",
    );
    for (size, own) in sizes.iter().zip(times) {
        sandbox.write(&format!("times/{size}"), own.replace(' ', "\n"));
    }
    let repeats = times[0].split(' ').count();
    sandbox.ok(&format!(
        "run --suite suite.yaml --output_dir {dir} --repeats {repeats} --no_guard"
    ));
}

/// The row of the first problem.
fn first_row(baseline: &[&str], candidate: &[&str]) -> Value {
    let sandbox = Sandbox::new();
    measure(&sandbox, "a", baseline);
    measure(&sandbox, "b", candidate);
    let found = sandbox.run("compare a b --format json").json();
    let rows = found["rows"].as_array().unwrap();
    rows.iter()
        .find(|row| row["problem"]["M"] == 1)
        .unwrap()
        .clone()
}

#[test]
fn an_outlier_on_either_side_hides_no_plain_change() {
    let quiet = "700 701 702";
    for (before, after, verdict, ratio) in [
        ("1000 1000 1000", "2000 2000 9000", "slower", 2.0),
        ("1000 9000 1000", "2000 2001 2002", "slower", 2.001),
        ("1000 1000 1000", "1300 1300 1900", "slower", 1.3),
        ("20 20 20", "40 40 90", "slower", 2.0),
        ("2000 2000 9000", "1000 1000 1000", "faster", 0.5),
        ("1000 1000 1000", "1000 1000 8000", "inconclusive", 2.0),
    ] {
        let row = first_row(&[before, quiet], &[after, quiet]);
        assert_eq!(row["verdict"], verdict, "{before} against {after}");
        near(&row["ratio"], ratio, 1e-6);
    }
}

#[test]
fn one_tick_of_a_timer_is_no_change_but_two_are() {
    let row = first_row(&["20 20 20"], &["21 21 21"]);
    assert_eq!(row["verdict"], "inconclusive");
    assert!(row["ci"][0].as_f64() < Some(1.0) && row["processes_needed"].is_null());
    contains(row["note"].as_str().unwrap(), "steps of 1 us");
    assert_eq!(first_row(&["20 20 20"], &["22 22 22"])["verdict"], "slower");
    assert_eq!(
        first_row(&["20.01 20.02 20"], &["21 21.01 21.03"])["verdict"],
        "slower"
    );
}

#[test]
fn modes_that_other_problems_show_excuse_only_a_change_of_their_size() {
    let (fast, mixed) = ("1000 1001 1002", "1000 1051 1001");
    let beside =
        |others: &str, own: &str| first_row(&[fast, others, others], &[own, others, others]);
    let row = beside(mixed, "1050 1051 1052");
    assert_eq!(row["verdict"], "inconclusive");
    contains(row["note"].as_str().unwrap(), "two modes 5.0% apart");
    assert_eq!(beside(fast, "1050 1051 1052")["verdict"], "slower");
    assert_eq!(beside(mixed, "1100 1101 1102")["verdict"], "slower");
}

#[test]
fn the_times_beside_a_change_differ_by_that_change() {
    let sandbox = Sandbox::new();
    measure(&sandbox, "a", &["1000 1000 1000", "1000 1000 1000"]);
    measure(&sandbox, "b", &["1028 1028 1111", "999.9 999.9 999.9"]);
    let table = sandbox
        .ok("compare a b --format md")
        .says("| +5.5% |")
        .says("| 1 ms | 1.055 ms |")
        .stdout;
    assert!(!table.contains("-0.0%"), "{table}");
}

#[test]
fn history_takes_no_experiment_and_no_copy_for_a_night_and_one_wild_night_for_no_noise() {
    let mut sandbox = Sandbox::new();
    sandbox.client("1", "echo took $T us");
    for (night, time) in [1000, 1001, 1002, 2500, 1000, 1002, 1001]
        .into_iter()
        .enumerate()
    {
        let line = format!("run --suite suite.yaml --repeats 1 --output_dir nights/{night}");
        sandbox.set("T", time.to_string()).ok(&line);
    }
    sandbox
        .run("ab --suite suite.yaml --candidate_env T=2000 --output_dir nights/trial")
        .exits(1);
    sandbox.shell("cp -r nights/2 nights/backup");
    let history = sandbox.ok("history nights --format json").json();
    assert_eq!(column(&history["runs"], "run"), "0 1 2 3 4 5 6");
    sandbox
        .ok("history nights")
        .says("2 sides of ab, 1 copied run");
    sandbox
        .set("T", "1050")
        .ok("run --suite suite.yaml --repeats 1 --output_dir pr");
    sandbox.run("compare nights/6 pr --history nights").exits(1);
    let pooled = sandbox
        .ok("compare --baseline nights/2 nights/backup --candidate pr --format json")
        .json();
    assert_eq!(pooled["rows"][0]["noise"], "assumed");
}
