//! The two sides of an experiment are two things, or it is refused.

use crate::support::*;

const AB: &str = "ab --suite suite.yaml --format json";

fn suite(sandbox: &Sandbox, command: &str, more: &str) {
    let time = "time: {pattern: 'took (\\S+) us', unit: us}";
    sandbox.write(
        "suite.yaml",
        format!("command: {command}\n{time}\n{more}\nproblems: [{{M: 8, N: 8, K: 8}}]"),
    );
}

/// `old/`, `new/` and a directory on `PATH`, each with a `bench`.
fn builds(times: [u32; 3]) -> Sandbox {
    let sandbox = Sandbox::new();
    for (dir, time) in ["old", "new", "bin"].iter().zip(times) {
        sandbox.script(&format!("{dir}/bench"), &format!("echo took {time} us"));
    }
    sandbox
}

#[track_caller]
fn ratio(ran: Ran) -> f64 {
    ran.json()["rows"][0]["ratio"].as_f64().unwrap()
}

#[test]
fn a_sides_variable_wins_and_must_change_something() {
    let mut sandbox = Sandbox::new();
    suite(&sandbox, "[sh, -c, 'echo took $US us']", "env: {US: 1000}");
    assert_eq!(
        ratio(
            sandbox
                .run(&format!("{AB} --candidate_env US=2000"))
                .exits(1)
        ),
        2.0
    );
    sandbox.set("TILE", "4");
    for same in ["US=1000", "TILE=4"] {
        let ran = sandbox.run(&format!("{AB} --candidate_env {same}"));
        ran.exits(2).says("the very same files").says("a variable");
    }
    sandbox.ok(AB);
    sandbox.ok(&format!("{AB} --baseline_env US=5 --candidate_env US=5"));
}

#[test]
fn a_sides_directory_wins_over_path_and_must_hold_its_program() {
    let line = format!("{AB} --baseline old --candidate new");
    for command in ["[bench]", "[sh, -c, 'nice bench']"] {
        let sandbox = builds([1000, 2000, 500]);
        suite(&sandbox, command, "");
        assert_eq!(ratio(sandbox.run(&line).exits(1)), 2.0);
        sandbox.shell("rm new/bench");
        sandbox
            .run(&line)
            .exits(2)
            .says("the candidate's build has no bench");
        let against_installed = sandbox.run(&format!("{AB} --candidate old"));
        assert_eq!(ratio(against_installed.exits(1)), 2.0);
        sandbox.shell("rm old/bench");
        sandbox.run(&line).exits(2).says("the very same files");
    }
}

#[test]
fn two_builds_with_equal_contents_are_fine_and_one_under_two_names_is_not() {
    let sandbox = builds([1000, 1000, 1000]);
    suite(&sandbox, "[./bench]", "");
    let against =
        |candidate: &str| sandbox.run(&format!("{AB} --baseline old --candidate {candidate}"));
    against("new").exits(0).says("equal contents");
    sandbox.link(&sandbox.path("old"), "link");
    against("link").exits(2).says("the very same files");
    against("old").exits(0);
}

#[test]
fn one_program_may_read_each_sides_own_files() {
    let sandbox = Sandbox::new();
    sandbox.script("bin/driver", "echo took $(cat *.txt) us");
    sandbox.write("old/time.txt", "1000");
    sandbox.write("new/time.txt", "2000");
    let line = format!("{AB} --baseline old --candidate new");
    suite(&sandbox, "[driver]", "");
    sandbox.run(&line).exits(2).says("`depends`");
    suite(&sandbox, "[driver]", "depends: [time.txt]");
    assert_eq!(ratio(sandbox.run(&line).exits(1)), 2.0);
}

#[test]
fn revisions_that_would_go_unused_are_refused_before_they_are_built() {
    let sandbox = crate::bisect::repository(&["100", "120"]);
    let absolute = format!(
        "--suite suite.yaml --build_dir {}",
        quoted(&sandbox.path("repo"))
    );
    for command in [
        "ab --baseline c0 --candidate c1",
        "bisect --good c0 --bad c1",
    ] {
        for (flags, cure) in [
            (absolute.as_str(), "relative to"),
            ("--suite smoke", "gemmprof's own kernel"),
        ] {
            let ran = sandbox.run(&format!("{command} --repo repo --build 'sh build' {flags}"));
            ran.exits(2).says(cure);
        }
    }
    assert!(!sandbox.has("built"));
}

#[test]
fn two_clients_pair_by_problem_wherever_they_are_compared() {
    let sandbox = Sandbox::new();
    sandbox.client("8, 16", "echo took 500000 us");
    let clients = "--baseline_client builtin --candidate_client command --output_dir out";
    let found = sandbox.run(&format!("{AB} {clients}")).exits(1).json();
    assert_eq!(column(&found["rows"], "verdict"), "slower slower");
    assert_eq!(column(&found["rows"], "noise"), "paired paired");
    for (side, client) in [("baseline", "builtin"), ("candidate", "command")] {
        let items = sandbox.items(&format!("out/{side}"));
        assert_eq!(
            column(&items.into(), "client"),
            format!("{client} {client}")
        );
    }
    for again in ["report out", "compare out/baseline out/candidate"] {
        assert_eq!(sandbox.run(&format!("{again} --format json")).json(), found);
    }
    sandbox
        .run(&format!("{AB} --candidate_client command"))
        .exits(2)
        .says("the very same files");
}

#[test]
fn a_sides_variables_choose_the_tools_that_gemmprof_looks_for() {
    let sandbox = Sandbox::with(&["hipblaslt-bench"]);
    sandbox.standin("hipblaslt-bench", "own/hipblaslt-bench");
    sandbox.script("bin/hipcc", "");
    sandbox.script("own/hipcc", "");
    sandbox.write("k.hip", "");
    sandbox.write(
        "suite.yaml",
        "source: k.hip\narch: gfx942\nproblems: [{M: 8, N: 8, K: 8}]",
    );
    let own = sandbox.path("own").display().to_string();
    for (flags, tool) in [
        (
            format!("--client hipblaslt --candidate_env PATH={own}:/usr/bin:/bin"),
            "hipblaslt-bench",
        ),
        (format!("--candidate_env HIPCC_PATH={own}"), "hipcc"),
    ] {
        let ran = sandbox.ok(&format!("{AB} --dry_run --build_dir tmp {flags}"));
        ran.says(&format!("/bin/{tool} "))
            .says(&format!("/own/{tool} "));
    }
}
