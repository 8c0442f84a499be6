//! Submits a run's shards as a Slurm job array, and a job that reports once they have ended.

use super::{Invocation, Scale};
use crate::error::{Error, Result};
use crate::process::{self, Job};
use crate::{files, text};
use std::path::Path;

/// The commands that were run, or under `dry_run` would be, each with the id of its job.
pub fn submit(
    scale: &Scale,
    shards: u32,
    dir: &Path,
    dry_run: bool,
) -> Result<[(String, String); 2]> {
    let sbatch = process::which("sbatch").map(files::word);
    let sbatch = sbatch.ok_or_else(|| {
        Error::machine("sbatch is not on PATH; submit from a Slurm login node, or use --shard")
    })?;
    let program = process::own_program()?;
    let home = dir.join("slurm");
    let option = |flag: &str, value: &Option<String>| {
        value.as_ref().map(|value| format!("--{flag}={value}"))
    };
    let shared = [
        option("partition", &scale.slurm_partition),
        option("account", &scale.slurm_account),
    ];
    let send = |name: &str, log: &str, own: Vec<String>, line: String| {
        let script = home.join(format!(
            "{name}-{}-{}.sh",
            chrono::Utc::now().format("%Y%m%dT%H%M%S"),
            std::process::id()
        ));
        let output = format!("--output={}/{log}", files::word(&home).replace('%', "%%"));
        let mut argv = text::words([
            &sbatch,
            "--parsable",
            &format!("--job-name=gemmprof-{name}"),
            &output,
            "--open-mode=append",
            "--requeue",
        ]);
        argv.extend(
            shared
                .iter()
                .flatten()
                .cloned()
                .chain(own)
                .chain([files::word(&script)]),
        );
        if dry_run {
            return Ok((
                format!("{}\n# which runs: {line}", text::shell_join(argv)),
                "JOB".into(),
            ));
        }
        files::create_dir(&home)?;
        files::write_new(&script, &format!("#!/bin/sh\nexec {line}\n"), 0o777)?;
        Ok((text::shell_join(&argv), job_id(&process::question(&argv))?))
    };
    let resources = [
        option("gpus", &scale.slurm_gpus),
        option("gres", &scale.slurm_gres),
        option("time", &scale.slurm_time),
    ];
    let array = [format!("--array=0-{}", shards - 1)]
        .into_iter()
        .chain(resources.into_iter().flatten())
        .chain(scale.sbatch_arg.clone());
    let measuring = send(
        "shards",
        "shard-%a.log",
        array.collect(),
        shard_line(&program, dir, shards),
    )?;
    let after = vec![format!("--dependency=afterany:{}", measuring.1)];
    let reporting = send(
        "report",
        "report.log",
        after,
        text::shell_join([&program, "report", "--strict", &files::word(dir)]),
    );
    let stranded = |error| {
        Error::machine(format!(
            "{error}\nThe shards were submitted as job {}, and will write the reports themselves",
            measuring.1
        ))
    };
    let reporting = reporting.map_err(stranded)?;
    Ok([measuring, reporting])
}

/// The user's own command for one shard. `--resume` is what lets a requeued task go on.
fn shard_line(program: &str, dir: &Path, shards: u32) -> String {
    let Invocation { flags, command } = Invocation::resuming(dir).without("--slurm");
    let start = text::shell_join([program.to_owned()].into_iter().chain(flags));
    format!(
        "{start} --shard \"$SLURM_ARRAY_TASK_ID/{shards}\" {}",
        text::shell_join(command)
    )
}

fn job_id(job: &Job) -> Result<String> {
    let outcome = process::run(job)?;
    // `--parsable` prints the id, then `;` and the cluster if there are several.
    let id = outcome.stdout.lines().last().and_then(|line| {
        line.split([';', ' '])
            .find(|word| word.parse::<u64>().is_ok())
    });
    let id = id.filter(|_| outcome.succeeded()).map(str::to_owned);
    id.ok_or_else(|| {
        Error::machine(format!(
            "sbatch {} and gave no job id:\n{}",
            outcome.end,
            outcome.tail()
        ))
    })
}
