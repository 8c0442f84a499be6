//! An `ab` run: a directory for each side, and the policy that pairs them.

use crate::measure::Events;
use crate::plan::Work;
use crate::policy::{self, Ab};
use crate::schedule::{self, Ending};
use model::error::{Error, Result};
use model::record::{Experiment, Run};
use model::sides::{Side, Sides};
use model::stats::sequential;
use std::path::{Path, PathBuf};
use store::Directory;

/// How an experiment pairs its sides, and when it stops.
#[derive(Clone, Copy)]
pub struct Terms {
    pub threshold: f64,
    pub max_repeats: usize,
    pub seed: u64,
    pub strict: bool,
    /// The sides have different clients, so the same GEMM makes a pair.
    pub by_problem: bool,
}

pub fn side_dirs(dir: &Path) -> Sides<PathBuf> {
    Sides::from_fn(|side| dir.join(side.name()))
}

pub fn is_experiment(dir: &Path) -> bool {
    !store::is_own(dir)
        && Side::BOTH
            .iter()
            .all(|side| store::is_own(&dir.join(side.name())))
}

pub fn load(dir: &Path) -> Result<Sides<Run>> {
    side_dirs(dir).try_map(|side| store::load(&side))
}

/// The positions of the tasks that are measured against each other.
pub(super) fn matched(works: Sides<&Work>, by_problem: bool) -> Vec<Sides<Vec<usize>>> {
    policy::matched(works.map(Work::subjects).as_slices(), by_problem)
}

pub fn run(works: Sides<&Work>, dir: &Path, terms: Terms, events: Events) -> Result<Ending> {
    let matched = matched(works, terms.by_problem);
    if matched.is_empty() {
        return Err(Error::input(
            "the two sides have no problem in common; give them one suite",
        ));
    }
    let experiment = Experiment {
        seed: terms.seed,
        threshold: terms.threshold,
        pairs: matched.len(),
        looks: sequential::looks(works.baseline.options.repeats(), terms.max_repeats),
        strict: terms.strict,
        by_problem: terms.by_problem,
    };
    let directories = side_dirs(dir).try_map(|side| Directory::open(&side))?;
    let runs = Side::BOTH.map(|side| schedule::Run {
        work: works[side],
        directory: &directories[side],
    });
    let tasks = works.map(|work| work.tasks.len());
    let mut policy = Ab::new(experiment.clone(), &matched, tasks);
    schedule::run(&runs, &mut policy, Some(&experiment), events)
}
