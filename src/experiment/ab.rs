//! Two builds, interleaved problem by problem until each verdict is clear.

use crate::batch::{self, Attempt, Ending, Event, Events, Group, Task, Work};
use crate::client::CpuTime;
use crate::compare::{self, SIDES};
use crate::error::Result;
use crate::process;
use crate::record::{Experiment, Measurement, Run, Status, Subject};
use crate::stats::estimate::Finding;
use crate::stats::{Sides, sequential};
use crate::store::{self, Directory};
use std::collections::VecDeque;
use std::path::Path;
use std::sync::Mutex;
use std::time::Instant;

/// Under a time budget, every waiting pair is left time for this many rounds.
const RESERVED_ROUNDS: usize = 8;

#[derive(Clone, Copy)]
pub struct Settings {
    pub threshold: f64,
    pub max_repeats: usize,
    pub seed: u64,
    pub strict: bool,
}

/// A task of each side. One that has no partner is timed alone.
type Turn = [Option<usize>; 2];

struct Referee<'a> {
    works: &'a [Work; 2],
    directories: [Directory; 2],
    experiment: Experiment,
    events: Events<'a>,
    waiting: Mutex<VecDeque<Turn>>,
    statuses: Mutex<[Vec<Status>; 2]>,
}

pub fn is_experiment(dir: &Path) -> bool {
    !store::is_own(dir) && SIDES.iter().all(|side| store::is_own(&dir.join(side)))
}

pub fn load(dir: &Path) -> Result<[Run; 2]> {
    Ok([
        store::load(&dir.join(SIDES[0]))?,
        store::load(&dir.join(SIDES[1]))?,
    ])
}

pub(super) fn subjects(work: &Work) -> Vec<&Subject> {
    work.tasks.iter().map(Task::subject).collect()
}

pub fn run(works: &[Work; 2], dir: &Path, settings: Settings, events: Events) -> Result<Ending> {
    let pairs = compare::pair(&subjects(&works[0]), &subjects(&works[1]));
    if pairs.is_empty() {
        return Err(crate::error::Error::input(
            "the two sides have no problem in common; give them one suite",
        ));
    }
    let Settings {
        threshold,
        seed,
        strict,
        ..
    } = settings;
    let looks = sequential::looks(works[0].options.repeats(), settings.max_repeats);
    let experiment = Experiment {
        seed,
        threshold,
        pairs: pairs.len(),
        looks,
        strict,
        by_problem: false,
    };
    let directories = [
        Directory::open(&dir.join(SIDES[0]))?,
        Directory::open(&dir.join(SIDES[1]))?,
    ];
    let mut turns: VecDeque<Turn> = pairs.iter().map(|&(a, b)| [Some(a), Some(b)]).collect();
    let mut statuses = [Vec::new(), Vec::new()];
    for (side, work) in works.iter().enumerate() {
        statuses[side] = work
            .already_done(directories[side].absolute())?
            .into_iter()
            .map(Option::unwrap_or_default)
            .collect();
        work.record(&directories[side], Some(experiment.clone()))?;
        let paired: std::collections::HashSet<_> =
            turns.iter().filter_map(|turn| turn[side]).collect();
        let alone = (0..work.tasks.len()).filter(|task| !paired.contains(task));
        turns.extend(alone.map(|task| std::array::from_fn(|own| (own == side).then_some(task))));
    }
    turns.retain(|turn| members(*turn).any(|(side, task)| statuses[side][task] == Status::Missing));
    events(Event::Queued(turns.iter().flatten().flatten().count()));
    let referee = Referee {
        works,
        directories,
        experiment,
        events,
        waiting: Mutex::new(turns),
        statuses: Mutex::new(statuses),
    };
    let error =
        batch::on_each_device(works[0].slots(), |_| (), |slot, ()| referee.turn(slot)).err();
    Ok(Ending {
        statuses: referee
            .statuses
            .into_inner()
            .expect("workers do not panic")
            .concat(),
        error,
    })
}

fn members(turn: Turn) -> impl Iterator<Item = (usize, usize)> {
    turn.into_iter()
        .enumerate()
        .filter_map(|(side, task)| Some((side, task?)))
}

