//! Interleaved experiments.

use crate::support::*;

/// Two builds whose clients log each process, and then run these lines.
fn builds(sizes: &str, old: &str, new: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.suite(sizes);
    for (dir, body) in [("old", old), ("new", new)] {
        sandbox.script(
            &format!("{dir}/client"),
            &format!("echo $1 {dir} $HIP_VISIBLE_DEVICES >> ../order; n=$(grep -c \"^$1 \" ../order)\n{body}"),
        );
    }
    sandbox
}

const AB: &str =
    "ab --suite suite.yaml --baseline old --candidate new --output_dir out --seed 1 --format json";

#[test]
fn clear_problems_stop_early_and_compare_agrees() {
    let new = "case $1 in 1) echo took 1000 us;; 2) echo took 1080 us;; 3) echo took $((n % 8 < 4 ? 800 : 1250)) us;; esac";
    let sandbox = builds("1, 2, 3", "echo took 1000 us", new);
    let found = sandbox
        .run(&format!("{AB} --max_repeats 12"))
        .exits(1)
        .json();
    assert_eq!(
        column(&found["rows"], "verdict"),
        "slower inconclusive same"
    );
    let order = sandbox.lines("order");
    assert_eq!(
        ["1", "2", "3"].map(|size| order.iter().filter(|line| line.starts_with(size)).count()),
        [8, 8, 24]
    );
    assert!(
        order
            .chunks(4)
            .all(|two_rounds| two_rounds[0] != two_rounds[1]
                && two_rounds[0] == two_rounds[3]
                && two_rounds[1] == two_rounds[2])
    );
    assert_eq!(
        sandbox
            .run("compare out/baseline out/candidate --format json")
            .exits(1)
            .json(),
        found
    );
    assert_eq!(
        sandbox.json("out/candidate/data_00/result.json")["measurements"][0]["processes"][3]["round"],
        3
    );
    sandbox.shell(&format!(
        "cp -r out first; rm out/report.* out/*/summary.*; '{BINARY}' report out; diff -r first out"
    ));
    sandbox
        .run(&format!("{AB} --max_repeats 12 --resume"))
        .exits(1);
    assert_eq!(sandbox.lines("order").len(), order.len());
}

#[test]
fn drift_cancels() {
    let drifting = "echo took $((1000 + 2 * n)) us";
    assert_eq!(
        builds("1", drifting, drifting).ok(AB).json()["rows"][0]["verdict"],
        "same"
    );
}

#[test]
fn a_side_that_fails_is_broken_and_a_pair_stays_on_one_device() {
    let sandbox = builds(
        "1, 2, 3, 4",
        "echo took 100 us",
        "[[ $1 == 2 ]] && exit 1; echo took 100 us",
    );
    assert_eq!(
        column(
            &sandbox.run(&format!("{AB} --devices 0,1")).exits(3).json()["rows"],
            "verdict"
        ),
        "broken same same same"
    );
    let placed: std::collections::BTreeSet<_> = sandbox
        .lines("order")
        .iter()
        .map(|line| line.replace("old", "new"))
        .collect();
    assert_eq!(placed.len(), 4, "{placed:?}");
}

#[test]
fn explain_profiles_only_the_change_and_says_what_moved() {
    let sandbox = Sandbox::with(&["rocprof-compute", "rocminfo"]);
    let body = "kernel=gemm_a time=100; [[ -n $SLOW && $1 != 1 ]] && time=108; [[ $time$1 == 1082 ]] && kernel=gemm_b
        echo took $time us; printf '%s\\t1000\\n' $kernel >> ${STANDIN_KERNELS:-/dev/null}";
    sandbox.client("1, 2, 3", body);
    let rows = sandbox
        .run("ab --suite suite.yaml --candidate_env SLOW=1 --explain --format json")
        .exits(1)
        .json()["rows"]
        .clone();
    assert_eq!(sandbox.calls("rocprof-compute profile").len(), 4);
    contains(
        rows[0]["explanation"].as_str().unwrap(),
        "a different kernel: gemm_b in place of gemm_a",
    );
    assert_eq!(
        rows[1]["explanation"],
        "8% slower: no profiled metric moved"
    );
}

#[test]
fn leads_are_ranked_and_worded_as_leads() {
    let sandbox = Sandbox::new();
    for (dir, time, metrics) in [
        ("a", "100 100", "128,\"occupancy_pct\":50,\"ipc\":1.0"),
        ("b", "108 108", "168,\"occupancy_pct\":25,\"ipc\":1.01"),
    ] {
        crate::compare::measure(&sandbox, dir, time, "");
        sandbox.shell(&format!("sed -i 's/\"metrics\":{{}}/\"metrics\":{{\"kernel_time_ns\":1,\"registers\":{metrics}}}/' {dir}/*/result.json"));
    }
    sandbox
        .run("compare a b")
        .exits(1)
        .says("8% slower: occupancy 50% to 25%, registers 128 to 168\n")
        .says("leads, not proof");
}

#[test]
fn revisions_are_built_outside_the_work_tree() {
    let sandbox = crate::bisect::repository(&["100", "120", "fail"]);
    let flags = "--repo repo --build 'sh build' --suite suite.yaml --baseline c0";
    sandbox
        .run(&format!("ab {flags} --candidate c1"))
        .exits(1)
        .says("+20.0%");
    sandbox
        .run(&format!("ab {flags}"))
        .exits(3)
        .says("does not compile");
    sandbox
        .run(&format!("ab {flags} --candidate c9"))
        .exits(2)
        .says("no revision `c9`");
    assert_eq!(
        (
            sandbox
                .shell("git -C repo status --porcelain --ignored")
                .stdout,
            sandbox.list("tmp").len()
        ),
        (String::new(), 0)
    );
}
