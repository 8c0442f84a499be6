//! Seeded trials, and the commands as the trials play them.

use fastrand::Rng;
use model::sides::Sides;
use model::stats::assessment::{Assessment, Design};
use model::stats::estimate::{Finding, Rule};
use model::stats::roughness::Roughness;
use model::stats::trend::{self, Trend};
use model::stats::{self, sequential};
use rayon::prelude::*;

const TRIALS: u64 = 2000;
pub const THRESHOLD: f64 = 0.01;
pub const NIGHTS: usize = 24;
const MOST_ROUNDS: usize = 32;

#[derive(Clone, Copy)]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
}

/// One problem's times.
pub type Times = Sides<Vec<f64>>;

/// How `ab` ended on one problem.
#[derive(Clone, Copy)]
pub struct Ending {
    pub finding: Finding,
    pub rounds: usize,
}

pub fn trials<T: Send>(trial: impl Fn(&mut Rng) -> T + Sync) -> Vec<T> {
    let mut seeds = Rng::with_seed(1);
    let generators: Vec<Rng> = (0..TRIALS).map(|_| seeds.fork()).collect();
    generators
        .into_par_iter()
        .map(|mut random| trial(&mut random))
        .collect()
}

pub fn print(what: &str, value: f64, unit: &str, target: Target) {
    let (words, bound, is_met) = match target {
        Target::AtLeast(bound) => ("at least", bound, value >= bound),
        Target::AtMost(bound) => ("at most", bound, value <= bound),
    };
    println!("{what}\t{value:.1}{unit}\t{words} {bound}{unit}\t{is_met}");
}

pub fn percent(outcomes: impl IntoIterator<Item = bool>) -> f64 {
    100.0 * stats::mean(&Vec::from_iter(outcomes.into_iter().map(f64::from)))
}

/// Prints how often `trial` holds.
pub fn rate(what: &str, target: Target, trial: impl Fn(&mut Rng) -> bool + Sync) {
    print(what, percent(trials(trial)), "%", target);
}

pub fn is_change(finding: Finding) -> bool {
    matches!(finding, Finding::Slower | Finding::Faster)
}

pub fn pick<T: Copy>(among: &[T], random: &mut Rng) -> T {
    among[random.usize(..among.len())]
}

pub fn normal(random: &mut Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
}

pub fn compare(suite: &[Times]) -> Vec<Finding> {
    let suite: Vec<_> = suite.iter().map(Times::as_slices).collect();
    let roughness = Roughness::of(&suite, false);
    let rule = Rule {
        threshold: THRESHOLD,
        tests: suite.len(),
    };
    let design = Design::Independent {
        units_a_launch: 1.0,
        nightly: None,
    };
    let find = |&sides: &stats::Times| Assessment::of(sides, design, &roughness, rule).finding;
    suite.iter().map(find).collect()
}

/// `round_of` is given a problem and a round, both counted from 0, and returns the baseline's and the candidate's time.
/// A round measures only the problems that the last look left unclear.
pub fn ab(
    problems: usize,
    threshold: f64,
    mut round_of: impl FnMut(usize, usize) -> [f64; 2],
) -> Vec<Ending> {
    let looks = sequential::looks(3, MOST_ROUNDS);
    let rule = sequential::rule(threshold, problems, &looks);
    let mut suite = vec![Times::default(); problems];
    let mut findings = vec![Finding::Unclear; problems];
    for &look in &looks {
        for (problem, times) in suite.iter_mut().enumerate() {
            if findings[problem] != Finding::Unclear {
                continue;
            }
            for round in times.baseline.len()..look {
                let [baseline, candidate] = round_of(problem, round);
                times.baseline.push(baseline);
                times.candidate.push(candidate);
            }
        }
        findings = sequential::findings(&Vec::from_iter(suite.iter().map(Times::as_slices)), rule);
        if !findings.contains(&Finding::Unclear) {
            break;
        }
    }
    let ending = |(finding, times): (Finding, Times)| Ending {
        finding,
        rounds: times.baseline.len(),
    };
    findings.into_iter().zip(suite).map(ending).collect()
}

pub fn any_change(endings: &[Ending]) -> bool {
    endings.iter().any(|ending| is_change(ending.finding))
}

/// Each problem's times, night by night.
pub fn history(suite: &[Vec<f64>]) -> Vec<Trend> {
    let rule = Rule {
        threshold: THRESHOLD,
        tests: suite.len(),
    };
    let roughness = Roughness::of_history(&Vec::from_iter(suite.iter().map(Vec::as_slice)));
    suite
        .iter()
        .map(|times| trend::find(times, &roughness, rule))
        .collect()
}
