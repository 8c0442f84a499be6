//! rocRoller's client and suites.

use crate::support::*;
use serde_json::json;

/// A checkout at `rr`, with a build.
pub fn checkout(sandbox: &Sandbox) {
    sandbox.shell(&format!(
        "cp -r {} rr",
        quoted(&repository("tests/fixtures/checkout"))
    ));
    sandbox.standin("rocroller-gemm", "rr/build/client/rocroller-gemm");
}

#[test]
fn each_dialect_gets_its_own_flags_and_every_exit_its_status() {
    for (dialect, program, flag, no_check) in [
        (
            "flat",
            "bin/client/rocRoller_gemm",
            "--match_memory_access=True",
            "--no-check",
        ),
        (
            "typed",
            "client/rocroller-gemm",
            "--matchMemoryAccess=True",
            "--noCheck",
        ),
        (
            "nested",
            "client/rocroller-gemm",
            "--tailLoops=True",
            "--noCheck=True",
        ),
    ] {
        let mut sandbox = Sandbox::new();
        sandbox.standin("rocroller-gemm", &format!("build/{program}"));
        sandbox.write("s.yaml", "client: rocroller\nproblems: [{M: [100, 101, 102, 103, 104, 105, 106], N: 64, K: 64}, {M: 8, N: 8, K: 8, batch: 2}]");
        sandbox
            .set("STANDIN_DIALECT", dialect)
            .run("run --suite s.yaml --build_dir build --output_dir out")
            .exits(3);
        assert_eq!(
            sandbox.statuses("out"),
            "ok failed incorrect unsupported failed invalid invalid unsupported",
            "{dialect}"
        );
        let item = &sandbox.items("out")[0];
        assert_eq!(
            (&item["time_ns"], &item["checked"]),
            (&json!(500_004.5), &json!(true))
        );
        let calls: Vec<_> = sandbox
            .calls("")
            .into_iter()
            .filter(|call| call.contains("--M=100"))
            .collect();
        contains(&calls[0], flag);
        assert_eq!(
            calls
                .iter()
                .map(|call| call.split(' ').any(|word| word == no_check))
                .collect::<Vec<_>>(),
            [false, true, true],
            "{dialect}"
        );
    }
}

#[test]
fn a_checkout_forms_its_own_commands_and_wins_a_name() {
    let sandbox = Sandbox::new();
    checkout(&sandbox);
    let items = sandbox
        .ok("ls --suite smoke --rocroller_repo rr --format json")
        .json()["items"]
        .clone();
    let expected = "client/rocroller-gemm --mac_m=64 --N=256 --K=256 --alpha=2.0 --prefetch=True --M=1024 --yaml=$RUN/gemm-000001.yaml";
    assert_eq!(
        items[1]["argv"],
        json!(expected.split(' ').collect::<Vec<_>>())
    );
    let suites = sandbox.ok("ls --build_dir rr/build --format json").json()["suites"].clone();
    assert!(column(&suites, "name").ends_with(" smoke mixed unordered all"));
    let order = || {
        sandbox
            .ok("ls --suite unordered --build_dir rr/build")
            .stdout
    };
    assert_eq!([order(), order()], [order(), order()]);
    sandbox.ok("run --build_dir rr/build --output_dir out");
    assert_eq!(
        sandbox.items("out")[0]["problem"]["M"],
        2048,
        "with no suite named, rrperf runs `all`"
    );
}

#[test]
fn problems_are_chosen_by_their_ids_and_repeats_are_left_out() {
    let sandbox = Sandbox::new();
    checkout(&sandbox);
    let list = "ls --suite unordered --build_dir rr/build";
    sandbox
        .ok(list)
        .says("6 items")
        .says("1 repeated problem")
        .says("gemm-512");
    let chosen = sandbox.ok(&format!("{list} --id-filter gemm-1 gemm-64 --format json"));
    let ids = column(&chosen.json()["items"], "id");
    let ids = std::collections::BTreeSet::from_iter(ids.split(' '));
    assert_eq!(ids, ["gemm-1024", "gemm-128", "gemm-64"].into());
    sandbox
        .run(&format!("{list} --id_filter gemm-1 9"))
        .exits(2)
        .says("--id_filter 9")
        .says("gemm-");
    sandbox
        .run("ls --suite squares --id_filter a")
        .exits(2)
        .says("rocRoller checkout");
}

