//! The commands that a run would start, for `--dry_run`.

use crate::client::Purpose;
use crate::plan::{Task, Work};
use crate::resume::Stored;
use model::error::Result;
use model::record::Failure;
use model::text;
use std::path::Path;
use store::Place;
use system::files;
use system::process::Job;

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
        lines.push(format!("{}  # {processes}", timed.shell_line()));
    }
    if let Some(profiling) = &task.profiling {
        let purpose = Purpose::Profile {
            check: task.samples == 0 && admitted.item.wants_check(),
            launches: profiling.launches,
        };
        let job = shown(purpose, "profiled")?;
        if task.shared_profile(profiling).is_some() {
            lines.push(format!(
                "# profiled by {}, in one pass with the rest of its group",
                profiling.tool.kind.name
            ));
        }
        let target = task.target(profiling, job, place, 0);
        lines.extend(profiling.tool.commands(target).iter().map(Job::shell_line));
    }
    Ok(lines)
}
