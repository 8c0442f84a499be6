//! What the harness read beside a sample's time.

use super::{Measurement, Process, Row, Timing};
use crate::metrics::Peaks;
use crate::stats;
use crate::timing::Mode;

impl Measurement {
    /// The device's clock while the calls ran.
    pub fn clock_mhz(&self) -> Option<f64> {
        self.median_of(|process| process.clock_mhz)
    }

    pub fn power_w(&self) -> Option<f64> {
        self.median_of(|process| process.power_w)
    }

    /// Of one call.
    pub fn energy_j(&self) -> Option<f64> {
        self.median_of(|process| process.energy_j)
    }

    fn median_of(&self, reading: fn(&Process) -> Option<f64>) -> Option<f64> {
        stats::median(&Vec::from_iter(self.processes.iter().filter_map(reading)))
    }

    /// The factor by which the suite widened the check, if it did.
    pub fn widened_tolerance(&self) -> Option<f64> {
        self.tolerance.filter(|&factor| factor > 1.0)
    }
}

impl Row {
    /// The share of a roofline whose compute peak is taken at the measured clock, not at the rated one. The memory has a
    /// clock of its own, so its roof stays.
    pub fn roofline_share_at_clock(&self) -> Option<f64> {
        let (found, rated_mhz) = (&self.measurement, self.device().clock_mhz?);
        let rated = found.peaks.as_ref()?;
        let at_clock = Peaks {
            gflops: Some(rated.gflops? * found.clock_mhz()? / rated_mhz),
            gbps: rated.gbps,
            ..Peaks::default()
        };
        at_clock.share(found.subject.problem.as_ref()?, found.trusted_time_ns()?)
    }
}

impl Timing {
    /// Gives a harnessed client's result from before there were modes the one that times as it was timed.
    pub fn infer_mode(&mut self) {
        self.mode = self.mode.or(match self.source.as_str() {
            "gpu_events" => Some(Mode::Queued),
            "host_clock" => Some(Mode::Warm),
            _ => None,
        });
    }

    /// Whether the two measure the same quantity. The method is only a way to get at it.
    pub fn is_like(&self, other: &Self) -> bool {
        (self.mode, &self.source, &self.init) == (other.mode, &other.source, &other.init)
    }
}