impl Referee<'_> {
    fn turn(&self, slot: usize) -> Result<bool> {
        let Some(turn) = self
            .waiting
            .lock()
            .expect("workers do not panic")
            .pop_front()
        else {
            return Ok(false);
        };
        for number in 1..=self.works[0].options.retries.saturating_add(1) {
            if number > 1 {
                (self.events)(Event::Queued(members(turn).count()));
            }
            let worst = self.attempt(turn, slot, number)?;
            if !worst.is_worth_retrying() {
                break;
            }
        }
        Ok(true)
    }

    /// Both sides run on one device, which is held from the first round to the last.
    fn attempt(&self, turn: Turn, slot: usize, number: u32) -> Result<Status> {
        let (side, first) = members(turn).next().expect("a turn has a task");
        let work = &self.works[side];
        let mut group = Group::hold(&work.tasks[first], slot, &work.options, self.events)?;
        for (side, task) in members(turn) {
            let task = &self.works[side].tasks[task];
            group.join(
                task,
                self.directories[side].claim(task.topic.from_config)?,
                number,
            )?;
        }
        // A build's own benchmark belongs to no round.
        group.attempts.iter_mut().for_each(Attempt::forget_times);
        let seed = self.experiment.seed.wrapping_add(first as u64);
        let findings =
            group.time_undisturbed(|attempts, used| self.interleave(attempts, used, seed))?;
        if findings
            .iter()
            .any(|finding| matches!(finding, Finding::Slower | Finding::Faster))
        {
            group.profile()?;
        }
        let (mut worst, mut first_fault) = (Status::Unsupported, None);
        for (recorded, (side, task)) in group.record()?.into_iter().zip(members(turn)) {
            let status = recorded.result.status;
            self.statuses.lock().expect("workers do not panic")[side][task] = status;
            (worst, first_fault) = (worst.max(status), first_fault.or(recorded.fault));
        }
        first_fault.map_or(Ok(worst), Err)
    }

    /// Runs rounds until a look finds every problem of the pair clear, or no more can be afforded.
    fn interleave(
        &self,
        attempts: &mut [Attempt],
        used: &CpuTime,
        seed: u64,
    ) -> Result<Vec<Finding>> {
        let (began, mut orders) = (Instant::now(), sequential::orders(seed).enumerate());
        let (mut rounds, mut findings) = (0, Vec::new());
        for &look in &self.experiment.looks {
            if rounds > 0
                && !self.can_afford(look - rounds, began.elapsed().as_secs_f64() / rounds as f64)
            {
                break;
            }
            for (round, order) in orders.by_ref().take(look - rounds) {
                for side in order {
                    if let Some(attempt) = attempts.get_mut(side) {
                        let task = attempt.task;
                        attempt.time(&mut *task.topic.client.start(used), Some(round))?;
                    }
                }
            }
            rounds = look;
            findings = match attempts {
                [baseline, candidate] => self.findings(
                    &baseline.result.measurements,
                    &candidate.result.measurements,
                ),
                _ => Vec::new(),
            };
            if !findings.contains(&Finding::Unclear) {
                break;
            }
        }
        Ok(findings)
    }

    fn can_afford(&self, rounds: usize, seconds_each: f64) -> bool {
        let waiting = self
            .waiting
            .lock()
            .expect("workers do not panic")
            .len()
            .div_ceil(self.works[0].slots());
        process::time_left().is_none_or(|left| {
            left.as_secs_f64() > 1.25 * seconds_each * (rounds + waiting * RESERVED_ROUNDS) as f64
        })
    }

    fn findings(&self, baseline: &[Measurement], candidate: &[Measurement]) -> Vec<Finding> {
        let [ours, theirs] = [baseline, candidate]
            .map(|side| side.iter().map(|found| &found.subject).collect::<Vec<_>>());
        let pairs = compare::pair(&ours, &theirs);
        let Experiment {
            threshold, looks, ..
        } = &self.experiment;
        let rule = sequential::rule(
            *threshold,
            self.experiment.pairs + pairs.len().saturating_sub(1),
            looks,
        );
        let times = |(a, b): (usize, usize)| {
            baseline[a]
                .trusted_time_ns()
                .and(candidate[b].trusted_time_ns())?;
            Some([baseline[a].medians(), candidate[b].medians()])
        };
        let times: Vec<_> = pairs.into_iter().filter_map(times).collect();
        let suite = times.iter().map(|[baseline, candidate]| Sides {
            baseline,
            candidate,
        });
        sequential::findings(&Vec::from_iter(suite), rule)
    }
}
