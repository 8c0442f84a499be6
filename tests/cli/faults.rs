//! Children that misbehave, hosts that fail, and signals.

use crate::support::*;
use std::time::Duration;

const RUN: &str = "run --suite suite.yaml --output_dir out --repeats 1";

#[test]
fn a_hung_client_dies_with_all_its_descendants_and_is_no_measurement() {
    let sandbox = Sandbox::new();
    sandbox.client("1, 2", "echo took 5 us; [[ $1 == 2 ]] && exit; trap '' TERM; setsid sleep 600 & echo $! >> pids; echo $$ >> pids; sleep 600");
    sandbox.run(&format!("{RUN} --timeout 1")).exits(3);
    assert_eq!(
        (
            sandbox.statuses("out"),
            column(&sandbox.items("out").into(), "time_ns")
        ),
        ("timed_out ok".into(), "null 5000.0".into())
    );
    assert!(
        sandbox.lines("pids").len() == 2 && !sandbox.lines("pids").iter().any(|pid| is_alive(pid))
    );
}

#[test]
fn a_descendant_that_holds_the_output_open_neither_stalls_nor_survives() {
    let sandbox = Sandbox::new();
    sandbox.client("1", "setsid sleep 6000 & echo $! > pids; echo took 5 us");
    sandbox.ok(RUN);
    assert!(!is_alive(&sandbox.lines("pids")[0]));
}

#[test]
fn a_flood_of_binary_output_costs_bounded_memory_and_disk() {
    let sandbox = Sandbox::new();
    sandbox.client(
        "1",
        "head -c 300M /dev/zero | tr '\\0' '\\377' | tee /dev/stderr; printf '\\ntook 5 us\\n'",
    );
    sandbox.shell(&format!(
        "ulimit -Sd 200000; RAYON_NUM_THREADS=2 '{BINARY}' {RUN} --no_guard"
    ));
    assert_eq!(sandbox.statuses("out"), "ok");
    assert!(
        sandbox
            .shell("du -sm out | cut -f1")
            .stdout
            .trim()
            .parse::<u32>()
            .unwrap()
            < 4
    );
}

#[test]
fn retries_use_a_fresh_place_but_never_rescue_a_wrong_answer() {
    let sandbox = Sandbox::new();
    sandbox.client(
        "1, 2",
        "[[ $1 == 1 && ! -e tried ]] && touch tried && exit 1; echo took 5 us",
    );
    sandbox.ok(&format!("{RUN} --retries 2"));
    assert_eq!(
        (
            column(&sandbox.items("out").into(), "dir"),
            column(&sandbox.items("out").into(), "attempts")
        ),
        ("data_02 data_01".into(), "2 1".into())
    );
    assert_eq!(sandbox.json("out/data_00/result.json")["status"], "failed");
    sandbox.standin("rocroller-gemm", "build/client/rocroller-gemm");
    sandbox.write(
        "s.yaml",
        "client: rocroller\nproblems: [{M: [102, 104], N: 8, K: 8}]",
    );
    sandbox
        .run("run --suite s.yaml --build_dir build --retries 2")
        .exits(3);
    assert_eq!(
        ["M=102", "M=104"].map(|size| sandbox
            .calls("")
            .iter()
            .filter(|call| call.contains(size))
            .count()),
        [1, 3]
    );
}

#[test]
fn a_fault_of_the_host_stops_the_batch_once() {
    for (complaint, cure) in [
        ("write: No space left on device", "free some space"),
        ("GPU is lost", "reset"),
        ("hipErrorNoDevice", "driver"),
        (
            "aqlprofile API table load failed: HSA_STATUS_ERROR",
            "hsa-amd-aqlprofile",
        ),
        (
            "CUDA driver version is insufficient for CUDA runtime version",
            "upgrade the driver",
        ),
        (
            "Profiling failed because a driver resource was unavailable",
            "dcgmi",
        ),
        (
            "libamdhip64.so.7: cannot open shared object file",
            "LD_LIBRARY_PATH",
        ),
    ] {
        let sandbox = Sandbox::new();
        sandbox.client(
            "1, 2, 3, 4",
            &format!("[[ $1 == 1 ]] && echo took 5 us && exit; echo '{complaint}' >&2; exit 1"),
        );
        sandbox
            .run(&format!("{RUN} --retries 3"))
            .exits(4)
            .says(cure)
            .says("--resume");
        assert_eq!(sandbox.statuses("out"), "ok failed missing missing");
    }
    let mut sandbox = Sandbox::with(&["ncu"]);
    sandbox.client("1, 2", "echo took 5 us");
    sandbox
        .set("STANDIN_FAULT", "no-permission")
        .run("profile --suite suite.yaml --profiler ncu --output_dir out")
        .exits(4)
        .says("NVreg_Restrict");
    assert_eq!(sandbox.statuses("out"), "partial missing");
}

