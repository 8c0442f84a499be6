//! Any program, timed by what it prints or by the wall clock.

use super::{Client, Kind, Order, Program, Setup, Site, job_in};
use crate::abilities::{Abilities, Needs};
use crate::error::Result;
use crate::machine::{Machine, Vendor};
use crate::process::{Capture, Job, Outcome};
use crate::record::{Failure, Measurement, Status, Step, Timing};
use crate::suite::{Item, Recipe, TimePattern};
use crate::text;
use std::path::{Path, PathBuf};

pub(super) const KIND: Kind = Kind {
    abilities: Abilities {
        needs: Needs::Command,
        acts_on: |_| true,
        ..Abilities::plain("command")
    },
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

pub(super) fn program_job(dir: &Path, argv: Vec<String>, item: &Item) -> Job {
    let capture = time_pattern(item).map_or(Capture::Nothing, |time| {
        Capture::Matches(time.pattern.clone())
    });
    Job {
        capture,
        ..job_in(dir, argv, item)
    }
}

pub(super) fn read_times(item: &Item, outcome: &Outcome) -> Step<Vec<Measurement>> {
    let invalid = |message: String| Failure::new(Status::Invalid, message).with_tail(outcome);
    let (source, launches_ns) = match time_pattern(item) {
        None => ("wall", vec![outcome.wall.as_nanos() as f64]),
        Some(time) if outcome.stdout.is_empty() => {
            return Err(invalid(format!(
                "nothing on stdout matches the suite's pattern `{}`",
                time.pattern
            ))
            .into());
        }
        Some(time) => {
            let launch = |written: &str| {
                let wrong = |_| {
                    invalid(format!(
                        "the pattern matched `{}`, which is no number",
                        text::clip(written, 60)
                    ))
                };
                written
                    .trim()
                    .parse::<f64>()
                    .map(|value| value * time.unit_ns)
                    .map_err(wrong)
            };
            (
                "reported",
                outcome
                    .stdout
                    .lines()
                    .map(launch)
                    .collect::<Result<_, _>>()?,
            )
        }
    };
    Ok(vec![Measurement::timed(
        item.subject.clone(),
        Timing::new(source, None),
        &launches_ns,
    )?])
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
