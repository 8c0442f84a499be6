//! The verdict on one pair.

use super::Entry;
use crate::record::{Row, Status};
use crate::stats::estimate::{Estimate, Finding, Noise, Rule};
use crate::text;
use serde::Serialize;

/// Worst first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Broken,
    Slower,
    Inconclusive,
    #[default]
    NotComparable,
    Same,
    Faster,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Judgement {
    pub verdict: Verdict,
    pub ratio: Option<f64>,
    /// The 90% interval of the ratio.
    pub ci: Option<[f64; 2]>,
    /// The wider interval that must exclude 1 for a change to be called.
    pub suite_ci: Option<[f64; 2]>,
    /// Where the intervals come from: `measured`, `paired`, `history` or `assumed`.
    pub noise: Option<&'static str>,
    /// For an inconclusive verdict: the processes a side that would settle it.
    pub processes_needed: Option<usize>,
    pub note: Option<String>,
}

#[derive(Clone, Copy)]
pub(super) struct Context {
    pub rule: Rule,
    pub force: bool,
    /// The sides come from one interleaved experiment.
    pub is_paired: bool,
    /// Of one night, from a history.
    pub nightly: Option<Noise>,
}

impl Verdict {
    pub const ALL: [Self; 6] = [
        Self::Broken,
        Self::Slower,
        Self::Inconclusive,
        Self::NotComparable,
        Self::Same,
        Self::Faster,
    ];

    pub fn name(self) -> &'static str {
        [
            "broken",
            "slower",
            "inconclusive",
            "not_comparable",
            "same",
            "faster",
        ][self as usize]
    }

    pub fn is_change(self) -> bool {
        matches!(self, Self::Slower | Self::Faster)
    }
}

fn describe(row: &Row) -> String {
    let error = row
        .measurement
        .error
        .as_ref()
        .map(|error| format!(": {error}"));
    format!("{}{}", row.status().name(), error.unwrap_or_default())
}

pub(super) fn judge(baseline: &Entry, candidate: &Entry, context: Context) -> Judgement {
    let without_ratio = |verdict, note: String| Judgement {
        verdict,
        note: Some(note),
        ..Judgement::default()
    };
    let (before, after) = (baseline.timed(), candidate.timed());
    let ran_before = !before.is_empty() || baseline.failure().is_none();
    match (baseline.failure(), candidate.failure()) {
        // On another device, a problem may be unsupported with nothing broken.
        (_, Some(row))
            if ran_before
                && !(row.status() == Status::Unsupported
                    && !context.force
                    && differ_in_device(&baseline.rows, &[row])) =>
        {
            return without_ratio(Verdict::Broken, format!("candidate {}", describe(row)));
        }
        (_, Some(row)) => {
            let note = format!(
                "baseline {}, candidate {}",
                baseline.status().name(),
                describe(row)
            );
            return without_ratio(Verdict::NotComparable, note);
        }
        (Some(row), _) if before.is_empty() => {
            return without_ratio(
                Verdict::NotComparable,
                format!("baseline {}", describe(row)),
            );
        }
        _ if before.is_empty() || after.is_empty() => {
            return without_ratio(
                Verdict::NotComparable,
                "a side was profiled but not timed".into(),
            );
        }
        _ => {}
    }
    let mismatch = mismatch(&[&before[..], &after[..]].concat());
    if let Some((difference, true)) = mismatch.as_ref().filter(|_| !context.force) {
        return without_ratio(
            Verdict::NotComparable,
            format!("{difference}; --force compares them anyway"),
        );
    }
    let (estimate, noise) = estimate(baseline, candidate, context);
    let finding = estimate.finding(context.rule);
    let disturbance = before
        .iter()
        .chain(&after)
        .find_map(|row| row.disturbance());
    let verdict = match finding {
        Finding::Unclear => Verdict::Inconclusive,
        _ if disturbance.is_some() => Verdict::Inconclusive,
        Finding::Slower => Verdict::Slower,
        Finding::Faster => Verdict::Faster,
        Finding::Same => Verdict::Same,
    };
    let processes_needed =
        (finding == Finding::Unclear).then(|| estimate.processes_to_settle(context.rule));
    let notes = [
        disturbance.map(|reason| format!("disturbed ({reason}); measure again")),
        processes_needed
            .filter(|_| disturbance.is_none())
            .map(|count| {
                format!(
                    "about {} a side would settle it",
                    text::count(count, "process")
                )
            }),
        mismatch.map(|(difference, _)| difference),
    ];
    Judgement {
        verdict,
        ratio: Some(estimate.ratio()),
        ci: Some(estimate.interval()),
        suite_ci: Some(estimate.suite_interval(context.rule)),
        noise: Some(noise),
        processes_needed,
        note: notes
            .into_iter()
            .flatten()
            .reduce(|all, note| format!("{all}; {note}")),
    }
}

