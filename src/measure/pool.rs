//! Fresh workers for each round. They are started side by side, since starting takes longer than measuring.

use super::Attempt;
use crate::client::{self, CpuTime, Runner, Worker};
use crate::policy::TaskId;
use model::sides::Sides;
use std::time::{Duration, Instant};

/// Each idle worker holds a context's worth of the device's memory.
const MOST_AT_ONCE: usize = 4;

/// In one round, a worker serves all the tasks of one client in one run.
type Lane<'a> = (usize, &'a str);

pub struct WorkerPool<'a> {
    used: &'a CpuTime,
    lanes: Vec<Lane<'a>>,
    /// Those of the latest round, one for each lane. Empty if they could not share the device.
    current: Vec<Worker<'a>>,
    /// Whether `current` belongs to a round that is under way.
    is_in_round: bool,
    /// For later rounds, in whole sets.
    ready: Vec<Worker<'a>>,
    /// The tasks whose workers would not start together, as on a GPU that admits one process at a time.
    refused: Vec<TaskId>,
    start_time: Duration,
}

impl<'a> WorkerPool<'a> {
    pub fn new(used: &'a CpuTime) -> Self {
        Self {
            used,
            lanes: Vec::new(),
            current: Vec::new(),
            is_in_round: false,
            ready: Vec::new(),
            refused: Vec::new(),
            start_time: Duration::ZERO,
        }
    }

    /// How long the latest start took.
    pub fn start_time(&self) -> Duration {
        self.start_time
    }

    pub fn end_round(&mut self) {
        self.is_in_round = false;
    }

    /// One of the latest round's. The others end.
    pub fn into_worker(mut self) -> Option<Worker<'a>> {
        self.current.pop()
    }

    /// Makes sure that the round has its workers, all open and none still starting. `rounds` like it are certain.
    pub(super) fn provide<'r, 't: 'a + 'r>(
        &mut self,
        attempts: impl Iterator<Item = &'r Attempt<'t>>,
        rounds: usize,
    ) {
        if self.is_in_round {
            return;
        }
        self.is_in_round = true;
        dismiss(self.current.drain(..));
        let mut leaders =
            Vec::from_iter(attempts.filter(|attempt| attempt.task.harness().is_some()));
        leaders.sort_by_key(|attempt| lane(attempt));
        leaders.dedup_by_key(|attempt| lane(attempt));
        let lanes: Vec<_> = leaders.iter().map(|attempt| lane(attempt)).collect();
        if lanes != self.lanes {
            dismiss(self.ready.drain(..));
            self.lanes = lanes;
        }
        let tasks: Vec<_> = leaders.iter().map(|attempt| attempt.id).collect();
        if self.ready.is_empty() && !tasks.is_empty() && tasks != self.refused {
            let began = Instant::now();
            let sets = rounds.min(MOST_AT_ONCE / leaders.len()).max(1);
            match self.start(&leaders.repeat(sets)) {
                Some(workers) => self.ready = workers,
                None => self.refused = tasks,
            }
            self.start_time = began.elapsed();
        }
        self.current = match (self.ready.len().checked_sub(leaders.len()), &leaders[..]) {
            (Some(rest), _) => self.ready.split_off(rest),
            // Started alone, it will either work or say why not.
            (None, [only]) => Vec::from_iter(self.unopened(only)),
            (None, _) => Vec::new(),
        };
    }

    /// Lends the attempt's worker, or failing that a runner for this one sample.
    pub(super) fn with_runner<'t, T>(
        &mut self,
        attempt: &mut Attempt<'t>,
        act: impl FnOnce(&mut Attempt<'t>, &mut dyn Runner) -> T,
    ) -> T {
        let admitted = &attempt.task.admitted;
        match self.position(attempt) {
            Some(position) => act(attempt, &mut self.current[position]),
            None => act(attempt, &mut *client::start(&*admitted.client, self.used)),
        }
    }

    pub(super) fn workers(&mut self, pair: Sides<&Attempt>) -> Option<Sides<&mut Worker<'a>>> {
        let at = pair.map(|attempt| self.position(attempt)).both()?;
        let workers = self.current.get_disjoint_mut([at.baseline, at.candidate]);
        Some(workers.ok()?.into())
    }

    fn position(&self, attempt: &Attempt) -> Option<usize> {
        let mut served = self.lanes.iter().take(self.current.len());
        served.position(|own| *own == lane(attempt))
    }

    fn unopened<'t: 'a>(&self, attempt: &Attempt<'t>) -> Option<Worker<'a>> {
        Some(Worker::new(attempt.task.harness()?, self.used))
    }

    fn start<'t: 'a>(&self, attempts: &[&Attempt<'t>]) -> Option<Vec<Worker<'a>>> {
        let open = |attempt: &Attempt<'t>| {
            let (mut worker, item) = (self.unopened(attempt)?, &attempt.task.admitted.item);
            attempt.at_site(|site| worker.open(item, site)).ok()?;
            Some(worker)
        };
        std::thread::scope(|scope| {
            let threads: Vec<_> = attempts
                .iter()
                .map(|attempt| scope.spawn(move || open(attempt)))
                .collect();
            threads
                .into_iter()
                .map(|thread| thread.join().expect("no thread panics"))
                .collect()
        })
    }
}

impl Drop for WorkerPool<'_> {
    fn drop(&mut self) {
        dismiss(self.current.drain(..).chain(self.ready.drain(..)));
    }
}

fn lane<'t>(attempt: &Attempt<'t>) -> Lane<'t> {
    (attempt.id.run, &attempt.task.subject().client)
}

/// Ends workers side by side, since giving up a GPU takes each a tenth of a second.
fn dismiss<'a>(workers: impl Iterator<Item = Worker<'a>>) {
    std::thread::scope(|scope| {
        for worker in workers {
            scope.spawn(move || drop(worker));
        }
    });
}
