//! The one scheduler. It owns the devices, the groups, retries, the control problem and the time budget, and takes the
//! samples that a policy asks for.

mod control;
mod queue;
mod rounds;
mod scheduler;
mod suspicion;

pub use scheduler::{Ending, Run, run};
