//! Credentials reach the client, and nothing that gemmprof writes or prints.

use crate::support::*;

/// Every secret in these tests starts so.
const MARK: &str = "hush";
/// Keeps what it was given in `got`, and prints it on both streams as well.
const ECHO: &str = r#"echo "$* $HF_TOKEN $WANDB_API_KEY $MY_PASSWORD" | xargs | tee -a got /dev/stderr
    printf 'gemm\t1000\n' >> ${STANDIN_KERNELS:-/dev/null}; echo took 1000 us"#;

#[track_caller]
fn assert_hidden(sandbox: &Sandbox, ran: &Ran) {
    let printed = format!("{}{}", ran.stdout, ran.stderr);
    assert!(!printed.contains(MARK), "{printed}");
    let found = sandbox.shell(&format!("mkdir -p out; ! grep -r {MARK} out"));
    assert_eq!(found.stdout, "");
}

fn got(sandbox: &Sandbox) -> Vec<String> {
    let mut lines = sandbox.lines("got");
    lines.sort();
    lines.dedup();
    sandbox.write("got", "");
    lines
}

#[test]
fn each_side_of_an_ab_gets_its_own_and_the_directory_holds_none() {
    let mut sandbox = Sandbox::new();
    sandbox.client("1", ECHO);
    sandbox.shell("echo 'env: {WANDB_API_KEY: hush-suite}' >> suite.yaml");
    sandbox.set("MY_PASSWORD", "hush-inherited");
    let ab = "ab --suite suite.yaml --baseline_env HF_TOKEN=hush-old --candidate-env=HF_TOKEN=hush-new --output_dir out";
    for flags in ["--dry_run", "--format json"] {
        assert_hidden(&sandbox, &sandbox.ok(&format!("{ab} {flags}")));
    }
    assert_eq!(
        got(&sandbox),
        ["new", "old"].map(|side| format!("1 hush-{side} hush-suite hush-inherited"))
    );
    contains(
        &sandbox.read("out/baseline/data_00/client.log"),
        "1 %secret:HF_TOKEN% %secret:WANDB_API_KEY% %secret:MY_PASSWORD%",
    );
    sandbox.shell("! out/candidate/data_00/repeat.sh; HF_TOKEN=a WANDB_API_KEY=b out/candidate/data_00/repeat.sh");
    assert_eq!(got(&sandbox), ["1 a b hush-inherited"]);
    let stopped = sandbox.run(&format!("{ab} --time_budget 0.000001"));
    assert_hidden(&sandbox, &stopped);
    stopped.says(r#"HF_TOKEN="${HF_TOKEN:?}" --candidate-env=HF_TOKEN="${HF_TOKEN_2:?}""#);
}

#[test]
fn one_that_a_template_copies_is_hidden_there_too_even_from_a_failure() {
    let sandbox = Sandbox::with(&["rocprof-compute", "rocminfo"]);
    sandbox.script("client", &format!("{ECHO}; [[ $1 == 1 ]]"));
    let long = "x".repeat(60);
    sandbox.write(
        "suite.yaml",
        format!(
            "command: [./client, '{{step}}', {long}, '{{word}}']\nenv: {{HF_TOKEN: '{{word}}'}}\nargs: [--api-key, hush-flag]
problems: [{{step: [1, 2], word: hush-a-rather-long-one}}]"
        ),
    );
    assert_hidden(&sandbox, &sandbox.ok("ls --suite suite.yaml --format json"));
    let ran = sandbox.run("profile --suite suite.yaml --output_dir out");
    assert_hidden(&sandbox, &ran);
    assert_eq!(sandbox.statuses("out"), "ok failed");
    let rest = "hush-a-rather-long-one --api-key hush-flag hush-a-rather-long-one";
    assert_eq!(got(&sandbox), [1, 2].map(|n| format!("{n} {long} {rest}")));
}

#[test]
fn one_in_the_command_line_reaches_a_slurm_task_through_its_environment() {
    let sandbox = Sandbox::new();
    sandbox.script("client", ECHO);
    sandbox.script(
        "bin/sbatch",
        r#"SLURM_ARRAY_TASK_ID=0 "${@: -1}" >> out/slurm/task.log 2>&1; echo 7"#,
    );
    let command = r#"--output_dir out -- env 'MY_PASSWORD=hush now' sh -c 'HF_TOKEN=hush-inner ./client "it is"'"#;
    for flags in ["--dry_run", ""] {
        let ran = sandbox.ok(&format!("run --slurm 1 {flags} {command}"));
        assert_hidden(&sandbox, &ran);
    }
    assert_eq!(sandbox.statuses("out"), "ok");
    assert_eq!(got(&sandbox), ["it is hush-inner hush now"]);
}

#[test]
fn one_in_a_build_command_stays_out_of_a_bisection() {
    let sandbox = crate::bisect::repository(&["100", "120"]);
    let build = "export GH_TOKEN=hush-build; printenv GH_TOKEN | tee $STANDIN_LOG; sh build";
    let ran = sandbox.ok(&format!(
        "bisect --repo repo --good c0 --bad c1 --build '{build}' --suite suite.yaml --output_dir out"
    ));
    assert_hidden(&sandbox, &ran);
    assert_eq!(sandbox.lines("calls"), ["hush-build"]);
}

#[test]
fn a_new_value_is_measured_again_and_is_the_same_item() {
    let sandbox = Sandbox::new();
    sandbox.script("client", ECHO);
    for (value, measured) in [("secret", 1), ("secret", 0), ("hush-2", 1)] {
        sandbox.suite("1");
        sandbox.shell(&format!("echo 'env: {{HF_TOKEN: {value}}}' >> suite.yaml"));
        sandbox.ok("run --suite suite.yaml --output_dir out --resume");
        assert_eq!(got(&sandbox), vec![format!("1 {value}"); measured]);
        assert_eq!(sandbox.statuses("out"), "ok");
    }
}

#[test]
fn a_run_that_was_stored_with_its_secret_pairs_with_a_new_one_and_passes_it_no_further() {
    let sandbox = Sandbox::new();
    sandbox.script("client", ECHO);
    let suite = "command: [./client, '{tile}']\nenv: {HF_TOKEN: hush-1}\nproblems: [{M: 1, N: 1, K: 1, tile: [1, 2]}]";
    sandbox.write("suite.yaml", suite);
    sandbox.ok("run --suite suite.yaml --output_dir new");
    sandbox.shell("cp -r new old; sed -i 's/%secret:HF_TOKEN%/hush-0/g' old/*/*.json");
    let ran = sandbox.ok("compare old new --output_dir out --format json");
    assert_hidden(&sandbox, &ran);
    assert_eq!(ran.json()["matched"], 2);
}

#[test]
fn one_within_an_address_is_hidden_wherever_the_address_stands() {
    let mut sandbox = crate::bisect::repository(&["100", "100"]);
    sandbox.set("HIP_MIRRORS", "a b https://me:hush-inherited@a.invalid");
    sandbox.write(
        "suite.yaml",
        "command: [sh, -c, 'echo {source} $REPO $HIP_MIRRORS ftp://me:hush-command@a.invalid | tee -a $STANDIN_LOG; ./client 1']
time: {pattern: 'took (\\S+) us', unit: us}
env: {REPO: 'https://hush-0123456789abcdef@a.invalid'}
problems: [{M: 1, N: 1, K: 1, source: 'from https://me:hush-field@a.invalid'}]",
    );
    let build = "echo git+https://me:hush-build@a.invalid/x | tee $STANDIN_LOG | cut -d: -f3 | cut -d@ -f1; sh build";
    let ran = sandbox.ok(&format!(
        "ab --repo repo --baseline c0 --build '{build}' --suite suite.yaml --output_dir out"
    ));
    assert_hidden(&sandbox, &ran);
    let calls = sandbox.read("calls");
    for credential in [
        "build@",
        "command@",
        "field@",
        "0123456789abcdef@",
        "inherited@",
    ] {
        contains(&calls, &format!("hush-{credential}a.invalid"));
    }
}
