//! Trends over many nights.

use crate::support::*;
use serde_json::json;

/// Nights whose names sort against their order. Size 1 takes `time(night)`, size 2 about 500 us.
fn nights(sandbox: &mut Sandbox, count: u32, time: impl Fn(u32) -> f64) {
    let mut random = fastrand::Rng::with_seed(6);
    sandbox.client(
        "1, 2",
        "[[ $1 == 1 ]] && echo took $ONE us || echo took $TWO us",
    );
    sandbox.shell("git init -q");
    for night in 0..count {
        let mut noisy = |time: f64| (time * (1.0 + 0.006 * random.f64())).to_string();
        sandbox.shell(&format!(
            "git -c user.name=t -c user.email=t@t commit -q --allow-empty -m {night}; git tag n{night}"
        ));
        sandbox
            .set("ONE", noisy(time(night)))
            .set("TWO", noisy(500.0));
        sandbox.ok(&format!(
            "run --suite suite.yaml --repeats 1 --output_dir nights/{}",
            99 - night
        ));
    }
}

#[test]
fn a_step_is_placed_with_its_commits_despite_damage() {
    let mut sandbox = Sandbox::new();
    nights(
        &mut sandbox,
        14,
        |night| if night < 8 { 200.0 } else { 212.0 },
    );
    sandbox.shell("rm -r nights/96; echo '{' > nights/95/data_00/result.json; sed -i 's/\"format\":1/\"format\":9/' nights/94/plans/*; touch nights/notes");
    let history = sandbox.ok("history nights --format json").json();
    let commits: Vec<_> = sandbox
        .shell("git rev-parse n7 n8")
        .stdout
        .lines()
        .map(str::to_owned)
        .collect();
    assert_eq!(
        (
            column(&history["changes"], "run"),
            &history["changes"][0]["commits"],
            &history["creeps"]
        ),
        ("91".into(), &json!(commits), &json!([]))
    );
    near(&history["changes"][0]["ratio"], 1.06, 0.005);
    assert_eq!(column(&history["damaged"], "run"), "94 95");
    sandbox
        .ok("compare nights/92 nights/91")
        .says("inconclusive");
    assert_eq!(
        sandbox
            .run("compare nights/92 nights/91 --history nights --format json")
            .exits(1)
            .json()["rows"][0]["noise"],
        "history"
    );
    sandbox.ok("compare nights/91 nights/90 --history nights");
}

#[test]
fn creep_is_shown_that_no_night_would_flag() {
    let mut sandbox = Sandbox::new();
    nights(&mut sandbox, 20, |night| {
        200.0 * 1.003_f64.powi(night as i32)
    });
    let history = sandbox.ok("history nights --format json").json();
    assert_eq!(
        (
            &history["changes"],
            history["creeps"].as_array().unwrap().len()
        ),
        (&json!([]), 1)
    );
    near(&history["creeps"][0]["ratio"], 1.058, 0.01);
}

#[test]
fn devices_are_kept_apart_and_rrperfs_runs_join_ours() {
    let mut sandbox = Sandbox::with(&["rocminfo"]);
    sandbox.standin("rocroller-gemm", "build/client/rocroller-gemm");
    sandbox.write(
        "s.yaml",
        "client: rocroller\nproblems: [{M: 64, N: 64, K: 64}]",
    );
    for night in 0..8 {
        let (model, time) = if night < 4 {
            ("AMD Instinct MI250X", "900000")
        } else {
            ("AMD Instinct MI300X", "500000")
        };
        sandbox.write("build/time_ns", time);
        sandbox.set("STANDIN_MODEL", model).ok(&format!(
            "run --suite s.yaml --build_dir build --output_dir nights/{night}"
        ));
        if night % 2 == 0 {
            sandbox.ok(&format!(
                "report nights/{night} --format rrperf --output_dir nights/rrperf-{night}"
            ));
            sandbox.shell(&format!("rm -r nights/{night}"));
        }
    }
    let history = sandbox.ok("history nights --format json").json();
    assert_eq!(
        (&history["changes"], column(&history["series"], "runs")),
        (&json!([]), "[0,1,2,3] [4,5,6,7]".into())
    );
}
