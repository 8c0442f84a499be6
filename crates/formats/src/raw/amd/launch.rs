//! One launch while its rows are being read, whichever form they come in.

use model::metrics::{Dispatch, Formulas};
use model::stats;

pub const GRID: &str = "Grid_Size";
pub const WORKGROUP: &str = "Workgroup_Size";
pub const LDS: &str = "LDS_Per_Workgroup";
pub const SCRATCH: &str = "Scratch_Per_Workitem";
pub const VGPRS: &str = "Arch_VGPR";
pub const AGPRS: &str = "Accum_VGPR";
pub const SGPRS: &str = "SGPR";
pub const DURATION: &str = "duration";

pub struct Launch {
    dispatch: Dispatch,
    /// One for each row: rows from different passes time the launch differently.
    durations: Vec<f64>,
}

/// Whether this is a hardware counter that some metric needs. A full profile has thousands of others.
pub fn is_wanted_counter(name: &str) -> bool {
    name.starts_with(char::is_uppercase) && Formulas::reads(name)
}

impl Launch {
    pub fn new(id: u64, kernel: &str) -> Self {
        Self {
            dispatch: Dispatch {
                id,
                kernel: kernel.into(),
                ..Dispatch::default()
            },
            durations: Vec::new(),
        }
    }

    pub fn id(&self) -> u64 {
        self.dispatch.id
    }

    /// Records a fact or a counter. The first value stands, since a repeat is another pass's reading.
    pub fn note(&mut self, name: &str, value: Option<f64>) {
        if let Some(value) = value {
            self.dispatch.counters.entry(name.into()).or_insert(value);
        }
    }

    /// Adds the share of a counter that one instance of its hardware block saw.
    pub fn add_instance(&mut self, name: &str, value: f64) {
        *self.dispatch.counters.entry(name.into()).or_default() += value;
    }

    /// A launch with no usable times has its end at or before its start.
    pub fn time(&mut self, nanoseconds: Option<f64>) {
        self.durations.extend(nanoseconds.filter(|&ns| ns > 0.0));
    }

    pub fn finish(mut self) -> Dispatch {
        self.note(DURATION, stats::median(&self.durations));
        self.dispatch
    }
}
