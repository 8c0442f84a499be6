//! When an interleaved experiment looks at its data, and in which order its sides run.

use super::estimate::Rule;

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
    Rule {
        threshold,
        tests: problems * looks.len(),
    }
}

/// The order of the sides (0 and 1) in each round: random, but balanced within every two rounds.
pub fn orders(seed: u64) -> impl Iterator<Item = [usize; 2]> {
    let mut random = fastrand::Rng::with_seed(seed);
    std::iter::repeat_with(move || {
        if random.bool() {
            [[0, 1], [1, 0]]
        } else {
            [[1, 0], [0, 1]]
        }
    })
    .flatten()
}
