//! What is known of a device, and the peak rates that follow from it.

use super::{Formulas, Metrics};
use crate::problem::{DataType, Problem};
use crate::text::number;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Counters from different passes and a boosted clock can take a rate a little past its peak, but not this far.
const FAR_ABOVE_A_PEAK: f64 = 1.25;
const BENCHMARKED: &str = "measured by the profiler's roofline benchmark";

/// What the formulas and the roofline need to know of a device.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Hardware {
    pub model: Option<String>,
    pub arch: Option<String>,
    pub units: Option<f64>,
    pub dies: Option<f64>,
    pub waves_per_unit: Option<f64>,
    pub clock_mhz: Option<f64>,
    pub bandwidth_gbps: Option<f64>,
    /// From the vendor's roofline benchmark: GFLOP/s by type name, and GB/s under `bandwidth`.
    pub measured: BTreeMap<String, f64>,
    /// Where the profiler's own description was found to be wrong, and what is used instead.
    #[serde(skip)]
    pub corrections: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Peaks {
    pub gflops: Option<f64>,
    pub gbps: Option<f64>,
    /// Where each came from.
    pub sources: Vec<String>,
}

/// In GFLOP/s or GB/s.
struct Peak {
    rate: f64,
    source: String,
}

impl Hardware {
    /// The architecture of an NVIDIA GPU whose compute capability is not known.
    pub const ANY_NVIDIA: &str = "sm";

    /// Whether the two cannot be the same GPU.
    pub fn is_unlike(&self, other: &Self) -> bool {
        let [ours, theirs] =
            [self, other].map(|gpu| gpu.arch.as_ref().filter(|arch| *arch != Self::ANY_NVIDIA));
        let archs = ours.zip(theirs);
        let units = self.units.zip(other.units);
        archs.is_some_and(|(one, other)| one != other)
            || units.is_some_and(|(one, other)| one != other)
    }

    /// Its name, for a reader.
    pub fn name(&self) -> Option<String> {
        match (&self.model, self.arch.as_deref()) {
            (Some(model), _) => Some(model.clone()),
            (None, Some(Self::ANY_NVIDIA)) => Some("an NVIDIA GPU".into()),
            (None, arch) => arch.map(str::to_owned),
        }
    }

    /// Takes from `other` what is not known here.
    pub fn or(self, other: Self) -> Self {
        Self {
            model: self.model.or(other.model),
            arch: self.arch.or(other.arch),
            units: self.units.or(other.units),
            dies: self.dies.or(other.dies),
            waves_per_unit: self.waves_per_unit.or(other.waves_per_unit),
            clock_mhz: self.clock_mhz.or(other.clock_mhz),
            bandwidth_gbps: self.bandwidth_gbps.or(other.bandwidth_gbps),
            measured: if self.measured.is_empty() {
                other.measured
            } else {
                self.measured
            },
            corrections: [self.corrections, other.corrections].concat(),
        }
    }

    pub(super) fn fact(&self, name: &str) -> Option<f64> {
        match name {
            "units" => self.units,
            "dies" => self.dies,
            "waves_per_unit" => self.waves_per_unit,
            _ => None,
        }
    }

    /// `input` is the type of the GEMM's operands. Without it there is no compute peak.
    pub fn peaks(&self, input: Option<&DataType>) -> Peaks {
        let mut peaks = Peaks::default();
        if let Some(kind) = input
            && let Some(Peak { rate, source }) = self.compute_peak(kind)
        {
            peaks.gflops = Some(rate);
            let tflops = number(rate / 1e3);
            peaks
                .sources
                .push(format!("{tflops} TFLOP/s in {kind}: {source}"));
        }
        if let Some(Peak { rate, source }) = self.memory_peak() {
            peaks.gbps = Some(rate);
            peaks
                .sources
                .push(format!("{} GB/s: {source}", number(rate)));
        }
        peaks.sources.extend(self.corrections.iter().cloned());
        peaks
    }

    /// The peaks, less any that these counted rates disprove by lying far above it.
    pub fn peaks_given(&self, input: Option<&DataType>, counted: &Metrics) -> Peaks {
        let mut peaks = self.peaks(input);
        let checks = [
            (&mut peaks.gflops, "gflops", "compute"),
            (&mut peaks.gbps, "dram_gbps", "memory"),
        ];
        for (peak, metric, name) in checks {
            let Some(share) = counted.get(metric).zip(*peak).map(|(rate, of)| rate / of) else {
                continue;
            };
            if share > FAR_ABOVE_A_PEAK {
                *peak = None;
                peaks.sources.push(format!(
                    "the {name} peak is not used, since the counters show {} times as much",
                    number(share)
                ));
            }
        }
        peaks
    }

    /// The rated figure comes first: rocprof-compute's benchmark reaches only a quarter of it on some GPUs.
    fn compute_peak(&self, kind: &DataType) -> Option<Peak> {
        let name = kind.rated_as().name();
        self.rated_compute_peak(name)
            .or_else(|| self.benchmarked(name))
    }

    fn rated_compute_peak(&self, type_name: &str) -> Option<Peak> {
        let per_clock = Formulas::of(self.arch.as_deref())
            .value(&format!("peak_{type_name}"), &|_| None)
            .ok()?;
        let (units, clock) = (self.units?, self.clock_mhz?);
        Some(Peak {
            rate: per_clock * units * clock / 1e3,
            source: format!("{units} units x {clock} MHz x {per_clock} FLOP a clock"),
        })
    }

    /// The measured figure comes first: no kernel reaches the bus's own rate.
    fn memory_peak(&self) -> Option<Peak> {
        self.benchmarked("bandwidth").or_else(|| {
            Some(Peak {
                rate: self.bandwidth_gbps?,
                source: "the memory's clock x its bus width".into(),
            })
        })
    }

    fn benchmarked(&self, key: &str) -> Option<Peak> {
        Some(Peak {
            rate: *self.measured.get(key)?,
            source: BENCHMARKED.into(),
        })
    }
}

impl Peaks {
    /// The share of the roofline that a problem reaches in `time_ns`, were each operand moved only once.
    pub fn share(&self, problem: &Problem, time_ns: f64) -> Option<f64> {
        let moving = problem
            .bytes()
            .zip(self.gbps)
            .map_or(0.0, |(bytes, gbps)| bytes / gbps);
        Some((problem.flops() / self.gflops?).max(moving) / time_ns)
    }
}
