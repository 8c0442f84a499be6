//! Which directory a run goes into.

use super::Options;
use crate::error::Result;
use crate::store::Directory;
use std::path::{Path, PathBuf};

impl Options {
    /// `--output_dir`, or under `--resume` what `latest` finds in `--rundir`.
    pub(super) fn chosen_dir(
        &self,
        latest: impl FnOnce(&Path) -> Option<PathBuf>,
    ) -> Option<PathBuf> {
        match &self.output_dir {
            Some(dir) => Some(dir.clone()),
            None if self.resume => latest(&self.rundir),
            None => None,
        }
    }

    /// Opens the chosen directory, or else makes a new one with `label` in its name.
    pub fn open_dir(
        &self,
        latest: impl FnOnce(&Path) -> Option<PathBuf>,
        label: Option<&str>,
    ) -> Result<Directory> {
        let Some(dir) = self.chosen_dir(latest) else {
            return Directory::create_in(&self.rundir, label);
        };
        let directory = Directory::open(&dir)?;
        directory.withdraw_comparison()?;
        Ok(directory)
    }
}
