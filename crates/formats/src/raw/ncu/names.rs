//! ncu's labels and units, as the counters that `formulas.txt` reads.

use model::metrics::Formulas;

pub const DURATION: &str = "duration";
pub const MODEL: &str = "device__attribute_display_name";
pub const ATTRIBUTES: [&str; 4] = [
    "device__attribute_multiprocessor_count",
    "device__attribute_clock_rate",
    "device__attribute_memory_clock_rate",
    "device__attribute_global_memory_bus_width",
];

/// CSV from before late 2022 has no `CC` column, but its raw page has these.
pub const CAPABILITY: [&str; 2] = [
    "device__attribute_compute_capability_major",
    "device__attribute_compute_capability_minor",
];

/// Each counter with its other names: the details page's labels through the years, and ncu's own synonyms.
#[rustfmt::skip]
const SYNONYMS: [(&str, &[&str]); 19] = [
    (DURATION, &["Duration", "gpu__time_duration.sum", "gpu__time_duration.avg"]),
    ("gpc__cycles_elapsed.max", &["Elapsed Cycles"]),
    ("sm__throughput.avg.pct_of_peak_sustained_elapsed", &["Compute (SM) Throughput", "Compute (SM) [%]", "SM [%]"]),
    ("gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed",
        &["DRAM Throughput", "SOL DRAM", "SOL FB", "dram__throughput.avg.pct_of_peak_sustained_elapsed"]),
    ("sm__warps_active.avg.pct_of_peak_sustained_active", &["Achieved Occupancy"]),
    ("sm__inst_executed.avg.per_cycle_active", &["Executed Ipc Active"]),
    ("smsp__inst_executed.sum", &["Executed Instructions", "sm__inst_executed.sum"]),
    ("l1tex__t_sector_hit_rate.pct", &["L1/TEX Hit Rate", "L1 Hit Rate"]),
    ("lts__t_sector_hit_rate.pct", &["L2 Hit Rate"]),
    ("derived__local_spilling_requests", &["Local Memory Spilling Requests"]),
    ("dram__bytes_read.sum", &["dram__bytes_op_read.sum"]),
    ("dram__bytes_write.sum", &["dram__bytes_op_write.sum"]),
    ("launch__registers_per_thread", &["Registers Per Thread"]),
    ("launch__shared_mem_per_block_static", &["Static Shared Memory Per Block"]),
    ("launch__shared_mem_per_block_dynamic", &["Dynamic Shared Memory Per Block"]),
    ("launch__shared_mem_per_block_driver", &["Driver Shared Memory Per Block"]),
    ("launch__grid_size", &["Grid Size"]),
    ("launch__block_size", &["Block Size"]),
    ("device__attribute_multiprocessor_count", &["# SMs", "launch__sm_count"]),
];

/// One of ncu's metrics that gemmprof reads.
pub struct Counter {
    /// As the file has it.
    pub label: String,
    /// As the formulas have it.
    pub name: String,
    /// From the file's unit to nanoseconds, bytes or plain counts.
    pub scale: f64,
    /// It counts something, and so has no fraction.
    pub is_whole: bool,
}

impl Counter {
    pub fn named(label: &str, unit: &str) -> Option<Self> {
        let name = match SYNONYMS.iter().find(|(_, others)| others.contains(&label)) {
            Some((name, _)) => (*name).to_owned(),
            // As a percentage, the same label is the busiest of the memory's units.
            None if label == "Memory Throughput" && unit.contains("byte/") => {
                "dram__bytes.sum.per_second".into()
            }
            // A sum over all SMs is the sum over all their quarters, and guides give either name.
            None if label.starts_with("sm__sass_thread_inst") && label.contains(".sum") => {
                label.replacen("sm__", "smsp__", 1)
            }
            None if label.contains("__") => label.to_owned(),
            None => return None,
        };
        if !Formulas::reads(&name)
            && !ATTRIBUTES
                .iter()
                .chain(&CAPABILITY)
                .any(|known| *known == name)
        {
            return None;
        }
        let scale = scale(unit);
        let is_count = name == DURATION
            || name.ends_with(".sum")
            || name.ends_with(".max")
            || !name.contains('.');
        Some(Self {
            label: label.into(),
            is_whole: is_count && scale == 1.0,
            name,
            scale,
        })
    }
}

/// ncu's prefixes are decimal.
fn scale(unit: &str) -> f64 {
    let unit = unit.split('/').next().unwrap_or_default();
    match unit {
        "us" | "usecond" => return 1e3,
        "ms" | "msecond" => return 1e6,
        "s" | "second" => return 1e9,
        _ => {}
    }
    match unit.split_at_checked(1) {
        Some((prefix, "byte" | "cycle" | "inst" | "sector" | "request" | "")) => match prefix {
            "K" => 1e3,
            "M" => 1e6,
            "G" => 1e9,
            "T" => 1e12,
            _ => 1.0,
        },
        _ => 1.0,
    }
}
