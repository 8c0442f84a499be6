//! Whether a comparison passes.

use super::{Arm, Comparison, Entry, Pair, Verdict};
use model::record::{Conclusion, Row, Run, Status};

impl Comparison<'_> {
    pub fn conclusion(&self) -> Conclusion {
        let has_failed = self.count(Verdict::Broken) > 0
            || self.arms().into_iter().any(Arm::has_failed)
            || self.has_measured_nothing();
        if has_failed {
            Conclusion::Failed
        } else if self.is_empty() {
            Conclusion::NothingCompared
        } else if self.pairs.iter().any(|pair| self.fails_on(pair)) {
            Conclusion::Regressed
        } else {
            Conclusion::Passed
        }
    }

    /// Whether this pair alone keeps the comparison from passing.
    pub fn fails_on(&self, pair: &Pair) -> bool {
        let is_bad_verdict = match pair.judgement.verdict {
            Verdict::Broken | Verdict::Slower => true,
            Verdict::Inconclusive => self.strict,
            Verdict::NotComparable | Verdict::Same | Verdict::Faster => false,
        };
        is_bad_verdict
            || self.baseline.fails_on(&pair.baseline)
            || self.candidate.fails_on(&pair.candidate)
    }

    /// An experiment in which both sides declined every problem.
    fn has_measured_nothing(&self) -> bool {
        let mut rows = self.baseline.rows().chain(self.candidate.rows());
        self.baseline.must_succeed && rows.all(|row| row.status() == Status::Unsupported)
    }
}

impl Arm<'_> {
    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.runs.iter().flat_map(|run| &run.rows)
    }

    /// How many of its results failed, are incomplete or are missing.
    pub fn unsettled(&self) -> usize {
        self.rows().filter(|row| !row.status().is_settled()).count()
    }

    pub fn is_damaged(&self) -> bool {
        self.runs.iter().any(Run::is_damaged)
    }

    fn has_failed(&self) -> bool {
        self.is_damaged() || (self.must_succeed && self.unsettled() > 0)
    }

    /// Whether this entry of it alone keeps the comparison from passing.
    pub fn fails_on(&self, entry: &Entry) -> bool {
        self.must_succeed && entry.rows.iter().any(|row| !row.status().is_settled())
    }
}
