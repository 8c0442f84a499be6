//! One launch of one kernel, with its raw counters.

use std::collections::HashMap;

/// What a launch is given, under AMD's names and under ncu's.
const SHAPE: [[&str; 2]; 5] = [
    ["Grid_Size", "launch__grid_size"],
    ["Workgroup_Size", "launch__block_size"],
    ["Arch_VGPR", "launch__registers_per_thread"],
    ["LDS_Per_Workgroup", "launch__shared_mem_per_block"],
    ["Accum_VGPR", "launch__shared_mem_per_block_dynamic"],
];

#[derive(Debug, Clone, Default)]
pub struct Dispatch {
    /// As the vendor's own analysis numbers it.
    pub id: u64,
    pub kernel: String,
    pub counters: HashMap<String, f64>,
}

/// A kernel with its grid and resources. Launches of one name that differ in these are not the same work: they are
/// other sizes, or an autotuner's other configurations.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Shape<'a> {
    pub kernel: &'a str,
    launch: [Option<u64>; SHAPE.len()],
}

impl Dispatch {
    /// The counter that says how many launches a row of statistics stands for.
    pub const CALLS: &str = "calls";

    pub fn get(&self, counter: &str) -> Option<f64> {
        self.counters.get(counter).copied()
    }

    pub fn calls(&self) -> f64 {
        self.get(Self::CALLS).unwrap_or(1.0)
    }

    /// 0 where the profile has none.
    pub fn duration(&self) -> f64 {
        self.get("duration").unwrap_or_default()
    }

    pub fn shape(&self) -> Shape<'_> {
        let fact =
            |[amd, nvidia]: [&str; 2]| Some(self.get(amd).or(self.get(nvidia))?.round() as u64);
        Shape {
            kernel: &self.kernel,
            launch: SHAPE.map(fact),
        }
    }
}

/// On an AMD GPU, the harness dispatches kernels of these names before and after the call that is to be profiled.
pub const CALL_BEGINS: &str = "gemmprof_call_begins";
pub const CALL_ENDS: &str = "gemmprof_call_ends";
