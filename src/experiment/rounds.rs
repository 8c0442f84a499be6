//! The rounds of one group of an `ab` run. A round takes one sample of each side of each pair that is still unclear.

use super::ab::{Matchup, Referee};
use crate::client::{self, CpuTime, Worker};
use crate::measure::{Attempt, Group, WorkerPool};
use model::error::Result;
use model::record::Measurement;
use model::stats::estimate::Finding;
use model::stats::sequential;
use report::compare;
use std::time::Instant;

/// How many rounds a pair usually needs, by which the size of a group is chosen.
const USUAL_ROUNDS: usize = 6;

/// A matchup in a group.
pub(super) struct Bout {
    pub matchup: Matchup,
    /// The indices of its attempts in the group: the baseline's and the candidate's, or one alone.
    pub attempts: std::ops::Range<usize>,
    /// For each of its problems, at the last look. Empty before the first, and if a side has failed.
    pub findings: Vec<Finding>,
}

/// A problem's time in each round.
#[derive(Clone)]
pub(super) struct Times {
    pub baseline: Vec<f64>,
    pub candidate: Vec<f64>,
}

pub(super) struct Rounds<'r, 'a> {
    pub referee: &'r Referee<'a>,
    pub group: &'r mut Group<'a>,
    pub bouts: &'r mut Vec<Bout>,
}

impl Bout {
    pub fn has_changed(&self) -> bool {
        self.findings
            .iter()
            .any(|finding| matches!(finding, Finding::Slower | Finding::Faster))
    }

    /// For each problem that both sides have timed.
    pub fn times(&self, group: &Group) -> Vec<Times> {
        let [baseline, candidate] = &group.attempts[self.attempts.clone()] else {
            return Vec::new();
        };
        let (baseline, candidate) = (
            &baseline.result.measurements,
            &candidate.result.measurements,
        );
        let both = |a: &Measurement, b: &Measurement| {
            a.trusted_time_ns().and(b.trusted_time_ns())?;
            Some(Times {
                baseline: a.medians(),
                candidate: b.medians(),
            })
        };
        if let ([a], [b]) = (&baseline[..], &candidate[..]) {
            return both(a, b).into_iter().collect();
        }
        let [ours, theirs] = [baseline, candidate]
            .map(|side| side.iter().map(|found| &found.subject).collect::<Vec<_>>());
        let pairs = compare::pair(&ours, &theirs).into_iter();
        pairs
            .filter_map(|(a, b)| both(&baseline[a], &candidate[b]))
            .collect()
    }
}

impl<'a> Rounds<'_, 'a> {
    /// Runs rounds until a look finds every problem clear, or no more can be afforded.
    pub fn run(&mut self, used: &CpuTime) -> Result<()> {
        let experiment = &self.referee.experiment;
        let seed = experiment
            .seed
            .wrapping_add(self.bouts[0].matchup.position() as u64);
        let mut orders = sequential::orders(seed).enumerate();
        let mut pool = WorkerPool::new(used);
        let mut unclear: Vec<usize> = (0..self.bouts.len()).collect();
        let (began, mut rounds) = (Instant::now(), 0);
        for &look in &experiment.looks {
            if rounds > 0 {
                let seconds_each = began.elapsed().as_secs_f64() / rounds as f64;
                if !self
                    .referee
                    .can_afford(look - rounds, seconds_each, self.bouts.len())
                {
                    break;
                }
            }
            for (round, order) in orders.by_ref().take(look - rounds) {
                match self.workers(&mut pool, &unclear, look - round) {
                    Some(mut workers) => {
                        let may_grow = round == 0 && self.bouts.len() == 1;
                        let mut next = 0;
                        while next < unclear.len()
                            || (may_grow && self.grow(&pool, &mut unclear)?)
                        {
                            self.in_turns(unclear[next], &mut workers, round, order, used)?;
                            next += 1;
                        }
                        WorkerPool::dismiss(workers);
                    }
                    None => {
                        for &bout in &unclear {
                            self.one_after_the_other(bout, round, order, used)?;
                        }
                    }
                }
            }
            rounds = look;
            self.look();
            unclear.retain(|&bout| self.bouts[bout].findings.contains(&Finding::Unclear));
            if unclear.is_empty() {
                break;
            }
        }
        Ok(())
    }

    /// A fresh worker for each side, if both sides have workers and two can share the device.
    fn workers<'w>(
        &self,
        pool: &mut WorkerPool<'w>,
        unclear: &[usize],
        rounds: usize,
    ) -> Option<[Worker<'w>; 2]>
    where
        'a: 'w,
    {
        let mut pairs = unclear
            .iter()
            .map(|&bout| &self.group.attempts[self.bouts[bout].attempts.clone()]);
        let Some([baseline, candidate]) = pairs.find(|pair| pair.iter().all(Attempt::is_alive))
        else {
            return None;
        };
        pool.next_set(&[baseline, candidate], rounds)?
            .try_into()
            .ok()
    }

    /// False if no other matchup joined.
    fn grow(&mut self, pool: &WorkerPool, unclear: &mut Vec<usize>) -> Result<bool> {
        if !pool.has_room(self.bouts.len(), USUAL_ROUNDS) {
            return Ok(false);
        }
        let Some(matchup) = self.referee.next_beside(self.bouts[0].matchup) else {
            return Ok(false);
        };
        unclear.push(self.bouts.len());
        self.referee.join(matchup, self.group, self.bouts)?;
        Ok(true)
    }

    fn in_turns(
        &mut self,
        bout: usize,
        workers: &mut [Worker; 2],
        round: usize,
        order: [usize; 2],
        used: &CpuTime,
    ) -> Result<()> {
        match &mut self.group.attempts[self.bouts[bout].attempts.clone()] {
            [baseline, candidate] if baseline.is_alive() && candidate.is_alive() => {
                crate::measure::take_turns([baseline, candidate], workers, round, order)
            }
            // With one side gone there is no ratio to sharpen, and one sample of the other shows that it works.
            _ if round > 0 => Ok(()),
            _ => self.one_after_the_other(bout, round, order, used),
        }
    }

    fn one_after_the_other(
        &mut self,
        bout: usize,
        round: usize,
        order: [usize; 2],
        used: &CpuTime,
    ) -> Result<()> {
        let attempts = &mut self.group.attempts[self.bouts[bout].attempts.clone()];
        for side in order {
            if let Some(attempt) = attempts.get_mut(side) {
                let admitted = &attempt.task.admitted;
                attempt.time(
                    &mut *client::start(&*admitted.client, &admitted.item, used),
                    Some(round),
                )?;
            }
        }
        Ok(())
    }

    fn look(&mut self) {
        let times: Vec<_> = self
            .bouts
            .iter()
            .map(|bout| bout.times(self.group))
            .collect();
        let extra_problems = times.iter().map(|own| own.len().saturating_sub(1)).sum();
        let mut findings = self
            .referee
            .findings(&times.concat(), extra_problems)
            .into_iter();
        for (bout, own) in self.bouts.iter_mut().zip(times) {
            bout.findings = findings.by_ref().take(own.len()).collect();
        }
    }
}
