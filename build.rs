//! Gives `--version` its commit, from git or from the note that `cargo package` leaves.

use std::path::Path;
use std::process::Command;

fn git(arguments: &[&str]) -> Option<String> {
    let output = Command::new("git")
        .args(arguments)
        .output()
        .ok()
        .filter(|output| output.status.success())?;
    Some(String::from_utf8(output.stdout).ok()?.trim().to_owned())
}

fn packaged_commit() -> Option<String> {
    let note = std::fs::read_to_string(".cargo_vcs_info.json").ok()?;
    Some(note.split_once("\"sha1\"")?.1.split('"').nth(1)?.to_owned())
}

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // Without the check, sources unpacked inside another repository would take its commit.
    let own = |arguments: &[&str]| Path::new(".git").exists().then(|| git(arguments)).flatten();
    let log = own(&["rev-parse", "--git-path", "logs/HEAD"]).filter(|log| Path::new(log).exists());
    log.iter()
        .for_each(|log| println!("cargo::rerun-if-changed={log}"));
    let commit = packaged_commit().or_else(|| own(&["rev-parse", "HEAD"]));
    println!(
        "cargo::rustc-env=GEMMPROF_COMMIT={}",
        commit
            .as_deref()
            .and_then(|commit| commit.get(..10))
            .unwrap_or("unknown commit")
    );
}
