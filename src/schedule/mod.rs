//! Decides what is measured next, and on which device.

mod control;
mod queue;

pub use queue::{Ending, on_each_device, run};
