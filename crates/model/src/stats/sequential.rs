//! When an interleaved experiment looks at its data, and in which order its sides run.

use super::assessment::{Assessment, Design};
use super::estimate::{Finding, Rule};
use super::roughness::Roughness;
use super::{Times, median};
use crate::sides::{Side, Sides};

/// A threshold below this no longer keeps small accidents from being called changes, so the false-alarm budget is cut
/// from 5% to 1%.
const FINE_THRESHOLD: f64 = 0.01;

/// The round counts at which a verdict may be taken: 4, 6, 8, 12, 16, 24, … and the last.
/// Few looks keep the price of looking low; each is even, so both orders have run equally often.
pub fn looks(least: usize, most: usize) -> Vec<usize> {
    let even = |rounds: usize| rounds.max(4).next_multiple_of(2);
    let (first, last) = (even(least), even(most.max(least)));
    let ladder = (1..24).flat_map(|power| [2 << power, 3 << power]);
    let mut looks = vec![first];
    looks.extend(ladder.filter(|&rounds| rounds > first && rounds < last));
    looks.extend((last > first).then_some(last));
    looks
}

/// Every look at every problem is a test, and they share the false-alarm budget equally.
pub fn rule(threshold: f64, problems: usize, looks: &[usize]) -> Rule {
    let caution = if threshold < FINE_THRESHOLD { 5 } else { 1 };
    Rule {
        threshold,
        tests: problems * looks.len() * caution,
    }
}

/// What a look finds for each problem, from its times in each of at least two rounds. Give it all the problems that
/// have such times, clear or not, since one's noise bears on another's finding.
pub fn findings(suite: &[Times], rule: Rule) -> Vec<Finding> {
    let roughness = Roughness::of(suite, true);
    let find = |&sides: &Times| Assessment::of(sides, Design::Paired, &roughness, rule).finding;
    suite.iter().map(find).collect()
}

/// The baseline's and the candidate's time in a round in which they took turns. Their ratio is the median of the ratios
/// of neighbouring turns: when the clock steps within a round, each side's own median may land on another level.
pub fn times_of_round(turns: Times) -> Option<Sides<f64>> {
    let neighbours = || turns.baseline.iter().zip(turns.candidate);
    let ratios: Vec<f64> = neighbours().map(|(a, b)| b / a).collect();
    let levels: Vec<f64> = neighbours().map(|(a, b)| (a * b).sqrt()).collect();
    let (level, half_ratio) = (median(&levels)?, median(&ratios)?.sqrt());
    Some(Sides::new(level / half_ratio, level * half_ratio))
}

/// The side that starts each round: random, but balanced within every two rounds.
pub fn first_sides(seed: u64) -> impl Iterator<Item = Side> {
    let mut random = fastrand::Rng::with_seed(seed);
    let first = move || Side::BOTH[usize::from(!random.bool())];
    std::iter::repeat_with(first).flat_map(|side| [side, side.other()])
}
