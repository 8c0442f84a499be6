//! A worker serves many items, but each keeps its own deadline, status and retries.

use super::*;

const FOUR: &str = "client: faulty.c\nproblems: [{M: [1, 2, 3, 4], N: 8, K: 8}]";

/// Four problems, with these files that tell `faulty.c` which of them goes wrong.
fn with_faults(faults: &str) -> Sandbox {
    let sandbox = with_kernels();
    sandbox.write("suite.yaml", FOUR);
    faults
        .split_whitespace()
        .for_each(|fault| sandbox.write(fault, ""));
    sandbox
}

/// The values of M that each worker was given, such as `12 34`.
fn workers(sandbox: &Sandbox) -> String {
    let lines = sandbox.lines("worked");
    let pairs: Vec<_> = lines
        .iter()
        .filter_map(|line| line.split_once(' '))
        .collect();
    let sizes = |worker: &[(&str, &str)]| worker.iter().map(|(m, _)| *m).collect::<String>();
    let workers: Vec<_> = pairs.chunk_by(|a, b| a.1 == b.1).map(sizes).collect();
    workers.join(" ")
}

fn hung_processes_are_gone(sandbox: &Sandbox) -> bool {
    !sandbox.read("hung").split_whitespace().any(is_alive)
}

#[test]
fn each_sample_is_one_fresh_worker_unless_items_are_isolated() {
    for (flags, expected) in [("--repeats 2", "1234 1234"), ("--isolate", "1 2 3 4")] {
        let sandbox = with_faults("");
        sandbox.ok(&format!("{RUN} {flags}"));
        assert_eq!(workers(&sandbox), expected);
    }
}

#[test]
fn a_fault_costs_one_item_and_only_a_spoiled_worker_is_replaced() {
    for (fault, status, words, expected_workers) in [
        ("crash", "failed", "SIGSEGV", "12 34"),
        ("exit", "failed", "status 0", "12 34"),
        ("overrun", "incorrect", "past the end of D", "12 34"),
        ("error", "failed", "error code 1", "1234"),
        ("wrong", "incorrect", "not written", "1234"),
    ] {
        let sandbox = with_faults(&format!("{fault}-2"));
        sandbox.run(RUN).exits(3);
        assert_eq!(sandbox.statuses("out"), format!("ok {status} ok ok"));
        contains(&errors(&sandbox)[1], words);
        assert_eq!(workers(&sandbox), expected_workers, "{fault}");
        if fault == "crash" {
            contains(&sandbox.read("out/data_01/client.log"), "last words");
        }
    }
}

#[test]
fn a_declined_problem_is_no_failure() {
    let sandbox = with_faults("decline-2");
    sandbox.ok(RUN);
    assert_eq!(sandbox.statuses("out"), "ok unsupported ok ok");
}

#[test]
fn what_a_kernel_prints_or_reads_cannot_break_the_protocol() {
    let sandbox = with_faults("chatter-2");
    sandbox.ok(&format!("{RUN} --format json")).json();
    assert_eq!(sandbox.statuses("out"), "ok ok ok ok");
    contains(&sandbox.read("out/data_01/client.log"), "no newline");
}

#[test]
fn a_hang_costs_one_item_and_leaves_no_process() {
    let sandbox = with_faults("hang-2");
    sandbox.run(&format!("{RUN} --timeout 4")).exits(3);
    assert_eq!(sandbox.statuses("out"), "ok timed_out ok ok");
    assert!(hung_processes_are_gone(&sandbox));
}

#[test]
fn the_deadline_is_each_items_and_not_the_groups() {
    let sandbox = with_faults("slow-1 slow-2 slow-3 slow-4");
    sandbox.ok(&format!("{RUN} --timeout 7"));
    assert_eq!(workers(&sandbox), "1234");
}

#[test]
fn a_crash_is_retried_but_a_wrong_answer_is_not() {
    let sandbox = with_faults("crash_once-2 wrong-3");
    sandbox.run(&format!("{RUN} --retries 2")).exits(3);
    assert_eq!(sandbox.statuses("out"), "ok ok incorrect ok");
    assert_eq!(column(&sandbox.items("out").into(), "attempts"), "1 2 1 1");
}

#[test]
fn resuming_measures_only_what_failed() {
    let sandbox = with_faults("crash-3");
    sandbox.run(RUN).exits(3);
    sandbox.shell("rm crash-3 worked");
    sandbox.ok(&format!("{RUN} --resume"));
    assert_eq!(sandbox.statuses("out"), "ok ok ok ok");
    assert_eq!(workers(&sandbox), "3");
}

#[test]
fn the_time_budget_ends_a_group_in_good_order() {
    let sandbox = with_faults("hang-3");
    let ended = sandbox.run(&format!("{RUN} --time_budget 6s"));
    ended.exits(3).says("time budget").says("--resume");
    assert_eq!(sandbox.statuses("out"), "ok ok missing missing");
    assert!(hung_processes_are_gone(&sandbox));
}

#[test]
fn shards_measure_each_item_once_between_them() {
    let sandbox = with_faults("crash-2");
    let codes = [0, 1].map(|shard| sandbox.run(&format!("{RUN} --shard {shard}/2")).code);
    assert!(
        codes.contains(&Some(0)) && codes.contains(&Some(3)),
        "{codes:?}"
    );
    assert_eq!(sandbox.statuses("out"), "ok failed ok ok");
    assert_eq!(sandbox.lines("worked").len(), 4);
}

#[test]
fn a_killed_run_leaves_no_process_and_can_be_resumed() {
    for name in ["KILL", "INT"] {
        let sandbox = with_faults("hang-3");
        let running = sandbox.spawn(RUN);
        sandbox.wait_for("hung");
        signal(&running, name);
        Ran::of(running);
        wait_until(|| hung_processes_are_gone(&sandbox));
        sandbox.shell("rm hang-3 worked");
        sandbox.ok(&format!("{RUN} --resume"));
        assert_eq!(sandbox.statuses("out"), "ok ok ok ok");
        // The group that was in hand may be lost, but no item is measured twice in one run.
        assert!(
            ["34", "1234"].contains(&workers(&sandbox).as_str()),
            "after SIG{name}"
        );
    }
}
