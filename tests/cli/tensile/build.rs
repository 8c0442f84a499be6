//! How Tensile is started, and what is made of a build that goes wrong.

use super::{CONFIG, RUN, sandbox};
use crate::support::*;

const FIRST: &str = "Cijk_Alik_Bljk_SB_00";
const SECOND: &str = "Cijk_Alik_Bljk_SB_01";

fn two_groups() -> Sandbox {
    let mut sandbox = sandbox();
    let second = "  - BenchmarkFinalParameters: [{ProblemSizes: [{Exact: [8, 8, 1, 8]}]}]\n";
    sandbox.write("c.yaml", format!("{CONFIG}{second}"));
    sandbox.set("STANDIN_GROUPS", format!("{FIRST} {SECOND}"));
    sandbox
}

#[test]
fn it_runs_in_its_own_tree_and_builds_for_the_locked_device() {
    let mut sandbox = sandbox();
    sandbox.write("a.out", "mine");
    sandbox.set("STANDIN_ARCH", "gfx90a").ok(RUN);
    assert_eq!(sandbox.read("calls.targets"), "gfx90a\n");
    sandbox.shell("out/data_tensile/repeat.sh");
    assert_eq!(sandbox.read("a.out"), "mine");
}

#[test]
fn the_ini_is_found_where_the_script_says() {
    let mut sandbox = sandbox();
    sandbox.set("STANDIN_INI_DIR", "caches/0a1b/source").ok(RUN);
    assert_eq!(sandbox.statuses("out"), "ok ok");
}

#[test]
fn tensilelite_gets_a_copy_of_the_config_with_device_0_and_no_library() {
    let mut sandbox = sandbox();
    sandbox.write("t/Tensile/Activation.py", "");
    let config = format!(
        "GlobalParameters: {{Device: 1, Odd: [010, '010', ~]}}\n{CONFIG}LibraryLogic: {{}}\n"
    );
    sandbox.write("c.yaml", &config);
    sandbox.set("STANDIN_GPUS", "2").ok(RUN);
    let copy = sandbox.read("calls.config");
    contains(&copy, "Device: 0");
    contains(&copy, r#"[010, "010", null]"#);
    assert!(!copy.contains("LibraryLogic") && sandbox.read("c.yaml") == config);
    let listed = |file| {
        sandbox
            .ok(&format!("ls --config {file} --format json"))
            .json()["groups"][0]["size_list"]
            .clone()
    };
    assert_eq!(listed("calls.config"), listed("c.yaml"));
}

#[test]
fn the_users_arguments_and_client_are_passed_on() {
    let sandbox = sandbox();
    sandbox.write(
        "c.yaml",
        format!("GlobalParameters: {{PinClocks: true}}\n{CONFIG}"),
    );
    sandbox.script("client", "true");
    let arguments = "--tensile_arg=--global-parameters --tensile_arg CpuThreads=2 --tensile_arg=-v";
    sandbox.ok(&format!("{RUN} --tensile_client client {arguments}"));
    let client = sandbox.path("client");
    let expected = format!(
        "--prebuilt-client {} --global-parameters PinClocks=False CpuThreads=2 -v",
        client.display()
    );
    contains(&sandbox.calls("Tensile")[0], &expected);
    sandbox
        .run(&format!("{RUN} --tensile_client absent"))
        .exits(4)
        .says("absent");
}

#[test]
fn a_cache_shares_one_client_among_configs_until_rocm_changes() {
    let sandbox = sandbox();
    let build = |comment: &str| {
        sandbox.write("c.yaml", format!("{CONFIG}# {comment}\n"));
        sandbox.ok(&format!("{RUN} --tensile_cache cache"));
        [
            sandbox.calls("Tensile").len(),
            sandbox.lines("calls.clients").len(),
        ]
    };
    assert_eq!([build("one"), build("other")], [[1, 1], [2, 1]]);
    sandbox.write("rocm/.info/version", "7.1.0");
    assert_eq!(build("other"), [3, 2]);
}

#[test]
fn a_group_does_not_fail_because_a_later_one_is_refused() {
    let mut sandbox = two_groups();
    sandbox
        .set("STANDIN_REFUSED", SECOND)
        .ok(&format!("{RUN} --group {FIRST}"));
    assert_eq!(sandbox.list("tmp"), [""; 0]);
    sandbox
        .run(&format!("{RUN} --group all"))
        .exits(3)
        .says("0 valid solutions");
    assert_eq!(sandbox.statuses("out"), "ok ok failed");
}

#[test]
fn a_group_after_a_refused_one_is_built_alone() {
    let mut sandbox = two_groups();
    sandbox
        .set("STANDIN_REFUSED", FIRST)
        .set("STANDIN_ALONE", "alone");
    sandbox
        .ok(&format!("{RUN} --group {SECOND}"))
        .says("built alone");
    let copy = sandbox.read("calls.config");
    assert!(
        copy.contains("[8, 8, 1, 8]") && !copy.contains("1024"),
        "{copy}"
    );
}

#[test]
fn a_client_that_dies_early_is_shown_in_its_own_words() {
    let mut sandbox = sandbox();
    sandbox
        .set("STANDIN_FAULT", "early-death")
        .set("STANDIN_WORDS", "cannot load the library");
    sandbox
        .run(RUN)
        .exits(3)
        .says("killed by signal 6 (SIGABRT)");
    let reading = sandbox.read("out/results_tensile.txt");
    assert!(
        reading.contains("cannot load the library") && !reading.contains("shutil"),
        "{reading}"
    );
}

#[test]
fn the_recorded_death_without_a_gpu_is_the_hosts_fault() {
    let Some(log) = recorded("tensile/real/failures/no-gpu.build.log") else {
        return;
    };
    let sandbox = Sandbox::new();
    sandbox.write("c.yaml", CONFIG);
    sandbox.script(
        "t/Tensile/bin/Tensile",
        &format!("cat {}; exit 1", quoted(&log)),
    );
    sandbox.run(RUN).exits(4).says("hipErrorNoDevice");
    assert!(
        !sandbox
            .read("out/results_tensile.txt")
            .contains("FileNotFoundError")
    );
}

#[test]
fn the_newer_types_are_listed() {
    let sandbox = Sandbox::new();
    for code in ["F4", "f6", "B6", "F8N", "b8n", "F8B8N"] {
        sandbox.write(
            "c.yaml",
            CONFIG.replace("DataType: s", &format!("DataType: {code}, DestDataType: s")),
        );
        let listed = sandbox.ok("ls --config c.yaml --format json").json();
        assert_eq!(
            listed["groups"][0]["problem_type"]["data_type"],
            code.to_uppercase()
        );
    }
}
