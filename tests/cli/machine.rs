//! Locks, telemetry, the control problem and clocks.

use crate::support::*;

const RUN: &str = "run --suite suite.yaml --output_dir out --repeats 1";

#[test]
fn two_runs_take_turns_on_a_device_and_the_lock_dies_with_its_holder() {
    let sandbox = Sandbox::new();
    sandbox.client(
        "1, 2, 3",
        "mkdir busy || exit 9; echo $RUN >> order; until [[ -e a/data_00 && -e b/data_00 ]]; do sleep 0.01; done
        [[ -e hold ]] && sleep 600; sleep 0.2; rmdir busy; echo took 5 us",
    );
    let start = |name: &str| {
        sandbox
            .program(BINARY)
            .env("RUN", name)
            .args(RUN.replace("out ", &format!("{name} ")).split(' '))
            .spawn()
            .unwrap()
    };
    let [first, second] = [start("a"), start("b")].map(|child| Ran::of(child).exits(0));
    contains(&(first.stderr + &second.stderr), "held by pid");
    assert!(!["aaabbb", "bbbaaa"].contains(&&*sandbox.lines("order").join("")));
    sandbox.shell("rm order; touch hold");
    let mut holder = start("c");
    sandbox.wait_for("order");
    holder.kill().unwrap();
    holder.wait().unwrap();
    sandbox.ok("run -- true");
}

#[test]
fn devices_share_one_queue_within_what_is_visible() {
    let mut sandbox = Sandbox::with(&["rocminfo"]);
    // Each waits until both devices have been used, which only running side by side allows.
    let body = "echo $HIP_VISIBLE_DEVICES >> used; mkdir busy$HIP_VISIBLE_DEVICES || exit 9; until [[ $(sort -u used | wc -l) == 2 ]]; do sleep 0.01; done; rmdir busy$HIP_VISIBLE_DEVICES; echo took 5 us";
    sandbox.client("1, 2, 3, 4, 5, 6", body);
    sandbox
        .set("STANDIN_GPUS", "4")
        .set("HIP_VISIBLE_DEVICES", "3,1")
        .ok(&format!("{RUN} --devices 0,1 --timeout 20"));
    assert_eq!(sandbox.shell("sort -u used").stdout, "1\n3\n");
    assert_eq!(
        sandbox.list("locks").join(" "),
        "gemmprof-GPU-0001.lock gemmprof-GPU-0001.queue gemmprof-GPU-0003.lock gemmprof-GPU-0003.queue"
    );
    assert_eq!(
        column(&sandbox.items("out").into(), "dir"),
        "data_00 data_01 data_02 data_03 data_04 data_05"
    );
    sandbox
        .run(&format!("{RUN} --devices 2"))
        .exits(4)
        .says("2 devices visible");
}

#[test]
fn a_throttled_item_is_timed_again_a_bounded_number_of_times() {
    let sandbox = Sandbox::with(&["rocminfo", "amd-smi"]);
    let run = |dir: &str, readings: &str, time: u32, flags: &str| {
        sandbox.client("1", &format!("echo >> {dir}.ran; echo took {time} us"));
        sandbox.write("calls.throttled", readings);
        sandbox.ok(&format!(
            "run --suite suite.yaml --repeats 1 --output_dir {dir} {flags}"
        ));
        (
            sandbox.lines(&format!("{dir}.ran")).len(),
            sandbox.items(dir)[0]["disturbed"] == true,
        )
    };
    let from_the_first_launch_on = format!("-{}", "x".repeat(99));
    assert_eq!(
        [
            run("once", "x", 500, ""),
            run("always", &from_the_first_launch_on, 900, ""),
            run("unguarded", &from_the_first_launch_on, 900, "--no_guard")
        ],
        [(2, false), (3, true), (1, true)]
    );
    assert_eq!(
        sandbox.json("once/data_00/result.json")["telemetry"]["after"]["power_w"],
        310.0
    );
    sandbox
        .ok("compare once always")
        .says("inconclusive")
        .says("throttled");
    // A Radeon card says so even when it is idle.
    assert_eq!(run("radeon", &"x".repeat(99), 1000, ""), (1, false));
    sandbox.run("compare once radeon").says("slower");
    let mut stored = sandbox.json("radeon/data_00/result.json");
    stored["telemetry"]["disturbance"] = "the device was throttled".into();
    sandbox.write("radeon/data_00/result.json", stored.to_string());
    assert!(
        !sandbox
            .run("compare once radeon")
            .says("slower")
            .stdout
            .contains("throttled")
    );
    sandbox.standin("rocm-smi", "bin/rocm-smi");
    sandbox.link("/bin/false".as_ref(), "bin/amd-smi");
    run("older", "", 500, "");
    assert_eq!(
        sandbox.json("older/data_00/result.json")["telemetry"]["before"]["clock_mhz"],
        1700.0
    );
}

