//! A footprint's named files over the course of one attempt.

use super::{Footprint, located};
use model::record::Files;
use std::collections::BTreeMap;
use std::path::Path;
use system::ingredients::{Ingredients, Stamp, digest};

/// The named files as an attempt found them.
pub struct Snapshot<'a> {
    footprint: &'a Footprint,
    files: Vec<Found<'a>>,
    /// Whether a sample has ended since.
    has_run: bool,
}

struct Found<'a> {
    path: &'a Path,
    stamp: Option<Stamp>,
    digest: Option<String>,
    /// It was written during the first sample, as by a client that begins with `make`.
    is_rewritten: bool,
}

/// What has become of a command's code since its attempt began.
pub enum Since<'a> {
    Unchanged,
    /// Some was written during the first sample, by the client or by the user. Its check may not hold for the next.
    Rewritten,
    Edited(&'a Path),
}

impl Footprint {
    pub fn snapshot(&self) -> Snapshot<'_> {
        let found = self.named.iter().map(|path| Found {
            path,
            stamp: Stamp::of(path),
            digest: digest(path),
            is_rewritten: false,
        });
        Snapshot {
            footprint: self,
            files: found.collect(),
            has_run: false,
        }
    }
}

impl<'a> Snapshot<'a> {
    /// For a client that is started afresh for each sample, once one has ended.
    pub fn after_sample(&mut self) -> Since<'a> {
        let footprint = self.footprint;
        if let Some(path) = footprint.planned.changed().next() {
            return Since::Edited(path);
        }
        let is_first = !std::mem::replace(&mut self.has_run, true);
        let mut since = Since::Unchanged;
        for found in self.files.iter_mut().filter(|found| !found.is_rewritten) {
            if Stamp::of(found.path) == found.stamp || footprint.could_be_output(found.path) {
                continue;
            }
            found.is_rewritten = is_first;
            if digest(found.path) != found.digest {
                if !is_first {
                    return Since::Edited(found.path);
                }
                since = Since::Rewritten;
            }
        }
        since
    }

    /// What to store once the attempt is over. `loaded` is what the client says that it has read.
    pub fn files(&self, loaded: &Ingredients) -> Files {
        let footprint = self.footprint;
        let mut named = BTreeMap::new();
        for found in &self.files {
            let was_written = Stamp::of(found.path) != found.stamp;
            if let Some(digest) = &found.digest
                && !(was_written && footprint.could_be_output(found.path))
            {
                named.insert(footprint.name_of(found.path), digest.clone());
            }
        }
        // A kernel may load temporary files of its own.
        let is_kept = |(path, _): &(&Path, &str)| path.exists();
        let entry =
            |(path, digest): (&Path, &str)| (footprint.name_of(&located(path)), digest.into());
        Files {
            named,
            loaded: loaded.files().filter(is_kept).map(entry).collect(),
        }
    }
}
