//! What a bisection has found so far, as it is stored.

use model::record::Subject;
use model::sides::Sides;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Mark {
    Good,
    Bad,
    /// It does not build or run, or its verdict stayed unclear.
    Skipped,
}

/// One commit, measured against another.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Trial {
    pub commit: String,
    pub against: String,
    pub mark: Mark,
    /// Of the problem that slowed most.
    pub ratio: Option<f64>,
    pub note: Option<String>,
    /// That of its `ab` run; empty if it came to none.
    pub dir: String,
}

/// A problem that is slower at the bad end than at the good one.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(from = "(Subject, f64)", into = "(Subject, f64)")]
pub struct Slowdown {
    pub subject: Subject,
    pub ratio: f64,
}

/// `bisect.json`: the search so far, and in the end its answer.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Search {
    pub format: u32,
    pub first_bad: Option<String>,
    /// The commits that may be the first slow one, oldest first.
    pub remaining: Vec<String>,
    pub conclusion: String,
    pub good: String,
    pub bad: String,
    /// Identifies the two ends and the names of the inputs, so that no other search is resumed from it.
    pub question: String,
    /// Identifies how commits were built and judged, and what the inputs held. Version 0.1 stored none.
    pub fingerprint: Option<String>,
    #[serde(rename = "targets")]
    pub slowdowns: Vec<Slowdown>,
    /// The first is that of the two ends.
    #[serde(rename = "steps")]
    pub trials: Vec<Trial>,
    /// The last suspect against its parent.
    pub confirmation: Option<Trial>,
}

impl Mark {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl Trial {
    /// One that came to no `ab` run.
    pub fn skipped(commits: Sides<String>, note: Option<String>) -> Self {
        Self {
            commit: commits.candidate,
            against: commits.baseline,
            mark: Mark::Skipped,
            ratio: None,
            note,
            dir: String::new(),
        }
    }
}

impl From<(Subject, f64)> for Slowdown {
    fn from((subject, ratio): (Subject, f64)) -> Self {
        Self { subject, ratio }
    }
}

impl From<Slowdown> for (Subject, f64) {
    fn from(slowdown: Slowdown) -> Self {
        (slowdown.subject, slowdown.ratio)
    }
}

impl Search {
    /// Whether a saved search set out to answer the same question.
    pub fn is_asked_by(&self, saved: &Self) -> bool {
        match saved.fingerprint {
            Some(_) => saved.question == self.question,
            // Version 0.1 identified its question in another way.
            None => saved.good == self.good && saved.bad == self.bad,
        }
    }

    pub fn slow_subjects(&self) -> Vec<&Subject> {
        self.slowdowns.iter().map(|slow| &slow.subject).collect()
    }

    pub fn is_end(&self, commit: &str) -> bool {
        self.good == commit || self.bad == commit
    }

    pub fn has_tried(&self, commit: &str) -> bool {
        self.trials.iter().any(|trial| trial.commit == commit)
    }

    fn marked(&self, mark: Mark) -> impl DoubleEndedIterator<Item = &str> {
        let trials = self.trials.iter().filter(move |trial| trial.mark == mark);
        trials.map(|trial| trial.commit.as_str())
    }

    /// The commit that was last found to be so.
    pub fn last_marked(&self, mark: Mark) -> Option<&str> {
        self.marked(mark).next_back()
    }

    /// The commits that may be the first slow one, as arguments of `git rev-list`.
    pub fn range(&self) -> Vec<String> {
        let oldest_bad = self.last_marked(Mark::Bad).unwrap_or(&self.bad);
        let mut range = vec![oldest_bad.to_owned(), format!("^{}", self.good)];
        range.extend(self.marked(Mark::Good).map(|good| format!("^{good}")));
        range
    }
}
