//! Workers that are started side by side, since starting takes longer than measuring.

use super::Attempt;
use crate::client::{CpuTime, Worker};
use std::time::{Duration, Instant};

/// Each idle worker holds a context's worth of the device's memory.
const MOST_AT_ONCE: usize = 4;
/// A group stops growing when it would take longer than this, so that results land steadily, a kill loses little and
/// another run gets its turn at the lock.
const GROUP_TIME: Duration = Duration::from_secs(30);
/// Where starting a worker is slow, as it is with PyTorch, a group may take this many starts' time instead.
const STARTS_WORTH: u32 = 10;
const MOST_ITEMS: usize = 64;

/// Hands out a fresh set of workers for each sample: one for each of the attempts that lead it.
pub struct WorkerPool<'a> {
    used: &'a CpuTime,
    ready: Vec<Worker<'a>>,
    /// False once starting several has failed, as it does on a GPU that admits one process at a time.
    starts_several: bool,
    start_time: Duration,
    first_ready: Option<Instant>,
}

impl<'a> WorkerPool<'a> {
    pub fn new(used: &'a CpuTime) -> Self {
        Self {
            used,
            ready: Vec::new(),
            starts_several: true,
            start_time: Duration::ZERO,
            first_ready: None,
        }
    }

    /// A worker for each of `leaders`, all open and none still starting. `samples` says how many such sets will be
    /// wanted. `None` if they cannot be had, in which case whoever starts one alone will find out why.
    pub fn next_set(
        &mut self,
        leaders: &[&Attempt<'a>],
        samples: usize,
    ) -> Option<Vec<Worker<'a>>> {
        if self.ready.is_empty() && self.starts_several {
            let began = Instant::now();
            let sets = samples.clamp(1, MOST_AT_ONCE / leaders.len());
            self.ready = self.start(&leaders.repeat(sets)).unwrap_or_default();
            self.starts_several = !self.ready.is_empty();
            self.start_time = began.elapsed();
        }
        self.first_ready.get_or_insert_with(Instant::now);
        let rest = self.ready.len().checked_sub(leaders.len())?;
        Some(self.ready.split_off(rest))
    }

    fn start(&self, attempts: &[&Attempt<'a>]) -> Option<Vec<Worker<'a>>> {
        let workers: Vec<_> = attempts
            .iter()
            .map(|attempt| Some(Worker::new(attempt.task.harness()?, self.used)))
            .collect::<Option<_>>()?;
        let open = |attempt: &Attempt, mut worker: Worker<'a>| {
            let item = &attempt.task.admitted.item;
            attempt.at_site(|site| worker.open(item, site)).ok()?;
            Some(worker)
        };
        std::thread::scope(|scope| {
            let threads: Vec<_> = attempts
                .iter()
                .zip(workers)
                .map(|(attempt, worker)| scope.spawn(move || open(attempt, worker)))
                .collect();
            threads
                .into_iter()
                .map(|thread| thread.join().expect("no thread panics"))
                .collect()
        })
    }

    /// Ends workers side by side, since giving up a GPU takes each a tenth of a second.
    pub fn dismiss(workers: [Worker; 2]) {
        std::thread::scope(|scope| {
            for worker in workers {
                scope.spawn(move || drop(worker));
            }
        });
    }

    /// Whether a group of this many items, whose first pass is under way, may take another. It will make about
    /// `passes` passes in all.
    pub fn has_room(&self, items: usize, passes: usize) -> bool {
        let mut limit = GROUP_TIME.max(STARTS_WORTH * self.start_time);
        if let Some(left) = system::process::time_left() {
            // A group that the budget cuts short is lost.
            limit = limit.min(left / 2);
        }
        let so_far = self
            .first_ready
            .map_or(Duration::ZERO, |ready| ready.elapsed());
        items < MOST_ITEMS && so_far.as_secs_f64() * (passes as f64) < limit.as_secs_f64()
    }
}
