//! Rates on models of noise that Student's test does not expect.

use crate::trial::Target::{AtLeast, AtMost};
use crate::trial::{self, Ending, NIGHTS, THRESHOLD, Times, any_change, is_change, normal, rate};
use fastrand::Rng;
use model::stats;
use model::stats::estimate::Finding;

const PROBLEMS: usize = 16;

#[derive(Clone, Copy)]
enum Noise {
    /// 0.5% normal noise, and one process in twenty takes 1.1 to 2 times as long.
    Outliers,
    /// 0.2% normal noise, and every other process, by chance, takes 5% longer.
    TwoModes,
    /// 1% normal noise, read to the nearest microsecond.
    CoarseTimer,
}

impl Noise {
    fn name(self) -> &'static str {
        match self {
            Self::Outliers => "outliers",
            Self::TwoModes => "two modes",
            Self::CoarseTimer => "a coarse timer",
        }
    }

    fn process(self, true_ns: f64, random: &mut Rng) -> f64 {
        let (jitter, chance) = (normal(random), random.f64());
        match self {
            Self::Outliers if chance < 0.05 => true_ns * (1.1 + 0.9 * random.f64()),
            Self::Outliers => true_ns * (1.0 + 0.005 * jitter),
            Self::TwoModes if chance < 0.5 => true_ns * (1.05 + 0.002 * jitter),
            Self::TwoModes => true_ns * (1.0 + 0.002 * jitter),
            Self::CoarseTimer => (true_ns * (1.0 + 0.01 * jitter) / 1e3).round() * 1e3,
        }
    }

    fn processes(self, count: usize, true_ns: f64, random: &mut Rng) -> Vec<f64> {
        (0..count).map(|_| self.process(true_ns, random)).collect()
    }

    fn compare(self, processes: usize, factor: f64, random: &mut Rng) -> Vec<Finding> {
        let truth = suite(factor, random);
        let draw = |[before, after]: [f64; 2]| Times {
            baseline: self.processes(processes, before, random),
            candidate: self.processes(processes, after, random),
        };
        trial::compare(&Vec::from_iter(truth.into_iter().map(draw)))
    }

    fn ab(self, factor: f64, random: &mut Rng) -> Vec<Ending> {
        let truth = suite(factor, random);
        trial::ab(PROBLEMS, THRESHOLD, |problem, _| {
            truth[problem].map(|true_ns| self.process(true_ns, random))
        })
    }

    /// A night's time is the median of three processes.
    fn nights(self, random: &mut Rng) -> Vec<Vec<f64>> {
        let truth = suite(1.0, random);
        let series = |[true_ns, _]: [f64; 2]| {
            let nights = (0..NIGHTS).map(|_| stats::median(&self.processes(3, true_ns, random)));
            nights.flatten().collect()
        };
        truth.into_iter().map(series).collect()
    }
}

/// The baseline's and the candidate's true times, from 5 us to 1 ms. The first candidate takes `factor` times as long.
fn suite(factor: f64, random: &mut Rng) -> Vec<[f64; 2]> {
    let mut times: Vec<_> = (0..PROBLEMS)
        .map(|_| [5e3 * 200_f64.powf(random.f64()); 2])
        .collect();
    times[0][1] *= factor;
    times
}

pub fn report() {
    for noise in [Noise::Outliers, Noise::TwoModes, Noise::CoarseTimer] {
        let name = noise.name();
        for processes in [3, 5, 8] {
            let what = format!("compare with {name}, {processes} a side");
            rate(&format!("{what}: any false alarm"), AtMost(5.0), |random| {
                noise
                    .compare(processes, 1.0, random)
                    .into_iter()
                    .any(is_change)
            });
            rate(
                &format!("{what}: a doubling found"),
                AtLeast(99.0),
                |random| noise.compare(processes, 2.0, random)[0] == Finding::Slower,
            );
        }
        rate(
            &format!("ab with {name}: any false alarm"),
            AtMost(5.0),
            |random| any_change(&noise.ab(1.0, random)),
        );
        rate(
            &format!("ab with {name}: a doubling found"),
            AtLeast(99.0),
            |random| noise.ab(2.0, random)[0].finding == Finding::Slower,
        );
        // A step on the newest night alone is shown as unconfirmed.
        rate(
            &format!("history with {name}: any false alarm"),
            AtMost(5.0),
            |random| {
                trial::history(&noise.nights(random)).iter().any(|trend| {
                    !trend.creeps.is_empty() || trend.steps.iter().any(|step| step.at + 1 < NIGHTS)
                })
            },
        );
    }
}
