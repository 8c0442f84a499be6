//! Readers of other people's files: suites, traces, logs, Tensile's and rrperf's files, profilers' output and compiled code.

pub mod code;
mod json_mending;
mod json_stream;
pub mod raw;
pub mod rrperf;
pub mod suite;
pub mod tensile;
pub mod yaml;
