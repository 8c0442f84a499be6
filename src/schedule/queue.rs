//! One queue of tasks, which hands groups to a thread for each device.

use super::control::Guard;
use crate::measure::Recorded;
use crate::measure::Suspicion;
use crate::measure::{Event, Events, Group, Ticket};
use crate::plan::{Task, Work};
use model::error::{Error, Result};
use model::record::Status;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard};
use store::Directory;
use system::process;

/// How an invocation went: the status of each of its own items, and what cut it short.
pub struct Ending {
    pub statuses: Vec<Status>,
    pub error: Option<Error>,
}

impl Ending {
    pub fn new(statuses: Vec<Status>, ended: Result<()>) -> Self {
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
        Self { statuses, error }
    }
}

/// What has happened to a task so far.
#[derive(Default, Clone)]
struct Tally {
    status: Status,
    attempts: u32,
    retries: u32,
    was_doubted: bool,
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
    Ok(Ending::new(statuses, ended))
}

impl<'a> Queue<'a> {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no thread panics")
    }

    /// The next task and its position. With a `leader`, only if the two can share a worker. Directories are claimed in
    /// the queue's order, so that in a fresh run an item's number is its position.
    fn take(&self, leader: Option<&Task>) -> Result<Option<(usize, Ticket<'a>)>> {
        let tasks = &self.work.tasks;
        let fits = |next: &mut usize| {
            leader.is_none_or(|leader| self.work.share_a_worker(leader, &tasks[*next]))
        };
        let mut state = self.state();
        let Some(position) = state.waiting.pop_front_if(fits) else {
            return Ok(None);
        };
        state.tallies[position].attempts += 1;
        let ticket = Ticket {
            task: &tasks[position],
            number: state.tallies[position].attempts,
            place: self.directory.claim(tasks[position].admitted.from_config)?,
        };
        Ok(Some((position, ticket)))
    }

    /// Further attempts wait until every item has had its first, in case the night runs out.
    fn put_back(&self, state: &mut State, position: usize) {
        state.waiting.push_back(position);
        (self.events)(Event::Queued(1));
    }

    /// Measures one group, and then the control if it is due. False when nothing is left to do.
    fn turn(&self, slot: usize, guard: &mut Guard) -> Result<bool> {
        let first = self.take(None)?;
        let is_last = first.is_none();
        if let Some((position, ticket)) = first {
            self.measure(position, ticket, slot, guard)?;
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

    /// Measures the group that starts with the task at `first`.
    fn measure(
        &self,
        first: usize,
        ticket: Ticket<'a>,
        slot: usize,
        guard: &mut Guard,
    ) -> Result<()> {
        let mut group = Group::hold(ticket.task, slot, &self.work.options, self.events)?;
        let mut positions = vec![first];
        let mut more = |leader: &Task| {
            let Some((position, ticket)) = self.take(Some(leader))? else {
                return Ok(None);
            };
            positions.push(position);
            Ok(Some(ticket))
        };
        let mut ended = group
            .join(ticket)
            .map(drop)
            .and_then(|()| group.measure(&mut more));
        // A group that is cut short keeps the items that it has finished.
        for recorded in group.record(|attempt| ended.is_ok() || attempt.is_finished())? {
            let position = positions[recorded.index];
            ended = ended.and(self.tally(position, &recorded));
            guard.observe(position, recorded);
        }
        ended
    }

    fn tally(&self, position: usize, recorded: &Recorded) -> Result<()> {
        let mut state = self.state();
        let tally = &mut state.tallies[position];
        tally.status = recorded.result.status;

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
