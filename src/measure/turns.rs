//! Two workers that take turns on one problem, milliseconds apart, so that whatever moves the device moves both.

use super::Attempt;
use crate::client::{Loaded, Sample, Worker};
use harness::protocol::Timed;
use model::error::Result;
use model::record::Step;
use model::sides::{Side, Sides};
use model::stats::sequential;
use std::time::{Duration, Instant};

/// Of both sides together. With more, the noise between processes is all that is left.
const MOST_TURNS: usize = 16;
/// A slow problem gets fewer turns, though never under two a side.
const ENOUGH: Duration = Duration::from_millis(80);

/// One side's sample while it is taken. After its first failure it does nothing, and the other side goes on alone.
struct Sampling<'w, 'a> {
    loaded: Step<Loaded<'w, 'a>>,
    checks: bool,
    readings: Vec<Timed>,
}

/// Takes one paired sample of each side.
pub(super) fn take(
    mut attempts: Sides<&mut Attempt>,
    workers: Sides<&mut Worker>,
    first: Side,
) -> Result<()> {
    let takes_turns = attempts.as_ref().into_iter().all(|attempt| {
        let task = attempt.task;
        task.harness()
            .is_some_and(|client| client.takes_turns(&task.admitted.item))
    });
    // The side that starts loads first, and so gives back what it borrowed before the other can free that.
    let mut sides = attempts
        .as_mut()
        .zip(workers)
        .map_starting_with(first, |(attempt, worker)| Sampling::begin(attempt, worker));
    sides.as_mut().map(Sampling::check);
    if takes_turns {
        share_operands(&mut sides, first);
        alternate(&mut sides, first);
    } else {
        sides[first].read(Loaded::time);
        sides[first.other()].read(Loaded::time);
    }
    sides.as_mut().map(Sampling::check);

    let turns = sides.as_ref().map(Sampling::times_ns);
    let is_paired = takes_turns && turns.baseline.len() == turns.candidate.len();
    let paired = sequential::times_of_round(turns.as_slices()).filter(|_| is_paired);
    for (side, sampling) in Side::BOTH.into_iter().zip(sides) {
        let mut sample = sampling.end();
        if let (Ok(sample), Some(times)) = (&mut sample, paired) {
            sample.measurements[0].processes[0].median_ns = times[side];
        }
        attempts[side].add_paired(sample)?;
    }
    Ok(())
}

/// Where operands lie moves a time by up to several percent, so both sides use the same ones. They lend by turns, as they
/// start by turns, so that any cost of borrowing falls on both.
fn share_operands(sides: &mut Sides<Sampling>, borrower: Side) {
    if let Some(loan) = sides[borrower.other()].act(Loaded::lend).flatten() {
        sides[borrower].act(|loaded| loaded.borrow(loan));
    }
}

/// In the order ABBA, so that neither side always follows the other.
fn alternate(sides: &mut Sides<Sampling>, first: Side) {
    let began = Instant::now();
    for _ in 0..MOST_TURNS / 4 {
        for side in [first, first.other(), first.other(), first] {
            sides[side].read(Loaded::turn);
        }
        if began.elapsed() > ENOUGH {
            break;
        }
    }
}

impl<'w, 'a: 'w> Sampling<'w, 'a> {
    fn begin<'t: 'w>(attempt: &mut Attempt<'t>, worker: &'w mut Worker<'a>) -> Self {
        let item = &attempt.task.admitted.item;
        let purpose = attempt.begin_sample();
        let checks = matches!(purpose, Ok(purpose) if purpose.checks());
        let loaded = purpose.and_then(|_| attempt.at_site(|site| worker.load(item, site)));
        Self {
            loaded,
            checks,
            readings: Vec::new(),
        }
    }

    fn act<T>(&mut self, act: impl FnOnce(&mut Loaded<'w, 'a>) -> Step<T>) -> Option<T> {
        let done = act(self.loaded.as_mut().ok()?);
        done.map_err(|halt| self.loaded = Err(halt)).ok()
    }

    fn check(&mut self) {
        if self.checks {
            self.act(Loaded::check);
        }
    }

    fn read(&mut self, time: impl FnOnce(&mut Loaded<'w, 'a>) -> Step<Timed>) {
        let reading = self.act(time);
        self.readings.extend(reading);
    }

    fn times_ns(&self) -> Vec<f64> {
        self.readings
            .iter()
            .flat_map(|reading| &reading.times_ns)
            .copied()
            .collect()
    }

    /// All its readings as one sample.
    fn end(self) -> Step<Sample> {
        let times_ns = self.times_ns();
        let loaded = self.loaded?;
        let clocks: Vec<f64> = self
            .readings
            .iter()
            .filter_map(|reading| reading.clock_mhz)
            .collect();
        let whole = Timed {
            times_ns,
            launches: self.readings.iter().map(|reading| reading.launches).sum(),
            clock_mhz: model::stats::median(&clocks),
            ..self.readings[0].clone()
        };
        loaded.into_sample(&whole)
    }
}
