//! What a bisection has found so far, as it is stored.

use model::error::{Error, Result};
use model::record::Subject;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use system::files;

const STATE: &str = "bisect.json";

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
    pub(super) fn read(dir: &Path) -> Result<Option<Self>> {
        let path = dir.join(STATE);
        if !path.exists() {
            return Ok(None);
        }
        serde_json::from_str(&files::read_text(&path)?).map_err(|cause| {
            Error::in_file(&path, format!("{cause}; start again in a new directory"))
        })
    }

    pub(super) fn save(&self, dir: &Path) -> Result<()> {
        let contents = serde_json::to_vec_pretty(self).expect("keys are strings");
        files::write_atomically(&dir.join(STATE), &contents, true)
    }

    /// Whether a saved search set out to answer the same question.
    pub(super) fn is_asked_by(&self, saved: &Self) -> bool {
        match saved.fingerprint {
            Some(_) => saved.question == self.question,
            // Version 0.1 identified its question in another way.
            None => saved.good == self.good && saved.bad == self.bad,
        }
    }

    /// The newest directory under `parent` that holds this search.
    pub fn latest_dir(&self, parent: &Path) -> Option<PathBuf> {
        let holds = |dir: &PathBuf| matches!(Self::read(dir), Ok(Some(saved)) if saved.question == self.question);
        let saved_at = |dir: &PathBuf| dir.join(STATE).metadata().ok()?.modified().ok();
        let dirs = files::entries(parent).ok()?.into_iter();
        dirs.filter(holds).max_by_key(saved_at)
    }

    pub(super) fn slow_subjects(&self) -> Vec<&Subject> {
        self.slowdowns.iter().map(|slow| &slow.subject).collect()
    }

    pub(super) fn is_end(&self, commit: &str) -> bool {
        self.good == commit || self.bad == commit
    }

    pub(super) fn has_tried(&self, commit: &str) -> bool {
        self.trials.iter().any(|trial| trial.commit == commit)
    }

    fn marked(&self, mark: Mark) -> impl DoubleEndedIterator<Item = &str> {
        let trials = self.trials.iter().filter(move |trial| trial.mark == mark);
        trials.map(|trial| trial.commit.as_str())
    }

    /// The commit that was last found to be so.
    pub(super) fn last_marked(&self, mark: Mark) -> Option<&str> {
        self.marked(mark).next_back()
    }

    /// The commits that may be the first slow one, as arguments of `git rev-list`.
    pub(super) fn range(&self) -> Vec<String> {
        let oldest_bad = self.last_marked(Mark::Bad).unwrap_or(&self.bad);
        let mut range = vec![oldest_bad.to_owned(), format!("^{}", self.good)];
        range.extend(self.marked(Mark::Good).map(|good| format!("^{good}")));
        range
    }
}
