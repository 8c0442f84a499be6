//! Noise that a few processes of one problem can hide: a timer's tick, and two modes that processes fall into.

use super::{LEAST_DEVIATION, Sides, logs, mean, range, scatter};

/// Two clusters of times are modes if their gap is this many deviations within a cluster.
const MODE_SHARPNESS: f64 = 6.0;
/// The accepted chance that, somewhere in a suite, each side of a problem fell into a mode of its own.
const FALSE_MODE_SPLIT: f64 = 0.01;
/// Coarser round numbers are as likely to be true times as a timer's steps.
const DECIMAL_TICKS_NS: [f64; 4] = [1000.0, 100.0, 10.0, 1.0];
/// With fewer different times than this, a common divisor may be an accident.
const LEAST_TIMES_FOR_A_TICK: usize = 8;

/// What all the problems of a suite show of its noise.
#[derive(Debug, Default)]
pub struct Roughness {
    /// For each problem that shows two modes, the log of their ratio. Sorted.
    mode_gaps: Vec<f64>,
    /// The step in which every time of the suite moves.
    tick_ns: Option<f64>,
    /// The log of a side's slowest process over its fastest, in the median problem.
    pub(super) usual_range: f64,
}

impl Roughness {
    /// `is_paired` says that the two sides' processes took turns, so that a mode which both share does no harm.
    pub fn of(suite: &[Sides], is_paired: bool) -> Self {
        let mut mode_gaps: Vec<f64> = suite
            .iter()
            .filter_map(|sides| mode_gap(*sides, is_paired))
            .collect();
        mode_gaps.sort_by(f64::total_cmp);
        let every_side: Vec<&[f64]> = suite
            .iter()
            .flat_map(|sides| [sides.baseline, sides.candidate])
            .filter(|side| !side.is_empty())
            .collect();
        let mut ranges: Vec<f64> = every_side.iter().map(|side| range(&logs(side))).collect();
        ranges.sort_by(f64::total_cmp);
        let lower_middle = ranges.len().saturating_sub(1) / 2;
        Self {
            mode_gaps,
            tick_ns: shared_tick(&every_side),
            usual_range: ranges.get(lower_middle).copied().unwrap_or_default(),
        }
    }

    /// The step of the timer that took these times, where they or the suite show one.
    pub(super) fn tick_ns(&self, sides: Sides) -> Option<f64> {
        let own = decimal_tick(&[sides.baseline, sides.candidate].concat());
        own.into_iter().chain(self.tick_ns).reduce(f64::max)
    }

    /// The gap between the suite's modes, if a `shift` of about that size among so few processes could be no more
    /// than the two sides falling into different modes.
    pub(super) fn modes_like(&self, shift: f64, processes: usize) -> Option<f64> {
        let position = |size: f64| self.mode_gaps.partition_point(|&gap| gap < size);
        let alike = &self.mode_gaps[position(shift.abs() / 1.3)..position(shift.abs() * 1.5)];
        // About the chance that all processes but two fall into their own side's mode.
        let chance = (processes * processes) as f64 / 2.0 * 0.5_f64.powf(processes as f64);
        // One problem with two clusters may be an accident of ordinary noise.
        if alike.len() < 2 || alike.len() as f64 * chance < FALSE_MODE_SPLIT {
            return None;
        }
        Some(alike[alike.len() / 2])
    }
}

/// The log of the ratio between two tight clusters of at least two processes each, unless the clusters are simply the
/// two sides.
fn mode_gap(sides: Sides, is_paired: bool) -> Option<f64> {
    let (baseline, candidate) = (logs(sides.baseline), logs(sides.candidate));
    let mut all = [&baseline[..], &candidate[..]].concat();
    all.sort_by(f64::total_cmp);
    let step_before = |at: &usize| all[*at] - all[*at - 1];
    let cut = (2..all.len().saturating_sub(1))
        .max_by(|a, b| step_before(a).total_cmp(&step_before(b)))?;
    let (fast, slow) = all.split_at(cut);
    let gap = mean(slow) - mean(fast);
    let deviation = ((scatter(fast) + scatter(slow)) / (all.len() - 2) as f64).sqrt();
    let is_slow = |time: &f64| *time >= slow[0];
    let has_both = |side: &[f64]| side.iter().any(is_slow) && !side.iter().all(is_slow);
    let mut rounds = baseline.iter().zip(&candidate);
    let is_shared = is_paired && rounds.all(|(a, b)| is_slow(a) == is_slow(b));
    let is_sharp = gap >= MODE_SHARPNESS * deviation.max(LEAST_DEVIATION);
    (is_sharp && !is_shared && (has_both(&baseline) || has_both(&candidate))).then_some(gap)
}

fn divides(tick: f64, time: f64) -> bool {
    let ticks = time / tick;
    (ticks - ticks.round()).abs() < 1e-4
}

/// The last digit to which all these times were printed, if that is a microsecond or finer.
pub(super) fn decimal_tick(times_ns: &[f64]) -> Option<f64> {
    DECIMAL_TICKS_NS
        .into_iter()
        .find(|&tick| times_ns.iter().all(|&time| divides(tick, time)))
}

/// The least step between two processes of one side, if every time in the suite is a multiple of it.
fn shared_tick(every_side: &[&[f64]]) -> Option<f64> {
    let steps = every_side
        .iter()
        .flat_map(|side| side.windows(2))
        .map(|pair| (pair[1] - pair[0]).abs());
    let tick = steps.filter(|&step| step >= 1.0).reduce(f64::min)?;
    let mut times = every_side.concat();
    times.sort_by(f64::total_cmp);
    times.dedup();
    let is_tick =
        times.len() >= LEAST_TIMES_FOR_A_TICK && times.iter().all(|&time| divides(tick, time));
    is_tick.then_some(tick)
}

/// The log of the ratio that one tick makes at `time_ns`, rounded up so that a change of just one tick lies within it.
pub(super) fn one_tick(tick_ns: f64, time_ns: f64) -> f64 {
    (1.001 * tick_ns / time_ns).ln_1p()
}
