//! Takes one group through the rounds that its policy asks for.

use super::scheduler::Scheduler;
use crate::client::{CpuTime, Worker};
use crate::measure::{Attempt, Group, Ticket, WorkerPool};
use crate::policy::{Budget, Progress, Round, Samples};
use model::error::Result;
use std::time::{Duration, Instant};
use system::process;

/// A group stops growing when it would take longer than this, so that results land steadily and another run gets its
/// turn at the lock.
const GROUP_TIME: Duration = Duration::from_secs(30);
/// Where starting a worker is slow, as it is with PyTorch, a group may take this many starts' time instead.
const STARTS_WORTH: u32 = 10;
const MOST_SETS: usize = 64;
/// A later round may take this much longer than the earlier ones.
const BUDGET_MARGIN: f64 = 1.25;

pub(super) struct Rounds<'s, 'a> {
    scheduler: &'s Scheduler<'a>,
    group: &'s mut Group<'a>,
    /// How many rounds have ended.
    round: usize,
    began: Instant,
}

impl<'s, 'a> Rounds<'s, 'a> {
    /// Times and profiles the `first` set, and as many more as fit.
    pub fn measure(
        scheduler: &Scheduler<'a>,
        group: &mut Group<'a>,
        first: Vec<Ticket<'a>>,
    ) -> Result<()> {
        group.join(first)?;
        if !group.attempts.iter().any(Attempt::is_alive) {
            return Ok(());
        }
        let used = CpuTime::default();
        let kept = group.time_undisturbed(&used, |group| {
            let mut rounds = Rounds {
                scheduler,
                group,
                round: 0,
                began: Instant::now(),
            };
            rounds.take_all(&used)
        })?;
        let wanted = scheduler.policy().conclude(&by_set(&group.attempts));
        group.profile(&wanted, kept)
    }

    /// The first round shows how long the items take, so the group grows during it. Returns the last round's worker
    /// if it is to collect the counters.
    fn take_all<'u>(&mut self, used: &'u CpuTime) -> Result<Option<Worker<'u>>>
    where
        'a: 'u,
    {
        let mut pool = WorkerPool::new(used);
        self.take(0, &mut pool)?;
        while self.has_room(&pool) {
            let Some(tickets) = self.scheduler.take(Some(self.group.attempts[0].set))? else {
                break;
            };
            let joined = self.group.attempts.len();
            self.group.join(tickets)?;
            self.take(joined, &mut pool)?;
        }
        loop {
            self.round += 1;
            pool.end_round();
            if !self.take(0, &mut pool)? {
                break;
            }
        }
        // That spares a start, and an autotuned kernel is then profiled in the form that was timed.
        let has_one_worker = self.sets() == self.group.attempts.len();
        let counts = has_one_worker && self.group.attempts[0].task.is_counted_by_its_worker();
        Ok(pool.into_worker().filter(|_| counts))
    }

    /// Takes this round's samples of the attempts from `start` on. False if the policy wants none.
    fn take<'u>(&mut self, start: usize, pool: &mut WorkerPool<'u>) -> Result<bool>
    where
        'a: 'u,
    {
        let progress = Progress {
            group: self.group.attempts[0].set,
            round: self.round,
            sets: by_set(&self.group.attempts[start..]),
            budget: self.budget(),
        };
        let Round { requests, certain } = self.scheduler.policy().next_round(&progress);
        self.group.take(&requests, certain, pool)?;
        Ok(!requests.is_empty())
    }

    fn budget(&self) -> Option<Budget> {
        let left = process::time_left().filter(|_| self.round > 0)?;
        let each = self.began.elapsed().as_secs_f64() / self.round as f64;
        let at_once = self.scheduler.options().slots() * self.sets();
        Some(Budget {
            rounds: left.as_secs_f64() / (BUDGET_MARGIN * each),
            waiting_groups: self.scheduler.waiting_sets().div_ceil(at_once),
        })
    }

    fn sets(&self) -> usize {
        self.group.attempts.chunk_by(|a, b| a.set == b.set).count()
    }

    fn has_room(&self, pool: &WorkerPool) -> bool {
        let first = &self.group.attempts[0];
        let rounds = self.scheduler.policy().usual_rounds(first.id);
        let passes = rounds + usize::from(first.task.profiling.is_some());
        let mut limit = GROUP_TIME.max(STARTS_WORTH * pool.start_time());
        if let Some(left) = process::time_left() {
            // What the budget cuts short gives no result.
            limit = limit.min(left / 2);
        }
        let so_far = self.began.elapsed().saturating_sub(pool.start_time());
        self.sets() < MOST_SETS && so_far * (passes as u32) < limit
    }
}

fn by_set<'s>(attempts: &'s [Attempt]) -> Vec<Vec<Samples<'s>>> {
    let sets = attempts.chunk_by(|a, b| a.set == b.set);
    sets.map(|set| set.iter().map(Attempt::samples).collect())
        .collect()
}
