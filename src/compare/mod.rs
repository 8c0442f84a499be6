//! Verdicts, explanations and history, from stored runs alone. `docs/verdicts.md` has the rules.

mod entry;
mod explain;
mod guidepost;
mod history;
mod matching;
mod pairing;
mod verdict;

pub use entry::Entry;
pub use explain::Explanation;
pub use guidepost::Guideposts;
pub use history::{History, Night, Series, Subjects};
pub use pairing::pair;
pub use verdict::{Judgement, Verdict};

use crate::record::Run;
use crate::stats::{self, estimate::Rule, sequential};

pub const DEFAULT_THRESHOLD: f64 = 0.01;
pub const SIDES: [&str; 2] = ["baseline", "candidate"];

#[derive(Debug, Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Match {
    /// The same client, problem and solution
    #[default]
    #[value(alias = "solution", alias = "exact")]
    Request,
    /// The same GEMM, whatever the client and solution; each side's best is taken
    Problem,
}

#[derive(Default, Clone, Copy)]
pub struct Settings<'a> {
    pub matching: Match,
    /// By default the experiment's own, else `DEFAULT_THRESHOLD`.
    pub threshold: Option<f64>,
    /// Compare across devices, initialisations and clocks.
    pub force: bool,
    pub strict: bool,
    pub history: Option<&'a History>,
}

pub struct Pair<'a> {
    pub baseline: Entry<'a>,
    pub candidate: Entry<'a>,
    pub judgement: Judgement,
    pub explanation: Explanation,
}

pub struct Comparison<'a> {
    /// Baseline, then candidate.
    pub runs: [&'a [Run]; 2],
    /// Worst first.
    pub pairs: Vec<Pair<'a>>,
    pub unmatched: [Vec<Entry<'a>>; 2],
    pub rule: Rule,
    pub strict: bool,
    pub guideposts: Option<Guideposts<'a>>,
}

pub fn compare<'a>(
    baseline: &'a [Run],
    candidate: &'a [Run],
    settings: Settings,
) -> Comparison<'a> {
    let (matched, unmatched) =
        matching::match_entries([baseline, candidate].map(entry::pool), settings.matching);
    let experiment = match (baseline, candidate) {
        ([one], [other]) if one.experiment == other.experiment && one.path != other.path => {
            one.experiment.as_ref()
        }
        _ => None,
    };
    let threshold = settings
        .threshold
        .or(experiment.map(|own| own.threshold))
        .unwrap_or(DEFAULT_THRESHOLD);
    let rule = match experiment {
        Some(own) => sequential::rule(threshold, own.pairs.max(matched.len()), &own.looks),
        None => Rule {
            threshold,
            tests: matched.len(),
        },
    };
    let baselines: Vec<_> = matched.iter().map(|(entry, _)| entry).collect();
    let nightly = settings.history.map_or_else(
        || vec![None; matched.len()],
        |history| history.noise_of(&baselines),
    );
    let judge = |((baseline, candidate), nightly)| {
        let context = verdict::Context {
            rule,
            force: settings.force,
            is_paired: experiment.is_some(),
            nightly,
        };
        let judgement = verdict::judge(&baseline, &candidate, context);
        Pair {
            explanation: explain::explain(&baseline, &candidate, &judgement),
            baseline,
            candidate,
            judgement,
        }
    };
    let mut pairs: Vec<Pair> = matched.into_iter().zip(nightly).map(judge).collect();
    let ratio = |pair: &Pair| pair.judgement.ratio.unwrap_or(1.0);
    pairs.sort_by(|a, b| {
        a.judgement
            .verdict
            .cmp(&b.judgement.verdict)
            .then(ratio(b).total_cmp(&ratio(a)))
    });
    let all_rows = || baseline.iter().chain(candidate).flat_map(|run| &run.rows);
    Comparison {
        runs: [baseline, candidate],
        pairs,
        unmatched,
        rule,
        strict: settings.strict || experiment.is_some_and(|own| own.strict),
        guideposts: (settings.matching == Match::Problem)
            .then(|| Guideposts::of(all_rows()))
            .flatten(),
    }
}

impl Comparison<'_> {
    pub fn count(&self, verdict: Verdict) -> usize {
        self.pairs
            .iter()
            .filter(|pair| pair.judgement.verdict == verdict)
            .count()
    }

    pub fn geometric_mean(&self) -> Option<f64> {
        stats::geometric_mean(
            &self
                .pairs
                .iter()
                .filter_map(|pair| pair.judgement.ratio)
                .collect::<Vec<_>>(),
        )
    }

    pub fn is_empty(&self) -> bool {
        self.count(Verdict::NotComparable) == self.pairs.len()
    }

    /// Whether a verdict closes the gate.
    pub fn fails_on(&self, verdict: Verdict) -> bool {
        verdict <= Verdict::Slower || (self.strict && verdict == Verdict::Inconclusive)
    }

    pub fn passes(&self) -> bool {
        !self.is_empty()
            && !self
                .pairs
                .iter()
                .any(|pair| self.fails_on(pair.judgement.verdict))
    }
}
