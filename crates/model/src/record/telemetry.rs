//! A device's state around a measurement.

use crate::device::Vendor;
use serde::{Deserialize, Serialize};

/// What version 0.1 stored for any reading with the flag set, also where it was never clear.
const FLAG_WAS_SET: &str = "the device was throttled";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Sensors {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clock_mhz: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_clock_mhz: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temperature_c: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub power_w: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub busy_pct: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub throttled: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other_processes: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub load: Option<f64>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Telemetry {
    pub before: Option<Sensors>,
    pub after: Option<Sensors>,
    /// Why the times between the two readings are not to be trusted.
    pub disturbance: Option<String>,
}

impl Telemetry {
    /// Takes back a stored mark of throttling that rests only on an AMD flag that did not change.
    pub fn discount_idle_flag(&mut self, vendor: Vendor) {
        if let (Vendor::Amd, Some(before), Some(after)) = (vendor, &self.before, &self.after)
            && self.disturbance.as_deref() == Some(FLAG_WAS_SET)
            && before.throttled == after.throttled
        {
            self.disturbance = others_on_gpu(before, after);
        }
    }
}

/// Says so if other processes were at work on the GPU.
pub fn others_on_gpu(before: &Sensors, after: &Sensors) -> Option<String> {
    let others = before
        .other_processes
        .max(after.other_processes)
        .unwrap_or(0);
    // A process that merely keeps a context open, as an idle notebook does, takes nothing away.
    let idle = before.busy_pct == Some(0.0) && before.other_processes == after.other_processes;
    (others > 0 && !idle).then(|| {
        format!(
            "{} on the device",
            crate::text::count(others, "other process")
        )
    })
}
