//! `--resume` notices an edit, however the command reaches the file, and takes no output for one.

use crate::support::*;

const RESUME: &str = "run --suite suite.yaml --output_dir out --repeats 1 --no_guard --resume";
const BENCH: &str = "echo took 5 us";
const BENCH_PY: &str = "print('took 5 us')\n";

fn suite(sandbox: &Sandbox, command: &str, more: &str) {
    let time = "time: {pattern: 'took (\\S+) us', unit: us}";
    sandbox.write(
        "suite.yaml",
        format!("command: {command}\n{time}\n{more}\nproblems: [{{M: [1, 2], N: 8, K: 8}}]"),
    );
}

/// How many attempts a resumed run makes.
#[track_caller]
fn attempts(sandbox: &Sandbox) -> usize {
    let count = || {
        sandbox
            .list("out")
            .iter()
            .filter(|name| name.starts_with("data_"))
            .count()
    };
    let before = count();
    sandbox.ok(RESUME);
    count() - before
}

/// Each command is measured, then kept, and measured again once a comment is added to its file.
#[track_caller]
fn edits_are_noticed(sandbox: &Sandbox, cases: &[(&str, &str)]) {
    for (command, file) in cases {
        suite(sandbox, command, "");
        sandbox.shell("rm -rf out");
        assert_eq!(attempts(sandbox), 2, "{command}");
        sandbox.shell("echo more | tee -a notes.txt >> unrelated.py");
        assert_eq!(attempts(sandbox), 0, "{command}");
        sandbox.shell(&format!("echo '#' >> '{file}'"));
        assert_eq!(attempts(sandbox), 2, "{command} after an edit of {file}");
    }
}

