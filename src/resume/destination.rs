//! Which directory a run goes into.

use crate::plan::{Options, Work};
use model::error::Result;
use std::path::{Path, PathBuf};
use store::Directory;
use system::files;

impl Options {
    /// `--output_dir`, or under `--resume` what `latest` finds in `--rundir`.
    pub fn chosen_dir(&self, latest: impl FnOnce(&Path) -> Option<PathBuf>) -> Option<PathBuf> {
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

impl Work {
    fn latest_dir(&self, rundir: &Path) -> Option<PathBuf> {
        let find = || store::latest_run(rundir, self.side.name, &self.plan.source);
        self.latest_dir.get_or_init(find).clone()
    }

    /// Where the run would go. Creates nothing.
    pub fn likely_dir(&self) -> PathBuf {
        let commit = self.plan.provenance.short_commit();
        self.options
            .chosen_dir(|rundir| self.latest_dir(rundir))
            .unwrap_or_else(|| Directory::next_name(&self.options.rundir, commit))
    }

    pub fn open_dir(&self) -> Result<Directory> {
        if let Some(cache) = &self.options.tensile_cache {
            files::create_dir(cache)?;
        }
        let commit = self.plan.provenance.short_commit();
        self.options
            .open_dir(|rundir| self.latest_dir(rundir), commit)
    }
}
