//! `run` and `profile`: a fixed number of samples of each task.

use super::{Policy, Progress, Request, Round, Samples, TaskId};

pub struct Run {
    /// For each task.
    pub samples: Vec<usize>,
}

impl Policy for Run {
    fn sets(&self) -> Vec<Vec<TaskId>> {
        let alone = |position| vec![TaskId { run: 0, position }];
        (0..self.samples.len()).map(alone).collect()
    }

    fn enough(&self, task: TaskId) -> Option<usize> {
        Some(self.usual_rounds(task))
    }

    fn usual_rounds(&self, task: TaskId) -> usize {
        self.samples[task.position]
    }

    fn next_round(&self, progress: &Progress) -> Round {
        let mut round = Round::default();
        for samples in progress.sets.iter().flatten() {
            let lacking = self.samples[samples.task.position].saturating_sub(samples.taken_alone);
            if samples.is_alive && lacking > 0 {
                round.requests.push(Request::Alone(samples.task));
                round.certain = round.certain.max(lacking);
            }
        }
        round
    }

    fn conclude(&mut self, sets: &[Vec<Samples>]) -> Vec<TaskId> {
        sets.iter().flatten().map(|samples| samples.task).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::simulation::Simulation;

    #[test]
    fn each_task_gets_its_samples_a_round_at_a_time_until_it_fails() {
        let mut policy = Run {
            samples: vec![3, 3, 1, 0],
        };
        let mut simulation = Simulation::of(&policy);
        simulation.run(&mut policy, |task, taken| {
            (task.position != 1 || taken < 1).then_some(1e3)
        });
        let positions = |round: &Round| -> Vec<_> {
            let tasks = round.requests.iter().flat_map(|request| request.tasks());
            tasks.map(|task| task.position).collect()
        };
        let rounds: Vec<_> = simulation.rounds.iter().map(positions).collect();
        assert_eq!(rounds, [vec![0, 1, 2], vec![0, 1], vec![0]]);
        assert_eq!(simulation.rounds[0].certain, 3);
        assert_eq!(simulation.profiled.len(), 4);
    }

    #[test]
    fn samples_that_a_build_or_an_earlier_run_took_are_not_taken_again() {
        let mut policy = Run { samples: vec![3] };
        let mut simulation = Simulation::of(&policy);
        simulation.sets[0][0].taken_alone = 2;
        simulation.run(&mut policy, |_, _| Some(1e3));
        assert_eq!(simulation.rounds.len(), 1);
    }
}
