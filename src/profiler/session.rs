//! Takes one profile with any tool: a safe place to write, a wrapper if need be, then each pass.

use super::{Target, Tool, Yield};
use model::error::{Error, Result};
use model::record::{Failure, Halt, Status, Step};
use model::text;
use std::path::{Path, PathBuf};
use system::files;
use system::process::{self, Capture, End, Job, Outcome, Scratch};

const WRAPPER: &str = "profiled.sh";
const STATUSES: &str = "profiled.status";
/// Starts the shell without the profiler's libraries, and keeps their names for the client.
const SHELL_WITHOUT_PRELOAD: &str =
    "/usr/bin/env -S GEMMPROF_PRELOAD=${LD_PRELOAD} LD_PRELOAD= /bin/sh";

pub struct Session<'a> {
    tool: &'a Tool,
    target: Target<'a>,
    client: Job,
    /// Where the profile belongs, while it is taken at a path that the tool can be trusted with.
    home: Option<(PathBuf, Scratch)>,
}

/// What the passes left behind.
pub struct Collected {
    /// Of the last pass.
    pub outcome: Outcome,
    pub dir: PathBuf,
    pub lost_passes: Vec<String>,
}

impl Tool {
    /// The commands that a profile would run.
    pub fn commands(&self, mut target: Target) -> Vec<Job> {
        self.wrap(&mut target);
        self.profiler.passes(&target)
    }

    fn wrap(&self, target: &mut Target) {
        if self.kind.needs_wrapper && !target.job.argv.is_empty() {
            target.job.argv = vec![files::word(target.dir.with_file_name(WRAPPER))];
        }
    }
}

impl<'a> Session<'a> {
    pub fn new(tool: &'a Tool, mut target: Target<'a>) -> Result<Self> {
        let mut home = None;
        if tool.kind.yields != Yield::Usage && !files::is_plain(&target.dir) {
            let scratch = Scratch::new("profile")?;
            let stage = scratch.path().join(files::name(&target.dir));
            home = Some((std::mem::replace(&mut target.dir, stage), scratch));
        }
        let client = target.job.clone();
        tool.wrap(&mut target);
        Ok(Self {
            tool,
            target,
            client,
            home,
        })
    }

    /// `judge` says whether the client succeeded in a pass.
    pub fn collect(&self, judge: &dyn Fn(&Outcome) -> Step<()>) -> Step<Collected> {
        let Self { tool, target, .. } = self;
        let statuses = target.dir.with_file_name(STATUSES);
        if self.client.argv != target.job.argv {
            // A pass for a whole group may have failed in this directory.
            let _ = std::fs::remove_file(target.dir.with_file_name(WRAPPER));
            let _ = std::fs::remove_file(&statuses);
            files::write_new(
                &target.dir.with_file_name(WRAPPER),
                &self.wrapper(&files::word(&statuses)),
                0o777,
            )?;
        }
        tool.profiler.prepare(target)?;
        let mut last = None;
        for mut job in tool.profiler.passes(target) {
            (job.log, job.timeout) = (Some(target.log.clone()), target.timeout);
            if tool.kind.yields != Yield::Usage {
                job.capture = Capture::All;
            }
            let outcome = process::run(&job)?;
            let recorded = files::read_text(&statuses).unwrap_or_default();
            let client_failed = recorded
                .lines()
                .filter_map(|line| line.parse().ok())
                .find(|&status| status != 0);
            match (client_failed, &outcome.end) {
                (Some(status), _) => judge(&Outcome {
                    end: End::Exited(status),
                    ..outcome.clone()
                })?,
                (None, End::Exited(0)) => judge(&outcome)?,
                (None, End::Exited(_) | End::Signalled(_)) if !tool.kind.needs_wrapper => {
                    judge(&outcome)?
                }
                _ => {}
            }
            outcome.check(tool.kind.name)?;
            last = Some(outcome);
        }
        let outcome = last.expect("every profiler has a pass");
        let explained = |halt| match halt {
            Halt::Item(failure) if failure.tail.is_empty() => {
                failure.with_tail(outcome.tail()).into()
            }
            other => other,
        };
        tool.profiler.finish(target, &outcome).map_err(explained)?;
        if tool.kind.yields == Yield::Files && files::below(&target.dir)?.is_empty() {
            return Err(
                Failure::new(Status::Failed, format!("{} wrote no file", tool.kind.name))
                    .with_tail(outcome.tail())
                    .into(),
            );
        }
        Ok(Collected {
            outcome,
            dir: target.dir.clone(),
            lost_passes: tool.profiler.lost_passes(target),
        })
    }

    /// Profiles again, between the program's own marks. If it has any, that profile takes the place of the first.
    pub fn narrow_to_marks(&self, judge: &dyn Fn(&Outcome) -> Step<()>) -> Step<()> {
        let (first, second) = (&self.target.dir, self.target.dir.with_file_name("marked"));
        let target = Target {
            dir: second.clone(),
            tries_marks: true,
            ..self.target.clone()
        };
        let remove = |dir: &Path| {
            std::fs::remove_dir_all(dir).map_err(|cause| Error::cannot_write(dir, cause))
        };
        match Session::new(self.tool, target)?.collect(judge) {
            Ok(_) => {
                remove(first)?;
                Ok(files::move_tree(&second, first)?)
            }
            // A program without marks gives the profiler no kernel.
            Err(Halt::Item(_)) => Ok(remove(&second)?),
            Err(halt) => Err(halt),
        }
    }

    pub fn report(&self, ids: &[u64]) -> Step<Option<String>> {
        self.tool.profiler.report(&self.target, ids)
    }

    /// Moves whatever was written elsewhere into the item's directory.
    pub fn close(self) -> Result<()> {
        let Some((home, scratch)) = self.home else {
            return Ok(());
        };
        let mut entries = files::entries(scratch.path())?.into_iter();
        entries.try_for_each(|entry| {
            files::move_tree(&entry, &home.with_file_name(files::name(&entry)))
        })
    }

    fn wrapper(&self, statuses: &str) -> String {
        let mut client = self.client.clone();
        // These reach the client through the profiler, which adds its own libraries to them.
        client.env.retain(|name, _| !name.starts_with("LD_"));
        let change_dir = client
            .dir
            .iter()
            .map(|dir| format!("cd {} &&\n", text::shell_join([files::word(dir)])));
        let (shell, preload) = if self.tool.profiler.breaks_bash() {
            (SHELL_WITHOUT_PRELOAD, "LD_PRELOAD=$GEMMPROF_PRELOAD ")
        } else {
            ("/bin/sh", "")
        };
        format!(
            "#!{shell}\n{}{preload}{}\nstatus=$?\necho $status >> {statuses}\nexit $status\n",
            change_dir.collect::<String>(),
            client.command_line()
        )
    }
}
