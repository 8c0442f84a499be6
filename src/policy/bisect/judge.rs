//! From the verdicts of one trial to its commit's mark.

use super::{Mark, Search, Slowdown};
use report::compare::{self, Judgement, Pair, Verdict};

pub struct Ruling {
    pub mark: Mark,
    /// Why it was skipped.
    pub note: Option<String>,
}

impl Ruling {
    fn clear(mark: Mark) -> Self {
        Self { mark, note: None }
    }

    fn skipped(note: impl Into<String>) -> Self {
        Self {
            mark: Mark::Skipped,
            note: Some(note.into()),
        }
    }
}

/// The problems to search for, from the trial of the two ends.
pub fn slowdowns(pairs: &[Pair]) -> Vec<Slowdown> {
    let slowdown = |pair: &Pair| {
        Some(Slowdown {
            subject: pair.baseline.subject.clone(),
            ratio: pair.judgement.ratio?,
        })
    };
    let is_slower = |pair: &&Pair| pair.judgement.verdict == Verdict::Slower;
    pairs
        .iter()
        .filter(is_slower)
        .filter_map(slowdown)
        .collect()
}

/// A commit is bad if any slow problem is slower there, and good only if every one is shown to lack its slowdown.
pub fn rule_on(pairs: &[Pair], search: &Search) -> Ruling {
    let subjects: Vec<_> = pairs.iter().map(|pair| pair.baseline.subject).collect();
    let found = compare::pair(&subjects, &search.slow_subjects());
    let mut doubt = None;
    for &(pair, slowdown) in &found {
        let judgement = &pairs[pair].judgement;
        if judgement.verdict == Verdict::Slower {
            return Ruling::clear(Mark::Bad);
        }
        if !rules_out(judgement, &search.slowdowns[slowdown]) {
            doubt.get_or_insert(judgement);
        }
    }
    let is_unclear = |pair: &Pair| pair.judgement.verdict == Verdict::Inconclusive;
    if let Some(judgement) = doubt {
        let note = judgement.note().unwrap_or_default();
        Ruling::skipped(format!("{}: {note}", judgement.verdict.name()))
    } else if found.len() < search.slowdowns.len() {
        Ruling::skipped("it lacks a slow problem")
    } else if search.slowdowns.is_empty() && pairs.iter().any(is_unclear) {
        Ruling::skipped("some verdicts are inconclusive; raise --max_repeats")
    } else {
        Ruling::clear(Mark::Good)
    }
}

/// Whether the problem is unchanged, or at least nearer to the good end than to the bad one.
fn rules_out(judgement: &Judgement, slowdown: &Slowdown) -> bool {
    let halfway = slowdown.ratio.sqrt();
    judgement.verdict == Verdict::Same || judgement.ci.is_some_and(|[_, high]| high < halfway)
}
