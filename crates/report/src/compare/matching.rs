//! Puts the entries of two sides together, and keeps the rest.

use super::entry::{Entry, subjects};
use super::{Match, pairing};
use indexmap::{IndexMap, IndexSet};
use model::problem::Problem;
use model::record::{self, Row, Status, Subject};
use model::sides::{Side, Sides};

pub(super) struct Matches<'a> {
    pub matched: Vec<Sides<Entry<'a>>>,
    pub unmatched: Sides<Vec<Entry<'a>>>,
}

/// The positions of the subjects that are held against each other. By problem, a side may have several solutions.
pub fn match_subjects(subjects: Sides<&[&Subject]>, matching: Match) -> Vec<Sides<Vec<usize>>> {
    let mut rest = subjects.map(|all| IndexSet::<usize>::from_iter(0..all.len()));
    let mut matched = Vec::new();
    let identities: &[fn(&Problem) -> String] = match matching {
        Match::Problem => &[Problem::identity, Problem::shape_identity],
        Match::Request => &[],
    };
    for identity in identities {
        let mut gemms: IndexMap<String, Sides<Vec<usize>>> = IndexMap::new();
        for side in Side::BOTH {
            for &position in &rest[side] {
                if let Some(problem) = &subjects[side][position].problem {
                    gemms.entry(identity(problem)).or_default()[side].push(position);
                }
            }
        }
        let on_both = |own: &Sides<Vec<_>>| !own.baseline.is_empty() && !own.candidate.is_empty();
        matched.extend(gemms.into_values().filter(on_both));
        rest = Sides::from_fn(|side| &rest[side] - &taken(&matched, side));
    }
    let left =
        Sides::from_fn(|side| Vec::from_iter(rest[side].iter().map(|&at| subjects[side][at])));
    let requests = pairing::pair(&left.baseline, &left.candidate).into_iter();
    matched
        .extend(requests.map(|(a, b)| Sides::new(vec![rest.baseline[a]], vec![rest.candidate[b]])));
    matched
}

fn taken(matched: &[Sides<Vec<usize>>], side: Side) -> IndexSet<usize> {
    matched.iter().flat_map(|own| &own[side]).copied().collect()
}

/// `is_paired` says that the sides are those of one `ab` run.
pub(super) fn match_entries<'a>(
    entries: Sides<Vec<Entry<'a>>>,
    matching: Match,
    is_paired: bool,
) -> Matches<'a> {
    let subjects = entries.as_ref().map(|all| subjects(all));
    let mut entries = entries.map(|all| Vec::from_iter(all.into_iter().map(Some)));
    let mut matched = Vec::new();
    for positions in match_subjects(subjects.as_slices(), matching) {
        let solutions = Sides::from_fn(|side| {
            let take = |&position: &usize| entries[side][position].take();
            positions[side].iter().filter_map(take).collect()
        });
        matched.extend(pairs_of(solutions, is_paired));
    }
    let unmatched = entries.map(|rest| rest.into_iter().flatten().collect());
    let mut matches = Matches { matched, unmatched };
    matches.match_nameless_failures();
    matches
}

impl Matches<'_> {
    /// A failure that cannot name its problems, such as a Tensile build's, breaks all that it stands for.
    fn match_nameless_failures(&mut self) {
        let is_nameless =
            |entry: &mut Entry| entry.subject.problem.is_none() && entry.failure().is_some();
        let nameless: Vec<_> = self
            .unmatched
            .candidate
            .extract_if(.., is_nameless)
            .collect();
        for failed in nameless {
            let before = self.matched.len();
            for baseline in self
                .unmatched
                .baseline
                .extract_if(.., |entry| stands_for(&failed, entry))
            {
                self.matched.push(Sides::new(baseline, failed.clone()));
            }
            if self.matched.len() == before {
                self.unmatched.candidate.push(failed);
            }
        }
    }
}

/// The two sides' best solutions of one GEMM; and, lest those hide it, each solution of the candidate that gave no result.
fn pairs_of(mut solutions: Sides<Vec<Entry>>, is_paired: bool) -> Vec<Sides<Entry>> {
    let best = solutions.as_mut().map(|entries| best(entries, is_paired));
    let Sides {
        baseline,
        candidate,
    } = solutions;
    let pair_of =
        |ours: usize, theirs: usize| Sides::new(baseline[ours].clone(), candidate[theirs].clone());
    let mut pairs = vec![pair_of(best.baseline, best.candidate)];
    for (position, entry) in candidate.iter().enumerate() {
        if position == best.candidate || entry.failure().is_none() {
            continue;
        }
        let same_requests = pairing::pair_alike(&subjects(&baseline), &subjects(&candidate));
        let earlier = same_requests.iter().find(|(_, theirs)| *theirs == position);
        let earlier = earlier.map(|&(ours, _)| ours);
        // To decline a problem is no news, unless the same solution took it before.
        let ran_before = earlier.is_some_and(|ours| baseline[ours].time_ns().is_some());
        if ran_before || entry.status() != Status::Unsupported {
            pairs.push(pair_of(earlier.unwrap_or(best.baseline), position));
        }
    }
    pairs
}

/// The position of the fastest, or of the first if none has a time. `ab` has chosen its own, on other samples.
fn best(entries: &mut [Entry], is_paired: bool) -> usize {
    let took_turns = |row: &&Row| row.measurement.is_paired();
    let is_chosen = |entry: &Entry| is_paired && entry.timed().iter().any(took_turns);
    let Some(chosen) = entries.iter().position(is_chosen) else {
        return record::fastest(0..entries.len(), |&at| entries[at].speed()).unwrap_or_default();
    };
    // An item that stands twice in a suite is one entry, and only one of the two was chosen.
    entries[chosen]
        .rows
        .retain(|row| took_turns(row) || row.measurement.trusted_time_ns().is_none());
    chosen
}

fn stands_for(failed: &Entry, entry: &Entry) -> bool {
    let (ours, theirs) = (&failed.subject.fields, &entry.subject.fields);
    let is_same_config = ours.contains_key("config")
        && ours.get("config") == theirs.get("config")
        && pairing::differences(ours, theirs).next().is_none();
    // In rrperf's directories a result that cannot be read is known only by its file.
    let is_in_its_file = |row: &&Row| row.dir.as_ref() == Some(&failed.subject.name);
    failed.rows.iter().any(|row| row.is_rest_of_plan)
        || entry.rows.iter().any(is_in_its_file)
        || is_same_config
}
