//! The commits that a bisection has built. Builds take long, so those that a later trial may need are kept.

use super::Bisection;
use crate::experiment::revision::Checkout;
use crate::experiment::short;
use crate::plan::{Intent, Options, SideSettings, Work};
use crate::policy::bisect::{Mark, Search};
use model::environment::Env;
use model::error::{Error, Result};
use report::compare;
use std::path::Path;

pub(super) struct Builds<'a> {
    bisection: &'a Bisection<'a>,
    /// Where their logs go.
    dir: &'a Path,
    kept: Vec<Checkout>,
}

impl<'a> Builds<'a> {
    pub fn new(bisection: &'a Bisection<'a>, dir: &'a Path) -> Self {
        Self {
            bisection,
            dir,
            kept: Vec::new(),
        }
    }

    /// Keeps the good end, which every trial needs, and the two commits that the confirmation is likely to.
    pub fn drop_unneeded(&mut self, search: &Search) {
        let needed = [
            Some(search.good.as_str()),
            search.last_marked(Mark::Good),
            search.last_marked(Mark::Bad),
        ];
        self.kept
            .retain(|build| needed.contains(&Some(&build.commit)));
    }

    /// What to measure at a commit, as the side of this name. `Error::Failed` where the commit is at fault.
    pub fn plan(&mut self, commit: &str, name: &'static str, search: &Search) -> Result<Work> {
        let position = self.built(commit)?;
        let checkout = &self.kept[position];
        let side = SideSettings {
            name,
            checkout: Some(checkout.root()),
            tree: Some(self.bisection.repository.tree(name, checkout, &self.kept)),
            ..SideSettings::default()
        };
        let options = Options {
            resume: false,
            ..self.bisection.options.clone()
        };
        let planned = Work::plan(self.bisection.inputs, &options, &side, Intent::default());
        let mut work = planned.map_err(|error| blame(error, commit, search))?;
        // A sweep's problems cannot be measured apart.
        let has_sweep = work.tasks.iter().any(|task| task.admitted.abilities.sweeps);
        if !search.slowdowns.is_empty() && !has_sweep {
            let pairs = compare::pair(&work.subjects(), &search.slow_subjects());
            let slow: Vec<_> = pairs.into_iter().map(|(task, _)| task).collect();
            work.keep_only(&slow);
        }
        if work.tasks.is_empty() {
            let reason = format!("{} has none of the slow problems", short(commit));
            return Err(Error::Failed(reason));
        }
        Ok(work)
    }

    /// The position of the commit's build among those that are kept.
    fn built(&mut self, commit: &str) -> Result<usize> {
        if let Some(known) = self.kept.iter().position(|build| build.commit == commit) {
            return Ok(known);
        }
        let Bisection {
            repository, events, ..
        } = self.bisection;
        let checkout = repository.check_out(commit)?;
        let log = self.dir.join(format!("build-{}.log", short(commit)));
        repository.build(&checkout, &Env::new(), &log, *events)?;
        self.kept.push(checkout);
        Ok(self.kept.len() - 1)
    }
}

/// What the two ends have passed is the commit's own fault, and not the user's or the machine's.
pub(super) fn blame(error: Error, commit: &str, search: &Search) -> Error {
    match error {
        Error::Input(reason) | Error::Machine(reason) if !search.is_end(commit) => {
            Error::Failed(reason)
        }
        other => other,
    }
}
