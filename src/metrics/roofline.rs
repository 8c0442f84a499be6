//! Which of a device's peaks limits a kernel.

use super::{Hardware, Metrics};
use crate::problem::Problem;
use crate::text::{duration, number};
use serde::{Deserialize, Serialize};

/// A kernel that reaches this share of its roof is held by that roof.
const NEAR_THE_ROOF: f64 = 0.5;
/// Below this, starting and draining the GPU is most of a kernel's time.
const LAUNCH_BOUND_NS: f64 = 10_000.0;
const LOW_OCCUPANCY_PCT: f64 = 25.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Bound {
    Compute,
    Memory,
    Occupancy,
    Launch,
}

/// What limits a kernel, and the numbers that say so.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Reading {
    pub bound: Option<Bound>,
    pub text: String,
}

impl Bound {
    pub fn name(self) -> &'static str {
        match self {
            Self::Compute => "compute",
            Self::Memory => "memory",
            Self::Occupancy => "occupancy",
            Self::Launch => "launch",
        }
    }
}

impl Reading {
    /// Uses the profiler's own kernel time throughout, since the counters belong to those launches.
    pub fn of(metrics: &Metrics, problem: Option<&Problem>, hardware: &Hardware) -> Self {
        let Some(time) = metrics.get("kernel_time_ns") else {
            return Self {
                bound: None,
                text: "No bound is named: the profile has no kernel time.".into(),
            };
        };
        let peaks = hardware.peaks_given(problem.map(|problem| &problem.type_a), metrics);
        let flops = problem.map(Problem::flops).or(metrics.get("flops"));
        let mut facts = Vec::new();
        let mut share_of = |amount: Option<f64>, peak: Option<f64>, unit: &str, scale: f64| {
            let (rate, peak) = (amount? / time, peak?);
            facts.push(format!(
                "{} of {} {unit} ({:.0}%)",
                number(rate / scale),
                number(peak / scale),
                100.0 * rate / peak
            ));
            Some(rate / peak)
        };
        let by_rate = share_of(flops, peaks.gflops, "TFLOP/s", 1e3);
        let memory = share_of(metrics.dram_bytes(), peaks.gbps, "GB/s", 1.0);
        let busiest = ["matrix", "vector"]
            .into_iter()
            .filter_map(|unit| Some((unit, metrics.get(&format!("{unit}_util_pct"))?)));
        let busiest = busiest.max_by(|a, b| a.1.total_cmp(&b.1));
        facts.extend(busiest.map(|(unit, pct)| format!("{unit} units {pct:.0}% busy")));
        if let Some((flops, bytes)) = flops.zip(metrics.dram_bytes()) {
            let ridge = peaks
                .gflops
                .zip(peaks.gbps)
                .map(|(f, b)| format!(" against a ridge at {}", number(f / b)));
            facts.push(format!(
                "{} FLOP/byte{}",
                number(flops / bytes),
                ridge.unwrap_or_default()
            ));
        }
        // Units can be saturated below the rated peak, when the clock is under its maximum.
        let compute = [by_rate, busiest.map(|(_, pct)| pct / 100.0)]
            .into_iter()
            .flatten()
            .reduce(f64::max);
        let nearer = if memory > compute {
            Bound::Memory
        } else {
            Bound::Compute
        };
        let too_few = metrics
            .get("workgroups")
            .zip(hardware.units)
            .filter(|(groups, units)| groups < units);
        let occupancy = metrics
            .get("occupancy_pct")
            .filter(|&pct| pct < LOW_OCCUPANCY_PCT);
        let (bound, cause) = if [compute, memory]
            .iter()
            .any(|&share| share >= Some(NEAR_THE_ROOF))
        {
            (Some(nearer), String::new())
        } else if time < LAUNCH_BOUND_NS {
            (
                Some(Bound::Launch),
                format!("it lasts only {}, ", duration(time)),
            )
        } else if compute.is_none() || memory.is_none() {
            (None, "a peak or a counter is missing, ".into())
        } else if let Some((groups, units)) = too_few {
            (
                Some(Bound::Occupancy),
                format!("{groups:.0} workgroups for {units} units, "),
            )
        } else if let Some(pct) = occupancy {
            (Some(Bound::Occupancy), format!("occupancy {pct:.0}%, "))
        } else {
            (Some(nearer), "though far from either roof, ".into())
        };
        let verdict = bound.map_or("No bound is named".into(), |bound| {
            format!("Bound by {}", bound.name())
        });
        Self {
            bound,
            text: format!(
                "{verdict}: {}.",
                format!("{cause}{}", facts.join(", ")).trim_end_matches(", ")
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::problem::DataType;

    #[test]
    fn each_bound_is_named_from_its_numbers() {
        let hardware = Hardware {
            arch: Some("gfx942".into()),
            units: Some(304.0),
            clock_mhz: Some(2100.0),
            bandwidth_gbps: Some(5300.0),
            ..Hardware::default()
        };
        assert_eq!(
            hardware.peaks(Some(&DataType::Half)).gflops.map(f64::round),
            Some(1_307_443.0)
        );
        let bound = |size, time, bytes, workgroups| {
            let values = [
                ("kernel_time_ns", time),
                ("dram_read_bytes", bytes),
                ("dram_write_bytes", 0.0),
                ("workgroups", workgroups),
            ];
            let metrics = Metrics {
                values: values.map(|(key, value)| (key.into(), value)).into(),
                ..Metrics::default()
            };
            Reading::of(
                &metrics,
                Some(&Problem {
                    type_a: DataType::Half,
                    ..Problem::new(size, size, size)
                }),
                &hardware,
            )
            .bound
        };
        assert_eq!(bound(4096, 150e3, 1e8, 1024.0), Some(Bound::Compute));
        assert_eq!(bound(1024, 100e3, 4e8, 1024.0), Some(Bound::Memory));
        assert_eq!(bound(1024, 100e3, 1e7, 16.0), Some(Bound::Occupancy));
        assert_eq!(bound(128, 4e3, 1e5, 1.0), Some(Bound::Launch));
    }
}
