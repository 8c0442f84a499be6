//! Noise that a few processes of one problem can hide: a timer's tick, and two modes that processes fall into.

use super::{LEAST_DEVIATION, Times, logs, mean, median, scatter};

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
    /// The log of the ratio between one process and the next, in the median problem. It is about one deviation.
    pub(super) usual_step: f64,
}

impl Roughness {
    /// `is_paired` says that the two sides' processes took turns, so that a mode which both share does no harm.
    pub fn of(suite: &[Times], is_paired: bool) -> Self {
        let mut mode_gaps: Vec<f64> = suite
            .iter()
            .filter_map(|sides| gap_between_processes(*sides, is_paired))
            .collect();
        mode_gaps.sort_by(f64::total_cmp);
        let every_side: Vec<&[f64]> = suite
            .iter()
            .flat_map(|sides| [sides.baseline, sides.candidate])
            .filter(|side| !side.is_empty())
            .collect();
        let mut steps: Vec<f64> = every_side
            .iter()
            .filter_map(|side| typical_step(side))
            .collect();
        steps.sort_by(f64::total_cmp);
        let lower_middle = steps.len().saturating_sub(1) / 2;
        Self {
            mode_gaps,
            tick_ns: shared_tick(&every_side),
            usual_step: steps.get(lower_middle).copied().unwrap_or_default(),
        }
    }

    /// From each problem's times, night by night.
    pub fn of_history(suite: &[&[f64]]) -> Self {
        let mut mode_gaps: Vec<f64> = suite
            .iter()
            .filter_map(|series| gap_between_nights(series))
            .collect();
        mode_gaps.sort_by(f64::total_cmp);
        Self {
            mode_gaps,
            ..Self::default()
        }
    }

    /// The step of the timer that took these times, where they or the suite show one.
    pub(super) fn tick_ns(&self, sides: Times) -> Option<f64> {
        let own = decimal_tick(&[sides.baseline, sides.candidate].concat());
        own.into_iter().chain(self.tick_ns).reduce(f64::max)
    }

    /// The gaps of the problems whose modes are about `shift` apart. One alone may be an accident of ordinary noise, so
    /// it does not count.
    fn gaps_like(&self, shift: f64) -> &[f64] {
        let position = |size: f64| self.mode_gaps.partition_point(|&gap| gap < size);
        match &self.mode_gaps[position(shift.abs() / 1.3)..position(shift.abs() * 1.5)] {
            [_] => &[],
            several => several,
        }
    }

    /// The gap between the suite's modes, if it is about the size of `shift`.
    pub(super) fn gap_like(&self, shift: f64) -> Option<f64> {
        median(self.gaps_like(shift))
    }

    /// Whether so few processes could show this `shift` merely by the two sides falling into different modes.
    pub(super) fn may_split(&self, shift: f64, processes: usize) -> bool {
        // About the chance that all processes but two fall into their own side's mode.
        let chance = (processes * processes) as f64 / 2.0 * 0.5_f64.powf(processes as f64);
        self.gaps_like(shift).len() as f64 * chance >= FALSE_MODE_SPLIT
    }
}

/// Two tight clusters of log times, with at least two times in each.
struct Modes {
    gap: f64,
    fastest_of_slow: f64,
}

impl Modes {
    fn among(mut all: Vec<f64>) -> Option<Self> {
        all.sort_by(f64::total_cmp);
        let step_before = |at: &usize| all[*at] - all[*at - 1];
        let cut = (2..all.len().saturating_sub(1))
            .max_by(|a, b| step_before(a).total_cmp(&step_before(b)))?;
        let (fast, slow) = all.split_at(cut);
        let gap = mean(slow) - mean(fast);
        let deviation = ((scatter(fast) + scatter(slow)) / (all.len() - 2) as f64).sqrt();
        let is_sharp = gap >= MODE_SHARPNESS * deviation.max(LEAST_DEVIATION);
        is_sharp.then(|| Self {
            gap,
            fastest_of_slow: slow[0],
        })
    }

    fn differ(&self, one: f64, other: f64) -> bool {
        (one >= self.fastest_of_slow) != (other >= self.fastest_of_slow)
    }

    /// How often a row of log times goes from one mode to the other.
    fn switches(&self, times: &[f64]) -> usize {
        times
            .windows(2)
            .filter(|pair| self.differ(pair[0], pair[1]))
            .count()
    }
}

/// The gap between a problem's two modes, unless they are simply its two sides.
fn gap_between_processes(sides: Times, is_paired: bool) -> Option<f64> {
    let (baseline, candidate) = (logs(sides.baseline), logs(sides.candidate));
    let modes = Modes::among([&baseline[..], &candidate[..]].concat())?;
    let is_within_a_side = modes.switches(&baseline) + modes.switches(&candidate) > 0;
    let mut rounds = baseline.iter().zip(&candidate);
    let is_shared = is_paired && rounds.all(|(&a, &b)| !modes.differ(a, b));
    (is_within_a_side && !is_shared).then_some(modes.gap)
}

/// The gap between a series' two modes, unless they are simply a change or two and their undoing.
fn gap_between_nights(times_ns: &[f64]) -> Option<f64> {
    let nights = logs(times_ns);
    let modes = Modes::among(nights.clone())?;
    (modes.switches(&nights) > 4).then_some(modes.gap)
}

/// The median, over a side's processes, of the log of each one's ratio to the one before it.
fn typical_step(side: &[f64]) -> Option<f64> {
    let steps = side.windows(2).map(|pair| (pair[1] / pair[0]).ln().abs());
    median(&Vec::from_iter(steps))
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
