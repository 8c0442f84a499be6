//! What a profiler recorded, whichever it was.

use model::metrics::{Dispatch, Hardware};
use std::path::PathBuf;

#[derive(Default)]
pub struct Profile {
    /// In the order of launch.
    pub dispatches: Vec<Dispatch>,
    pub hardware: Hardware,
    /// What is odd about the files, and yet does not stop them from being read.
    pub warnings: Vec<String>,
    pub(super) passes: Vec<Pass>,
    /// The files that the dispatches came from.
    pub(super) sources: Vec<PathBuf>,
}

/// A pass that was planned, and those of its counters that some metric needs.
pub(super) struct Pass {
    pub name: String,
    pub counters: Vec<String>,
}

impl Profile {
    /// The planned passes that left nothing for this dispatch. A counter that two passes share proves neither.
    pub fn missing_passes(&self, dispatch: &Dispatch) -> Vec<&str> {
        let is_in_one_pass = |counter: &&String| {
            let having = |pass: &&Pass| pass.counters.contains(counter);
            self.passes.iter().filter(having).count() == 1
        };
        let is_missing = |pass: &&Pass| {
            let mut own = pass.counters.iter().filter(is_in_one_pass).peekable();
            own.peek().is_some() && own.all(|counter| !dispatch.counters.contains_key(counter))
        };
        self.passes
            .iter()
            .filter(is_missing)
            .map(|pass| pass.name.as_str())
            .collect()
    }
}
