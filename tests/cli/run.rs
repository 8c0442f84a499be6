//! The main job on real CPU kernels, and the run directory.

use crate::support::*;

#[test]
fn smoke_is_timed_checked_and_profiled() {
    let sandbox = Sandbox::new();
    sandbox
        .ok("profile --suite smoke --output-dir out --repeats 1 --no_guard")
        .says("on the CPU")
        .says("6 problems: 6 ok");
    for (number, item) in sandbox.items("out").iter().enumerate() {
        assert_eq!(
            (&item["dir"], &item["checked"]),
            (&format!("data_0{number}").into(), &true.into())
        );
        let flops: f64 = ["M", "N", "K", "batch"]
            .iter()
            .map(|size| item["problem"][size].as_f64().unwrap())
            .product();
        near(
            &item["tflops"],
            2.0 * flops / item["time_ns"].as_f64().unwrap() / 1e3,
            1e-9,
        );
        assert!(
            ["cpu_time_ns", "max_rss_bytes", "achieved_gflops"]
                .iter()
                .all(|key| item["metrics"][key].as_f64() > Some(0.0))
        );
        assert!(
            sandbox
                .read(&format!("out/results_0{number}.txt"))
                .starts_with(item["name"].as_str().unwrap())
        );
    }
    assert!(
        [
            "summary.csv",
            "report.md",
            "report.html",
            "junit.xml",
            "data_00/profile_00"
        ]
        .iter()
        .all(|file| sandbox.has(&format!("out/{file}")))
    );
    assert_eq!(
        sandbox.ok("analyze out --format json").json()["kernels"]
            .as_array()
            .unwrap()
            .len(),
        6
    );
    sandbox
        .shell("sh out/data_00/repeat.sh")
        .says("\"status\":\"ok\"");
}

#[test]
fn the_built_in_kernel_is_right_in_every_layout_and_type() {
    let sandbox = Sandbox::new();
    let sweep = "{M: 33, N: 17, K: 65, batch: [1, 3], trans_A: [N, T], trans_B: [N, T], type: [half, float, double], alpha: -1.5, beta: 0.25, numWarmUp: 0, numInner: 1}";
    sandbox.write(
        "s.yaml",
        format!(
            "problems: [{sweep}, {{M: 8, N: 8, K: 8, type: tf32}}, {{M: 900000, N: 900000, K: 8}}]"
        ),
    );
    sandbox
        .ok("run --suite s.yaml --output_dir out --repeats 1 --no_guard")
        .says("24 ok, 2 unsupported")
        .says("memory");
    assert!(
        sandbox.items("out")[..24]
            .iter()
            .all(|item| item["checked"] == true)
    );
    sandbox
        .run("run --suite s.yaml --filter type=tf32")
        .exits(3)
        .says("nothing was measured");
}

#[test]
fn large_float_problems_are_right_at_every_edge_of_a_block() {
    let sandbox = Sandbox::new();
    let sweep = "M: [263, 1035], N: [385, 4099], K: [256, 515], alpha: -1.5, beta: [0, 0.25]";
    sandbox.write(
        "s.yaml",
        format!("problems: [{{{sweep}, threads: 2, numWarmUp: 0, numInner: 1}}]"),
    );
    sandbox
        .ok("run --suite s.yaml --output_dir out --repeats 1 --no_guard")
        .says("16 ok");
    assert!(
        sandbox
            .items("out")
            .iter()
            .all(|item| item["checked"] == true)
    );
}

#[test]
fn one_bad_item_gets_its_status_and_the_batch_goes_on() {
    let sandbox = Sandbox::new();
    sandbox.client("1, 2, 3, 4, 5", "case $1 in 1) echo boom >&2; exit 7;; 2) ;; 3) echo took 0 us;; 4) echo took nan us;; *) echo took 2 us; echo took 4 us;; esac");
    sandbox
        .run("run --suite suite.yaml --output_dir out")
        .exits(3)
        .says("boom");
    assert_eq!(sandbox.statuses("out"), "failed invalid invalid invalid ok");
    assert_eq!(
        column(&sandbox.items("out").into(), "time_ns"),
        "null null null null 3000.0"
    );
    contains(&sandbox.read("out/data_00/client.log"), "boom");
    contains(&sandbox.read("out/results_00.txt"), "exited with status 7");
}

#[test]
fn a_second_run_appends_and_overwrites_nothing() {
    let sandbox = Sandbox::new();
    sandbox.client("1", "echo took 5 us");
    sandbox.write("out/results_00.txt", "rrperf's");
    sandbox.write("out/data_01/notes", "mine");
    for _ in 0..2 {
        sandbox.ok("run --suite suite.yaml --output_dir out");
    }
    assert_eq!(
        (
            sandbox.read("out/results_00.txt"),
            sandbox.list("out/data_01")
        ),
        ("rrperf's".into(), vec!["notes".into()])
    );
    assert_eq!(column(&sandbox.items("out").into(), "dir"), "data_03");
    assert!(sandbox.has("out/data_02/result.json"));
}

