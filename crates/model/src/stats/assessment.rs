//! The whole rule for one problem: Student's test, made cautious where the noise is rough, and overruled where the two
//! sides lie plainly apart. `docs/verdicts.md` spells it out.

use super::estimate::{Estimate, Finding, Noise, Rule, assumed_noise};
use super::roughness::{Roughness, one_tick};
use super::{Times, geometric_mean, greatest, least, median};
use crate::sides::Sides;

/// A ratio so large that neither a few outliers nor a suite's modes may excuse it.
const PLAIN_RATIO: f64 = 1.5;

/// How the times were gathered.
#[derive(Debug, Clone, Copy)]
pub enum Design {
    /// In at least two rounds, each with one process of each side.
    Paired,
    /// In separate runs.
    Independent {
        /// How many of the reported units one launch holds: 1, unless a client reports the time of one instruction.
        units_a_launch: f64,
        /// The error of the shift that a history of nights leads one to expect.
        nightly: Option<Noise>,
    },
}

/// Where the intervals come from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Basis {
    Measured,
    Paired,
    History,
    Assumed,
    /// The sides lie plainly apart, and the interval runs from their nearest processes to their farthest.
    Separated,
}

/// Roughness that stood in the way of a finer finding.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Grain {
    Tick { ns: f64 },
    Modes { ratio: f64 },
}

#[derive(Debug, Clone, Copy)]
pub struct Assessment {
    pub finding: Finding,
    pub ratio: f64,
    /// The baseline's and the candidate's typical times, of which `ratio` is the quotient.
    pub times_ns: Sides<f64>,
    /// The 90% interval of the ratio.
    pub interval: [f64; 2],
    /// The wider interval that must exclude 1 for a change to be called.
    pub suite_interval: [f64; 2],
    pub basis: Basis,
    pub grain: Option<Grain>,
    estimate: Estimate,
}

impl Assessment {
    /// Each side has at least one time.
    pub fn of(sides: Times, design: Design, roughness: &Roughness, rule: Rule) -> Self {
        let times_ns = sides.map(|side| geometric_mean(side).expect("each side has a time"));
        let launch_ns = design.launch_ns(sides);
        let (mut estimate, basis) = design.estimate(sides, launch_ns);
        let tick_ns = roughness.tick_ns(sides);
        let tick = tick_ns.map_or(0.0, |ns| {
            one_tick(ns, times_ns.baseline.min(times_ns.candidate))
        });
        let shift = estimate.ratio().ln();
        let mut grain = None;
        if rule.matters(estimate.ratio()) {
            let processes = sides.baseline.len() + sides.candidate.len();
            if shift.abs() < PLAIN_RATIO.ln()
                && roughness.may_split(shift, processes)
                && let Some(gap) = roughness.gap_like(shift)
            {
                estimate = estimate.with_modes(gap, sides);
                grain = Some(Grain::Modes { ratio: gap.exp() });
            }
            estimate = estimate.with_least_margin(tick);
        }
        let finding = estimate.finding(rule);
        let is_below_a_tick = match finding {
            Finding::Unclear => rule.matters(estimate.ratio()) && shift.abs() <= tick,
            Finding::Same => tick > 2.0 * rule.threshold,
            Finding::Slower | Finding::Faster => false,
        };
        if is_below_a_tick {
            grain = tick_ns.map(|ns| Grain::Tick { ns });
        } else if finding != Finding::Unclear {
            grain = None;
        }
        let tested = Self {
            finding,
            ratio: estimate.ratio(),
            times_ns,
            interval: estimate.interval(),
            suite_interval: estimate.suite_interval(rule),
            basis,
            grain,
            estimate,
        };
        if finding != Finding::Unclear || grain.is_some() {
            return tested;
        }
        let least_gap = (3.5 * roughness.usual_step)
            .max(design.nightly_range())
            .max(tick)
            .max(rule.threshold / (1.0 - rule.threshold));
        tested.unless_separated(sides, assumed_noise(launch_ns), least_gap)
    }

    /// An outlier widens Student's interval, and so can hide what any one process a side would have shown.
    fn unless_separated(self, sides: Times, assumed: f64, least_gap: f64) -> Self {
        let (baseline, candidate) = (sides.baseline, sides.candidate);
        let (finding, interval) = if let Some(low) = apart(baseline, candidate, assumed, least_gap)
        {
            let high = greatest(candidate) / least(baseline);
            (Finding::Slower, [low, high])
        } else if let Some(gain) = apart(candidate, baseline, assumed, least_gap) {
            let low = least(candidate) / greatest(baseline);
            (Finding::Faster, [low, 1.0 / gain])
        } else {
            return self;
        };
        let times_ns = sides.map(|side| median(side).unwrap_or_default());
        Self {
            finding,
            ratio: times_ns.candidate / times_ns.baseline,
            times_ns,
            interval,
            suite_interval: interval,
            basis: Basis::Separated,
            ..self
        }
    }

    /// For an unclear finding, the processes a side that would settle it. No number of them sees below a tick.
    pub fn processes_needed(&self, rule: Rule) -> Option<usize> {
        match (self.finding, self.grain) {
            (_, Some(Grain::Tick { .. })) => None,
            (Finding::Unclear, _) => Some(self.estimate.processes_to_settle(rule)),
            _ => None,
        }
    }
}

/// The least ratio by which every `slow` process is plainly slower than the `fast` side. The bounds are logs.
fn apart(fast: &[f64], slow: &[f64], assumed: f64, least_gap: f64) -> Option<f64> {
    let over_all = least(slow) / greatest(fast);
    if over_all.ln() > assumed.max(least_gap) {
        return Some(over_all);
    }
    // With three processes a median survives an outlier on the fast side as well.
    let over_most = least(slow) / median(fast)?;
    let has_medians = fast.len().min(slow.len()) >= 3;
    (has_medians && over_most.ln() > PLAIN_RATIO.ln().max(least_gap)).then_some(over_most)
}

impl Design {
    /// The length of a launch on the faster side.
    fn launch_ns(self, sides: Times) -> f64 {
        let medians = [sides.baseline, sides.candidate].map(median);
        let shorter = medians.into_iter().flatten().fold(f64::INFINITY, f64::min);
        match self {
            Self::Paired => shorter,
            Self::Independent { units_a_launch, .. } => shorter * units_a_launch,
        }
    }

    fn estimate(self, sides: Times, launch_ns: f64) -> (Estimate, Basis) {
        let Self::Independent { nightly, .. } = self else {
            let estimate = Estimate::paired(sides.baseline, sides.candidate);
            return (estimate, Basis::Paired);
        };
        let estimate = Estimate::independent(sides.baseline, sides.candidate, launch_ns);
        match nightly {
            Some(noise) => (estimate.with_history(noise), Basis::History),
            None if estimate.is_measured() => (estimate, Basis::Measured),
            None => (estimate, Basis::Assumed),
        }
    }

    /// How far apart, as a log, two unchanged nights may be.
    fn nightly_range(self) -> f64 {
        match self {
            Self::Independent {
                nightly: Some(noise),
                ..
            } => 6.0 * noise.error,
            _ => 0.0,
        }
    }
}
