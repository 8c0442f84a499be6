//! The ratio of two sets of process times, and what it allows one to say. `docs/verdicts.md` has the rule.

use super::{LEAST_DEVIATION, Times, logs, mean, range, scatter, t_critical};

/// Chances of any false `slower` and any false `faster` in a whole suite: 5% together.
/// A missed regression costs more than a missed gain, so it gets most of the budget.
const FALSE_SLOWER: f64 = 0.04;
const FALSE_FASTER: f64 = 0.01;
/// Each tail of the interval that is shown, and that must lie within the threshold for `same`.
const INTERVAL_TAIL: f64 = 0.05;
/// Below this many degrees of freedom the far tail of t is too hopeful for real timings.
const FEW_DEGREES: f64 = 10.0;
const MOST_PROCESSES: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Finding {
    Slower,
    Faster,
    Same,
    Unclear,
}

#[derive(Debug, Clone, Copy)]
pub struct Rule {
    /// The smallest change that matters: 0.01 is 1%.
    pub threshold: f64,
    /// How many tests share the false-alarm budget: problems, times looks at each.
    pub tests: usize,
}

impl Rule {
    /// Whether a ratio is a change of at least the threshold.
    pub fn matters(self, ratio: f64) -> bool {
        ratio <= 1.0 - self.threshold || ratio >= 1.0 + self.threshold
    }
}

/// A standard error, and how well it is known.
#[derive(Debug, Clone, Copy)]
pub struct Noise {
    pub error: f64,
    pub freedom: f64,
}

#[derive(Debug, Clone, Copy)]
pub struct Estimate {
    /// Log of candidate time over baseline time.
    shift: f64,
    measured: Option<Noise>,
    /// Log of the largest ratio assumed between identical processes, where the data allow it.
    assumed: Option<f64>,
    /// Log of the ratio below which the timer cannot tell two times apart.
    least_margin: f64,
    /// Processes on the smaller side.
    processes: usize,
}

/// The log of the largest ratio expected between two identical processes whose launches take `launch_ns`.
pub fn assumed_noise(launch_ns: f64) -> f64 {
    let (short, long) = (2.1_f64.ln(), 1.15_f64.ln());
    let way = ((launch_ns / 30e3).ln() / (100.0_f64 / 30.0).ln()).clamp(0.0, 1.0);
    short + (long - short) * way
}

impl Estimate {
    /// From separate runs. Each side has at least one time.
    pub fn independent(baseline: &[f64], candidate: &[f64], launch_ns: f64) -> Self {
        let (a, b) = (logs(baseline), logs(candidate));
        let band = assumed_noise(launch_ns);
        Self {
            shift: mean(&b) - mean(&a),
            measured: two_sample_noise(&a, &b),
            assumed: (range(&a).max(range(&b)) <= band / 2.0).then_some(band),
            least_margin: 0.0,
            processes: a.len().min(b.len()),
        }
    }

    /// From at least two rounds, in each of which both sides ran back to back.
    pub fn paired(baseline: &[f64], candidate: &[f64]) -> Self {
        let shifts: Vec<f64> = baseline
            .iter()
            .zip(candidate)
            .map(|(a, b)| (b / a).ln())
            .collect();
        let rounds = shifts.len() as f64;
        let variance = (scatter(&shifts) / (rounds - 1.0)).max(2.0 * LEAST_DEVIATION.powi(2));
        let noise = Noise {
            error: (variance / rounds).sqrt(),
            freedom: rounds - 1.0,
        };
        Self {
            shift: mean(&shifts),
            measured: Some(noise),
            assumed: None,
            least_margin: 0.0,
            processes: shifts.len(),
        }
    }

    /// Puts known night-to-night noise in place of the assumption, unless the runs themselves show more.
    pub fn with_history(self, nightly: Noise) -> Self {
        let own = self.measured.map_or(0.0, |own| own.error);
        let error = own.max(nightly.error);
        Self {
            measured: Some(Noise { error, ..nightly }),
            assumed: None,
            ..self
        }
    }

