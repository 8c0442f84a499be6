//! What is known of a device, and the peak rates that follow from it.

use super::Formulas;
use crate::problem::{DataType, Problem};
use crate::text::number;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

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
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Peaks {
    pub gflops: Option<f64>,
    pub gbps: Option<f64>,
    /// Where each came from.
    pub sources: Vec<String>,
}

impl Hardware {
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

    pub fn peaks(&self, input: Option<&DataType>) -> Peaks {
        let benchmarked = |key: &str| {
            self.measured.get(key).map(|&value| {
                (
                    value,
                    "measured by the profiler's roofline benchmark".to_owned(),
                )
            })
        };
        let rated = |kind: &DataType| {
            let per_clock = Formulas::of(self.arch.as_deref())
                .value(&format!("peak_{kind}"), &|_| None)
                .ok()?;
            let (units, clock) = (self.units?, self.clock_mhz?);
            Some((
                per_clock * units * clock / 1e3,
                format!("{units} units x {clock} MHz x {per_clock} FLOP a clock"),
            ))
        };
        let compute = input.and_then(|kind| benchmarked(kind.name()).or_else(|| rated(kind)));
        let memory = benchmarked("bandwidth").or_else(|| {
            Some((
                self.bandwidth_gbps?,
                "the memory's clock x its bus width".to_owned(),
            ))
        });
        let sources = [
            compute.as_ref().zip(input).map(|((peak, source), kind)| {
                format!("{} TFLOP/s in {kind}: {source}", number(peak / 1e3))
            }),
            memory
                .as_ref()
                .map(|(peak, source)| format!("{} GB/s: {source}", number(*peak))),
        ];
        Peaks {
            gflops: compute.map(|(peak, _)| peak),
            gbps: memory.map(|(peak, _)| peak),
            sources: sources.into_iter().flatten().collect(),
        }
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
