//! Times, profiles and compares GEMM kernels. The supported interface is the `gemmprof` command;
//! `docs/architecture.md` describes what is behind it.

mod abilities;
mod batch;
mod cli;
mod client;
mod compare;
mod error;
mod experiment;
mod files;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod harness;

mod kernel_file;
mod machine;
mod metrics;
mod problem;
mod process;
mod profiler;
mod record;
mod report;
mod rrperf;
mod stats;
mod store;
mod suite;
mod tensile;
mod text;
mod yaml;

pub use cli::main;

const VERSION: &str = concat!(
    env!("CARGO_PKG_VERSION"),
    " (",
    env!("GEMMPROF_COMMIT"),
    ")"
);
