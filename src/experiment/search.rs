//! What a bisection has found so far, as it is stored.

use crate::error::{Error, Result};
use crate::files;
use crate::record::Subject;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

const STATE: &str = "bisect.json";

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    Good,
    Bad,
    /// It does not build or run, or its verdict stayed unclear.
    Skipped,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Step {
    pub commit: String,
    pub against: String,
    pub mark: Mark,
    /// Of the problem that slowed most.
    pub ratio: Option<f64>,
    pub note: Option<String>,
    pub dir: String,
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
    /// Identifies the question, so that no other search is resumed from it.
    pub question: String,
    /// The problems that are slower at the bad end, each with its ratio.
    pub targets: Vec<(Subject, f64)>,
    pub steps: Vec<Step>,
    pub confirmation: Option<Step>,
}

impl Mark {
    pub fn name(self) -> &'static str {
        ["good", "bad", "skipped"][self as usize]
    }
}

impl Search {
    pub(super) fn read(dir: &Path) -> Result<Option<Self>> {
        let path = dir.join(STATE);
        let parse = |text: String| {
            serde_json::from_str(&text).map_err(|cause| {
                Error::in_file(&path, format!("{cause}; start again in a new directory"))
            })
        };
        path.exists()
            .then(|| parse(files::read_text(&path)?))
            .transpose()
    }

    pub(super) fn save(&self, dir: &Path) -> Result<()> {
        files::write_atomically(
            &dir.join(STATE),
            &serde_json::to_vec_pretty(self).expect("keys are strings"),
            true,
        )
    }

    /// The newest directory under `parent` that holds this search.
    pub fn latest_dir(&self, parent: &Path) -> Option<PathBuf> {
        let holds = |dir: &PathBuf| {
            Self::read(dir)
                .ok()
                .flatten()
                .is_some_and(|saved| saved.question == self.question)
        };
        files::list(parent)
            .into_iter()
            .filter(holds)
            .max_by_key(|dir| {
                dir.join(STATE)
                    .metadata()
                    .and_then(|file| file.modified())
                    .ok()
            })
    }

    pub(super) fn marked(&self, mark: Mark) -> impl DoubleEndedIterator<Item = &String> {
        self.steps
            .iter()
            .filter(move |step| step.mark == mark)
            .map(|step| &step.commit)
    }

    /// As arguments of `git rev-list`.
    pub(super) fn range(&self) -> Vec<String> {
        let newest = self
            .marked(Mark::Bad)
            .next_back()
            .unwrap_or(&self.bad)
            .clone();
        [newest]
            .into_iter()
            .chain(
                [&self.good]
                    .into_iter()
                    .chain(self.marked(Mark::Good))
                    .map(|good| format!("^{good}")),
            )
            .collect()
    }
}
