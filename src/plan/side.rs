//! What sets one side of an experiment apart.

use super::item_list::Admitted;
use crate::footprint::OwnTree;
use model::environment::Env;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use system::files;
use system::process;

#[derive(Debug, Clone, Default)]
pub struct SideSettings {
    /// Its directory within the experiment's; empty for an ordinary run.
    pub name: &'static str,
    pub build_dir: Option<PathBuf>,
    /// The root of a checkout that gemmprof built.
    pub checkout: Option<PathBuf>,
    /// Its directory or checkout, where there are other versions of that.
    pub tree: Option<Arc<OwnTree>>,
    /// These win over a suite's.
    pub env: Env,
}

impl SideSettings {
    pub fn has_own_dir(&self) -> bool {
        self.build_dir.is_some() || self.checkout.is_some()
    }

    /// Leads each search path that goes into another version of the side's tree to its own first.
    pub fn prefer_own_tree(&self, python: Option<&Path>, items: &mut [Admitted]) {
        let Some(tree) = &self.tree else { return };
        let python = python.unwrap_or("python3".as_ref());
        let mut known = HashMap::new();
        for admitted in items {
            let mut paths = admitted.env.clone();
            paths.retain(|name, _| name.ends_with("PATH"));
            let own = known
                .entry(paths)
                .or_insert_with_key(|paths| tree.variables(paths, python));
            let not_given = own.iter().filter(|(name, _)| !self.env.contains_key(*name));
            admitted
                .env
                .extend(not_given.map(|(name, value)| (name.clone(), value.clone())));
        }
    }

    /// Puts the side's directory first on `PATH`, where `PATH` has another program of a name that is in it. That holds
    /// for a name in a wrapper script as much as for the command's first word.
    pub fn prefer_own_programs(&self, dir: &Path, items: &mut [Admitted]) {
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
        for admitted in items {
            let path = admitted.env.get("PATH").unwrap_or(&inherited).clone();
            if *known.entry(path.clone()).or_insert_with_key(shadows) {
                let own_first = format!("{}:{path}", dir.display());
                admitted.env.insert("PATH".into(), own_first);
            }
        }
    }
}
