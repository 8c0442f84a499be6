//! All that one side holds of one subject, over all its directories.

use super::pairing;
use crate::record::{Row, Run, Status, Subject};
use crate::stats;

#[derive(Clone)]
pub struct Entry<'a> {
    pub subject: &'a Subject,
    pub rows: Vec<&'a Row>,
}

/// A run's repeats of a subject are pooled, and then the runs with one another. A retuned solution is not.
pub(super) fn pool(runs: &[Run]) -> Vec<Entry<'_>> {
    let mut entries: Vec<Entry> = Vec::new();
    for run in runs {
        let mut own: indexmap::IndexMap<_, Entry> = indexmap::IndexMap::new();
        for row in &run.rows {
            let subject = &row.measurement.subject;
            own.entry((pairing::family(subject), &subject.fields))
                .or_insert(Entry {
                    subject,
                    rows: Vec::new(),
                })
                .rows
                .push(row);
        }
        let mut own: Vec<Entry> = own.into_values().collect();
        for (known, new) in pairing::pair_alike(&subjects(&entries), &subjects(&own)) {
            entries[known].rows.append(&mut own[new].rows);
        }
        entries.extend(own.into_iter().filter(|entry| !entry.rows.is_empty()));
    }
    entries
}

pub(super) fn subjects<'a>(entries: &[Entry<'a>]) -> Vec<&'a Subject> {
    entries.iter().map(|entry| entry.subject).collect()
}

impl<'a> Entry<'a> {
    /// The rows whose times count: the undisturbed ones, if there are any.
    pub fn timed(&self) -> Vec<&'a Row> {
        let mut rows = self.rows.clone();
        rows.retain(|row| row.measurement.trusted_time_ns().is_some());
        if rows.iter().any(|row| row.disturbance().is_none()) {
            rows.retain(|row| row.disturbance().is_none());
        }
        rows
    }

    pub fn medians(&self) -> Vec<f64> {
        self.timed()
            .iter()
            .flat_map(|row| row.measurement.medians())
            .collect()
    }

    pub fn time_ns(&self) -> Option<f64> {
        stats::median(&self.medians())
    }

    /// The worst row that gave no result.
    pub fn failure(&self) -> Option<&'a Row> {
        self.rows
            .iter()
            .copied()
            .filter(|row| !matches!(row.status(), Status::Ok | Status::Partial))
            .max_by_key(|row| row.status())
    }

    /// The row that stands for it: the last with a profile, else the last with a time, else the last.
    pub fn representative(&self) -> &'a Row {
        let rank = |row: &&Row| {
            (
                row.measurement.profile.get("kernel_time_ns").is_some(),
                row.measurement.trusted_time_ns().is_some(),
            )
        };
        self.rows
            .iter()
            .copied()
            .max_by_key(rank)
            .expect("an entry has a row")
    }

    pub fn status(&self) -> Status {
        self.failure()
            .unwrap_or_else(|| self.representative())
            .status()
    }
}
