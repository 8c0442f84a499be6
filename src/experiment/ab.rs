//! Two builds, interleaved until each verdict is clear. This file pairs their tasks and hands them out in groups.

use super::rounds::{Bout, Rounds, Times};
use super::sides;
use crate::client::CpuTime;
use crate::measure::{Event, Events, Group, Ticket};
use crate::plan::Work;
use crate::schedule::Ending;
use model::error::{Error, Result};
use model::record::{Experiment, Run, Status};
use model::stats::estimate::Finding;
use model::stats::{Sides, sequential};
use report::compare::SIDES;
use std::collections::{HashSet, VecDeque};
use std::path::Path;
use std::sync::{Mutex, MutexGuard};
use store::Directory;
use system::process;

/// Under a time budget, every waiting pair is left time for this many rounds.
const RESERVED_ROUNDS: usize = 8;

/// How an experiment pairs its sides, and when it stops.
#[derive(Clone, Copy)]
pub struct Terms {
    pub threshold: f64,
    pub max_repeats: usize,
    pub seed: u64,
    pub strict: bool,
    /// The sides have different clients, so the same GEMM makes a pair.
    pub by_problem: bool,
}

/// A task of each side, by its position there. One that has no partner is timed alone.
#[derive(Clone, Copy)]
pub(super) struct Matchup {
    tasks: [Option<usize>; 2],
    /// Counts its attempts, from 1.
    number: u32,
}

pub(super) struct Referee<'a> {
    pub experiment: Experiment,
    works: &'a [Work; 2],
    directories: [Directory; 2],
    events: Events<'a>,
    state: Mutex<State>,
}

struct State {
    waiting: VecDeque<Matchup>,
    statuses: [Vec<Status>; 2],
    /// Of the problems that are finished. Their noise bears on the findings of the others.
    times: Vec<Times>,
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

pub fn run(works: &[Work; 2], dir: &Path, terms: Terms, events: Events) -> Result<Ending> {
    let pairs = sides::pair(&works[0].subjects(), &works[1].subjects(), terms.by_problem);
    if pairs.is_empty() {
        return Err(Error::input(
            "the two sides have no problem in common; give them one suite",
        ));
    }
    let experiment = Experiment {
        seed: terms.seed,
        threshold: terms.threshold,
        pairs: pairs.len(),
        looks: sequential::looks(works[0].options.repeats(), terms.max_repeats),
        strict: terms.strict,
        by_problem: terms.by_problem,
    };
    let directories = [
        Directory::open(&dir.join(SIDES[0]))?,
        Directory::open(&dir.join(SIDES[1]))?,
    ];
    let mut statuses = [Vec::new(), Vec::new()];
    for (side, work) in works.iter().enumerate() {
        let done = work.already_done(directories[side].absolute())?;
        statuses[side] = done.into_iter().map(Option::unwrap_or_default).collect();
        work.record(&directories[side], Some(experiment.clone()))?;
    }
    let mut waiting = matchups(works, &pairs);
    waiting.retain(|matchup| {
        matchup
            .members()
            .any(|(side, task)| statuses[side][task] == Status::Missing)
    });
    events(Event::Queued(
        waiting.iter().flat_map(|matchup| matchup.members()).count(),
    ));
    let state = Mutex::new(State {
        waiting,
        statuses,
        times: Vec::new(),
    });
    let referee = Referee {
        experiment,
        works,
        directories,
        events,
        state,
    };
    let ended = crate::schedule::on_each_device(
        works[0].slots(),
        |_| (),
        |slot, ()| referee.next_group(slot),
    );
    let statuses = referee.state().statuses.concat();
    Ok(Ending::new(statuses, ended))
}

/// The pairs, and then each side's tasks that have no partner.
fn matchups(works: &[Work; 2], pairs: &[(usize, usize)]) -> VecDeque<Matchup> {
    let mut all: Vec<_> = pairs.iter().map(|&(a, b)| [Some(a), Some(b)]).collect();
    for (side, work) in works.iter().enumerate() {
        let paired: HashSet<_> = all.iter().filter_map(|tasks| tasks[side]).collect();
        for task in (0..work.tasks.len()).filter(|task| !paired.contains(task)) {
            let mut alone = [None, None];
            alone[side] = Some(task);
            all.push(alone);
        }
    }
    all.into_iter()
        .map(|tasks| Matchup { tasks, number: 1 })
        .collect()
}

impl Matchup {
    /// Each side that takes part, with the position of its task.
    fn members(self) -> impl Iterator<Item = (usize, usize)> {
        self.tasks
            .into_iter()
            .enumerate()
            .filter_map(|(side, task)| Some((side, task?)))
    }

