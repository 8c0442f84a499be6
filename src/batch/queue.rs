//! One queue of tasks, which hands groups to a thread for each device.

use super::fault::Suspicion;
use super::group::Recorded;
use super::guard::Guard;
use super::{Event, Events, Group, Work};
use crate::error::{Error, Result};
use crate::process;
use crate::record::Status;
use crate::store::{Directory, Place};
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard};

/// How an invocation went: the status of each of its own items, and what cut it short.
pub struct Ending {
    pub statuses: Vec<Status>,
    pub error: Option<Error>,
}

/// What has happened to a task so far.
#[derive(Default, Clone)]
struct Tally {
    status: Status,
    attempts: u32,
    retries: u32,
    was_doubted: bool,
}

/// The right to make one attempt at a task.
struct Ticket {
    position: usize,
    number: u32,
    place: Place,
}

struct State {
    waiting: VecDeque<usize>,
    tallies: Vec<Tally>,
    suspicion: Suspicion,
}

struct Queue<'a> {
    work: &'a Work,
    directory: &'a Directory,
    events: Events<'a>,
    state: Mutex<State>,
}

/// Calls `turn` on each slot's own thread until it returns false. The first error stops all after their turns.
pub fn on_each_device<S>(
    slots: usize,
    start: impl Fn(usize) -> S + Sync,
    turn: impl Fn(usize, &mut S) -> Result<bool> + Sync,
) -> Result<()> {
    let halted = AtomicBool::new(false);
    let take_turns = |slot| {
        let mut state = start(slot);
        while !halted.load(SeqCst) {
            if process::stopped().is_some() {
                return Err(Error::Stopped);
            }
            if !turn(slot, &mut state)? {
                break;
            }
        }
        Ok(())
    };
    let serve = |slot| take_turns(slot).inspect_err(|_| halted.store(true, SeqCst));
    std::thread::scope(|scope| {
        let others: Vec<_> = (1..slots)
            .map(|slot| scope.spawn(move || serve(slot)))
            .collect();
        let mut ended = serve(0);
        for thread in others {
            ended = ended.and(thread.join().expect("no thread panics"));
        }
        ended
    })
}

pub fn run(work: &Work, directory: &Directory, events: Events) -> Result<Ending> {
    let done = work.already_done(directory.absolute())?;
    work.record(directory, None)?;
    let waiting: VecDeque<usize> = (0..done.len()).filter(|&at| done[at].is_none()).collect();
    if waiting.len() < done.len() {
        events(Event::Skipped(done.len() - waiting.len()));
    }
    events(Event::Queued(waiting.len()));
    // Items that are done show that this machine can do the work.
    let suspicion = if work.options.no_guard || waiting.len() < done.len() {
        Suspicion::Dismissed
    } else {
        Suspicion::new()
    };
    let tally = |status: Option<Status>| Tally {
        status: status.unwrap_or_default(),
        ..Tally::default()
    };
    let tallies = done.into_iter().map(tally).collect();
    let queue = Queue {
        work,
        directory,
        events,
        state: Mutex::new(State {
            waiting,
            tallies,
            suspicion,
        }),
    };
    let ended = on_each_device(
        work.slots(),
        |slot| Guard::new(work, slot, events),
        |slot, guard| queue.turn(slot, guard),
    );
    let statuses: Vec<_> = queue
        .state()
        .tallies
        .iter()
        .map(|tally| tally.status)
        .collect();
    let error = match ended {
        // A budget that runs out with nothing left to do has cut nothing short.
        Err(Error::Stopped)
            if process::stopped() == Some(process::Stop::Budget)
                && !statuses.contains(&Status::Missing) =>
        {
            None
        }
        other => other.err(),
    };
    Ok(Ending { statuses, error })
}

impl Queue<'_> {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no thread panics")
    }

    /// The next group; empty once nothing waits. Directories are claimed in the queue's order, so that in a fresh run
    /// an item's number is its position.
    fn take(&self) -> Result<Vec<Ticket>> {
        let mut state = self.state();
        let Some(position) = state.waiting.pop_front() else {
            return Ok(Vec::new());
        };
        state.tallies[position].attempts += 1;
        Ok(vec![Ticket {
            position,
            number: state.tallies[position].attempts,
            place: self
                .directory
                .claim(self.work.tasks[position].topic.from_config)?,
        }])
    }

    /// Further attempts wait until every item has had its first, in case the night runs out.
    fn put_back(&self, state: &mut State, position: usize) {
        state.waiting.push_back(position);
        (self.events)(Event::Queued(1));
    }

    /// Measures one group, and then the control if it is due. False when nothing is left to do.
    fn turn(&self, slot: usize, guard: &mut Guard) -> Result<bool> {
        let tickets = self.take()?;
        let is_last = tickets.is_empty();
        if !is_last {
            let positions: Vec<_> = tickets.iter().map(|ticket| ticket.position).collect();
            for (position, recorded) in positions.into_iter().zip(self.measure(tickets, slot)?) {
                self.tally(position, &recorded)?;
                guard.observe(position, recorded);
            }
        }
        for position in guard.check(is_last, self.directory)? {
            let mut state = self.state();
            let tally = &mut state.tallies[position];
            if tally.status == Status::Ok && !tally.was_doubted {
                tally.was_doubted = true;
                self.put_back(&mut state, position);
            }
        }
        Ok(!is_last || !self.state().waiting.is_empty())
    }

    fn measure(&self, tickets: Vec<Ticket>, slot: usize) -> Result<Vec<Recorded>> {
        let Work { tasks, options, .. } = self.work;
        let mut group = Group::hold(&tasks[tickets[0].position], slot, options, self.events)?;
        for ticket in tickets {
            group.join(&tasks[ticket.position], ticket.place, ticket.number)?;
        }
        group.time()?;
        group.profile()?;
        group.record()
    }

    fn tally(&self, position: usize, recorded: &Recorded) -> Result<()> {
        let mut state = self.state();
        let tally = &mut state.tallies[position];
        tally.status = recorded.result.status;
        if let Some(fault) = &recorded.fault {
            return Err(fault.clone());
        }
        if tally.status.is_worth_retrying() && tally.retries < self.work.options.retries {
            tally.retries += 1;
            self.put_back(&mut state, position);
        }
        let State {
            waiting, suspicion, ..
        } = &mut *state;
        suspicion.observe(position, &recorded.result, waiting)
    }
}