#[test]
fn default_directories_are_dated_numbered_and_carry_the_commit() {
    let mut sandbox = Sandbox::new();
    sandbox.client("1", "echo took 5 us");
    sandbox.shell("git init -q; git add client; git -c user.name=t -c user.email=t@t commit -qm one; echo >> client");
    let commit = sandbox.shell("git rev-parse HEAD").stdout;
    sandbox
        .set("ROCROLLER_LOG", "1")
        .set("MY_PASSWORD", "hunter2")
        .set("ROCM_API_TOKEN", "hunter2");
    sandbox.ok("run --suite suite.yaml");
    sandbox.ok("run --suite suite.yaml");
    std::fs::remove_dir_all(sandbox.path("results").join(&sandbox.list("results")[0])).unwrap();
    let provenance =
        sandbox.ok("run --suite suite.yaml --format json").json()["provenance"].clone();
    let suffixes: Vec<_> = sandbox
        .list("results")
        .iter()
        .map(|name| name[11..].to_owned())
        .collect();
    assert_eq!(
        suffixes,
        ["001", "002"].map(|number| format!("{}-{number}", &commit[..8]))
    );
    assert_eq!(
        (provenance["commit"].as_str(), &provenance["dirty"]),
        (Some(commit.trim()), &true.into())
    );
    assert_eq!(provenance["env"]["ROCROLLER_LOG"], "1");
    sandbox.shell("! grep -r hunter2 results");
}

#[test]
fn what_cannot_work_is_refused_before_anything_runs() {
    let sandbox = Sandbox::new();
    sandbox.client("1", "touch ran");
    sandbox.write("file", "");
    let refusals = [
        ("run", 2, "transformer_decode"),
        ("run --suite smoek", 2, "did you mean `smoke`"),
        ("run --suite suite.yaml --filter M=2", 2, "matches none"),
        ("run --suite suite.yaml --timeout 0", 2, "above 0"),
        ("run --suite suite.yaml --shard 2/2", 2, "I from 0"),
        (
            "profile --suite suite.yaml --kernel x",
            2,
            "host profiler cannot honour --kernel",
        ),
        (
            "run --suite suite.yaml --output_dir file/out",
            4,
            "cannot write",
        ),
        (
            "run --suite suite.yaml -- ./absent",
            4,
            "no program ./absent",
        ),
        ("run --suite smoke --client rocroller", 4, "--build_dir"),
        (
            "profile --suite suite.yaml --profiler omniperf",
            4,
            "omniperf is not installed",
        ),
    ];
    for (line, code, words) in refusals {
        for extra in ["", " --dry_run"] {
            let (command, rest) = line.split_once(' ').unwrap_or((line, ""));
            sandbox
                .run(&format!("{command}{extra} {rest}"))
                .exits(code)
                .says(words);
        }
    }
    sandbox
        .ok("profile --suite suite.yaml --dry-run")
        .says("./client 1");
    assert!(!sandbox.has("ran") && !sandbox.has("results"));
}

#[test]
fn paths_may_hold_anything_and_be_links() {
    let sandbox = Sandbox::new();
    sandbox.script("büild 'x'/client", "printf '[%s]' \"$@\" \"$V\" > seen");
    sandbox.write(
        "my \"suite\".yaml",
        "command: [./client, '', 'a b', '$HOME;{M}']\nenv: {V: \"it's\"}\nproblems: [{M: 1, N: 1, K: 1}]",
    );
    sandbox.link(&sandbox.path("büild 'x'"), "link");
    sandbox.ok(
        "profile --suite 'my \"suite\".yaml' --build_dir link --output_dir \"é 'out'/../o ut\"",
    );
    assert_eq!(sandbox.read("link/seen"), "[][a b][$HOME;1][it's]");
    sandbox
        .shell("rm link/seen; sh 'o ut/data_00/repeat.sh'; cat link/seen")
        .says("[][a b][$HOME;1][it's]");
}

/// Later releases may add keys.
fn assert_holds(read: &serde_json::Value, stored: &serde_json::Value) {
    match stored {
        serde_json::Value::Object(keys) => keys
            .iter()
            .for_each(|(key, own)| assert_holds(&read[key], own)),
        serde_json::Value::Array(all) => {
            assert_eq!(read.as_array().map(Vec::len), Some(all.len()));
            all.iter()
                .enumerate()
                .for_each(|(at, own)| assert_holds(&read[at], own));
        }
        _ => assert_eq!(read, stored),
    }
}

#[test]
fn a_gpu_profile_that_version_0_1_stored_gives_the_same_summary() {
    let sandbox = Sandbox::new();
    let stored = repository("tests/fixtures/format-1/profile");
    sandbox.shell(&format!(
        "mkdir results; cp -r {} results/example",
        quoted(&stored)
    ));
    let summary = sandbox.json("results/example/summary.json");
    assert_holds(
        &sandbox.ok("report results/example --format json").json(),
        &summary,
    );
}

#[test]
fn a_stored_run_of_format_1_opens_whole() {
    let sandbox = Sandbox::new();
    sandbox.shell(&format!(
        "cp -r {0}/run old; cp -r {0}/ab ab",
        quoted(&repository("tests/fixtures/format-1"))
    ));
    let (stored, read) = (
        sandbox.items("old"),
        sandbox.ok("report old --format json").json(),
    );
    assert_eq!(
        column(&read["items"], "status"),
        "ok ok ok ok incorrect unsupported missing"
    );
    for (stored, read) in stored.iter().zip(read["items"].as_array().unwrap()) {
        stored
            .as_object()
            .unwrap()
            .iter()
            .for_each(|(key, value)| assert_eq!(&read[key], value, "{key}"));
    }
    assert_eq!(read["damage"], serde_json::json!([]));
    let verdict = |comparison: serde_json::Value| {
        ["verdict", "noise", "ci"].map(|key| comparison["rows"][0][key].clone())
    };
    assert_eq!(
        verdict(sandbox.json("ab/comparison.json")),
        verdict(sandbox.ok("report ab --format json").json())
    );
    sandbox.shell("sed -i 's/\"format\":1/\"format\":99/' old/data_00/result.json");
    sandbox.run("report old").exits(2).says("upgrade gemmprof");
}
