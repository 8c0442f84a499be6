//! How tokens are shared among experts.

use statrs::distribution::{ContinuousCDF, LogNormal};
use std::fmt;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Routing {
    #[default]
    Even,
    /// Lognormal shares with a sigma of 1. The busiest of 256 experts then has 11 times the mean, much as in DeepSeek-R1.
    Skewed,
    /// Each expert's count.
    Given(Vec<u64>),
}

impl Routing {
    /// Reads `even`, `skewed`, or counts such as `0,3,61`.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name.trim().to_ascii_lowercase().as_str() {
            "even" => Self::Even,
            "skewed" => Self::Skewed,
            counts => {
                let counts = counts.split(',').map(|count| count.trim().parse().ok());
                Self::Given(counts.collect::<Option<_>>()?)
            }
        })
    }

    /// Each expert's count. Stored problems say only `skewed`, so what that gives must never change.
    pub(super) fn shares(&self, tokens: u64, experts: u64) -> Vec<u64> {
        match self {
            Self::Even => (0..experts)
                .map(|expert| tokens / experts + u64::from(expert < tokens % experts))
                .collect(),
            Self::Skewed => apportion(tokens, &skewed_weights(experts)),
            Self::Given(counts) => counts.clone(),
        }
    }
}

/// Evenly spaced quantiles, in an order that scatters the busy experts among the idle ones.
fn skewed_weights(experts: u64) -> Vec<f64> {
    const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
    let distribution = LogNormal::new(0.0, 1.0).expect("sigma is positive");
    let mut ranks: Vec<u64> = (0..experts).collect();
    ranks.sort_by_key(|rank| (rank + 1).wrapping_mul(GOLDEN));
    let quantile = |rank: u64| distribution.inverse_cdf((rank as f64 + 0.5) / experts as f64);
    ranks.into_iter().map(quantile).collect()
}

/// Whole shares of `total`: each gets its due rounded down, and the largest remainders get the rest.
fn apportion(total: u64, weights: &[f64]) -> Vec<u64> {
    let each = total as f64 / weights.iter().sum::<f64>();
    let due = |position: usize| weights[position] * each;
    let mut positions: Vec<usize> = (0..weights.len()).collect();
    let mut shares: Vec<u64> = positions.iter().map(|&at| due(at) as u64).collect();
    positions.sort_by(|&a, &b| due(b).fract().total_cmp(&due(a).fract()));
    let left = total.saturating_sub(shares.iter().sum());
    for position in positions.into_iter().take(left as usize) {
        shares[position] += 1;
    }
    shares
}

impl fmt::Display for Routing {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Even => f.write_str("even"),
            Self::Skewed => f.write_str("skewed"),
            Self::Given(counts) => {
                let counts: Vec<_> = counts.iter().map(u64::to_string).collect();
                f.write_str(&counts.join(","))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_token_goes_to_one_expert() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let (tokens, experts) = (random.u64(1..100_000), random.u64(1..300));
            for routing in [Routing::Even, Routing::Skewed] {
                let shares = routing.shares(tokens, experts);
                assert_eq!(
                    (shares.len() as u64, shares.iter().sum()),
                    (experts, tokens)
                );
            }
        }
    }

    #[test]
    fn skewed_routing_is_as_uneven_as_a_real_model_s_and_stays_what_it_is() {
        let shares = Routing::Skewed.shares(256 * 128, 256);
        assert_eq!(shares.iter().max(), Some(&1400));
        assert_eq!(Routing::Skewed.shares(64, 8), [6, 2, 13, 5, 1, 9, 3, 25]);
        assert!(Routing::Skewed.shares(128, 128).contains(&0));
    }
}
