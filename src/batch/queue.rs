//! One queue of tasks, and a worker for each device.

use super::guard::Guard;
use super::{Attempt, Event, Events, Task, Work};
use crate::error::{Error, Result};
use crate::process;
use crate::record::{ItemResult, Status};
use crate::store::{self, Directory, Place};
use crate::text;
use std::collections::{HashMap, VecDeque};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard};

/// How an invocation went: the status of each of its own items, and what cut it short.
pub struct Ending {
    pub statuses: Vec<Status>,
    pub error: Option<Error>,
}

#[derive(Default, Clone)]
struct Progress {
    status: Status,
    attempts: u32,
    retries: u32,
    was_doubted: bool,
}

struct State {
    waiting: VecDeque<usize>,
    tasks: Vec<Progress>,
}

struct Queue<'a> {
    work: &'a Work,
    directory: &'a Directory,
    events: Events<'a>,
    state: Mutex<State>,
}

impl Work {
    /// For each task, the status of a result in `dir` that `--resume` keeps.
    pub fn already_done(&self, dir: &Path) -> Result<Vec<Option<Status>>> {
        let results = if self.options.resume {
            store::results(dir, &mut Vec::new())?
        } else {
            Vec::new()
        };
        let latest: HashMap<&str, &ItemResult> = results
            .iter()
            .map(|(_, result)| (result.fingerprint.as_str(), result))
            .collect();
        let done = |task: &Task| {
            let result = latest.get(task.fingerprint.as_deref()?)?;
            let same_model = task
                .devices
                .iter()
                .any(|device| device.name() == result.device.name());
            (same_model && result.status.is_settled()).then_some(result.status)
        };
        Ok(self.tasks.iter().map(done).collect())
    }
}

/// Calls `turn` on each slot's own thread until it says that it is done. The first error stops all after their turns.
pub fn on_each_device<S>(
    slots: usize,
    start: impl Fn(usize) -> S + Sync,
    turn: impl Fn(usize, &mut S) -> Result<bool> + Sync,
) -> Result<()> {
    let halted = AtomicBool::new(false);
    let serve = |slot| {
        let mut state = start(slot);
        while !halted.load(SeqCst) {
            let went = if process::stopped().is_some() {
                Err(Error::Stopped)
            } else {
                turn(slot, &mut state)
            };
            if !went.inspect_err(|_| halted.store(true, SeqCst))? {
                break;
            }
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let others: Vec<_> = (1..slots)
            .map(|slot| scope.spawn(move || serve(slot)))
            .collect();
        let own = serve(0);
        others
            .into_iter()
            .map(|worker| worker.join().expect("workers do not panic"))
            .fold(own, Result::and)
    })
}

pub fn run(work: &Work, directory: &Directory, events: Events) -> Result<Ending> {
    let done = work.already_done(directory.absolute())?;
    work.record(directory, None)?;
    let own: Vec<usize> = (0..work.tasks.len())
        .filter(|&position| work.tasks[position].fingerprint.is_some())
        .collect();
    let waiting: VecDeque<usize> = own
        .iter()
        .copied()
        .filter(|&position| done[position].is_none())
        .collect();
    if waiting.len() < own.len() {
        events(Event::Note(format!(
            "skipping {} already done",
            text::count(own.len() - waiting.len(), "item")
        )));
    }
    events(Event::Queued(waiting.len()));
    let tasks = done
        .into_iter()
        .map(|status| Progress {
            status: status.unwrap_or_default(),
            ..Progress::default()
        })
        .collect();
    let queue = Queue {
        work,
        directory,
        events,
        state: Mutex::new(State { waiting, tasks }),
    };
    let error = on_each_device(
        work.slots(),
        |slot| Guard::new(work, slot),
        |slot, guard| queue.turn(slot, guard),
    )
    .err();
    let state = queue.state();
    let statuses: Vec<_> = own
        .into_iter()
        .map(|position| state.tasks[position].status)
        .collect();
    // A budget that runs out with nothing left to do has cut nothing short.
    let was_in_time = matches!(error, Some(Error::Stopped))
        && process::stopped() == Some(process::Stop::Budget)
        && !statuses.contains(&Status::Missing);
    Ok(Ending {
        statuses,
        error: error.filter(|_| !was_in_time),
    })
}

impl Queue<'_> {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("workers do not panic")
    }

    /// Claims in the queue's order, so that in a fresh directory an item's number is its position.
    fn take(&self) -> Result<Option<(usize, u32, Place)>> {
        let mut state = self.state();
        let Some(position) = state.waiting.pop_front() else {
            return Ok(None);
        };
        state.tasks[position].attempts += 1;
        Ok(Some((
            position,
            state.tasks[position].attempts,
            self.directory
                .claim(self.work.tasks[position].from_config)?,
        )))
    }

    /// Further attempts wait until every item has had its first, in case the night runs out.
    fn put_back(&self, state: &mut State, position: usize) {
        state.waiting.push_back(position);
        (self.events)(Event::Queued(1));
    }

    fn turn(&self, slot: usize, guard: &mut Guard) -> Result<bool> {
        let taken = self.take()?;
        let is_last = taken.is_none();
        if let Some((position, number, place)) = taken {
            let dir = place.name();
            let (result, fault) = self.attempt(&self.work.tasks[position], slot, place, number)?;
            let mut state = self.state();
            let progress = &mut state.tasks[position];
            progress.status = result.status;
            fault.map_or(Ok(()), Err)?;
            if result.status.is_worth_retrying() && progress.retries < self.work.options.retries {
                progress.retries += 1;
                self.put_back(&mut state, position);
            }
            guard.observe(position, dir, &result);
        }
        for position in guard.check(is_last, self.directory, self.events)? {
            let mut state = self.state();
            let progress = &mut state.tasks[position];
            if progress.status == Status::Ok && !std::mem::replace(&mut progress.was_doubted, true)
            {
                self.put_back(&mut state, position);
            }
        }
        Ok(!is_last || !self.state().waiting.is_empty())
    }

    fn attempt(
        &self,
        task: &Task,
        slot: usize,
        place: Place,
        number: u32,
    ) -> Result<(ItemResult, Option<Error>)> {
        let _hold = self.work.hold(task, slot, self.events)?;
        let mut attempt = Attempt::begin(self.work, task, slot, place, number, self.events);
        attempt.build()?;
        let wanted = self.work.timing_processes(task);
        if attempt.is_alive() && wanted > 0 {
            Attempt::time_undisturbed(std::slice::from_mut(&mut attempt), |alone| {
                (alone[0].samples()..wanted).try_for_each(|_| alone[0].time(None))
            })?;
        }
        attempt.profile()?;
        attempt.record()
    }
}
