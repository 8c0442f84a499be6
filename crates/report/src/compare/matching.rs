//! Puts the entries of two sides together, and keeps the rest.

use super::entry::{Entry, subjects};
use super::{Match, pairing};
use indexmap::IndexMap;
use model::problem::Problem;
use model::record::{self, Row, Status};

pub(super) struct Matched<'a> {
    pub baseline: Entry<'a>,
    pub candidate: Entry<'a>,
}

pub(super) struct Matches<'a> {
    pub matched: Vec<Matched<'a>>,
    pub only_baseline: Vec<Entry<'a>>,
    pub only_candidate: Vec<Entry<'a>>,
}

/// Each side's solutions of one GEMM.
#[derive(Default)]
struct Solutions<'a> {
    baseline: Vec<Entry<'a>>,
    candidate: Vec<Entry<'a>>,
}

pub(super) fn match_entries<'a>(
    baseline: Vec<Entry<'a>>,
    candidate: Vec<Entry<'a>>,
    matching: Match,
) -> Matches<'a> {
    let mut matches = Matches {
        matched: Vec::new(),
        only_baseline: baseline,
        only_candidate: candidate,
    };
    if matching == Match::Problem {
        matches.match_gemms(Problem::identity);
        matches.match_gemms(Problem::shape_identity);
    }
    matches.match_requests();
    matches.match_nameless_failures();
    matches
}

impl Matches<'_> {
    fn match_requests(&mut self) {
        let positions = pairing::pair(
            &subjects(&self.only_baseline),
            &subjects(&self.only_candidate),
        );
        let mut ours: Vec<_> = self.only_baseline.drain(..).map(Some).collect();
        let mut theirs: Vec<_> = self.only_candidate.drain(..).map(Some).collect();
        for (a, b) in positions {
            if let (Some(baseline), Some(candidate)) = (ours[a].take(), theirs[b].take()) {
                self.matched.push(Matched {
                    baseline,
                    candidate,
                });
            }
        }
        self.only_baseline.extend(ours.into_iter().flatten());
        self.only_candidate.extend(theirs.into_iter().flatten());
    }

    /// A failure that cannot name its problems, such as a Tensile build's, breaks all that it stands for.
    fn match_nameless_failures(&mut self) {
        let is_nameless =
            |entry: &mut Entry| entry.subject.problem.is_none() && entry.failure().is_some();
        let nameless: Vec<_> = self.only_candidate.extract_if(.., is_nameless).collect();
        for failed in nameless {
            let before = self.matched.len();
            for baseline in self
                .only_baseline
                .extract_if(.., |entry| stands_for(&failed, entry))
            {
                let candidate = failed.clone();
                self.matched.push(Matched {
                    baseline,
                    candidate,
                });
            }
            if self.matched.len() == before {
                self.only_candidate.push(failed);
            }
        }
    }

    /// Takes every GEMM that both sides have, by this measure of what makes GEMMs the same.
    fn match_gemms(&mut self, identity: fn(&Problem) -> String) {
        let mut gemms: IndexMap<Option<String>, Solutions> = IndexMap::new();
        let gemm_of = |entry: &Entry| entry.subject.problem.as_ref().map(identity);
        for entry in self.only_baseline.drain(..) {
            gemms
                .entry(gemm_of(&entry))
                .or_default()
                .baseline
                .push(entry);
        }
        for entry in self.only_candidate.drain(..) {
            gemms
                .entry(gemm_of(&entry))
                .or_default()
                .candidate
                .push(entry);
        }
        for (gemm, solutions) in gemms {
            if gemm.is_some() && !solutions.baseline.is_empty() && !solutions.candidate.is_empty() {
                self.matched.extend(solutions.into_pairs());
            } else {
                self.only_baseline.extend(solutions.baseline);
                self.only_candidate.extend(solutions.candidate);
            }
        }
    }
}

impl<'a> Solutions<'a> {
    /// The two sides' fastest; and, lest those hide it, each solution of the candidate that gave no result.
    fn into_pairs(self) -> Vec<Matched<'a>> {
        let (our_best, their_best) = (fastest(&self.baseline), fastest(&self.candidate));
        let pair_of = |ours: usize, theirs: usize| Matched {
            baseline: self.baseline[ours].clone(),
            candidate: self.candidate[theirs].clone(),
        };
        let same_requests =
            pairing::pair_alike(&subjects(&self.baseline), &subjects(&self.candidate));
        let mut pairs = vec![pair_of(our_best, their_best)];
        for (position, entry) in self.candidate.iter().enumerate() {
            if position == their_best || entry.failure().is_none() {
                continue;
            }
            let earlier = same_requests.iter().find(|(_, theirs)| *theirs == position);
            let earlier = earlier.map(|&(ours, _)| ours);
            // To decline a problem is no news, unless the same solution took it before.
            let ran_before = earlier.is_some_and(|ours| self.baseline[ours].time_ns().is_some());
            if ran_before || entry.status() != Status::Unsupported {
                pairs.push(pair_of(earlier.unwrap_or(our_best), position));
            }
        }
        pairs
    }
}

/// The position of the fastest, or of the first if none has a time.
fn fastest(entries: &[Entry]) -> usize {
    record::fastest(0..entries.len(), |&position| entries[position].speed()).unwrap_or_default()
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
