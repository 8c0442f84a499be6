//! The commands that a run would start, for `--dry_run` and `ls`.

use super::{Task, Work};
use crate::client::Launch;
use crate::process::Job;
use crate::store::Place;
use crate::suite::Recipe;
use crate::{files, text};
use std::path::Path;

pub(super) fn shell_line(job: &Job) -> String {
    let change_dir = job
        .dir
        .as_ref()
        .map(|dir| format!("cd {} && ", text::shell_join([files::word(dir)])));
    format!("{}{}", change_dir.unwrap_or_default(), job.command_line())
}

impl Work {
    /// The client's arguments as rrperf would list them, or why the client cannot run the item.
    pub fn listed_argv(&self, position: usize) -> Result<Vec<String>, String> {
        let task = &self.tasks[position];
        match &task.item.recipe {
            Recipe::Tensile(selection) if !selection.entry_argv.is_empty() => {
                Ok(selection.entry_argv.clone())
            }
            _ => {
                let output = format!("$RUN/gemm-{position:06}");
                let launch = Launch {
                    output: Path::new(&output),
                    check: task.item.wants_check(),
                    one_call: false,
                    device: None,
                };
                self.job(task, launch)
                    .map(|job| job.argv)
                    .map_err(|failure| failure.message)
            }
        }
    }

    /// Each step of a task as a line of shell, under a comment that names it.
    pub fn steps(&self, task: &Task, place: &Place) -> Vec<String> {
        let mut lines = vec![format!(
            "# {}: {}",
            place.name(),
            text::one_line(&task.item.subject.name)
        )];
        let output = place.dir.join("timing_0");
        let launch = Launch {
            output: &output,
            check: task.item.wants_check(),
            one_call: false,
            device: None,
        };
        let placed = |launch| {
            let mut job = self.job(task, launch)?;
            job.env.extend(
                task.devices
                    .first()
                    .iter()
                    .flat_map(|device| device.placement.clone()),
            );
            Ok::<_, crate::record::Failure>(job)
        };
        let job = match placed(launch) {
            Ok(job) => job,
            Err(failure) => {
                return [
                    lines,
                    vec![format!(
                        "# {}: {}",
                        failure.status.name(),
                        text::one_line(&failure.message)
                    )],
                ]
                .concat();
            }
        };
        lines.extend(task.client.build_command(&task.item).map(text::shell_join));
        let processes = self.timing_processes(task);
        lines.extend((processes > 0).then(|| {
            format!(
                "{}  # {}",
                shell_line(&job),
                text::count(processes, "process")
            )
        }));
        let output = place.dir.join("profiled");
        let launch = Launch {
            output: &output,
            check: launch.check && processes == 0,
            one_call: self.wants_one_call(task),
            device: None,
        };
        if let (Some(tool), Some(device), Ok(job)) =
            (&task.tool, task.devices.first(), placed(launch))
        {
            lines.extend(
                tool.commands(self.target(task, job, place, device))
                    .iter()
                    .map(shell_line),
            );
        }
        lines
    }
}
