//! Steps and slow creep in a series of nightly times. `docs/history.md` has the rule.

use super::estimate::{Noise, Rule, assumed_noise};
use super::roughness::{Roughness, decimal_tick, one_tick};
use super::{LEAST_DEVIATION, least, logs, mean, scatter, t_tail};
use std::ops::Range;

/// Chances of any false step and any false creep in a whole suite's history.
const FALSE_STEP: f64 = 0.03;
const FALSE_CREEP: f64 = 0.005;
/// One odd night is not a level.
const SHORTEST_LEVEL: usize = 2;
const SHORTEST_CREEP: usize = 8;
const MOST_STEPS: usize = 24;
/// Wild nights are accidents as long as at most one in this many is.
const NIGHTS_FOR_AN_ACCIDENT: usize = 8;

/// A step in a series.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct NewLevel {
    /// The first night at the new level.
    pub at: usize,
    pub ratio: f64,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Creep {
    pub nights: Range<usize>,
    /// The fitted time of the last night over that of the first.
    pub ratio: f64,
}

#[derive(Debug, Clone, Default)]
pub struct Trend {
    pub steps: Vec<NewLevel>,
    pub creeps: Vec<Creep>,
    /// Of one night about its level, given enough nights.
    pub noise: Option<Noise>,
}

pub fn find(times_ns: &[f64], roughness: &Roughness, rule: Rule) -> Trend {
    let nights = times_ns.len();
    if nights < 2 {
        return Trend::default();
    }
    let tick = decimal_tick(times_ns).map_or(0.0, |ns| one_tick(ns, least(times_ns)));
    let rule = Rule {
        threshold: rule.threshold.max(tick.exp_m1()),
        ..rule
    };
    let series = Series::new(without_accidents(times_ns));
    let mut bounds = series.prune(series.propose(), roughness, rule);
    merge_staircases(&series, &mut bounds, rule);
    let mut trend = Trend::default();
    let mut residual = 0.0;
    for level in bounds.windows(2) {
        let (creep, scatter) = series.creep(level[0]..level[1], rule);
        trend.creeps.extend(creep);
        residual += scatter;
    }
    trend.steps = bounds
        .windows(3)
        .map(|b| NewLevel {
            at: b[1],
            ratio: series.jump(b[0], b[1], b[2]).exp(),
        })
        .collect();
    let freedom = (nights + 1 - bounds.len() - trend.creeps.len()) as f64;
    trend.noise = (freedom >= 4.0).then(|| Noise {
        error: (residual / freedom).sqrt().max(LEAST_DEVIATION),
        freedom,
    });
    trend.steps.extend(last_night_step(
        &series,
        bounds[bounds.len() - 2],
        times_ns,
        rule,
    ));
    trend
}

/// Log times, in which a lone wild night takes the value of the night before. It would pass for noise, and hide every
/// smaller change.
fn without_accidents(times_ns: &[f64]) -> Vec<f64> {
    let mut values = logs(times_ns);
    let is_wild = |&night: &usize| {
        let [before, own, after] = [night - 1, night, night + 1].map(|night| values[night]);
        let band = assumed_noise(least(&times_ns[night - 1..=night + 1]));
        (before - after).abs() < band / 2.0 && (own - before).abs().min((own - after).abs()) > band
    };
    let wild: Vec<usize> = (1..values.len() - 1).filter(is_wild).collect();
    if wild.len() <= values.len().div_ceil(NIGHTS_FOR_AN_ACCIDENT) {
        for night in wild {
            values[night] = values[night - 1];
        }
    }
    values
}

/// The newest night has no second night to confirm it, so it must also beat the one-process assumption.
fn last_night_step(
    series: &Series,
    level_start: usize,
    times_ns: &[f64],
    rule: Rule,
) -> Option<NewLevel> {
    let last = times_ns.len() - 1;
    let before = &series.values[level_start.max(last.saturating_sub(SHORTEST_CREEP))..last];
    let jump = series.values[last] - mean(before);
    let spread = (scatter(before) / before.len() as f64).sqrt();
    let least_jump = assumed_noise(times_ns[last].min(times_ns[last - 1]))
        .max(8.0 * spread)
        .max(rule.threshold.ln_1p());
    (before.len() >= SHORTEST_LEVEL && jump.abs() > least_jump).then(|| NewLevel {
        at: last,
        ratio: jump.exp(),
    })
}

/// A slope is first found as a staircase. Removes the steps that one line explains as well.
fn merge_staircases(series: &Series, bounds: &mut Vec<usize>, rule: Rule) {
    let mut first = 0;
    while first + 2 < bounds.len() {
        let is_slope = |&last: &usize| {
            let nights = bounds[first]..bounds[last];
            let n = nights.len() as f64;
            let stairs: f64 = bounds[first..=last]
                .windows(2)
                .map(|b| series.scatter(b[0]..b[1]))
                .sum();
            // Schwarz's criterion. One step costs as much as a slope; each further one a place and a height more.
            let allowance = n.powf(2.0 * (last - first - 2) as f64 / n);
            matches!(series.creep(nights, rule), (Some(_), line) if line < stairs * allowance)
        };
        if let Some(last) = (first + 2..bounds.len()).rev().find(is_slope) {
            bounds.drain(first + 1..last);
        }
        first += 1;
    }
}

