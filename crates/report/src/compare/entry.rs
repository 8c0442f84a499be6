//! All that one side holds of one subject, over all its directories.

use super::pairing;
use indexmap::IndexMap;
use model::record::{Row, Run, Speed, Status, Subject};
use model::stats;

#[derive(Clone)]
pub struct Entry<'a> {
    pub subject: &'a Subject,
    pub rows: Vec<&'a Row>,
    /// How often the application calls it, where its suite says.
    pub calls: Option<u64>,
}

/// Pools equal subjects, within each run and then across the runs. A solution that was retuned stays apart.
pub(super) fn pool(runs: &[Run]) -> Vec<Entry<'_>> {
    let mut entries: Vec<Entry> = Vec::new();
    for run in runs {
        let mut own = entries_of(run);
        if entries.is_empty() {
            entries = own;
            continue;
        }
        for (known, new) in pairing::pair_alike(&subjects(&entries), &subjects(&own)) {
            let (known, new) = (&mut entries[known], &mut own[new]);
            known.rows.append(&mut new.rows);
            known.calls = known.calls.or(new.calls);
        }
        entries.extend(own.into_iter().filter(|entry| !entry.rows.is_empty()));
    }
    entries
}

fn entries_of(run: &Run) -> Vec<Entry<'_>> {
    let mut entries: IndexMap<_, Entry> = IndexMap::new();
    for row in &run.rows {
        let subject = &row.measurement.subject;
        let identity = (pairing::family(subject), &subject.fields);
        let entry = entries.entry(identity).or_insert(Entry {
            subject,
            rows: Vec::new(),
            calls: None,
        });
        entry.rows.push(row);
        if let Some(calls) = row.weight.calls {
            entry.calls = Some(calls.saturating_add(entry.calls.unwrap_or(0)));
        }
    }
    entries.into_values().collect()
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
        let timed = self.timed().into_iter();
        timed.flat_map(|row| row.measurement.medians()).collect()
    }

    pub fn time_ns(&self) -> Option<f64> {
        stats::median(&self.medians())
    }

    pub fn speed(&self) -> Option<Speed> {
        Some(Speed {
            time_ns: self.time_ns()?,
            is_checked: self.is_checked(),
        })
    }

    /// Whether it has times, and the answer behind each was compared with a reference.
    pub fn is_checked(&self) -> bool {
        let timed = self.timed();
        !timed.is_empty() && timed.iter().all(|row| row.measurement.checked)
    }

    /// Whether it has a time whose answer was not compared with a reference.
    pub fn is_unchecked(&self) -> bool {
        self.speed().is_some_and(|speed| !speed.is_checked)
    }

    /// The worst of its rows'.
    pub fn error_multiple(&self) -> Option<f64> {
        let timed = self.timed().into_iter();
        let errors = timed.filter_map(|row| row.measurement.error_multiple);
        errors.reduce(f64::max)
    }

    /// The worst row that gave no result.
    pub fn failure(&self) -> Option<&'a Row> {
        let rows = self.rows.iter().copied();
        rows.filter(|row| !matches!(row.status(), Status::Ok | Status::Partial))
            .max_by_key(|row| row.status())
    }

    /// The row that stands for it: the last with a profile, else the last with a time, else the last.
    pub fn representative(&self) -> &'a Row {
        let rank = |row: &&Row| {
            let is_profiled = row.measurement.profile.get("kernel_time_ns").is_some();
            (is_profiled, row.measurement.trusted_time_ns().is_some())
        };
        let rows = self.rows.iter().copied();
        rows.max_by_key(rank).expect("an entry has a row")
    }

    /// The row that says most about it: its failure, if it has one.
    pub fn most_telling(&self) -> &'a Row {
        self.failure().unwrap_or_else(|| self.representative())
    }

    pub fn status(&self) -> Status {
        self.most_telling().status()
    }
}
