//! The names under which the built-in client imports these.

pub use crate::harness::{Answer, Backend};