#[test]
fn rrperfs_other_words_are_answered_with_their_equivalents() {
    let sandbox = Sandbox::new();
    for (words, answer) in [
        ("run --token GEMMRun", "YAML suite"),
        ("run --suite smoke --l2", "l2_hit_pct"),
        ("run --dump-csv", "summary.csv"),
        ("run --rocm_smi=/bin/smi", "PATH"),
        ("autoperf HEAD~1 HEAD", "gemmprof ab"),
        ("generate --suite all --arch gfx942", "keep rrperf"),
    ] {
        sandbox.run(words).exits(2).says(answer);
    }
}

#[test]
fn codegen_and_tensile_entries_run_and_a_missing_config_fails_alone() {
    let sandbox = Sandbox::new();
    checkout(&sandbox);
    sandbox.write("rr/guidepost.yaml", crate::tensile::CONFIG);
    sandbox.standin("Tensile", "t/Tensile/bin/Tensile");
    let result = "---\\nresultType: CodeGen\\ninstCount: 40000\\ninstructions: comments\\nnumRuns: 2\\nkernelExecute: [90, 110]\\n...\\n";
    sandbox.script(
        "rr/build/client/rocroller-codegen-stress",
        &format!("printf -- '{result}' > \"${{3#--yaml=}}\""),
    );
    sandbox
        .run("run --suite mixed --build_dir rr/build --tensile_repo t --output_dir out")
        .exits(3)
        .says("absent.yaml");
    assert_eq!(sandbox.statuses("out"), "ok ok ok ok ok failed");
    assert_eq!(
        column(&sandbox.items("out").into(), "dir"),
        "data_00 data_01 data_02 data_03 data_03 data_04"
    );
    assert_eq!(
        (
            &sandbox.items("out")[2]["problem"],
            &sandbox.items("out")[2]["time_ns"]
        ),
        (&json!(null), &json!(100.0))
    );
}

#[test]
fn a_yaml_suite_of_rrperfs_fields_gives_rrperfs_arguments() {
    use std::io::BufRead;
    for (file, program) in [
        ("suites.jsonl.gz", "bin/client/rocRoller_gemm"),
        ("suites-2025-09.jsonl.gz", "client/rocroller-gemm"),
    ] {
        let Some(path) = recorded(&format!("rrperf/{file}")) else {
            return;
        };
        let lines = std::io::BufReader::new(flate2::read::GzDecoder::new(
            std::fs::File::open(path).unwrap(),
        ))
        .lines();
        let entries =
            lines.map(|line| serde_json::from_str::<serde_json::Value>(&line.unwrap()).unwrap());
        let commands: std::collections::BTreeSet<Vec<String>> = entries
            .filter(|entry| entry["kind"] == "GEMMRun")
            .map(|entry| serde_json::from_value::<Vec<String>>(entry["argv"].clone()).unwrap())
            .map(|argv| {
                argv.into_iter()
                    .filter(|word| !word.starts_with("--yaml"))
                    .collect()
            })
            .collect();
        let fields = |argv: &Vec<String>| {
            argv[1..]
                .iter()
                .map(|word| word[2..].split_once('=').unwrap())
                .map(|(name, value)| (name.to_owned(), json!(value)))
                .collect()
        };
        let mut sandbox = Sandbox::new();
        sandbox.write("s.yaml", json!({"client": "rocroller", "problems": commands.iter().map(fields).collect::<Vec<serde_json::Map<_, _>>>()}).to_string());
        sandbox.standin("rocroller-gemm", &format!("build/{program}"));
        sandbox.set(
            "STANDIN_DIALECT",
            if program.starts_with("bin") {
                "flat"
            } else {
                "typed"
            },
        );
        let items = sandbox
            .ok("ls --suite s.yaml --build_dir build --format json")
            .json()["items"]
            .clone();
        assert!(commands.len() > 200);
        for (item, command) in items.as_array().unwrap().iter().zip(&commands) {
            assert_eq!(
                item["argv"].as_array().unwrap()[..command.len()],
                json!(command).as_array().unwrap()[..]
            );
        }
    }
}
