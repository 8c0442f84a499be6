//! Error rates of the product's own statistics, by seeded resampling of a recording of one unchanged build.
//!
//! Takes a CSV of `round,M,N,K,type,ns…` with a process in each row. Prints what, measured, target and met.

#[expect(dead_code, reason = "the product uses more of it")]
#[path = "../src/stats/mod.rs"]
mod stats;

use fastrand::Rng;
use stats::estimate::{Estimate, Finding, Rule};
use stats::{sequential, trend};

const TRIALS: usize = 2000;
const THRESHOLD: f64 = 0.01;
/// The coefficient of variation below which a problem is quiet.
const QUIET: f64 = 0.03;
const NIGHTS: usize = 24;

/// For each problem, each round's median launch.
fn read(path: &str) -> Vec<Vec<f64>> {
    let mut problems = indexmap::IndexMap::<_, Vec<f64>>::new();
    for row in csv::Reader::from_path(path)
        .expect("the recording")
        .into_records()
        .flatten()
    {
        let launches: Vec<f64> = row
            .iter()
            .skip(5)
            .filter_map(|cell| cell.parse().ok())
            .collect();
        problems
            .entry(row.iter().skip(1).take(4).collect::<Vec<_>>().join(","))
            .or_default()
            .extend(stats::median(&launches));
    }
    problems.into_values().collect()
}

fn variation(times: &[f64]) -> f64 {
    let mean = stats::mean(times);
    (times
        .iter()
        .map(|time| (time / mean - 1.0).powi(2))
        .sum::<f64>()
        / (times.len() - 1) as f64)
        .sqrt()
}

fn is_change(finding: Finding) -> bool {
    matches!(finding, Finding::Slower | Finding::Faster)
}

/// Prints how often `trial` holds, against a least or a most.
fn rate(
    what: &str,
    target: std::ops::RangeInclusive<f64>,
    mut trial: impl FnMut(&mut Rng) -> bool,
) {
    let mut random = Rng::with_seed(1);
    let percent = 100.0 * (0..TRIALS).filter(|_| trial(&mut random)).count() as f64 / TRIALS as f64;
    let words = if *target.start() > 0.0 {
        format!("at least {}%", target.start())
    } else {
        format!("at most {}%", target.end())
    };
    println!(
        "{what}\t{percent:.1}%\t{words}\t{}",
        target.contains(&percent)
    );
}

/// Whole rounds are drawn without replacement, so that what a round's problems share is kept.
fn compare(
    problems: &[Vec<f64>],
    processes: usize,
    factor: impl Fn(usize) -> f64,
    random: &mut Rng,
) -> Vec<Finding> {
    let mut rounds: Vec<usize> = (0..problems[0].len()).collect();
    random.shuffle(&mut rounds);
    let judge = |(problem, times): (usize, &Vec<f64>)| {
        let a: Vec<f64> = rounds[..processes]
            .iter()
            .map(|&round| times[round])
            .collect();
        let b: Vec<f64> = rounds[processes..2 * processes]
            .iter()
            .map(|&round| times[round] * factor(problem))
            .collect();
        let shorter = stats::median(&a).unwrap().min(stats::median(&b).unwrap());
        Estimate::independent(&a, &b, shorter).finding(Rule {
            threshold: THRESHOLD,
            tests: problems.len(),
        })
    };
    problems.iter().enumerate().map(judge).collect()
}

/// One pair of `ab` in a suite of `problems`: its finding, and the processes a side that it took.
fn experiment(
    problems: usize,
    random: &mut Rng,
    mut process: impl FnMut(usize, &mut Rng) -> f64,
) -> (Finding, usize) {
    let looks = sequential::looks(3, 32);
    let (rule, mut sides) = (
        sequential::rule(THRESHOLD, problems, &looks),
        [Vec::new(), Vec::new()],
    );
    for (round, order) in (1..=32).zip(sequential::orders(random.u64(..))) {
        order
            .into_iter()
            .for_each(|side| sides[side].push(process(side, random)));
        match looks
            .contains(&round)
            .then(|| Estimate::paired(&sides[0], &sides[1]).finding(rule))
        {
            None | Some(Finding::Unclear) => {}
            Some(finding) => return (finding, round),
        }
    }
    (Finding::Unclear, 32)
}

