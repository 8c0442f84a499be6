//! The search for the first slow commit.

use crate::support::*;
use serde_json::{Value, json};

/// Commits tagged c0, c1, …, whose clients take these times, or do not build.
pub fn repository(times: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.suite("1, 2");
    sandbox.shell("git init -q repo");
    let root = sandbox.root.display();
    for (number, time) in times.iter().enumerate() {
        let rest = match *time {
            "fail" => "echo does not compile; exit 2".into(),
            _ => format!(
                "printf '#!/bin/sh\\n[ $1 = 1 ] && echo took {time} us || echo took 50 us\\n' > client; chmod +x client"
            ),
        };
        sandbox.write(
            "repo/build",
            format!(
                "echo c{number} >> {root}/built; [ -e {root}/hang-c{number} ] && echo > {root}/hung && sleep 60\n{rest}"
            ),
        );
        sandbox.shell(&format!(
            "cd repo; git add build; git -c user.name=t -c user.email=t@t commit -qm c{number}; git tag c{number}"
        ));
    }
    sandbox
}

const BISECT: &str =
    "bisect --repo repo --good c0 --bad HEAD --build 'sh build' --suite suite.yaml --format json";

fn hashes(sandbox: &Sandbox, tags: &str) -> Value {
    sandbox
        .shell(&format!("git -C repo rev-parse {tags}"))
        .stdout
        .lines()
        .collect()
}

#[test]
fn it_steps_round_a_commit_that_does_not_build() {
    let sandbox = repository(&[
        "100", "100", "100", "fail", "fail", "100", "110", "110", "110",
    ]);
    let found = sandbox.ok(BISECT).json();
    assert_eq!(
        (&found["first_bad"], &found["confirmation"]["against"]),
        (&hashes(&sandbox, "c6")[0], &hashes(&sandbox, "c5")[0])
    );
    assert_eq!(
        (
            found["targets"].as_array().unwrap().len(),
            sandbox.list("repo"),
            sandbox.list("tmp").len()
        ),
        (1, vec![".git".into(), "build".into()], 0)
    );
}

#[test]
fn where_it_cannot_tell_it_does_not_guess() {
    let sandbox = repository(&["100", "100", "fail", "110", "110"]);
    let found = sandbox.ok(BISECT).json();
    assert_eq!(
        (&found["first_bad"], &found["remaining"]),
        (&json!(null), &hashes(&sandbox, "c2 c3"))
    );
    let sandbox = repository(&["100", "120", "100"]);
    assert!(sandbox.ok(BISECT).says("nothing to search for").json()["first_bad"].is_null());
    assert_eq!(sandbox.lines("built"), ["c0", "c2"]);
    sandbox
        .run(&BISECT.replace("c0 --bad HEAD", "c2 --bad c0"))
        .exits(2)
        .says("ancestor");
    let gradual = repository(&["1000", "1006", "1012", "1018"]);
    assert!(gradual.ok(BISECT).json()["first_bad"].is_null());
}

#[test]
fn it_resumes_after_an_interruption() {
    let sandbox = repository(&["100", "100", "100", "110", "110"]);
    sandbox.write("hang-c3", "");
    let child = sandbox.spawn(BISECT);
    sandbox.wait_for("hung");
    signal(&child, "INT");
    Ran::of(child).exits(130).says("--resume");
    sandbox.shell("rm hang-c3 built");
    assert_eq!(
        sandbox.ok(&format!("{BISECT} --resume")).json()["first_bad"],
        hashes(&sandbox, "c3")[0]
    );
    assert!(!sandbox.lines("built").contains(&"c4".into()) && sandbox.list("results").len() == 1);
}
