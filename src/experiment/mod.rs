//! `ab` and `bisect` around the scheduler: their revisions, their builds and their directories.

pub mod ab;
pub mod bisect;
mod revision;
pub mod sides;

pub use revision::Repository;
use revision::short;
