use super::*;
use crate::policy::Budget;
use crate::policy::simulation::Simulation;

const BASELINE: TaskId = TaskId {
    run: 0,
    position: 0,
};

fn candidate(position: usize) -> TaskId {
    TaskId { run: 1, position }
}

/// `variants` says how many the candidate has of each problem. The baseline has one.
fn policy(variants: &[usize]) -> Ab {
    let mut positions = 0..;
    let set =
        |(problem, &count)| Sides::new(vec![problem], positions.by_ref().take(count).collect());
    let mut matched: Vec<_> = variants.iter().enumerate().map(set).collect();
    matched.retain(|set| !set.candidate.is_empty());
    let experiment = Experiment {
        seed: 1,
        threshold: 0.01,
        pairs: matched.len(),
        looks: sequential::looks(3, 16),
        strict: false,
        by_problem: true,
    };
    let tasks = Sides::new(variants.len(), variants.iter().sum());
    Ab::new(experiment, &matched, tasks)
}

/// A time that differs a little with each sample, and in another way on each side.
fn jittered(time_ns: f64, share: f64, task: TaskId, taken: usize) -> Option<f64> {
    let mut random = fastrand::Rng::with_seed((taken * 2 + task.run) as u64);
    Some(time_ns * (1.0 + share * (random.f64() - 0.5)))
}

fn simulate(mut policy: Ab, time_ns: impl Fn(TaskId, usize) -> Option<f64>) -> Simulation {
    let mut simulation = Simulation::of(&policy);
    simulation.run(&mut policy, time_ns);
    simulation
}

#[test]
fn a_clear_problem_stops_at_the_first_look_and_only_a_change_is_profiled() {
    let mut simulation = simulate(policy(&[1, 1, 1]), |task, taken| match task.position {
        1 if task.run == 1 => jittered(2e6, 1e-3, task, taken),
        2 => jittered(1e6, 0.2, task, taken),
        _ => jittered(1e6, 1e-3, task, taken),
    });
    let rounds = [0, 1, 2].map(|position| simulation.task(candidate(position)).taken_paired);
    assert_eq!(rounds, [4, 4, 16]);
    let changed = simulation
        .profiled
        .iter()
        .map(|task| (task.run, task.position));
    assert_eq!(Vec::from_iter(changed), [(0, 1), (1, 1)]);
}

#[test]
fn each_side_starts_one_of_every_two_rounds() {
    let simulation = simulate(policy(&[1]), |task, taken| jittered(1e6, 0.2, task, taken));
    let first = |round: &Round| match round.requests[..] {
        [Request::Paired { first, .. }] => first,
        _ => panic!("{round:?}"),
    };
    assert_eq!(simulation.rounds.len(), 16);
    for two in simulation.rounds.chunks(2) {
        assert_eq!(first(&two[0]), first(&two[1]).other());
    }
}

#[test]
fn the_fastest_variant_is_chosen_on_some_samples_and_judged_on_others() {
    // The second variant is lucky for as long as it is being chosen.
    let mut simulation = simulate(policy(&[3]), |task, taken| {
        let is_lucky = task == candidate(1) && taken < 4;
        jittered(if is_lucky { 5e5 } else { 1e6 }, 1e-3, task, taken)
    });
    let taken = |simulation: &mut Simulation, task| {
        let own = simulation.task(task);
        (own.taken_alone, own.taken_paired)
    };
    assert_eq!(taken(&mut simulation, BASELINE), (0, 4));
    let variants = [0, 1, 2].map(|position| taken(&mut simulation, candidate(position)));
    assert_eq!(variants, [(4, 0), (4, 4), (4, 0)]);
    assert_eq!(simulation.profiled, [], "its luck is no change");
}

#[test]
fn a_variant_that_fails_is_not_chosen() {
    let mut simulation = simulate(policy(&[2]), |task, taken| match task {
        _ if task == candidate(0) => (taken < 2).then_some(1e3),
        _ => jittered(1e6, 1e-3, task, taken),
    });
    assert_eq!(simulation.task(candidate(1)).taken_paired, 4);
}

#[test]
fn a_failed_side_ends_its_pair_and_a_task_with_no_partner_is_timed_alone() {
    let mut simulation = simulate(policy(&[1, 0]), |task, _| (task.run == 0).then_some(1e6));
    assert_eq!(simulation.task(BASELINE).taken_paired, 1);
    let alone = simulation.task(TaskId {
        position: 1,
        ..BASELINE
    });
    assert_eq!((alone.taken_alone, alone.taken_paired), (4, 0));
}

#[test]
fn an_unclear_pair_leaves_time_for_the_waiting_groups() {
    let rounds = |waiting_groups| {
        let mut policy = policy(&[1]);
        let mut simulation = Simulation::of(&policy);
        simulation.budget = Some(Budget {
            rounds: 9.0,
            waiting_groups,
        });
        simulation.run(&mut policy, |task, taken| jittered(1e6, 0.2, task, taken));
        simulation.rounds.len()
    };
    assert_eq!([rounds(0), rounds(1)], [16, 4]);
}
