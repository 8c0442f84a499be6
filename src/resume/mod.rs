//! Continuing a run: which directory it is in, which of its results still hold, and the command that goes on.

mod destination;
mod invocation;
mod stored;

pub use invocation::Invocation;
pub use stored::{Stored, to_continue};