fn draw(times: &[f64], random: &mut Rng) -> f64 {
    times[random.usize(..times.len())]
}

fn normal(random: &mut Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
}

fn main() {
    let Some(path) = std::env::args().skip(1).find(|word| !word.starts_with('-')) else {
        return;
    };
    let problems = read(&path);
    let quiet: Vec<usize> = (0..problems.len())
        .filter(|&problem| variation(&problems[problem]) < QUIET)
        .collect();
    let long: Vec<usize> = (0..problems.len())
        .filter(|&problem| stats::mean(&problems[problem]) > 100e3)
        .collect();
    let (count, pick) = (problems.len(), |among: &[usize], random: &mut Rng| {
        among[random.usize(..among.len())]
    });

    for processes in [1, 3, 8] {
        let what = format!("compare: any false alarm, {processes} a side");
        rate(&what, 0.0..=5.0, |random| {
            compare(&problems, processes, |_| 1.0, random)
                .into_iter()
                .any(is_change)
        });
    }
    for (what, among, processes, slowdown) in [
        ("5% in a quiet problem", &quiet, 8, 1.05),
        ("30% in a long kernel", &long, 1, 1.3),
    ] {
        rate(
            &format!("compare: {what} found, {processes} a side"),
            95.0..=100.0,
            |random| {
                let slowed = pick(among, random);
                compare(
                    &problems,
                    processes,
                    |problem| if problem == slowed { slowdown } else { 1.0 },
                    random,
                )[slowed]
                    == Finding::Slower
            },
        );
    }

    rate("ab: any false alarm", 0.0..=5.0, |random| {
        problems
            .iter()
            .any(|times| is_change(experiment(count, random, |_, random| draw(times, random)).0))
    });
    rate(
        "ab: any false alarm, on a device that slows by 0.3% a process",
        0.0..=5.0,
        |random| {
            problems.iter().any(|times| {
                let mut drift = std::iter::successors(Some(1.0), |factor| Some(factor * 1.003));
                is_change(
                    experiment(count, random, |_, random| {
                        draw(times, random) * drift.next().unwrap()
                    })
                    .0,
                )
            })
        },
    );
    rate("ab: 5% in a quiet problem found", 95.0..=100.0, |random| {
        let times = &problems[pick(&quiet, random)];
        experiment(count, random, |side, random| {
            draw(times, random) * [1.0, 1.05][side]
        })
        .0 == Finding::Slower
    });
    for (slowdown, right) in [(1.0, Finding::Same), (1.05, Finding::Slower)] {
        rate(
            &format!("ab: {right:?} within 8 a side, at 0.5% normal noise").to_lowercase(),
            95.0..=100.0,
            |random| {
                let (finding, processes) = experiment(count, random, |side, random| {
                    (1.0 + 0.005 * normal(random)) * [1.0, slowdown][side]
                });
                finding == right && processes <= 8
            },
        );
    }

    let rule = Rule {
        threshold: THRESHOLD,
        tests: count,
    };
    let nights = |random: &mut Rng| -> Vec<usize> {
        (0..NIGHTS)
            .map(|_| random.usize(..problems[0].len()))
            .collect()
    };
    rate(
        "history: any false alarm in 24 nights",
        0.0..=5.0,
        |random| {
            let rounds = nights(random);
            let mut trends = problems.iter().map(|times| {
                trend::find(
                    &rounds.iter().map(|&round| times[round]).collect::<Vec<_>>(),
                    rule,
                )
            });
            trends.any(|trend| !trend.steps.is_empty() || !trend.creeps.is_empty())
        },
    );
    rate(
        "history: a 6% step in a quiet problem placed within a night",
        90.0..=100.0,
        |random| {
            let (times, at) = (
                &problems[pick(&quiet, random)],
                random.usize(4..=NIGHTS - 4),
            );
            let series: Vec<f64> = nights(random)
                .into_iter()
                .enumerate()
                .map(|(night, round)| times[round] * if night < at { 1.0 } else { 1.06 })
                .collect();
            trend::find(&series, rule)
                .steps
                .iter()
                .any(|step| step.at.abs_diff(at) <= 1 && step.ratio > 1.0)
        },
    );
}
