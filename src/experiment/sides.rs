//! The two sides of an experiment, and the check that they are two things.

use crate::plan::{Outline, Side, Task, Work};
use model::error::{Error, Result};
use model::problem::Problem;
use model::record::Subject;
use model::secrets;
use model::text;
use report::compare;
use std::collections::{HashMap, HashSet, VecDeque};
use system::files;

/// One thing of each side.
#[derive(Clone, Copy)]
pub struct Both<T> {
    pub baseline: T,
    pub candidate: T,
}

/// How far the two tasks of a pair are alike.
#[derive(Clone, Copy, PartialEq)]
enum Likeness {
    Different,
    /// They run files of their own, which hold the same.
    Equal,
    /// They run the very same files with the same variables.
    Identical,
}

impl<T> Both<T> {
    pub fn as_ref(&self) -> Both<&T> {
        Both {
            baseline: &self.baseline,
            candidate: &self.candidate,
        }
    }

    pub fn map<U>(self, mut change: impl FnMut(T) -> U) -> Both<U> {
        Both {
            baseline: change(self.baseline),
            candidate: change(self.candidate),
        }
    }

    pub fn try_map<U>(self, mut change: impl FnMut(T) -> Result<U>) -> Result<Both<U>> {
        Ok(Both {
            baseline: change(self.baseline)?,
            candidate: change(self.candidate)?,
        })
    }

    pub fn into_array(self) -> [T; 2] {
        [self.baseline, self.candidate]
    }
}

/// Which subjects of the two sides are measured together, by their positions.
pub fn pair(
    baseline: &[&Subject],
    candidate: &[&Subject],
    by_problem: bool,
) -> Vec<(usize, usize)> {
    if !by_problem {
        return compare::pair(baseline, candidate);
    }
    let mut pairs: Vec<(usize, usize)> = Vec::new();
    // As in `compare --match problem`: the same GEMM, and failing that one of the same shape and types.
    for identity in [Problem::identity, Problem::shape_identity] {
        let (ours, theirs): (HashSet<_>, HashSet<_>) = pairs.iter().copied().unzip();
        let gemm = |subject: &Subject| subject.problem.as_ref().map(identity);
        let mut unpaired: HashMap<String, VecDeque<usize>> = HashMap::new();
        for other in (0..candidate.len()).filter(|other| !theirs.contains(other)) {
            if let Some(gemm) = gemm(candidate[other]) {
                unpaired.entry(gemm).or_default().push_back(other);
            }
        }
        for one in (0..baseline.len()).filter(|one| !ours.contains(one)) {
            let others = gemm(baseline[one]).and_then(|gemm| unpaired.get_mut(&gemm));
            if let Some(other) = others.and_then(VecDeque::pop_front) {
                pairs.push((one, other));
            }
        }
    }
    pairs.sort_unstable();
    pairs
}

/// What can be told of two revisions before they are built.
pub fn check_builds_are_used(outlines: Both<&Outline>) -> Result<()> {
    let Both {
        baseline,
        candidate,
    } = outlines;
    if baseline.ignores_checkout && baseline.digest == candidate.digest {
        return Err(builds_are_unused());
    }
    Ok(())
}

/// For sides that were asked to differ: refuses them if they do not. Returns what the user should know of them.
pub fn check_distinct(works: Both<&Work>, by_problem: bool) -> Result<Vec<String>> {
    let Both {
        baseline,
        candidate,
    } = works;
    let mut likenesses = Vec::new();
    for (ours, theirs) in pair(&baseline.subjects(), &candidate.subjects(), by_problem) {
        let tasks = Both {
            baseline: &baseline.tasks[ours],
            candidate: &candidate.tasks[theirs],
        };
        check_own_program(&baseline.side, tasks.baseline, tasks.candidate)?;
        check_own_program(&candidate.side, tasks.candidate, tasks.baseline)?;
        likenesses.push(likeness(works, tasks));
    }
    let count = |wanted| likenesses.iter().filter(|own| **own == wanted).count();
    let (equal, identical) = (count(Likeness::Equal), count(Likeness::Identical));
    if identical > 0 && identical == likenesses.len() {
        return Err(one_thing(works));
    }
    let share = |pairs| format!("{pairs} of {}", text::count(likenesses.len(), "problem"));
    let mut notes = Vec::new();
    if equal > 0 {
        notes.push(format!(
            "for {}, the two builds have equal contents, so no change is to be expected",
            share(equal)
        ));
    }
    if identical > 0 {
        notes.push(format!(
            "for {}, both sides run the very same files with the same variables",
            share(identical)
        ));
    }
    Ok(notes)
}

fn builds_are_unused() -> Error {
    Error::input(
        "both sides would run gemmprof's own kernel, which is the same whatever is built; name the program with the \
         suite's `command`, or a kernel file or another client with --client",
    )
}

fn one_thing(works: Both<&Work>) -> Error {
    let (baseline, candidate) = (&works.baseline.side, &works.candidate.side);
    let footprint = &works.candidate.tasks[0].makeup.footprint;
    let cure = if baseline.build_dir == candidate.build_dir
        && baseline.checkout == candidate.checkout
    {
        "give a side a variable or a client that the other does not have already"
    } else if footprint.is_empty() {
        return builds_are_unused();
    } else {
        "give each side a directory of its own, and name its program, or what the suite `depends` on, by a path \
         within that directory"
    };
    let program = footprint.program();
    let named = program.map(|program| format!(", such as {},", program.display()));
    Error::input(format!(
        "both sides would run the very same files{} with the same variables; {cure}. To measure one thing against \
         itself, give both sides the same flags",
        named.unwrap_or_default()
    ))
}

/// A build that lacks its program must not pass with one that happens to be installed.
fn check_own_program(side: &Side, own: &Task, other: &Task) -> Result<()> {
    let borrowed = own
        .makeup
        .footprint
        .borrowed_program(&other.makeup.footprint);
    match borrowed {
        Some(program) if side.has_own_dir() => Err(Error::input(format!(
            "the {name}'s build has no {}, though the other side's has, so it would run {}; build it, or leave out \
             --{name} to measure the installed one",
            files::name(program),
            program.display(),
            name = side.name,
        ))),
        _ => Ok(()),
    }
}

fn likeness(works: Both<&Work>, tasks: Both<&Task>) -> Likeness {
    let (ours, theirs) = (&tasks.baseline.makeup, &tasks.candidate.makeup);
    if ours.digest != theirs.digest || !have_equal_variables(works, tasks) {
        Likeness::Different
    } else if ours.footprint.has_same_files(&theirs.footprint) {
        Likeness::Identical
    } else if ours.footprint.has_equal_contents(&theirs.footprint) {
        Likeness::Equal
    } else {
        Likeness::Different
    }
}

/// As the children will see them: those that select the device, else a side's own, the suite's or the inherited one.
fn have_equal_variables(works: Both<&Work>, tasks: Both<&Task>) -> bool {
    let value = |name: &String, work: &Work, task: &Task| {
        let sources = [
            &task.devices[0].placement,
            &work.side.env,
            &task.admitted.item.env,
        ];
        let declared = sources.into_iter().find_map(|env| env.get(name));
        let declared = declared.map(|value| secrets::reveal(value));
        declared.or_else(|| std::env::var(name).ok())
    };
    let mut names = tasks
        .baseline
        .admitted
        .env
        .keys()
        .chain(tasks.candidate.admitted.env.keys());
    names.all(|name| {
        value(name, works.baseline, tasks.baseline) == value(name, works.candidate, tasks.candidate)
    })
}