#[test]
fn behind_launchers_and_scripts() {
    let sandbox = Sandbox::new();
    for name in ["bench", "bin/on-path", "deep/er/kernel_a", "my dir/bench"] {
        sandbox.script(name, BENCH);
    }
    sandbox.script(
        "deep/wrap",
        r#"cd "$(dirname "$0")/er"; . ../../tuning.env; exec ./kernel_$1"#,
    );
    sandbox.write("tuning.env", "TILE=4\n");
    sandbox.write("plain", "./bench\n");
    edits_are_noticed(
        &sandbox,
        &[
            ("[nice, -n, '1', env, A=1, ./bench, '{M}']", "bench"),
            ("[nice, on-path]", "bin/on-path"),
            (r#"[sh, -c, 'true && "my dir/bench" {M}']"#, "my dir/bench"),
            ("[sh, plain]", "bench"),
            ("[deep/wrap, a]", "deep/er/kernel_a"),
            ("[deep/wrap, a]", "tuning.env"),
            ("[./bench, --config=tuning.env]", "tuning.env"),
        ],
    );
}

#[test]
fn in_a_module_that_is_imported() {
    if !installed("python3") {
        return;
    }
    let mut sandbox = Sandbox::new();
    sandbox.write("pkg/__main__.py", "from .sub import kernel\n");
    sandbox.write("pkg/sub/kernel.py", BENCH_PY);
    sandbox.write(
        "src/main.py",
        "import importlib\nimportlib.import_module('beside')\n",
    );
    sandbox.write("src/beside.py", "import far\n");
    sandbox.write("elsewhere/far.py", BENCH_PY);
    let elsewhere = sandbox.path("elsewhere");
    sandbox.set("PYTHONPATH", elsewhere.to_str().unwrap());
    edits_are_noticed(
        &sandbox,
        &[
            ("[python3, -W, ignore, -m, pkg]", "pkg/sub/kernel.py"),
            ("[python3, src/main.py]", "elsewhere/far.py"),
        ],
    );
}

#[test]
fn in_a_header_though_the_client_rewrites_its_own_program() {
    let sandbox = Sandbox::new();
    sandbox.write("k.c", "#include <stdio.h>\n#include <cfg/tile.h>\nint main() { printf(\"took %d us\\n\", US); }\n");
    sandbox.write("inc/cfg/tile.h", "#include \"time_us.h\"\n");
    sandbox.write("inc/cfg/time_us.h", "#define US (M + 4)\n");
    suite(&sandbox, "[sh, -c, 'cc -Iinc -DM={M} k.c -o k && ./k']", "");
    assert_eq!([attempts(&sandbox), attempts(&sandbox)], [2, 0]);
    sandbox.write("inc/cfg/time_us.h", "#define US (M + 5)\n");
    assert_eq!([attempts(&sandbox), attempts(&sandbox)], [2, 0]);
}

#[test]
fn a_clients_own_output_is_no_edit() {
    let sandbox = Sandbox::new();
    sandbox.script("bench", &format!("date +%N | tee $2 last.log; {BENCH}"));
    sandbox.write("times.csv", "from an earlier day");
    sandbox.write("data/table.bin", "1");
    suite(
        &sandbox,
        "[./bench, --out, times.csv]",
        "depends: [data, times.csv]",
    );
    assert_eq!([attempts(&sandbox), attempts(&sandbox)], [2, 0]);
    sandbox.write("data/table.bin", "2");
    assert_eq!([attempts(&sandbox), attempts(&sandbox)], [2, 0]);
}

#[test]
fn a_suite_lists_what_no_name_leads_to() {
    let sandbox = Sandbox::new();
    sandbox.script("bench", BENCH);
    sandbox.write("objects/a.hsaco", "1");
    suite(&sandbox, "[./bench]", "depends: ['objects/*.hsaco']");
    assert_eq!([attempts(&sandbox), attempts(&sandbox)], [2, 0]);
    for change in [
        "echo 2 > objects/a.hsaco",
        "echo > objects/b.hsaco",
        "rm objects/a.hsaco",
    ] {
        sandbox.shell(change);
        assert_eq!([attempts(&sandbox), attempts(&sandbox)], [2, 0], "{change}");
    }
    suite(&sandbox, "[./bench]", "depends: [object/a.hsaco]");
    sandbox.run(RESUME).exits(2).says("`object/a.hsaco`");
}

#[test]
fn a_name_that_leads_elsewhere_is_a_change() {
    let sandbox = Sandbox::new();
    sandbox.script("v1/bench", BENCH);
    sandbox.script("v2/bench", "echo took 6 us");
    sandbox.link(&sandbox.path("v1"), "current");
    suite(&sandbox, "[sh, -c, './tuned || current/bench']", "");
    assert_eq!(attempts(&sandbox), 2);
    sandbox.link(&sandbox.path("v2"), "current");
    assert_eq!(attempts(&sandbox), 2);
    sandbox.script("tuned", BENCH);
    assert_eq!([attempts(&sandbox), attempts(&sandbox)], [2, 0]);
}

#[test]
fn a_stale_result_is_missing_until_it_is_measured_again() {
    let sandbox = Sandbox::new();
    sandbox.script("bench", BENCH);
    suite(&sandbox, "[nice, ./bench]", "");
    sandbox.ok(RESUME);
    sandbox.script("bench", "echo > began; sleep 60");
    let child = sandbox.spawn(RESUME);
    sandbox.wait_for("began");
    signal(&child, "TERM");
    Ran::of(child).exits(143);
    assert_eq!(sandbox.statuses("out"), "missing missing");
}

#[test]
fn a_recorded_variable_counts_unless_it_only_places_the_job() {
    let mut sandbox = Sandbox::new();
    sandbox.script("bench", BENCH);
    suite(&sandbox, "[./bench]", "");
    assert_eq!(attempts(&sandbox), 2);
    for (name, measured) in [
        ("OMP_NUM_THREADS", 2),
        ("SLURM_JOB_ID", 0),
        ("HIP_VISIBLE_DEVICES", 0),
        ("EDITOR", 0),
    ] {
        assert_eq!(attempts(sandbox.set(name, "1")), measured, "{name}");
    }
}

#[test]
fn a_new_gemmprof_is_no_change_for_the_built_in_client() {
    let sandbox = Sandbox::new();
    sandbox.write("suite.yaml", "problems: [{M: 8, N: 8, K: 8}]");
    sandbox.shell(&format!(
        "cp '{BINARY}' other; echo >> other; ./other {RESUME}"
    ));
    assert_eq!(attempts(&sandbox), 0);
}

#[test]
fn a_wrong_answer_stays_wrong_until_the_program_changes() {
    let flaky = "echo took 5 us; [[ -e ../seen$1 ]] && echo right || echo wrong; touch ../seen$1";
    let commands = [
        "run --build_dir new",
        "profile --build_dir new",
        "ab --baseline old --candidate new",
    ];
    for command in commands {
        let sandbox = Sandbox::new();
        sandbox.script("old/bench", "echo took 5 us; echo right");
        sandbox.script("new/bench", flaky);
        suite(
            &sandbox,
            "[nice, ./bench, '{M}']",
            "check: {right: right, wrong: wrong}",
        );
        let line = format!("{command} --suite suite.yaml --output_dir out --retries 1 --resume");
        sandbox.run(&line).exits(3);
        sandbox.run(&line).exits(3).says("incorrect");
        // In `ab` this has both sides measured again.
        sandbox.shell("echo '#' >> old/bench");
        sandbox.run(&line).exits(3).says("incorrect");
        sandbox.shell("echo '#' >> new/bench");
        sandbox.ok(&line);
    }
}

#[test]
fn a_bisection_starts_again_once_its_suite_has_changed() {
    let sandbox = crate::bisect::repository(&["100", "120"]);
    let bisect =
        "bisect --repo repo --good c0 --bad c1 --build 'sh build' --suite suite.yaml --resume";
    sandbox.suite("2");
    sandbox.ok(bisect).says("nothing to search for");
    sandbox.suite("1");
    sandbox
        .ok(bisect)
        .says("starts again")
        .says("The first slow commit is");
    sandbox.shell("rm built");
    sandbox.ok(bisect).says("The first slow commit is");
    assert!(!sandbox.has("built"));
}

#[test]
fn a_fresh_clone_of_the_same_revision_is_no_change() {
    let sandbox = crate::bisect::repository(&["100", "100"]);
    let ab = "ab --repo repo --baseline c0 --build 'sh build' --suite suite.yaml --output_dir out --resume";
    sandbox.shell("sed -i 's|./client|nice, &|' suite.yaml");
    sandbox.ok(ab).says("equal contents");
    sandbox.ok(ab);
    assert!(sandbox.has("out/candidate/data_01") && !sandbox.has("out/candidate/data_02"));
}

#[test]
fn a_program_that_changes_between_two_samples_gives_no_result() {
    for command in ["[./bench]", "[nice, ./bench]"] {
        let sandbox = Sandbox::new();
        let edit = "echo >> runs; [[ $(wc -l < runs) != 2 ]] || echo '#' | tee -a $0";
        sandbox.script("bench", &format!("{edit}; {BENCH}"));
        suite(&sandbox, command, "");
        let run = RESUME.replace("--repeats 1", "--repeats 3");
        sandbox
            .run(&run)
            .exits(3)
            .says("bench changed during the run");
        sandbox.ok(&run);
    }
}

#[test]
fn a_search_that_leads_on_and_on_ends_and_keeps_the_nearest_files() {
    let sandbox = Sandbox::new();
    for dir in 0..400 {
        let words = String::from_iter((0..100).map(|word| format!(" w{dir}_{word}")));
        sandbox.write(
            &format!("d{dir}/next.sh"),
            format!("# d{}/next.sh{words}", dir + 1),
        );
    }
    sandbox.write("near/pace.sh", BENCH);
    sandbox.write("bench.sh", "# d0/next.sh\ncd near; . ./pace.sh");
    suite(&sandbox, "[sh, bench.sh]", "");
    sandbox.ok(RESUME).says("`depends`");
    assert_eq!(attempts(&sandbox), 0);
    sandbox.write("near/pace.sh", format!("{BENCH} # edited"));
    assert_eq!(attempts(&sandbox), 2);
}
