//! Readings that another one contradicts, such as the zeros of a counter that did not count.

use super::Metrics;
use super::vocabulary::{self, Unit};

/// Below this the busy cycles may belong to a neighbouring dispatch.
const LEAST_MATRIX_USE_PCT: f64 = 0.1;
/// NVIDIA's matrix units also run some vector instructions, which compilers use for conversions and constants.
pub const STRAY_MATRIX_USE_PCT: f64 = 3.0;
/// AMD counts cycles from before a kernel's start to after its end. In a shorter kernel that excess passes for clock.
const LEAST_NS_FOR_A_CLOCK: f64 = 100_000.0;
/// The two counts of a share may come from different passes, which alone takes it a little past 100%.
const MOST_SHARE_PCT: f64 = 110.0;
const FROM_MATRIX_FLOPS: [&str; 5] = [
    "matrix_flops",
    "matrix_int_ops",
    "flops",
    "gflops",
    "arithmetic_intensity",
];
const FROM_RADEON_COUNTERS: [&str; 8] = [
    "occupancy_pct",
    "l1_hit_pct",
    "l2_hit_pct",
    "dram_read_bytes",
    "dram_write_bytes",
    "dram_read_gbps",
    "dram_write_gbps",
    "dram_gbps",
];

impl Metrics {
    /// Label and value of each share that is far over the whole. They are kept, since the vendor's tool shows them too.
    pub fn impossible_shares(&self) -> Vec<(&'static str, String)> {
        let mut found = Vec::new();
        for metric in vocabulary::usual().chain(vocabulary::occasional()) {
            if let (Unit::Percent, Some(share @ MOST_SHARE_PCT..)) =
                (metric.unit, self.get(metric.key))
            {
                found.push((metric.label, metric.show(share)));
            }
        }
        found
    }

    pub(super) fn withdraw_impossible(&mut self, arch: Option<&str>) {
        let is_zero = |key| self.get(key) == Some(0.0);
        let least_use = match arch {
            Some(arch) if arch.starts_with("sm") => STRAY_MATRIX_USE_PCT,
            _ => LEAST_MATRIX_USE_PCT,
        };
        let matrix_units_ran = self.get("matrix_util_pct") >= Some(least_use);
        let counted_nothing = is_zero("matrix_flops") && self.get("matrix_int_ops") <= Some(0.0);
        // Every kernel has waves, and at least fetches its own code through L2.
        let saw_no_kernel = is_zero("occupancy_pct")
            || (is_zero("dram_read_bytes") && self.get("l2_hit_pct").is_none());
        let is_short = self.get("kernel_time_ns") < Some(LEAST_NS_FOR_A_CLOCK);
        if is_short
            && self.get("clock_mhz").is_some()
            && arch.is_some_and(|arch| arch.starts_with("gfx"))
        {
            self.withdraw(
                &["clock_mhz"],
                "the cycles of so short a kernel include the profiler's own",
            );
        }
        if matrix_units_ran && counted_nothing {
            self.withdraw(
                &FROM_MATRIX_FLOPS,
                "the matrix units were busy with a type whose counter was not collected",
            );
        }
        if saw_no_kernel && arch.is_some_and(|arch| arch.starts_with("gfx1")) {
            let zeros: Vec<_> = FROM_RADEON_COUNTERS
                .into_iter()
                .filter(|key| self.get(key) <= Some(0.0))
                .collect();
            self.withdraw(
                &zeros,
                "a Radeon GPU counts only in a stable power state; set one with `amd-smi set -l stable_std`",
            );
        }
    }

    fn withdraw(&mut self, keys: &[&str], reason: &str) {
        for key in keys {
            self.values.remove(*key);
            self.set(key, Err(reason));
        }
    }
}
