//! Devices, their locks and sensors, and where a run came from.

mod amd;
mod clocks;
mod cpu;
mod device;
mod lock;
mod nvidia;
mod provenance;
mod select;
mod telemetry;

pub use amd::rocm_version;
pub use clocks::pin_clocks;
pub use device::{Device, Vendor};
pub use lock::DeviceLock;
pub use nvidia::{COUNTER_PERMISSION, counters_are_restricted};
pub use provenance::{Provenance, git, git_state, shaping_variables};
pub use select::Machine;
pub use telemetry::{Telemetry, Watch};
