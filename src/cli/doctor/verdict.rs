//! What a known GEMM's numbers must be.

use super::trial::Trial;
use model::device::Vendor;
use model::metrics::Formulas;
use model::record::{Measurement, Status};
use model::text::{duration, number};
use model::timing::Mode;
use serde::Serialize;
use std::ops::RangeInclusive;

/// Counted FLOPs over 2MNK. Tiles that overhang the matrix and the epilogue add some.
const FLOPS_RATIO: RangeInclusive<f64> = 0.98..=1.25;
/// How many times longer or shorter the profiler's time may be than the client's own. Counters slow a kernel a little,
/// and some clients' times hold the gaps between launches.
const GPU_TIME_FACTOR: f64 = 2.0;
/// Other programs share the CPU, so there only a wrong unit or a timer that does not wait can be told.
const CPU_TIME_FACTOR: f64 = 100.0;
/// Wide enough for any GPU at work, so that only a misread sensor falls outside.
const CLOCK_SHARE: RangeInclusive<f64> = 0.2..=1.5;
const WATTS: RangeInclusive<f64> = 10.0..=3000.0;

#[derive(Default, Serialize)]
pub struct Verdict {
    /// What was found to be as it must.
    pub confirmed: Vec<String>,
    /// What this device or profiler cannot show.
    pub untested: Vec<String>,
    pub faults: Vec<String>,
}

impl Verdict {
    pub fn of_failure(fault: String) -> Self {
        Self {
            faults: vec![fault],
            ..Self::default()
        }
    }

    pub fn of(trial: &Trial, found: &Measurement) -> Self {
        let (Status::Ok, Some(time), Some(problem)) =
            (found.status, found.time_ns(), &found.subject.problem)
        else {
            let error = found.error.as_deref().unwrap_or("it has no time");
            return Self::of_failure(format!("{}: {error}", found.status.name()));
        };
        let mut verdict = Self::default();
        if found.checked {
            verdict.confirmed.push("the answer is right".into());
        } else {
            verdict.untested.push("the answer was not checked".into());
        }
        if found.beats_its_peak() {
            let fault = format!("{} is faster than the device's peak allows", duration(time));
            verdict.faults.push(fault);
        }
        verdict.check_sensors(trial, found);
        if trial.profiler.is_none() {
            verdict.untested.push("no profiler is installed".into());
            return verdict;
        }
        verdict.check_time(trial, found, time);
        verdict.check_flops(trial, found, problem.flops());
        verdict
    }

    fn note(&mut self, holds: bool, finding: String) {
        if holds {
            self.confirmed.push(finding);
        } else {
            self.faults.push(finding);
        }
    }

    /// Only gemmprof's own harness reads them, and only on a GPU.
    fn check_sensors(&mut self, trial: &Trial, found: &Measurement) {
        if found.timing.method.is_none() || trial.device.vendor == Vendor::Cpu {
            return;
        }
        match found.clock_mhz().zip(trial.device.clock_mhz) {
            Some((clock, top)) => self.note(
                CLOCK_SHARE.contains(&(clock / top)),
                format!("it ran at {clock} of {top} MHz"),
            ),
            None => self.untested.push("the clock cannot be read here".into()),
        }
        match found.power_w() {
            Some(watts) => self.note(WATTS.contains(&watts), format!("it drew {watts:.0} W")),
            None if found.timing.mode == Some(Mode::Sustained) => {
                self.untested.push("power cannot be read here".into())
            }
            None => {}
        }
    }

    fn check_time(&mut self, trial: &Trial, found: &Measurement, unprofiled: f64) {
        let Some(profiled) = found.profile.get("kernel_time_ns") else {
            return self.faults.push("the profile has no kernel time".into());
        };
        let factor = match trial.device.vendor {
            Vendor::Amd | Vendor::Nvidia => GPU_TIME_FACTOR,
            Vendor::Cpu | Vendor::Unknown => CPU_TIME_FACTOR,
        };
        self.note(
            (unprofiled / factor..=unprofiled * factor).contains(&profiled),
            format!(
                "kernel time {} against {} unprofiled",
                duration(profiled),
                duration(unprofiled)
            ),
        );
    }

    fn check_flops(&mut self, trial: &Trial, found: &Measurement, expected: f64) {
        let has_counters = Formulas::of(trial.device.arch.as_deref()).defines("matrix_flops");
        match found.profile.get("flops") {
            Some(counted) => self.note(
                FLOPS_RATIO.contains(&(counted / expected)),
                format!("counted FLOPs are {} of 2MNK", number(counted / expected)),
            ),
            None if has_counters && trial.collects_counters() => {
                let reason = found.profile.absent.get("flops").map_or("", String::as_str);
                self.faults.push(format!("no FLOPs were counted: {reason}"));
            }
            None => self.untested.push("FLOPs cannot be counted here".into()),
        }
    }
}