#[test]
fn a_run_directory_that_fills_up_stops_the_batch() {
    let sandbox = Sandbox::new();
    sandbox.client(
        "1, 2, 3",
        "echo $1 >> ran; echo took 5 us; [[ $1 == 2 ]] && ln -sf /dev/full out/data_01/client.log; true",
    );
    sandbox
        .run("run --suite suite.yaml --output_dir out --repeats 2")
        .exits(4)
        .says("free some space");
    assert_eq!(
        (
            sandbox.statuses("out"),
            sandbox.lines("ran").contains(&"3".into())
        ),
        ("ok missing missing".into(), false)
    );
}

#[test]
fn the_time_budget_ends_a_run_in_good_order() {
    let sandbox = Sandbox::new();
    sandbox.client("1, 2, 3", "[[ $1 == 2 ]] && sleep 600; echo took 5 us");
    sandbox
        .run(&format!("{RUN} --time_budget 3s"))
        .exits(3)
        .says("time budget")
        .says("--resume");
    assert_eq!(sandbox.statuses("out"), "ok missing missing");
}

#[test]
fn a_signal_stops_the_children_writes_summaries_and_prints_the_command_that_resumes() {
    for (name, code) in [("INT", 130), ("TERM", 143)] {
        let sandbox = Sandbox::new();
        sandbox.client(
            "1, 2, 3",
            "echo $1 >> ran; [[ $1 == 2 && ! -e pid ]] && echo $$ > pid && sleep 600; echo took 5 us",
        );
        let child = sandbox.spawn("run --suite suite.yaml --repeats 1");
        sandbox.wait_for("pid");
        signal(&child, name);
        let ran = Ran::of(child).exits(code);
        let dir = format!("results/{}", sandbox.list("results")[0]);
        assert_eq!(
            (sandbox.statuses(&dir), is_alive(&sandbox.lines("pid")[0])),
            ("ok missing missing".into(), false)
        );
        sandbox.shell(ran.stderr.lines().last().unwrap());
        assert_eq!(
            (sandbox.statuses(&dir), sandbox.lines("ran").join("")),
            ("ok ok ok".into(), "1223".into())
        );
    }
}

#[test]
fn a_client_that_is_terminated_just_before_gemmprof_is_missing_and_one_terminated_alone_has_failed()
{
    let sandbox = Sandbox::new();
    sandbox.client("1", "echo $$ > pid; kill -TERM $$");
    let child = sandbox.spawn(RUN);
    sandbox.wait_for("pid");
    wait_until(|| !is_alive(&sandbox.lines("pid")[0]));
    std::thread::sleep(Duration::from_millis(300));
    signal(&child, "TERM");
    Ran::of(child).exits(143);
    assert_eq!(sandbox.statuses("out"), "missing");
    sandbox.run(RUN).exits(3);
    assert_eq!(sandbox.statuses("out"), "failed");
}

#[test]
fn closed_output_is_no_panic() {
    let sandbox = Sandbox::new();
    sandbox.client("1, 2", "sleep 0.1; echo took 5 us");
    for line in [RUN, "ls --suite smoke", "completions bash"] {
        let mut child = sandbox.spawn(line);
        drop((child.stdout.take(), child.stderr.take()));
        assert_eq!(child.wait().unwrap().code(), Some(0), "{line}");
    }
    assert_eq!(sandbox.statuses("out"), "ok ok");
}

#[test]
fn two_hundred_kills_lose_nothing_and_leave_nothing_running() {
    let mut random = fastrand::Rng::with_seed(200);
    let mut interrupted_items = 0;
    for _ in 0..10 {
        let sandbox = Sandbox::new();
        let sizes: Vec<_> = (1..=100).map(|size| size.to_string()).collect();
        sandbox.client(
            &sizes.join(","),
            "echo $$ >> pids; sleep 0.004; [[ -e stall ]] && sleep 600; echo took 5 us",
        );
        let mut finished = std::collections::BTreeMap::new();
        for _ in 0..20 {
            let (before, mut child) = (
                sandbox.list("out/plans").len(),
                sandbox.spawn(&format!("{RUN} --resume --no_guard")),
            );
            // Most kills wait for the plan, so that on any machine they land among the items.
            if random.u8(..5) > 0 {
                wait_until(|| sandbox.list("out/plans").len() > before);
            }
            std::thread::sleep(Duration::from_micros(random.u64(..30_000)));
            sandbox.write("stall", ""); // A client that outlived the kill would now run on.
            child.kill().unwrap();
            child.wait().unwrap();
            wait_until(|| !sandbox.lines("pids").iter().any(|pid| is_alive(pid)));
            sandbox.shell("rm -f pids stall");
            for file in sandbox
                .list("out")
                .iter()
                .map(|dir| format!("out/{dir}/result.json"))
                .filter(|file| sandbox.has(file))
            {
                finished
                    .entry(file.clone())
                    .or_insert_with(|| sandbox.json(&file));
            }
            assert!(finished.iter().all(|(file, result)| sandbox.json(file) == *result && result["status"] == "ok"));
        }
        sandbox
            .ok(&format!("{RUN} --resume --no_guard"))
            .says("100 ok");
        let dirs: Vec<_> = sandbox
            .list("out")
            .into_iter()
            .filter(|dir| dir.starts_with("data_"))
            .collect();
        assert_eq!(
            dirs.iter()
                .filter(|dir| sandbox.has(&format!("out/{dir}/result.json")))
                .count(),
            100,
            "a finished item ran again"
        );
        interrupted_items += dirs.len() - 100;
    }
    assert!(
        interrupted_items > 50,
        "only {interrupted_items} kills hit an item"
    );
}