    fn first(self) -> (usize, usize) {
        self.members().next().expect("a matchup has a task")
    }

    pub fn position(self) -> usize {
        self.first().1
    }
}

impl<'a> Referee<'a> {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no thread panics")
    }

    /// Measures one group on one device, which is held from its first round to its last. False once none is left.
    fn next_group(&self, slot: usize) -> Result<bool> {
        let Some(first) = self.state().waiting.pop_front() else {
            return Ok(false);
        };
        let (side, task) = first.first();
        let work = &self.works[side];
        let mut group = Group::hold(&work.tasks[task], slot, &work.options, self.events)?;
        let mut bouts = Vec::new();
        if let Err(error) = self.measure(first, &mut group, &mut bouts) {
            // A pair with only some of its rounds is no result, but a failure is.
            group.record(|attempt| !attempt.is_alive())?;
            return Err(error);
        }
        let times: Vec<_> = bouts.iter().flat_map(|bout| bout.times(&group)).collect();
        let recorded = group.record(|_| true)?;
        let mut state = self.state();
        state.times.extend(times);
        for Bout {
            matchup, attempts, ..
        } in bouts
        {
            let mut worst = Status::Unsupported;
            for ((side, task), recorded) in matchup.members().zip(&recorded[attempts]) {
                state.statuses[side][task] = recorded.result.status;
                worst = worst.max(recorded.result.status);
            }
            if worst.is_worth_retrying() && matchup.number <= work.options.retries {
                state.waiting.push_front(Matchup {
                    number: matchup.number + 1,
                    ..matchup
                });
                (self.events)(Event::Queued(matchup.members().count()));
            }
        }
        Ok(true)
    }

    fn measure(&self, first: Matchup, group: &mut Group<'a>, bouts: &mut Vec<Bout>) -> Result<()> {
        self.join(first, group, bouts)?;
        let used = CpuTime::default();
        group.time_undisturbed(&used, |group| {
            Rounds {
                referee: self,
                group,
                bouts,
            }
            .run(&used)
            .map(|()| None)
        })?;
        let changed: Vec<_> = bouts.iter().filter(|bout| bout.has_changed()).collect();
        group.profile(|index| changed.iter().any(|bout| bout.attempts.contains(&index)))
    }

    pub(super) fn join(
        &self,
        matchup: Matchup,
        group: &mut Group<'a>,
        bouts: &mut Vec<Bout>,
    ) -> Result<()> {
        let start = group.attempts.len();
        for (side, task) in matchup.members() {
            let task = &self.works[side].tasks[task];
            let place = self.directories[side].claim(task.admitted.from_config)?;
            // A build's own benchmark belongs to no round.
            group
                .join(Ticket {
                    task,
                    place,
                    number: matchup.number,
                })?
                .forget_times();
        }
        bouts.push(Bout {
            matchup,
            attempts: start..group.attempts.len(),
            findings: Vec::new(),
        });
        Ok(())
    }

    /// Takes the next waiting matchup, if on each side it can share the worker of `leader`.
    pub(super) fn next_beside(&self, leader: Matchup) -> Option<Matchup> {
        let shares = |next: &mut Matchup| {
            self.works.iter().enumerate().all(|(side, work)| {
                match (leader.tasks[side], next.tasks[side]) {
                    (Some(a), Some(b)) => work.share_a_worker(&work.tasks[a], &work.tasks[b]),
                    _ => false,
                }
            })
        };
        self.state().waiting.pop_front_if(shares)
    }

    /// Whether the time budget allows a group of this many pairs so many more rounds.
    pub(super) fn can_afford(&self, rounds: usize, seconds_each: f64, pairs: usize) -> bool {
        let Some(left) = process::time_left() else {
            return true;
        };
        let waiting_groups = self
            .state()
            .waiting
            .len()
            .div_ceil(self.works[0].slots() * pairs);
        left.as_secs_f64()
            > 1.25 * seconds_each * (rounds + waiting_groups * RESERVED_ROUNDS) as f64
    }

    /// One for each of `times`. `extra_problems` counts those beyond the first of each pair of tasks.
    pub(super) fn findings(&self, times: &[Times], extra_problems: usize) -> Vec<Finding> {
        let Experiment {
            threshold,
            pairs,
            looks,
            ..
        } = &self.experiment;
        let rule = sequential::rule(*threshold, pairs + extra_problems, looks);
        let state = self.state();
        let all = times.iter().chain(&state.times);
        let suite: Vec<_> = all
            .map(|own| Sides {
                baseline: &own.baseline,
                candidate: &own.candidate,
            })
            .collect();
        let mut findings = sequential::findings(&suite, rule);
        findings.truncate(times.len());
        findings
    }
}
