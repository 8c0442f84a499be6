//! What else moved when a time did. These are leads, not proof.

use super::{Entry, Judgement, pairing};
use crate::metrics::vocabulary::{self, Combine, Metric, Unit};
use crate::text;
use serde::Serialize;

const MOST_LEADS: usize = 4;
const RESOURCES: [&str; 6] = [
    "registers",
    "vgprs",
    "agprs",
    "sgprs",
    "shared_bytes",
    "scratch_bytes",
];
/// Counters vary from one profile to the next by a few percent.
const LEAST_MOVE: f64 = 0.1;

#[derive(Debug, Clone, Serialize)]
pub struct Move {
    pub metric: &'static str,
    pub baseline: f64,
    pub candidate: f64,
    pub text: String,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Explanation {
    /// For a confirmed change: the metrics that moved, the most telling first.
    pub why: Vec<Move>,
    /// Registers and LDS that changed, whatever the verdict.
    pub resources: Vec<Move>,
    /// Baseline and candidate values of the fields in which the requests differ.
    pub changed_fields: indexmap::IndexMap<String, [String; 2]>,
    /// The kernels of each side, if they are not the same.
    pub kernels: Option<[Vec<String>; 2]>,
    #[serde(rename = "explanation")]
    pub text: Option<String>,
}

/// From 0, for a move that may be noise, to 1.
fn size(metric: &Metric, before: f64, after: f64) -> f64 {
    // A share that stays near nothing has not moved, whatever its ratio.
    let floor = match (metric.unit, metric.combine) {
        (Unit::Percent, _) => 20.0,
        (Unit::Bytes, Combine::Sum) => 1e6,
        (_, Combine::Rate) => 0.5,
        _ => 1.0,
    };
    let relative = (after - before).abs() / before.abs().max(after.abs()).max(floor);
    if metric.combine == Combine::Resource || relative >= LEAST_MOVE {
        relative
    } else {
        0.0
    }
}

pub(super) fn explain(baseline: &Entry, candidate: &Entry, judgement: &Judgement) -> Explanation {
    let [before, after] = [baseline, candidate].map(|entry| &entry.representative().measurement);
    let moved = |metric: &'static Metric| {
        let (baseline, candidate) = (
            before.profile.get(metric.key)?,
            after.profile.get(metric.key)?,
        );
        let text = match [baseline, candidate].map(|value| metric.show(value)) {
            [from, to] if from == to => format!("{} {baseline} to {candidate}", metric.label),
            [from, to] => format!("{} {from} to {to}", metric.label),
        };
        let size = size(metric, baseline, candidate);
        (size > 0.0).then_some((
            metric.lead * size,
            Move {
                metric: metric.key,
                baseline,
                candidate,
                text,
            },
        ))
    };
    let mut moves: Vec<_> = vocabulary::all().filter_map(moved).collect();
    let resources = moves
        .iter()
        .map(|(_, moved)| moved)
        .filter(|moved| RESOURCES.contains(&moved.metric))
        .cloned()
        .collect();
    moves.retain(|(weight, _)| *weight > 0.0 && judgement.verdict.is_change());
    moves.sort_by(|a, b| b.0.total_cmp(&a.0));
    let (ours, theirs) = (
        baseline.subject.all_fields(),
        candidate.subject.all_fields(),
    );
    let changed = pairing::differences(&ours, &theirs)
        .map(|(name, values)| (name.to_owned(), values.map(str::to_owned)));
    let kernels = [&before.kernels, &after.kernels];
    let mut explanation = Explanation {
        why: moves
            .into_iter()
            .take(MOST_LEADS)
            .map(|(_, moved)| moved)
            .collect(),
        resources,
        changed_fields: changed.collect(),
        kernels: (kernels[0] != kernels[1] && kernels.iter().all(|names| !names.is_empty()))
            .then(|| kernels.map(Vec::clone)),
        text: None,
    };
    let is_profiled = [before, after]
        .iter()
        .all(|side| side.profile.get("kernel_time_ns").is_some());
    explanation.text = explanation.words(judgement, is_profiled);
    explanation
}

impl Explanation {
    fn words(&self, judgement: &Judgement, is_profiled: bool) -> Option<String> {
        let unlisted = self
            .resources
            .iter()
            .filter(|resource| self.why.iter().all(|lead| lead.metric != resource.metric));
        let shown = self
            .why
            .iter()
            .chain(unlisted.filter(|_| self.why.is_empty() || !is_profiled));
        let metrics: Vec<_> = shown.map(|moved| moved.text.as_str()).collect();
        let is_change = judgement.verdict.is_change();
        let names = |kernels: &[String]| {
            kernels
                .iter()
                .map(|name| text::clip(name, 60))
                .collect::<Vec<_>>()
                .join(" + ")
        };
        let fields: Vec<_> = self
            .changed_fields
            .iter()
            .map(|(name, [from, to])| format!("{name} {from} to {to}"))
            .collect();
        let parts = [
            (!metrics.is_empty()).then(|| metrics.join(", ")),
            (metrics.is_empty() && is_change && is_profiled)
                .then(|| "no profiled metric moved".into()),
            self.kernels.as_ref().map(|[from, to]| {
                format!(
                    "a different kernel: {} in place of {}",
                    names(to),
                    names(from)
                )
            }),
            (!fields.is_empty()).then(|| format!("changed {}", fields.join(", "))),
        ];
        let found = parts
            .into_iter()
            .flatten()
            .reduce(|all, part| format!("{all}; {part}"))?;
        Some(match judgement.ratio.filter(|_| is_change) {
            Some(ratio) => format!(
                "{:.0}% {}: {found}",
                100.0 * (ratio - 1.0).abs(),
                judgement.verdict.name()
            ),
            None => found,
        })
    }
}
