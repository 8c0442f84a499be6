//! One vocabulary of metrics for all vendors, computed from raw counters.

mod formulas;
mod hardware;
mod impossible;
mod roofline;
pub mod vocabulary;

pub use formulas::Formulas;
use formulas::Gap;
pub use hardware::{Hardware, Peaks};
pub use roofline::{Bound, Reading};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashMap};
use vocabulary::Combine;

pub type Values = BTreeMap<String, f64>;

/// Each metric is either a value or absent with a reason; never a zero that stands for neither.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Metrics {
    #[serde(rename = "metrics")]
    pub values: Values,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub absent: BTreeMap<String, String>,
}

/// One launch of one kernel, with its raw counters.
#[derive(Debug, Clone, Default)]
pub struct Dispatch {
    /// As the vendor's own analysis numbers it.
    pub id: u64,
    pub kernel: String,
    pub counters: HashMap<String, f64>,
}

impl Dispatch {
    /// The counter that says how many launches a row of statistics stands for.
    pub const CALLS: &str = "calls";

    pub fn calls(&self) -> f64 {
        self.counters.get(Self::CALLS).copied().unwrap_or(1.0)
    }

    pub fn duration(&self) -> f64 {
        self.counters.get("duration").copied().unwrap_or_default()
    }
}

impl Metrics {
    pub fn get(&self, key: &str) -> Option<f64> {
        self.values.get(key).copied()
    }

    pub fn set(&mut self, key: &str, value: Result<f64, &str>) {
        match value {
            Ok(value) if value.is_finite() => drop(self.values.insert(key.into(), value)),
            other => drop(self.absent.insert(
                key.into(),
                other.err().unwrap_or("the value is not finite").into(),
            )),
        }
    }

    /// The mean of each metric over the dispatches that have it, as the vendors' tools take it.
    pub fn mean(dispatches: &[&Dispatch], hardware: &Hardware) -> Self {
        let formulas = Formulas::of(hardware.arch.as_deref());
        let mut metrics = Self::default();
        for metric in &vocabulary::GPU {
            let (mut values, mut gap) = (Vec::new(), Gap::Missing(""));
            for dispatch in dispatches {
                let known = |name: &str| {
                    dispatch
                        .counters
                        .get(name)
                        .copied()
                        .or_else(|| hardware.fact(name))
                };
                formulas
                    .value(metric.key, &known)
                    .map_or_else(|cause| gap = cause, |value| values.push(value));
            }
            if values.is_empty() {
                metrics.set(metric.key, Err(&explain(gap, &formulas, hardware)));
            } else {
                metrics.set(
                    metric.key,
                    Ok(values.iter().sum::<f64>() / values.len() as f64),
                );
            }
        }
        metrics.withdraw_impossible(hardware.arch.as_deref());
        metrics
    }

    /// One GEMM call from its kernels: times and bytes summed, rates weighted by time, resources from the longest.
    pub fn of_call(kernels: &[Self]) -> Self {
        let time = |kernel: &Self| kernel.get("kernel_time_ns").unwrap_or(1.0);
        let Some(main) = kernels.iter().max_by(|a, b| time(a).total_cmp(&time(b))) else {
            return Self::default();
        };
        let mut call = Self::default();
        for metric in &vocabulary::GPU {
            let having = || {
                kernels
                    .iter()
                    .filter_map(|kernel| Some((kernel.get(metric.key)?, time(kernel))))
            };
            let value = main.get(metric.key).and_then(|own| match metric.combine {
                _ if kernels.len() == 1 => Some(own),
                Combine::Sum => kernels.iter().map(|kernel| kernel.get(metric.key)).sum(),
                Combine::Rate => Some(
                    having().map(|(value, time)| value * time).sum::<f64>()
                        / having().map(|(_, time)| time).sum::<f64>(),
                ),
                Combine::Resource => Some(own),
            });
            let reason = [main]
                .into_iter()
                .chain(kernels)
                .find_map(|kernel| kernel.absent.get(metric.key));
            call.set(metric.key, value.ok_or(reason.map_or("", String::as_str)));
        }
        if let (Some(flops), Some(bytes), Some(intensity)) = (
            call.get("flops"),
            call.dram_bytes(),
            call.values.get_mut("arithmetic_intensity"),
        ) {
            *intensity = flops / bytes;
        }
        call
    }

    /// Takes another's values over its own. What either has a value for is not absent.
    pub fn absorb(&mut self, other: Self) {
        self.values.extend(other.values);
        self.absent.extend(other.absent);
        self.absent.retain(|key, _| !self.values.contains_key(key));
    }

    /// The absent metrics' labels with their reason, one line for each reason.
    pub fn gaps(&self) -> Vec<String> {
        let mut labels: indexmap::IndexMap<&str, Vec<&str>> = indexmap::IndexMap::new();
        for (metric, reason) in
            vocabulary::all().filter_map(|metric| Some((metric, self.absent.get(metric.key)?)))
        {
            labels.entry(reason).or_default().push(metric.label);
        }
        labels
            .into_iter()
            .map(|(reason, labels)| format!("{}, because {reason}", labels.join(", ")))
            .collect()
    }

    pub fn dram_bytes(&self) -> Option<f64> {
        Some(self.get("dram_read_bytes")? + self.get("dram_write_bytes")?)
            .filter(|&bytes| bytes > 0.0)
    }

    /// Label and value of each metric, in the vocabulary's order.
    pub fn shown(&self) -> impl Iterator<Item = (&'static str, String)> {
        vocabulary::all()
            .filter_map(|metric| Some((metric.label, metric.show(self.get(metric.key)?))))
    }
}

fn explain(gap: Gap, formulas: &Formulas, hardware: &Hardware) -> String {
    match (gap, hardware.arch.as_deref()) {
        (Gap::ZeroDivisor, _) => "there were no such events to take a ratio of".into(),
        (Gap::Missing("duration"), _) => "the profile has no usable start and end times".into(),
        (Gap::Missing(fact @ ("units" | "dies" | "waves_per_unit")), _) => {
            format!("the profile does not state the device's {fact}")
        }
        (Gap::Missing(counter), _)
            if Formulas::reads(counter)
                && !vocabulary::all().any(|metric| metric.key == counter) =>
        {
            format!("{counter} was not collected")
        }
        (_, Some(arch)) if formulas.defines("l2_hit_pct") => {
            format!("{arch} has no counter for it")
        }
        (_, Some(arch)) => format!("gemmprof has no formulas for architecture {arch}"),
        (_, None) => "the profile does not name the architecture".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_sums_times_weights_rates_and_takes_the_main_kernels_resources() {
        let kernel = |time, hits, registers| Metrics {
            values: [
                ("kernel_time_ns", time),
                ("l2_hit_pct", hits),
                ("registers", registers),
            ]
            .map(|(k, v)| (k.into(), v))
            .into(),
            ..Metrics::default()
        };
        let call = Metrics::of_call(&[kernel(10.0, 100.0, 32.0), kernel(30.0, 20.0, 168.0)]);
        assert_eq!(call.values, kernel(40.0, 40.0, 168.0).values);
    }
}
