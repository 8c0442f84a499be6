//! What sets one side of an experiment apart.

use super::agenda::Topic;
use crate::files;
use crate::process::{self, Env};
use std::collections::HashMap;
use std::path::{Path, PathBuf};

#[derive(Debug, Clone, Default)]
pub struct Side {
    /// Its directory within the experiment's; empty for an ordinary run.
    pub name: &'static str,
    pub build_dir: Option<PathBuf>,
    /// The root of a checkout that gemmprof built.
    pub checkout: Option<PathBuf>,
    /// These win over a suite's.
    pub env: Env,
}

impl Side {
    pub fn has_own_dir(&self) -> bool {
        self.build_dir.is_some() || self.checkout.is_some()
    }

    /// Puts the side's directory first on `PATH`, where `PATH` has another program of a name that is in it. That holds
    /// for a name in a wrapper script as much as for the command's first word.
    pub(super) fn prefer_own_programs(&self, dir: &Path, topics: &mut [Topic]) {
        if !self.has_own_dir() || self.env.contains_key("PATH") {
            return;
        }
        let mut own = files::entries(dir).unwrap_or_default();
        own.retain(|file| process::is_executable(file));
        let shadows = |path: &String| {
            let has_namesake = |other: PathBuf| {
                let mut names = own.iter().filter_map(|file| file.file_name());
                names.any(|name| process::is_executable(&other.join(name)))
            };
            std::env::split_paths(path).any(has_namesake)
        };
        let inherited = std::env::var("PATH").unwrap_or_default();
        let mut known = HashMap::new();
        for topic in topics {
            let path = topic.env.get("PATH").unwrap_or(&inherited).clone();
            if *known.entry(path.clone()).or_insert_with_key(shadows) {
                let own_first = format!("{}:{path}", dir.display());
                topic.env.insert("PATH".into(), own_first);
            }
        }
    }
}
