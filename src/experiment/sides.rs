//! The check that the two sides of an experiment are two things.

use super::ab;
use crate::plan::{Outline, SideSettings, Task, Work};
use model::error::{Error, Result};
use model::secrets;
use model::sides::{Side, Sides};
use model::text;
use system::files;

/// How far the two tasks of a pair are alike.
#[derive(Clone, Copy, PartialEq)]
enum Likeness {
    Different,
    /// They run files of their own, which hold the same.
    Equal,
    /// They run the very same files with the same variables.
    Identical,
}

/// What can be told of two revisions before they are built.
pub fn check_builds_are_used(outlines: Sides<&Outline>) -> Result<()> {
    let Sides {
        baseline,
        candidate,
    } = outlines;
    if baseline.ignores_checkout && baseline.digest == candidate.digest {
        return Err(builds_are_unused());
    }
    Ok(())
}

/// For sides that were asked to differ: refuses them if they do not. Returns what the user should know of them.
pub fn check_distinct(works: Sides<&Work>, by_problem: bool) -> Result<Vec<String>> {
    let mut likenesses = Vec::new();
    let matched = ab::matched(works, by_problem).into_iter();
    for (ours, theirs) in matched.flat_map(|set| set.baseline.into_iter().zip(set.candidate)) {
        let tasks = Sides::new(&works.baseline.tasks[ours], &works.candidate.tasks[theirs]);
        for side in Side::BOTH {
            check_own_program(&works[side].side, tasks[side], tasks[side.other()])?;
        }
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

fn one_thing(works: Sides<&Work>) -> Error {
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
fn check_own_program(side: &SideSettings, own: &Task, other: &Task) -> Result<()> {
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

fn likeness(works: Sides<&Work>, tasks: Sides<&Task>) -> Likeness {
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
fn have_equal_variables(works: Sides<&Work>, tasks: Sides<&Task>) -> bool {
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
