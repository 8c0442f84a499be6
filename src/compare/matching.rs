//! Puts the entries of two sides together, and keeps the rest.

use super::entry::{Entry, subjects};
use super::{Match, pairing};
use crate::problem::Problem;
use crate::record::Subject;
use indexmap::IndexMap;

type Matched<'a> = Vec<(Entry<'a>, Entry<'a>)>;

pub(super) fn match_entries<'a>(
    mut sides: [Vec<Entry<'a>>; 2],
    matching: Match,
) -> (Matched<'a>, [Vec<Entry<'a>>; 2]) {
    let mut matched = Vec::new();
    if matching == Match::Problem {
        matched.extend(take_best(&mut sides, Problem::identity));
        matched.extend(take_best(&mut sides, Problem::shape_identity));
    }
    let positions = pairing::pair(&subjects(&sides[0]), &subjects(&sides[1]));
    let [mut baseline, mut candidate] =
        sides.map(|entries| entries.into_iter().map(Some).collect::<Vec<_>>());
    matched.extend(
        positions
            .into_iter()
            .filter_map(|(a, b)| baseline[a].take().zip(candidate[b].take())),
    );
    let [mut baseline, mut candidate] =
        [baseline, candidate].map(|rest| rest.into_iter().flatten().collect::<Vec<_>>());
    // A failure that cannot name its problems, such as a Tensile build's, breaks all that it stands for.
    let is_nameless = |entry: &Entry| entry.subject.problem.is_none() && entry.failure().is_some();
    for failed in candidate
        .extract_if(.., |entry| is_nameless(entry))
        .collect::<Vec<_>>()
    {
        let lost: Vec<_> = baseline
            .extract_if(.., |entry| stands_for(&failed, entry))
            .collect();
        if lost.is_empty() {
            candidate.push(failed.clone());
        }
        matched.extend(lost.into_iter().map(|entry| (entry, failed.clone())));
    }
    (matched, [baseline, candidate])
}

fn stands_for(failed: &Entry, entry: &Entry) -> bool {
    let same_config = failed
        .subject
        .fields
        .get("config")
        .is_some_and(|config| entry.subject.fields.get("config") == Some(config));
    let same_file = entry
        .rows
        .iter()
        .any(|row| row.dir.as_ref() == Some(&failed.subject.name));
    *failed.subject == Subject::anything()
        || same_file
        || (same_config
            && pairing::differences(&failed.subject.fields, &entry.subject.fields)
                .next()
                .is_none())
}

/// Removes every GEMM that both sides have, and returns each side's fastest solution of it.
fn take_best<'a>(sides: &mut [Vec<Entry<'a>>; 2], identity: fn(&Problem) -> String) -> Matched<'a> {
    let mut gemms: IndexMap<Option<String>, [Vec<Entry>; 2]> = IndexMap::new();
    for (side, entries) in sides.iter_mut().enumerate() {
        entries.drain(..).for_each(|entry| {
            gemms
                .entry(entry.subject.problem.as_ref().map(identity))
                .or_default()[side]
                .push(entry)
        });
    }
    let time = |entry: &Entry| entry.time_ns().unwrap_or(f64::INFINITY);
    let best = |entries: Vec<Entry<'a>>| {
        entries
            .into_iter()
            .min_by(|a, b| time(a).total_cmp(&time(b)))
    };
    let mut matched = Vec::new();
    for (gemm, [baseline, candidate]) in gemms {
        if gemm.is_none() || baseline.is_empty() || candidate.is_empty() {
            sides[0].extend(baseline);
            sides[1].extend(candidate);
        } else {
            matched.extend(best(baseline).zip(best(candidate)));
        }
    }
    matched
}
