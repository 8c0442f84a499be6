//! Measuring that depends on verdicts.

pub mod ab;
pub mod bisect;
mod revision;
mod rounds;
pub mod search;
pub mod sides;

pub use revision::Repository;
use revision::short;
