//! Measuring that depends on verdicts.

pub mod ab;
pub mod bisect;
mod revision;
mod rounds;
pub mod search;

pub use revision::Repository;
