//! Metrics that moved, with no claim to be the cause.

use super::{Lead, words};
use crate::metrics::Values;
use crate::metrics::vocabulary::{self, Combine, Metric, Unit};

const RESOURCES: [&str; 6] = [
    "registers",
    "vgprs",
    "agprs",
    "sgprs",
    "shared_bytes",
    "scratch_bytes",
];
/// Rates and traffic vary from one profile to the next by a few percent.
const LEAST_MOVE: f64 = 0.1;

/// The most telling first.
pub(super) fn ranked(baseline: &Values, candidate: &Values) -> Vec<Lead> {
    let mut moves = Vec::new();
    for metric in vocabulary::all_with_code() {
        if let Some(lead) = moved(metric, baseline, candidate) {
            let weight = metric.lead * size(metric, lead.baseline, lead.candidate);
            if weight > 0.0 {
                moves.push((weight, lead));
            }
        }
    }
    moves.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    moves.into_iter().map(|(_, lead)| lead).collect()
}

/// The registers, shared memory and scratch that differ.
pub fn resources(baseline: &Values, candidate: &Values) -> Vec<Lead> {
    let metrics = RESOURCES.into_iter().map(vocabulary::named);
    metrics
        .filter_map(|metric| moved(metric, baseline, candidate))
        .collect()
}

fn moved(metric: &'static Metric, baseline: &Values, candidate: &Values) -> Option<Lead> {
    let (&before, &after) = (baseline.get(metric.key)?, candidate.get(metric.key)?);
    (before != after).then(|| {
        Lead::new(
            metric.key,
            before,
            after,
            words::movement(metric, before, after),
        )
    })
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
