//! Everything that went into a kernel or a program: its files, each with what it held.
//!
//! The compile cache, `--resume`, the sides of `ab` and the workers of a run all ask this one type whether two things
//! are the same code.

mod identity;

pub use identity::{Stamp, digest, is_installed, python_package, was_written_since};

use crate::files;
use model::text;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// A path that leads to no file counts too, since one may appear there.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Ingredients(BTreeMap<PathBuf, Option<String>>);

impl Ingredients {
    /// These files, as they are now.
    pub fn of<P: AsRef<Path>>(paths: impl IntoIterator<Item = P>) -> Self {
        let entry = |path: P| (path.as_ref().into(), digest(path.as_ref()));
        Self(paths.into_iter().map(entry).collect())
    }

    /// Takes in a file as it is now.
    pub fn add(&mut self, path: &Path) {
        self.0.insert(path.into(), digest(path));
    }

    pub fn has(&self, path: &Path) -> bool {
        self.0.contains_key(path)
    }

    /// Those that were there, each with its digest.
    pub fn files(&self) -> impl Iterator<Item = (&Path, &str)> {
        let all = self.0.iter();
        all.filter_map(|(path, digest)| Some((path.as_path(), digest.as_deref()?)))
    }

    /// Whether this is one of them, and no longer holds what it did.
    pub fn has_changed(&self, path: &Path) -> bool {
        self.0.get(path).is_some_and(|then| *then != digest(path))
    }

    /// Those that no longer hold what they did.
    pub fn changed(&self) -> impl Iterator<Item = &Path> {
        let paths = self.0.keys().map(PathBuf::as_path);
        paths.filter(|path| self.has_changed(path))
    }

    /// Of their places and their contents.
    pub fn digest(&self) -> String {
        self.digest_by(|path| files::word(path))
    }

    /// Of their names and their contents, which is the same in any checkout of them.
    pub fn portable_digest(&self) -> String {
        self.digest_by(files::name)
    }

    fn digest_by(&self, label: impl Fn(&Path) -> String) -> String {
        let mut entries = Vec::from_iter(self.0.iter().map(|(path, held)| (label(path), held)));
        entries.sort();
        text::digest_of(&entries)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_in_the_same_instant_a_new_file_and_a_lost_one_are_all_changes() {
        let dir = tempfile::tempdir().unwrap();
        let paths = ["edited", "kept", "lost", "new"].map(|name| dir.path().join(name));
        let [edited, kept, lost, new] = &paths;
        for path in [edited, kept, lost] {
            files::write(path, "1").unwrap();
        }
        let before = Ingredients::of(&paths);
        for (path, contents) in [(edited, "2"), (kept, "1"), (new, "1")] {
            files::write(path, contents).unwrap();
        }
        std::fs::remove_file(lost).unwrap();
        assert_eq!(Vec::from_iter(before.changed()), [edited, lost, new]);
    }

    #[test]
    fn a_copy_elsewhere_has_only_the_portable_digest_in_common() {
        let dirs = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let [one, other] = dirs.each_ref().map(|dir| {
            files::write(&dir.path().join("k.c"), "1").unwrap();
            Ingredients::of([dir.path().join("k.c")])
        });
        assert_eq!(one.portable_digest(), other.portable_digest());
        assert_ne!(one.digest(), other.digest());
    }
}
