//! Things to undo on every way out, `kill -9` included.

use super::link::{self, Link};
use crate::files;
use model::error::{Error, Result};
use model::text;
use rustix::fs::{StatVfs, StatVfsMountFlags, statvfs};
use std::path::{Path, PathBuf};

/// Runs a command when dropped or when gemmprof dies. Each has a warden of its own, which waits for either.
pub struct Cleanup(Link);

impl Cleanup {
    /// The commands run in order, whether or not the earlier ones succeed.
    pub fn new(commands: Vec<Vec<String>>) -> Result<Self> {
        let mut link = Link::open().map_err(link::lost)?;
        link.run_on_exit(commands).map_err(link::lost)?;
        Ok(Self(link))
    }

    pub fn cancel(mut self) {
        let _ = self.0.run_on_exit(Vec::new());
    }
}

/// A temporary directory whose path holds only plain characters.
pub struct Scratch {
    path: PathBuf,
    removal: Cleanup,
}

pub(super) fn temp_dir() -> PathBuf {
    let preferred = files::absolute(&std::env::temp_dir());
    if files::is_plain(&preferred) {
        preferred
    } else {
        "/tmp".into()
    }
}

impl Scratch {
    pub fn new(purpose: &str) -> Result<Self> {
        Self::within(&temp_dir(), purpose)
    }

    /// For code that is to be loaded. Clusters often forbid that in their temporary directory.
    pub fn for_code(purpose: &str, otherwise: &Path) -> Result<Self> {
        let forbids = |mount: StatVfs| mount.f_flag.contains(StatVfsMountFlags::NOEXEC);
        if statvfs(temp_dir()).is_ok_and(forbids) {
            return Self::within(otherwise, purpose);
        }
        Self::new(purpose)
    }

    fn within(parent: &Path, purpose: &str) -> Result<Self> {
        let dir = tempfile::Builder::new()
            .prefix(&format!("gemmprof-{purpose}-"))
            .tempdir_in(parent);
        let dir = dir.map_err(|cause| Error::cannot_write(parent, cause))?;
        // A job that is being killed may still write into the tree, so a failed removal is tried again.
        let script = r#"PATH=$PATH:/bin:/usr/bin; rm -rf -- "$0" || { sleep 1; rm -rf -- "$0"; }"#;
        let removal = Cleanup::new(vec![text::words([
            "/bin/sh",
            "-c",
            script,
            &files::word(dir.path()),
        ])])?;
        Ok(Self {
            path: dir.keep(),
            removal,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn keep(self) {
        self.removal.cancel();
    }
}
