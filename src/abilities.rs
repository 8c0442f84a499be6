//! What a client declares about itself. Code outside the client's own file asks these, never its name.

use crate::harness::Mode;
use crate::machine::Vendor;

pub struct Abilities {
    /// As `--client`, a suite and a stored result spell it.
    pub name: &'static str,
    pub needs: Needs,
    /// Whether a field of a suite, other than the problem's own, changes what the client does. Those that do are
    /// part of an item's identity, and the others are dropped.
    pub acts_on: fn(&str) -> bool,
    /// One process benchmarks many solutions on many sizes, and only its results say which problems those were. Such
    /// a process may take as long as a build, and its dispatches are told apart by counting them all.
    pub sweeps: bool,
    /// It runs under gemmprof's own harness, which sees only the device that it was put on.
    pub harnessed: bool,
    /// The values of `--timing` that it can honour. With none asked for, it times in its own way.
    pub timings: &'static [Mode],
    /// On NVIDIA, `--profiler auto` means ncu where that is installed, although a worker could count for itself.
    pub prefers_ncu: bool,
    /// Its result files are those that rrperf reads.
    pub writes_rrperf_results: bool,
    /// What computes the product on this kind of device, where the client's name does not say.
    pub library: fn(Vendor) -> Option<&'static str>,
}

/// What the user must give a client.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Needs {
    /// Sizes and types are enough.
    Problem,
    /// A suite's `command`.
    Command,
    /// A suite's `source`, which it compiles.
    Source,
    /// A `--config`; no suite can name it.
    Config,
}

impl Abilities {
    /// An outside program that is asked for one problem and ignores other fields. Clients state how they differ.
    pub const fn plain(name: &'static str) -> Self {
        Self {
            name,
            needs: Needs::Problem,
            acts_on: |_| false,
            sweeps: false,
            harnessed: false,
            timings: &[],
            prefers_ncu: false,
            writes_rrperf_results: false,
            library: |_| None,
        }
    }

    /// A kernel under gemmprof's own harness.
    pub const fn harnessed(name: &'static str) -> Self {
        Self {
            harnessed: true,
            timings: &[Mode::Cold, Mode::Warm, Mode::Sustained, Mode::Queued],
            ..Self::plain(name)
        }
    }
}
