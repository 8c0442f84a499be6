//! What the results in a run directory are still worth to `--resume`.

use super::Task;
use crate::error::Result;
use crate::record::{ItemResult, Status, Time};
use crate::store;
use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Standing {
    /// It has no result, or only one that another attempt may better.
    Due,
    /// It has a result under its fingerprint, but a file that the result lists has changed.
    Stale,
    Kept(Status),
}

impl Standing {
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
        let standing = |task: &Task| match by_fingerprint.get(task.fingerprint.as_str()) {
            Some(results) => Self::of(task, results, last_measured),
            None => Self::Due,
        };
        Ok(tasks.iter().map(standing).collect())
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