#[test]
fn items_near_a_control_that_moved_are_measured_again() {
    let sandbox = Sandbox::new();
    // The device is slow from item 3 until the control has been confirmed.
    sandbox.client(
        "1, 2, 3, 4",
        "echo $1 >> ran; n=$(wc -l < ran); echo took $((n >= 4 && n <= 6 ? 900 : 500)) us",
    );
    sandbox
        .ok(&format!("{RUN} --control_interval 0.001ms"))
        .says("control problem moved by +80.0%");
    assert_eq!(sandbox.lines("ran").join(""), "1213114131");
    assert_eq!(
        column(&sandbox.items("out").into(), "time_ns"),
        "500000.0 500000.0 500000.0 500000.0"
    );
    sandbox.client(
        "1, 2",
        "echo >> more; echo took $(($(wc -l < more) > 1 ? 900 : 500)) us",
    );
    sandbox
        .ok("run --suite suite.yaml --output_dir lasting --repeats 1 --control_interval 0.001ms");
    assert_eq!(
        column(&sandbox.items("lasting").into(), "disturbed"),
        "false true"
    );
}

#[test]
fn a_problem_that_was_declined_is_not_disturbed_with_its_group() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "s.yaml",
        "problems: [{M: 8, N: 8, K: 8, type: [float, tf32]}]",
    );
    sandbox.ok("run --suite s.yaml --backend cpu --repeats 1 --no_guard --output_dir out");
    for file in ["out/data_00/result.json", "out/data_01/result.json"] {
        let mut stored = sandbox.json(file);
        stored["telemetry"]["disturbance"] = "other processes used 70% of the CPU".into();
        sandbox.write(file, stored.to_string());
    }
    sandbox
        .ok("report out")
        .says("1 ok, 1 unsupported. 1 disturbed");
}

#[test]
fn clocks_change_only_on_request_and_are_restored_on_every_way_out() {
    let settings = |sandbox: &Sandbox| sandbox.calls("rocm-smi -d").join(", ");
    for way_out in ["exit 0", "exit 1", "INT", "KILL"] {
        let sandbox = Sandbox::with(&["rocminfo", "rocm-smi"]);
        sandbox.ok("run -- true");
        assert_eq!(settings(&sandbox), "");
        sandbox.client(
            "1",
            &format!("echo took 5 us; echo > started; {way_out}; sleep 600"),
        );
        let child = sandbox.spawn(&format!("{RUN} --pin_clocks"));
        sandbox.wait_for("started");
        if !way_out.starts_with("exit") {
            signal(&child, way_out);
        }
        Ran::of(child);
        wait_until(|| {
            settings(&sandbox)
                == "rocm-smi -d 0 --setfan 255 --setsclk 1, rocm-smi -d 0 --resetclocks, rocm-smi -d 0 --resetfans"
        });
    }
}

#[test]
fn a_device_is_found_in_each_tools_list_by_its_address() {
    for (tool, reading, expected) in [
        ("amd-smi", "power_w", 311.0),
        ("rocm-smi", "clock_mhz", 1701.0),
    ] {
        let mut sandbox = Sandbox::with(&["rocminfo", tool]);
        sandbox.client("1", "echo took 5 us");
        sandbox
            .set("STANDIN_GPUS", "4")
            .ok(&format!("{RUN} --devices 1"));
        assert_eq!(
            sandbox.json("out/data_00/result.json")["telemetry"]["before"][reading],
            expected
        );
    }
}

#[test]
fn clocks_are_pinned_at_the_top_level_that_the_right_card_has() {
    let mut sandbox = Sandbox::with(&["rocminfo", "rocm-smi"]);
    sandbox.client("1", "echo took 5 us");
    let pinned = format!("{RUN} --devices 1 --pin_clocks");
    sandbox
        .set("STANDIN_GPUS", "4")
        .set("STANDIN_LEVELS", "500 800 2100")
        .ok(&pinned);
    assert_eq!(
        sandbox.calls("rocm-smi -d")[0],
        "rocm-smi -d 2 --setfan 255 --setsclk 2"
    );
    sandbox
        .set("STANDIN_FAULT", "not-root")
        .run(&pinned)
        .exits(4)
        .says("needs root");
    let refused = sandbox
        .set("STANDIN_FAULT", "fixed-clocks")
        .run(&pinned)
        .exits(4);
    assert!(
        !refused
            .says("Invalid clock frequency")
            .stderr
            .contains("needs root")
    );
}

#[test]
fn amd_smi_pins_the_clock_with_or_without_rocm_smi() {
    for tools in [
        &["rocminfo", "amd-smi"][..],
        &["rocminfo", "amd-smi", "rocm-smi"],
    ] {
        let mut sandbox = Sandbox::with(tools);
        sandbox.client("1", "echo took 5 us");
        let pinned = format!("{RUN} --devices 1 --pin_clocks");
        sandbox.set("STANDIN_GPUS", "4").ok(&pinned);
        assert_eq!(
            [
                sandbox.calls("amd-smi set"),
                sandbox.calls("amd-smi reset"),
                sandbox.calls("rocm-smi -d")
            ]
            .concat(),
            [
                "amd-smi set -g 2 --perf-determinism 2100",
                "amd-smi reset -g 2 --perf-determinism"
            ]
        );
        sandbox.set("STANDIN_FAULT", "not-root");
        sandbox.run(&pinned).exits(4).says("needs root");
    }
    let neither = Sandbox::with(&["rocminfo"]);
    neither
        .run("run --pin_clocks -- true")
        .exits(4)
        .says("amd-smi or rocm-smi");
}