const TEN_SIZES: &str = "101, 102, 103, 104, 105, 106, 107, 108, 109, 110";

#[test]
fn items_that_all_fail_with_one_unknown_message_stop_the_batch() {
    let sandbox = Sandbox::new();
    sandbox.client(
        TEN_SIZES,
        "echo running $1; echo \"[$$] the licence server refused\" >&2; exit 1",
    );
    sandbox
        .run(&format!("{RUN} --retries 1"))
        .exits(4)
        .says("licence server")
        .says("--no_guard");
    assert_eq!(
        sandbox.statuses("out"),
        "failed failed failed missing failed missing failed missing missing failed"
    );
    sandbox.run(&format!("{RUN} --no_guard")).exits(3);
    assert!(!sandbox.statuses("out").contains("missing"));
}

#[test]
fn broken_kernels_and_refused_sizes_do_not_stop_the_batch() {
    let bodies = [
        "(($1 > 107)) && echo took 5 us && exit; echo 'illegal memory access' >&2; exit 1",
        "echo \"no tile divides $1\" >&2; exit 1",
    ];
    for body in bodies {
        let sandbox = Sandbox::new();
        sandbox.client(TEN_SIZES, body);
        sandbox.run(RUN).exits(3);
        assert!(!sandbox.statuses("out").contains("missing"), "{body}");
    }
}

#[test]
fn a_killed_warden_leaves_no_child_and_a_bystander_is_spared() {
    let sandbox = Sandbox::new();
    sandbox.client(
        "1",
        "setsid sleep 60 & echo $! >> pids; sleep 60 & echo $! >> pids; echo $$ >> pids; kill -9 $PPID; sleep 60",
    );
    let line = format!(
        "sleep 60 > /dev/null 2>&1 & echo $! > bystander; exec {} run --suite suite.yaml --output_dir out",
        quoted(BINARY.as_ref())
    );
    let ran = Ran::of(sandbox.program("bash").args(["-c", &line]).spawn().unwrap());
    ran.exits(4).says("was killed");
    let pids = sandbox.lines("pids");
    assert!(pids.len() == 3 && !pids.iter().any(|pid| is_alive(pid)));
    assert_eq!(sandbox.statuses("out"), "missing");
    sandbox.shell("kill $(cat bystander)");
}

#[test]
fn a_job_dies_when_one_blow_takes_gemmprof_and_its_warden() {
    let sandbox = Sandbox::new();
    sandbox.client("1", "sleep 600 & echo $PPID $$ $! > pids; wait");
    let mut gemmprof = sandbox.spawn(RUN);
    sandbox.wait_for("pids");
    let pids = sandbox.read("pids");
    let pids: Vec<_> = pids.split_whitespace().collect();
    signal(&gemmprof, "STOP");
    sandbox.shell(&format!("kill -9 {}", pids[0]));
    gemmprof.kill().unwrap();
    gemmprof.wait().unwrap();
    wait_until(|| !pids.iter().any(|pid| is_alive(pid)));
}

#[test]
fn a_temporary_directory_goes_even_if_its_warden_was_killed() {
    let sandbox = crate::bisect::repository(&["100", "100"]);
    // The build's parent is one of gemmprof's wardens, and it kills the others.
    let build = r#"read -r _ _ _ gemmprof _ < /proc/$PPID/stat
        for stat in $(grep -ls ") . $gemmprof " /proc/[0-9]*/stat); do
            read -r pid _ < $stat; [ $pid = $PPID ] || { kill -9 $pid; echo >> $STANDIN_LOG; }
        done; false"#;
    sandbox.run(&format!(
        "ab --repo repo --baseline c0 --build '{build}' --suite suite.yaml --output_dir out"
    ));
    assert!(!sandbox.lines("calls").is_empty());
    assert_eq!(sandbox.list("tmp"), [""; 0]);
}
