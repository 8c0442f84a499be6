//! The tree that Tensile leaves, and which of its groups can be used.

use super::transcript::{self, Transcript};
use super::{Script, Selection};
use model::error::Result;
use model::record::{Failure, Status};
use std::fs::File;
use std::path::PathBuf;
use system::files;
use system::process::{End, Outcome, Scratch};

/// Tensile's exit status when it will not build a group.
const REFUSED: End = End::Exited(255);

pub struct Build {
    tree: PathBuf,
    home: Home,
    /// In the order of writing.
    scripts: Vec<Script>,
    /// Absent if the build came from the cache.
    run: Option<Run>,
}

/// What keeps a build's tree ours for as long as it is used.
pub(super) enum Home {
    Temporary(Scratch),
    Cached(#[expect(dead_code, reason = "held for its lock")] File),
    Kept,
}

/// Tensile's own process, which also benchmarks each group once.
pub(super) struct Run {
    pub outcome: Outcome,
    pub log: PathBuf,
}

/// A group that was built.
pub struct Ready {
    pub script: Script,
    /// What Tensile's own benchmark of it printed of note; absent if the build came from the cache.
    pub benchmark: Option<String>,
}

impl Build {
    pub(super) fn new(tree: PathBuf, home: Home, run: Option<Run>) -> Result<Self> {
        Ok(Self {
            scripts: Script::all_in(&tree)?,
            tree,
            home,
            run,
        })
    }

    pub(super) fn has_scripts(&self) -> bool {
        !self.scripts.is_empty()
    }

    /// Spares a temporary tree. False if it is not one.
    pub(super) fn keep(&mut self) -> bool {
        match std::mem::replace(&mut self.home, Home::Kept) {
            Home::Temporary(scratch) => {
                scratch.keep();
                true
            }
            other => {
                self.home = other;
                false
            }
        }
    }

    /// Whether Tensile refused a group that comes before this one, and so never looked at this one.
    pub fn stopped_before(&self, selection: &Selection) -> bool {
        let (Some(Run { outcome, .. }), Some(place)) = (&self.run, selection.place) else {
            return false;
        };
        let finished = Transcript(&outcome.stdout).finished_groups();
        outcome.end == REFUSED && place.turn > finished.max(self.scripts.len())
    }

    /// If Tensile failed on this group, the tree is kept for the user to look into.
    pub fn group(&mut self, selection: &Selection) -> Result<Ready, Failure> {
        let mut benchmark = None;
        if let Some(run) = &self.run {
            let mut transcript = Transcript(&run.outcome.stdout);
            if let Some(turn) = selection.turn_among_others() {
                transcript = transcript.of_group(turn);
            }
            benchmark = Some(transcript.0.to_owned());
            if let Some(mut failure) = self.failure(run, transcript, selection) {
                failure.message += &format!("; the build tree is kept in {}", self.tree.display());
                self.keep();
                return Err(failure);
            }
        }
        let script = selection.choose(&self.scripts);
        Ok(Ready {
            script: script
                .map_err(|message| Failure::new(Status::Failed, message))?
                .clone(),
            benchmark,
        })
    }

    /// The exit status says little: it is 1 for a wrong answer in any group, and with `ExitOnFails: 0` always 0.
    fn failure(&self, run: &Run, own: Transcript, selection: &Selection) -> Option<Failure> {
        if let Some(status) = own.client_death() {
            let log = files::read_text(&run.log).unwrap_or_default();
            let group = selection.choose(&self.scripts).ok().map(Script::group_name);
            return Some(transcript::explain_death(status, &log, group.as_deref()));
        }
        let end = &run.outcome.end;
        if own.has_wrong_answers() && matches!(end, End::Exited(0 | 1)) {
            return None;
        }
        if matches!(end, End::Exited(_)) && self.was_benchmarked_among_others(selection) {
            return None;
        }
        let mut failure = run.outcome.check("Tensile").err()?;
        if let Some(refusal) = Transcript(&run.outcome.stdout).refusal() {
            failure.message += &format!(": {}", refusal.trim_end_matches('.'));
        }
        Some(failure)
    }

    /// A group whose directory an earlier group also used may hold that one's results.
    fn was_benchmarked_among_others(&self, selection: &Selection) -> bool {
        let has_own_directory = selection.place.is_some_and(|place| !place.overwrites);
        let script = selection.choose(&self.scripts);
        selection.turn_among_others().is_some()
            && has_own_directory
            && script.is_ok_and(|script| script.results().is_file())
    }
}
