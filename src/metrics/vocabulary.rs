//! The metrics' names, and how each behaves. `docs/metrics.md` gives their sources.

use crate::text;

/// How the kernels of one GEMM call make one value.
#[derive(Clone, Copy, PartialEq)]
pub enum Combine {
    Sum,
    /// Weighted by each kernel's time.
    Rate,
    /// That of the longest kernel.
    Resource,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    Nanoseconds,
    Percent,
    Bytes,
    Count,
    Plain(&'static str),
}

pub struct Metric {
    pub key: &'static str,
    pub label: &'static str,
    pub unit: Unit,
    pub combine: Combine,
    /// How much a move in it tells a kernel's author; 0 where it only restates the time.
    pub lead: f64,
}

const fn metric(
    key: &'static str,
    label: &'static str,
    unit: Unit,
    combine: Combine,
    lead: f64,
) -> Metric {
    Metric {
        key,
        label,
        unit,
        combine,
        lead,
    }
}

use {Combine::*, Unit::*};

#[rustfmt::skip]
pub const GPU: [Metric; 26] = [
    metric("kernel_time_ns",            "kernel time",               Nanoseconds,         Sum,      0.0),
    metric("matrix_util_pct",           "matrix units",              Percent,             Rate,     1.5),
    metric("vector_util_pct",           "vector units",              Percent,             Rate,     0.7),
    metric("flops",                     "FLOPs",                     Count,               Sum,      1.0),
    metric("matrix_flops",              "matrix FLOPs",              Count,               Sum,      0.6),
    metric("vector_flops",              "vector FLOPs",              Count,               Sum,      0.3),
    metric("matrix_int_ops",            "matrix integer operations", Count,               Sum,      0.6),
    metric("gflops",                    "counted rate",              Plain(" GFLOP/s"),   Rate,     0.0),
    metric("occupancy_pct",             "occupancy",                 Percent,             Rate,     1.5),
    metric("ipc",                       "IPC",                       Plain(""),           Rate,     0.4),
    metric("l1_hit_pct",                "L1 hit rate",               Percent,             Rate,     0.7),
    metric("l2_hit_pct",                "L2 hit rate",               Percent,             Rate,     1.0),
    metric("dram_read_bytes",           "DRAM reads",                Bytes,               Sum,      1.0),
    metric("dram_write_bytes",          "DRAM writes",               Bytes,               Sum,      0.5),
    metric("dram_read_gbps",            "DRAM read rate",            Plain(" GB/s"),      Rate,     0.0),
    metric("dram_write_gbps",           "DRAM write rate",           Plain(" GB/s"),      Rate,     0.0),
    metric("dram_gbps",                 "DRAM bandwidth",            Plain(" GB/s"),      Rate,     0.0),
    metric("arithmetic_intensity",      "arithmetic intensity",      Plain(" FLOP/byte"), Rate,     0.0),
    metric("bank_conflicts_per_access", "bank conflicts an access",  Plain(""),           Rate,     0.7),
    metric("registers",                 "registers",                 Plain(""),           Resource, 3.0),
    metric("vgprs",                     "VGPRs",                     Plain(""),           Resource, 0.0),
    metric("agprs",                     "AGPRs",                     Plain(""),           Resource, 0.0),
    metric("sgprs",                     "SGPRs",                     Plain(""),           Resource, 0.5),
    metric("shared_bytes",              "shared memory",             Bytes,               Resource, 1.0),
    metric("scratch_bytes",             "scratch",                   Bytes,               Resource, 3.0),
    metric("workgroups",                "workgroups",                Plain(""),           Resource, 0.5),
];

/// Of a whole process, from the `host` profiler.
#[rustfmt::skip]
pub const HOST: [Metric; 10] = [
    metric("cpu_time_ns",      "CPU time",         Nanoseconds,       Sum,      0.0),
    metric("cores_used",       "cores used",       Plain(""),         Rate,     1.0),
    metric("threads",          "threads",          Plain(""),         Resource, 2.0),
    metric("max_rss_bytes",    "peak memory",      Bytes,             Sum,      0.5),
    metric("page_faults",      "page faults",      Count,             Sum,      0.3),
    metric("context_switches", "context switches", Count,             Sum,      0.0),
    metric("cycles",           "cycles",           Count,             Sum,      0.0),
    metric("instructions",     "instructions",     Count,             Sum,      1.0),
    metric("cache_miss_pct",   "cache misses",     Percent,           Rate,     1.0),
    metric("achieved_gflops",  "achieved rate",    Plain(" GFLOP/s"), Rate,     0.0),
];

pub fn all() -> impl Iterator<Item = &'static Metric> {
    GPU.iter().chain(&HOST)
}

impl Metric {
    pub fn show(&self, value: f64) -> String {
        match self.unit {
            Nanoseconds => text::duration(value),
            Percent => format!("{}%", text::number((value * 10.0).round() / 10.0)),
            Bytes => text::scaled(value, &["B", "kB", "MB", "GB", "TB"]),
            Count => text::scaled(value, &["", "k", "M", "G", "T"])
                .trim_end()
                .to_owned(),
            Plain(unit) => format!("{}{unit}", text::number(value)),
        }
    }
}
