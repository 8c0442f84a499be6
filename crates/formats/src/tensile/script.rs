//! The `run.sh` that benchmarks one group, and the files around it.

use model::error::Result;
use std::path::{Path, PathBuf};
use system::files;

/// Below the group's directory.
const PLACE: &str = "00_Final/build/run.sh";

#[derive(Clone)]
pub struct Script {
    group: PathBuf,
}

impl Script {
    pub fn of_group(dir: &Path) -> Self {
        Self { group: dir.into() }
    }

    /// In the order of writing.
    pub(super) fn all_in(tree: &Path) -> Result<Vec<Self>> {
        let mut paths = files::below(tree)?;
        paths.retain(|path| path.ends_with(PLACE));
        paths.sort_by_cached_key(|path| path.metadata().and_then(|file| file.modified()).ok());
        let groups = paths.iter().filter_map(|path| path.ancestors().nth(3));
        Ok(groups.map(Self::of_group).collect())
    }

    pub fn path(&self) -> PathBuf {
        self.group.join(PLACE)
    }

    pub fn text(&self) -> String {
        files::read_text(&self.path()).unwrap_or_default()
    }

    pub(super) fn group_name(&self) -> String {
        files::name(&self.group)
    }

    /// Every run of the script overwrites it.
    pub fn results(&self) -> PathBuf {
        self.group.join("Data/00_Final.csv")
    }

    /// The client's ini. Versions keep it in different places, and the script says which.
    pub fn settings(&self) -> PathBuf {
        let text = self.text();
        let after_flag = text.split_once("--config-file").map(|(_, rest)| rest);
        let named =
            after_flag.and_then(|rest| rest.trim_start_matches('=').split_whitespace().next());
        match named {
            Some(path) => self
                .group
                .join("00_Final/build")
                .join(path.trim_matches(['"', '\''])),
            None => self.group.join("00_Final/source/ClientParameters.ini"),
        }
    }
}