fn differ_in_device(a: &[&Row], b: &[&Row]) -> bool {
    a.iter().any(|one| {
        b.iter()
            .any(|other| one.device().differs_from(other.device()))
    })
}

/// How the rows were measured differently, and whether that forbids a verdict.
fn mismatch(rows: &[&Row]) -> Option<(String, bool)> {
    let differences = |(a, b): (&&Row, &&Row)| {
        let (one, other) = (&a.measurement.timing, &b.measurement.timing);
        // No two clients fill or time alike, and whoever pairs across them knows that.
        let same_client = a.measurement.subject.client == b.measurement.subject.client;
        let (sources, inits) = (
            [&one.source, &other.source],
            one.init.as_ref().zip(other.init.as_ref()),
        );
        if a.device().differs_from(b.device()) {
            let [a, b] = [a, b].map(|row| row.device());
            let [a, b] = if a.name() == b.name() {
                [a, b].map(|device| {
                    format!(
                        "{} {}",
                        device.name(),
                        device
                            .chip
                            .as_deref()
                            .or(device.arch.as_deref())
                            .unwrap_or_default()
                    )
                })
            } else {
                [a, b].map(|device| device.name().to_owned())
            };
            Some((format!("measured on {a} and on {b}"), true))
        } else if sources[0] != sources[1] && sources.iter().all(|source| !source.is_empty()) {
            Some((
                format!("timed by {} and by {}", sources[0], sources[1]),
                same_client || sources.iter().any(|source| *source == "wall"),
            ))
        } else {
            inits
                .filter(|(a, b)| a != b)
                .map(|(a, b)| (format!("inputs filled as {a} and as {b}"), same_client))
        }
    };
    let all_pairs = rows
        .iter()
        .enumerate()
        .flat_map(|(position, a)| rows[position + 1..].iter().map(move |b| (a, b)));
    all_pairs
        .filter_map(differences)
        .min_by_key(|(_, forbids)| !forbids)
}

fn estimate(baseline: &Entry, candidate: &Entry, context: Context) -> (Estimate, &'static str) {
    let (before, after) = (baseline.medians(), candidate.medians());
    let rounds = |entry: &Entry| -> Option<Vec<usize>> {
        entry
            .timed()
            .iter()
            .flat_map(|row| &row.measurement.processes)
            .map(|process| process.round)
            .collect()
    };
    if context.is_paired
        && before.len() >= 2
        && rounds(baseline).is_some_and(|own| Some(own) == rounds(candidate))
    {
        return (Estimate::paired(&before, &after), "paired");
    }
    // CodeGen reports the time of one instruction.
    let instructions = baseline
        .subject
        .fields
        .get("instCount")
        .and_then(|count| count.parse().ok())
        .unwrap_or(1.0);
    let shorter = [baseline, candidate]
        .iter()
        .filter_map(|entry| entry.time_ns())
        .fold(f64::INFINITY, f64::min);
    let estimate = Estimate::independent(&before, &after, shorter * instructions);
    match context.nightly {
        Some(nightly) => {
            let share: f64 = [baseline, candidate]
                .iter()
                .map(|entry| 1.0 / entry.timed().len() as f64)
                .sum();
            (
                estimate.with_history(Noise {
                    error: nightly.error * share.sqrt(),
                    ..nightly
                }),
                "history",
            )
        }
        None => (
            estimate,
            if estimate.measured.is_some() {
                "measured"
            } else {
                "assumed"
            },
        ),
    }
}