/// Log times, with running sums so that any stretch is summed at once.
struct Series {
    values: Vec<f64>,
    sums: Vec<[f64; 3]>,
}

impl Series {
    fn new(mut values: Vec<f64>) -> Self {
        let origin = values.first().copied().unwrap_or_default();
        values.iter_mut().for_each(|value| *value -= origin);
        let mut sums = vec![[0.0; 3]];
        for (night, y) in values.iter().enumerate() {
            let [sum, squares, moment] = sums[night];
            sums.push([sum + y, squares + y * y, moment + night as f64 * y]);
        }
        Self { values, sums }
    }

    fn totals(&self, nights: &Range<usize>) -> [f64; 3] {
        std::array::from_fn(|i| self.sums[nights.end][i] - self.sums[nights.start][i])
    }

    fn scatter(&self, nights: Range<usize>) -> f64 {
        let [sum, squares, _] = self.totals(&nights);
        (squares - sum * sum / nights.len() as f64).max(0.0)
    }

    fn jump(&self, start: usize, at: usize, end: usize) -> f64 {
        let level = |nights: Range<usize>| self.totals(&nights)[0] / nights.len() as f64;
        level(at..end) - level(start..at)
    }

    /// How much scatter a step at `at` explains.
    fn gain(&self, start: usize, at: usize, end: usize) -> f64 {
        self.jump(start, at, end).powi(2) * ((at - start) * (end - at)) as f64
            / (end - start) as f64
    }

    fn best_split(&self, start: usize, end: usize) -> Option<(usize, f64)> {
        let places = start + SHORTEST_LEVEL..(end + 1).saturating_sub(SHORTEST_LEVEL);
        places
            .map(|at| (at, self.gain(start, at, end)))
            .max_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// Splits greedily into more levels than there are, so that a step and its undoing cannot hide each other.
    fn propose(&self) -> Vec<usize> {
        let mut bounds = vec![0, self.values.len()];
        for _ in 0..(self.values.len() / 4).clamp(1, MOST_STEPS) {
            let splits = bounds
                .windows(2)
                .filter_map(|level| self.best_split(level[0], level[1]));
            let Some((at, _)) = splits.max_by(|a, b| a.1.total_cmp(&b.1)) else {
                break;
            };
            bounds.insert(bounds.partition_point(|&bound| bound < at), at);
        }
        bounds
    }

    /// Drops the weakest step until every one that is left is large and significant.
    fn prune(&self, mut bounds: Vec<usize>, roughness: &Roughness, rule: Rule) -> Vec<usize> {
        let nights = self.values.len();
        while bounds.len() > 2 {
            for i in 1..bounds.len() - 1 {
                bounds[i] = self
                    .best_split(bounds[i - 1], bounds[i + 1])
                    .map_or(bounds[i], |(at, _)| at);
            }
            let freedom = (nights + 1 - bounds.len()) as f64;
            let residual: f64 = bounds.windows(2).map(|b| self.scatter(b[0]..b[1])).sum();
            let variance = (residual / freedom).max(LEAST_DEVIATION.powi(2));
            // Every place was tried, and with two steps or more every pair of places.
            let places = ((nights - 3) as f64).powi(if bounds.len() > 3 { 2 } else { 1 });
            // The square of Student's t.
            let strength = |i: usize| {
                let (start, at, end) = (bounds[i - 1], bounds[i], bounds[i + 1]);
                let jump = self.jump(start, at, end);
                if jump.exp_m1().abs() < rule.threshold {
                    return 0.0;
                }
                // Between two modes, a night deviates by up to half of their gap.
                let between_modes = roughness.gap_like(jump).unwrap_or_default() / 2.0;
                // Odd nights are commoner than a normal law allows, so the shorter level counts one night fewer.
                let shorter = (at - start).min(end - at) as f64;
                self.gain(start, at, end) * (shorter - 1.0)
                    / shorter
                    / variance.max(between_modes.powi(2))
            };
            let weakest = (1..bounds.len() - 1)
                .min_by(|&a, &b| strength(a).total_cmp(&strength(b)))
                .unwrap_or(1);
            let chance = 2.0 * t_tail(strength(weakest).sqrt(), freedom);
            if chance * places * rule.tests as f64 <= FALSE_STEP {
                break;
            }
            bounds.remove(weakest);
        }
        bounds
    }

    /// The creep in a stretch, if a line shows one, and the scatter that is left.
    fn creep(&self, nights: Range<usize>, rule: Rule) -> (Option<Creep>, f64) {
        let flat = self.scatter(nights.clone());
        if nights.len() < SHORTEST_CREEP {
            return (None, flat);
        }
        let n = nights.len() as f64;
        let [sum, _, moment] = self.totals(&nights);
        let spread = n * (n * n - 1.0) / 12.0;
        let slope = (moment - sum * (nights.start + nights.end - 1) as f64 / 2.0) / spread;
        let residual = (flat - slope * slope * spread).max(0.0);
        let variance = (residual / (n - 2.0)).max(LEAST_DEVIATION.powi(2));
        let chance = 2.0 * t_tail(slope.abs() * (spread / variance).sqrt(), n - 2.0);
        let ratio = (slope * (n - 1.0)).exp();
        let found =
            chance * rule.tests as f64 <= FALSE_CREEP && (ratio - 1.0).abs() >= rule.threshold;
        if found {
            (Some(Creep { nights, ratio }), residual)
        } else {
            (None, flat)
        }
    }
}
