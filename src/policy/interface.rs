//! What a policy is shown, and what it may ask for.

use model::record::Measurement;
use model::sides::{Side, Sides};

pub trait Policy: Send {
    /// Every task, in *sets*. A set's tasks are measured on one device at one time, and are retried together.
    fn sets(&self) -> Vec<Vec<TaskId>>;

    /// The samples that make a task complete, where that does not depend on what they show.
    fn enough(&self, task: TaskId) -> Option<usize>;

    /// How many rounds a task is likely to get, by which the size of its group is chosen.
    fn usual_rounds(&self, task: TaskId) -> usize;

    /// What a group is to sample next. A round with no request ends its timing.
    fn next_round(&self, progress: &Progress) -> Round;

    /// Takes in a group whose timing has ended, and says which of its tasks are worth a profile.
    fn conclude(&mut self, sets: &[Vec<Samples>]) -> Vec<TaskId>;
}

/// A task, by the run directory that it goes into and its position in that run's plan.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct TaskId {
    pub run: usize,
    pub position: usize,
}

/// What one task has shown so far.
#[derive(Clone, Copy)]
pub struct Samples<'a> {
    pub task: TaskId,
    pub measurements: &'a [Measurement],
    /// False once it has failed.
    pub is_alive: bool,
    pub taken_alone: usize,
    pub taken_paired: usize,
}

/// How far a group has come.
pub struct Progress<'a> {
    /// The position of its first set among the policy's.
    pub group: usize,
    /// How many rounds it has had.
    pub round: usize,
    pub sets: Vec<Vec<Samples<'a>>>,
    /// Absent without `--time_budget`.
    pub budget: Option<Budget>,
}

#[derive(Clone, Copy)]
pub struct Budget {
    /// How many more rounds like this group's there is time for.
    pub rounds: f64,
    /// About how many groups are still to come on this device.
    pub waiting_groups: usize,
}

/// Each round has fresh processes, so a task takes at most one sample in it.
#[derive(Debug, Default)]
pub struct Round {
    pub requests: Vec<Request>,
    /// How many such rounds are certain to be asked for, this one included. Their workers start together.
    pub certain: usize,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Request {
    Alone(TaskId),
    /// One sample of each, as close together in time as their clients allow. The samples that either took alone no
    /// longer count, since it may have been chosen by them.
    Paired {
        tasks: Sides<TaskId>,
        first: Side,
    },
}

impl Request {
    pub fn tasks(self) -> Vec<TaskId> {
        match self {
            Self::Alone(task) => vec![task],
            Self::Paired { tasks, .. } => Vec::from_iter(tasks),
        }
    }
}
