//! Plans items and measures them, one group at a time on each device.

mod agenda;
mod attempt;
mod conceal;
mod destination;
mod equipment;
mod event;
mod fault;
mod fingerprint;
mod group;
mod guard;
mod inputs;
mod invocation;
mod options;
mod preview;
mod profiling;
mod queue;
mod reading;
mod shard;
mod slurm;
mod task;
mod work;

pub use agenda::Agenda;
pub use attempt::Attempt;
pub use event::{Event, Events, Stage};
pub use fault::host_fault;
pub use group::Group;
pub use inputs::{Inputs, Side};
pub use invocation::Invocation;
pub use options::{Options, Scale};
pub use preview::steps;
pub use queue::{Ending, on_each_device, run};
pub use slurm::{Submission, submit};
pub use task::Task;
pub use work::{Intent, Share, Work};
