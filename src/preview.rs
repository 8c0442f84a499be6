//! The commands that a run would start, for `--dry_run`.

use crate::client::{Purpose, Script};
use crate::plan::{Task, Work};
use crate::resume::Stored;
use model::error::Result;
use model::record::Failure;
use model::text;
use std::path::Path;
use store::Place;
use system::files;
use system::process::Job;

pub fn shell_line(job: &Job) -> String {
    match &job.dir {
        Some(dir) => format!(
            "cd {} && {}",
            text::shell_join([files::word(dir)]),
            job.command_line()
        ),
        None => job.command_line(),
    }
}

/// Each step of a run into `dir` as a line of shell, under a comment that names its item.
pub fn steps(work: &Work, dir: &Path) -> Result<Vec<String>> {
    let dir = files::absolute(dir);
    let (mut for_suites, mut for_configs) = (free_places(&dir, false), free_places(&dir, true));
    let mut lines = Vec::new();
    for (task, stored) in work.tasks.iter().zip(work.stored(&dir)?) {
        let name = text::one_line(&task.subject().name);
        if matches!(stored, Stored::Kept(_)) {
            lines.push(format!("# already done: {name}"));
            continue;
        }
        let places = if task.admitted.from_config {
            &mut for_configs
        } else {
            &mut for_suites
        };
        let place = places.next().expect("the numbers do not end");
        lines.push(format!("# {}: {name}", place.name()));
        match commands(task, &place) {
            Ok(commands) => lines.extend(commands),
            Err(Failure {
                status, message, ..
            }) => {
                lines.push(format!("# {}: {}", status.name(), text::one_line(&message)));
            }
        }
    }
    Ok(lines)
}

fn free_places(dir: &Path, for_config: bool) -> impl Iterator<Item = Place> {
    (0..)
        .map(move |number| Place::new(dir, for_config, number))
        .filter(|place| !place.dir.exists() && !place.analysis().exists())
}

fn commands(task: &Task, place: &Place) -> Result<Vec<String>, Failure> {
    let admitted = &task.admitted;
    let shown = |purpose, output: &str| -> Result<Job, Failure> {
        let mut job = admitted.show(purpose, &place.dir.join(output))?;
        job.env.extend(task.devices[0].placement.clone());
        Ok(job)
    };
    let timed = shown(Purpose::first_for(&admitted.item), "timing_0")?;
    let mut lines = Vec::new();
    if let Some(builder) = admitted.client.builder() {
        lines.push(text::shell_join(builder.build_command(&admitted.item)));
    }
    if task.samples > 0 {
        let processes = text::count(task.samples, "process");
        lines.push(format!("{}  # {processes}", shell_line(&timed)));
    }
    if let Some(profiling) = &task.profiling {
        let purpose = Purpose::Profile {
            check: task.samples == 0 && admitted.item.wants_check(),
            launches: profiling.launches,
        };
        let mut job = shown(purpose, "profiled")?;
        if let Some(client) = task.shared_profile(profiling) {
            lines.push(format!(
                "# profiled by {}, in one pass with the rest of its group",
                profiling.tool.kind.name
            ));
            job = Script::job(client, &place.dir, &job.env);
        }
        let target = task.target(profiling, job, place, 0);
        lines.extend(profiling.tool.commands(target).iter().map(shell_line));
    }
    Ok(lines)
}
