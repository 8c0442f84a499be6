//! What the results in a run directory are still worth to `--resume`.

use crate::plan::{Task, Work};
use model::error::{Error, Result};
use model::record::{Experiment, ItemResult, Plan, Status, Time};
use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;
use store::Directory;
use system::process;

#[derive(Clone, Copy, PartialEq)]
enum Stored {
    /// It has no result, or only one that another attempt may better.
    Due,
    /// It has a result under its fingerprint, but a file that the result lists has changed.
    Stale,
    Kept(Status),
}

impl Work {
    /// Stores the plan, which withdraws the results in the directory that have gone stale.
    pub fn record(&self, directory: &Directory, experiment: Option<Experiment>) -> Result<()> {
        let mut plan = self.plan.clone();
        let keys = self.tasks.iter().map(|task| &task.admitted.item.key);
        let stored: HashMap<_, _> = keys
            .zip(Stored::of_each(&self.tasks, directory.absolute())?)
            .collect();
        for item in &mut plan.items {
            item.stale = stored.get(&item.key) == Some(&Stored::Stale);
        }
        // A stop may have cut the search for files short, which is no reason to give up a night's results.
        if process::stopped().is_some() && plan.items.iter().any(|item| item.stale) {
            return Err(Error::Stopped);
        }
        directory.add_plan(&Plan {
            created: chrono::Utc::now(),
            experiment,
            ..plan
        })
    }

    /// For each task, the status of a result in `dir` that `--resume` keeps.
    pub fn already_done(&self, dir: &Path) -> Result<Vec<Option<Status>>> {
        if !self.options.resume {
            return Ok(vec![None; self.tasks.len()]);
        }
        let kept = |stored| match stored {
            Stored::Kept(status) => Some(status),
            Stored::Due | Stored::Stale => None,
        };
        let stored = Stored::of_each(&self.tasks, dir)?;
        Ok(stored.into_iter().map(kept).collect())
    }
}

impl Stored {
    pub fn of_each(tasks: &[Task], dir: &Path) -> Result<Vec<Self>> {
        let attempts = store::results(dir)?;
        let mut by_fingerprint: HashMap<&str, Vec<&ItemResult>> = HashMap::new();
        let mut last_measured = Time::default();
        for result in attempts.iter().map(|attempt| &attempt.result) {
            let same = by_fingerprint.entry(&result.fingerprint).or_default();
            same.push(result);
            let took = Duration::try_from_secs_f64(result.seconds.min(1e9)).unwrap_or_default();
            last_measured = last_measured.max(result.started + took);
        }
        let stored = |task: &Task| match by_fingerprint.get(task.fingerprint.as_str()) {
            Some(results) => Self::of(task, results, last_measured),
            None => Self::Due,
        };
        Ok(tasks.iter().map(stored).collect())
    }

    /// `results` are those under the task's fingerprint, oldest first.
    fn of(task: &Task, results: &[&ItemResult], last_measured: Time) -> Self {
        let Some(latest) = results.last() else {
            return Self::Due;
        };
        let footprint = &task.makeup.footprint;
        let has_its_files = |result: &ItemResult| footprint.still_has(&result.files, last_measured);
        let is_on_its_model = |result: &ItemResult| {
            let mut devices = task.devices.iter();
            devices.any(|device| device.name() == result.device.name())
        };
        // The same program may well answer rightly next time, which would only hide that it can be wrong.
        let is_still_wrong = |result: &&ItemResult| {
            result.status == Status::Incorrect && is_on_its_model(result) && has_its_files(result)
        };
        if !has_its_files(latest) {
            Self::Stale
        } else if results.iter().any(is_still_wrong) {
            Self::Kept(Status::Incorrect)
        } else if latest.status.is_settled() && is_on_its_model(latest) {
            Self::Kept(latest.status)
        } else {
            Self::Due
        }
    }
}
