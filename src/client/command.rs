//! Any program, timed by what it prints or by the wall clock.

use super::{Client, Kind, Order, Program, Setup, Site, job_in};
use formats::suite::{CheckPatterns, Item, Recipe, TimePattern};
use model::abilities;
use model::device::Vendor;
use model::error::Result;
use model::record::{Failure, Measurement, Status, Step, Timing};
use model::text;
use std::path::{Path, PathBuf};
use system::machine::Machine;
use system::process::{Capture, Job, Outcome};

pub(super) const KIND: Kind = Kind {
    abilities: &abilities::COMMAND,
    open,
};

struct Command {
    dir: PathBuf,
    vendor: Vendor,
}

fn open(setup: &Setup, machine: &Machine) -> Result<Box<dyn Client>> {
    Ok(Box::new(Command {
        dir: setup.dir(),
        vendor: machine.main_vendor(),
    }))
}

fn time_pattern(item: &Item) -> Option<&TimePattern> {
    if let Recipe::Program { time, .. } = &item.recipe {
        time.as_deref()
    } else {
        None
    }
}

fn check_patterns(item: &Item) -> Option<&CheckPatterns> {
    if let Recipe::Program { check, .. } = &item.recipe {
        check.as_deref()
    } else {
        None
    }
}

/// The patterns of a wrong and of a right answer, as far as the suite gives them.
fn watched(item: &Item) -> impl Iterator<Item = &String> {
    check_patterns(item)
        .into_iter()
        .flat_map(|check| check.wrong.iter().chain(&check.right))
}

/// The first line of the output that matched one of the item's `watched` patterns.
fn line_matching<'a>(pattern: &String, item: &Item, outcome: &'a Outcome) -> Option<&'a str> {
    let position = watched(item).position(|watched| watched == pattern)?;
    outcome.seen.get(position)?.as_deref()
}

pub(super) fn program_job(dir: &Path, argv: Vec<String>, item: &Item) -> Job {
    let capture = time_pattern(item).map_or(Capture::Nothing, |time| {
        Capture::Matches(time.pattern.clone())
    });
    Job {
        capture,
        watch: watched(item).cloned().collect(),
        ..job_in(dir, argv, item)
    }
}

/// A program that says its answer is wrong is `incorrect`, whatever its exit status.
pub(super) fn judge_program(item: &Item, outcome: &Outcome) -> Step<()> {
    if let Some(wrong) = check_patterns(item).and_then(|check| check.wrong.as_ref())
        && let Some(line) = line_matching(wrong, item, outcome)
    {
        let said = text::clip(&text::one_line(line), 200);
        let message = format!("the program says that its answer is wrong: {said}");
        return Err(Failure::new(Status::Incorrect, message)
            .with_tail(outcome.tail())
            .into());
    }
    Ok(outcome.check("the client")?)
}

pub(super) fn read_times(item: &Item, outcome: &Outcome) -> Step<Vec<Measurement>> {
    let right = check_patterns(item).and_then(|check| check.right.as_ref());
    if let Some(right) = right
        && line_matching(right, item, outcome).is_none()
    {
        let message = format!("no line matches `{right}`, the suite's sign of a right answer");
        return Err(Failure::new(Status::Incorrect, message)
            .with_tail(outcome.tail())
            .into());
    }
    let (source, launches_ns) = match time_pattern(item) {
        None => ("wall", vec![outcome.wall.as_nanos() as f64]),
        Some(time) => {
            let invalid =
                |message| Failure::new(Status::Invalid, message).with_tail(outcome.tail());
            (
                "reported",
                reported_times(time, &outcome.stdout).map_err(invalid)?,
            )
        }
    };
    let timing = Timing::new(source, None);
    Ok(vec![Measurement {
        checked: right.is_some(),
        ..Measurement::timed(item.subject.clone(), timing, &launches_ns)?
    }])
}

/// `matches` has what the pattern matched, one on each line.
fn reported_times(time: &TimePattern, matches: &str) -> Result<Vec<f64>, String> {
    if matches.is_empty() {
        return Err(format!(
            "nothing on stdout matches the suite's pattern `{}`",
            time.pattern
        ));
    }
    let launch = |written: &str| match written.trim().parse::<f64>() {
        Ok(value) => Ok(value * time.unit_ns),
        Err(_) => Err(format!(
            "the pattern matched `{}`, which is no number",
            text::clip(written, 60)
        )),
    };
    matches.lines().map(launch).collect()
}

impl Client for Command {
    fn vendor(&self) -> Vendor {
        self.vendor
    }

    fn show(&self, Order { item, .. }: Order) -> Result<Job, Failure> {
        let Recipe::Program { argv, .. } = &item.recipe else {
            unreachable!("a suite gives this client a program")
        };
        Ok(program_job(&self.dir, argv.clone(), item))
    }

    fn program(&self) -> &dyn Program {
        self
    }
}

impl Program for Command {
    fn command(&self, order: Order, _: &Site) -> Result<Job, Failure> {
        self.show(order)
    }

    fn judge(&self, order: Order, outcome: &Outcome) -> Step<()> {
        judge_program(order.item, outcome)
    }

    fn read(
        &self,
        order: Order,
        _: &Site,
        outcome: &Outcome,
        _: &[Measurement],
    ) -> Step<Vec<Measurement>> {
        read_times(order.item, outcome)
    }
}
