//! Several clients on the same problems.

use crate::support::*;

/// A run `out` of three sizes. rocRoller takes 500 us, and declines the last; the command takes 250, 1000 and 500 us.
pub fn two_clients(fields: &str) -> Sandbox {
    let sandbox = Sandbox::with(&["rocminfo"]);
    sandbox.standin("rocroller-gemm", "build/client/rocroller-gemm");
    sandbox.script(
        "build/ours",
        "case $1 in 1024) t=250;; 512) t=1000;; *) t=500;; esac; echo took $t us, right",
    );
    let head = "client: [rocroller, command]\ncommand: [./ours, '{M}']\ntime: {pattern: 'took (\\S+) us', unit: us}\ncheck: {right: right}";
    sandbox.write(
        "s.yaml",
        format!(
            "{head}\nproblems: [{{M: [1024, 512, 103], N: 1024, K: 1024, numInner: 1{fields}}}]"
        ),
    );
    sandbox.ok("run --suite s.yaml --build_dir build --output_dir out --repeats 1 --no_guard");
    sandbox
}

#[test]
fn each_problem_has_one_row_with_every_clients_time() {
    let sandbox = two_clients("");
    for (dir, metrics) in [
        (
            "00",
            r#""matrix_util_pct":40,"registers":128,"l2_hit_pct":80"#,
        ),
        (
            "03",
            r#""matrix_util_pct":80,"registers":168,"l2_hit_pct":81"#,
        ),
    ] {
        let edit = format!(r#"s/"metrics":{{}}/"metrics":{{{metrics}}}/"#);
        sandbox.shell(&format!("sed -i '{edit}' out/data_{dir}/result.json"));
    }
    let markdown = sandbox.ok("report out --format md").stdout;
    let row = |start: &str| {
        markdown
            .lines()
            .find(|line| line.starts_with(start))
            .unwrap()
    };
    let first = row("| 1024x1024x1024_float_NN |");
    for words in [
        "| 500 us, 50% of best",
        "| 250 us, 100% of best",
        "| matrix units 40% / 80%; registers 128 / 168 |",
    ] {
        contains(first, words);
    }
    contains(row("| 103x1024x1024_float_NN |"), "| unsupported | 500 us");
    let gemms = &sandbox.json("out/summary.json")["guideposts"];
    assert_eq!(
        [0, 1].map(|gemm| column(&gemms[gemm]["entries"], "speed_up")),
        ["1.0 2.0", "1.0 0.5"]
    );
    assert_eq!(column(&gemms[2]["without_time"], "status"), "unsupported");
    let html = sandbox.read("out/report.html");
    for words in [
        "Speed-up over rocroller",
        "<title>command: 2×</title>",
        "<title>command: 0.5×</title>",
    ] {
        contains(&html, words);
    }
}

#[test]
fn a_shape_that_only_the_other_client_takes_is_not_broken() {
    let sandbox = two_clients("");
    for client in ["command", "rocroller"] {
        sandbox.ok(&format!(
            "run --suite s.yaml --build_dir build --filter client={client} --output_dir {client} --repeats 1"
        ));
    }
    let found = sandbox
        .run("compare command rocroller --match problem --format json")
        .exits(1)
        .json();
    assert_eq!(
        column(&found["rows"], "verdict"),
        "slower not_comparable faster"
    );
}