    /// Allows for two modes whose ratio has the log `gap`. A process then deviates by up to half of that, however well
    /// the few at hand agree.
    pub fn with_modes(self, gap: f64, sides: Times) -> Self {
        let Some(own) = self.measured else {
            return self;
        };
        let shares = 1.0 / sides.baseline.len() as f64 + 1.0 / sides.candidate.len() as f64;
        let error = own.error.max(gap / 2.0 * shares.sqrt());
        Self {
            measured: Some(Noise { error, ..own }),
            assumed: None,
            ..self
        }
    }

    pub fn with_least_margin(self, least_margin: f64) -> Self {
        Self {
            least_margin,
            ..self
        }
    }

    /// False with one process a side, which says nothing of the noise.
    pub fn is_measured(&self) -> bool {
        self.measured.is_some()
    }

    pub fn ratio(&self) -> f64 {
        self.shift.exp()
    }

    fn margin(&self, tail: f64) -> f64 {
        let measured = self
            .measured
            .map(|noise| t_critical(tail, noise.freedom) * noise.error);
        measured
            .unwrap_or(f64::INFINITY)
            .min(self.assumed.unwrap_or(f64::INFINITY))
            .max(self.least_margin)
    }

    /// The 90% interval of the ratio.
    pub fn interval(&self) -> [f64; 2] {
        let margin = self.margin(INTERVAL_TAIL);
        [(self.shift - margin).exp(), (self.shift + margin).exp()]
    }

    /// The wider interval that must exclude 1 for a change to be called.
    pub fn suite_interval(&self, rule: Rule) -> [f64; 2] {
        let caution = if self
            .measured
            .is_some_and(|noise| noise.freedom < FEW_DEGREES)
        {
            3.0
        } else {
            1.0
        };
        let share = caution * rule.tests.max(1) as f64;
        [
            (self.shift - self.margin(FALSE_SLOWER / share)).exp(),
            (self.shift + self.margin(FALSE_FASTER / share)).exp(),
        ]
    }

    pub fn finding(&self, rule: Rule) -> Finding {
        if !rule.matters(self.ratio()) {
            let [low, high] = self.interval();
            return if rule.matters(low) || rule.matters(high) {
                Finding::Unclear
            } else {
                Finding::Same
            };
        }
        match self.suite_interval(rule) {
            [low, _] if low > 1.0 => Finding::Slower,
            [_, high] if high < 1.0 => Finding::Faster,
            _ => Finding::Unclear,
        }
    }

    /// Processes a side that would settle an unclear finding, if the ratio and the noise stayed as they are.
    pub fn processes_to_settle(&self, rule: Rule) -> usize {
        // The assumed band is about six deviations of one process.
        let deviation = match self.measured {
            Some(noise) => noise.error * (self.processes as f64 / 2.0).sqrt(),
            None => self.assumed.unwrap_or_default() / 6.0,
        };
        let settles = |&processes: &usize| {
            let n = processes as f64;
            let noise = Noise {
                error: deviation * (2.0 / n).sqrt(),
                freedom: 2.0 * n - 2.0,
            };
            Self {
                measured: Some(noise),
                assumed: None,
                ..*self
            }
            .finding(rule)
                != Finding::Unclear
        };
        let counts = std::iter::successors(Some(self.processes + 1), |n| Some(n + 1 + n / 8));
        counts
            .take_while(|&n| n < MOST_PROCESSES)
            .find(settles)
            .unwrap_or(MOST_PROCESSES)
    }
}

/// Student's pooled error, or Welch's where unequal counts make that the larger.
fn two_sample_noise(a: &[f64], b: &[f64]) -> Option<Noise> {
    let (n, m) = (a.len() as f64, b.len() as f64);
    let freedom = n + m - 2.0;
    if freedom < 1.0 {
        return None;
    }
    let variance = ((scatter(a) + scatter(b)) / freedom).max(LEAST_DEVIATION.powi(2));
    let pooled = Noise {
        error: (variance * (1.0 / n + 1.0 / m)).sqrt(),
        freedom,
    };
    if a.len() == b.len() || a.len().min(b.len()) < 2 {
        return Some(pooled);
    }
    let (u, v) = (scatter(a) / (n - 1.0) / n, scatter(b) / (m - 1.0) / m);
    let welch = Noise {
        error: (u + v).sqrt(),
        freedom: (u + v).powi(2) / (u * u / (n - 1.0) + v * v / (m - 1.0)),
    };
    Some(if welch.error > pooled.error {
        welch
    } else {
        pooled
    })
}
