//! `bisect.json`.

use crate::policy::bisect::Search;
use model::error::{Error, Result};
use std::path::{Path, PathBuf};
use system::files;

const STATE: &str = "bisect.json";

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

    /// The newest directory under `parent` that holds this search.
    pub fn latest_dir(&self, parent: &Path) -> Option<PathBuf> {
        let holds = |dir: &PathBuf| matches!(Self::read(dir), Ok(Some(saved)) if saved.question == self.question);
        let saved_at = |dir: &PathBuf| dir.join(STATE).metadata().ok()?.modified().ok();
        let dirs = files::entries(parent).ok()?.into_iter();
        dirs.filter(holds).max_by_key(saved_at)
    }
}
