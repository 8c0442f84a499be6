//! Two workers that take turns on one problem, milliseconds apart, so that whatever moves the device moves both.

use super::Attempt;
use crate::client::{Loaded, Sample, Worker};
use harness::protocol::Timed;
use model::error::Result;
use model::record::Step;
use model::stats::{Sides, sequential};
use std::time::{Duration, Instant};

/// Of both sides together. With more, the noise between processes is all that is left.
const MOST_TURNS: usize = 16;
/// A slow problem gets fewer turns, though never under two a side.
const ENOUGH: Duration = Duration::from_millis(80);

/// One side's part in a round. After its first failure it does nothing, and the other side goes on alone.
struct Player<'w, 'a> {
    loaded: Step<Loaded<'w, 'a>>,
    checks: bool,
    readings: Vec<Timed>,
}

/// Takes one sample of the baseline and one of the candidate. `order` names the side that starts, then the other.
pub fn take_turns(
    mut attempts: [&mut Attempt; 2],
    workers: &mut [Worker; 2],
    round: usize,
    order: [usize; 2],
) -> Result<()> {
    let takes_turns = attempts.iter().all(|attempt| {
        let task = attempt.task;
        task.harness()
            .is_some_and(|client| client.takes_turns(&task.admitted.item))
    });
    let mut players = enter(&mut attempts, workers, order);
    players.iter_mut().for_each(Player::check);
    if takes_turns {
        share_operands(&mut players, order);
        alternate(&mut players, order);
    } else {
        for side in order {
            players[side].read(Loaded::time);
        }
    }
    players.iter_mut().for_each(Player::check);

    let [baseline, candidate] = players.each_ref().map(Player::times_ns);
    let turns = Sides {
        baseline: &baseline,
        candidate: &candidate,
    };
    let is_paired = takes_turns && baseline.len() == candidate.len();
    let paired = if is_paired {
        sequential::times_of_round(turns)
    } else {
        None
    };
    for (side, (attempt, player)) in attempts.iter_mut().zip(players).enumerate() {
        let mut sample = player.leave();
        if let (Ok(sample), Some(times)) = (&mut sample, paired) {
            sample.measurements[0].processes[0].median_ns = times[side];
        }
        attempt.add_sample(sample, Some(round))?;
    }
    Ok(())
}

/// The side that starts loads first, and so gives back what it borrowed before the other can free that.
fn enter<'w, 'a: 'w, 't: 'w>(
    [baseline, candidate]: &mut [&mut Attempt<'t>; 2],
    [first, second]: &'w mut [Worker<'a>; 2],
    order: [usize; 2],
) -> [Player<'w, 'a>; 2] {
    if order[0] == 0 {
        [
            Player::enter(baseline, first),
            Player::enter(candidate, second),
        ]
    } else {
        let candidate = Player::enter(candidate, second);
        [Player::enter(baseline, first), candidate]
    }
}

/// Where operands lie moves a time by up to several percent, so both sides use the same ones. They lend by turns, as they
/// start by turns, so that any cost of borrowing falls on both.
fn share_operands(players: &mut [Player; 2], [borrower, lender]: [usize; 2]) {
    if let Some(loan) = players[lender].act(Loaded::lend).flatten() {
        players[borrower].act(|loaded| loaded.borrow(loan));
    }
}

/// In the order ABBA, so that neither side always follows the other.
fn alternate(players: &mut [Player; 2], [a, b]: [usize; 2]) {
    let began = Instant::now();
    for _ in 0..MOST_TURNS / 4 {
        for side in [a, b, b, a] {
            players[side].read(Loaded::turn);
        }
        if began.elapsed() > ENOUGH {
            break;
        }
    }
}

impl<'w, 'a: 'w> Player<'w, 'a> {
    fn enter<'t: 'w>(attempt: &mut Attempt<'t>, worker: &'w mut Worker<'a>) -> Self {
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
    fn leave(self) -> Step<Sample> {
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
