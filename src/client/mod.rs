//! What runs a GEMM. Each client is one file, and one line in `KINDS`.

mod builtin;
mod command;
mod harnessed;
mod hip;
mod hipblaslt;
mod kernel_file;
mod program;
mod rocroller;
mod runner;
mod script;
mod setup;
mod tensile;
mod worker;

pub use builtin::choose_backend;
pub use harnessed::Harnessed;
pub use hip::find_compiler;
pub use hipblaslt::find_bench;
pub use program::{Program, Stretch, locate};
pub use runner::{CpuTime, Launches, Order, Purpose, Runner, Sample, Site};
pub use script::{Part, Script};
pub use setup::Setup;
pub use worker::{Loaded, Worker};

use crate::abilities::{Abilities, Needs};
use crate::error::Result;
use crate::kernel_file::KernelFile;
use crate::machine::{Device, Machine, Vendor};
use crate::process::Job;
use crate::record::{Failure, Measurement, Status, Step};
use crate::suite::Item;
use program::job_in;
use std::path::PathBuf;

/// The first is the client of a suite that names none and gives only problems.
const KINDS: [&Kind; 6] = [
    &builtin::KIND,
    &rocroller::KIND,
    &hipblaslt::KIND,
    &hip::KIND,
    &command::KIND,
    &tensile::KIND,
];

/// A client before it has been looked for on the machine.
pub struct Kind {
    pub abilities: Abilities,
    open: fn(&Setup, &Machine) -> Result<Box<dyn Client>>,
}

pub trait Client: Send + Sync {
    fn vendor(&self) -> Vendor;

    /// Completes the item's subject with what only the client knows, and refuses what it cannot take.
    fn admit(&self, _item: &mut Item) -> Result<Admission> {
        Ok(Admission::default())
    }

    /// Makes an admitted item ready, before any device is held. An error ends the run before it has measured anything.
    fn prepare(&self, _item: &Item, _how: &Preparation) -> Result<()> {
        Ok(())
    }

    /// The command as a person would type it, with placeholders for what is not built yet. A failure is the reason
    /// why the client cannot run the item.
    fn show(&self, order: Order) -> Result<Job, Failure>;

    /// The client as one process for one order, which a profiler can wrap.
    fn program(&self) -> &dyn Program;

    /// For an item that can be measured in a worker, beside others.
    fn harness(&self, _item: &Item) -> Option<&Harnessed> {
        None
    }

    /// For a client whose items must be built before they run.
    fn builder(&self) -> Option<&dyn Build> {
        None
    }

    /// For a client whose command is gemmprof itself: what decides its measuring, in place of that command, so that a
    /// release with one more flag makes no result stale.
    fn identity(&self, _item: &Item) -> Option<String> {
        None
    }

    /// The user's files that the item's program is made from.
    fn sources(&self, _item: &Item) -> Vec<PathBuf> {
        Vec::new()
    }

    /// The library or compiler behind it.
    fn version(&self) -> Option<&str> {
        None
    }

    /// The directory whose commit describes the run, where that is not the build directory.
    fn home(&self) -> Option<PathBuf> {
        None
    }
}

pub trait Build {
    /// The command that `build` runs.
    fn build_command(&self, item: &Item) -> Vec<String>;

    /// A digest of everything that the program is made from.
    fn sources(&self, item: &Item) -> Result<String>;

    /// A build that also benchmarks returns that as the first sample.
    fn build(&self, item: &Item, site: &Site) -> Step<Vec<Measurement>>;

    /// Where the build does not outlast the run: a line of shell that builds and runs the item again.
    fn repeat(&self, _item: &Item) -> Option<String> {
        None
    }
}

pub struct Preparation<'a> {
    /// Those on which the item may run.
    pub devices: &'a [Device],
    /// Everything is to be checked, but nothing compiled.
    pub is_dry_run: bool,
    /// Tells the user what is being compiled.
    pub note: &'a dyn Fn(&str),
}

/// What a client has to say about an item that it takes.
#[derive(Default)]
pub struct Admission {
    /// For the user, before the run.
    pub notes: Vec<String>,
    /// Which of the visible devices the item itself asks for, unless `--devices` is given.
    pub device: usize,
    /// For an entry of another tool's suite: the command that that tool would list.
    pub listed_as: Option<Vec<String>>,
}

impl Kind {
    pub fn open(&self, setup: &Setup, machine: &Machine) -> Result<Box<dyn Client>> {
        (self.open)(setup, machine)
    }
}

/// What takes one sample of each item of the group that `first` leads. Its processes add their use of the CPU to `used`.
pub fn start<'a>(client: &'a dyn Client, first: &Item, used: &'a CpuTime) -> Box<dyn Runner + 'a> {
    match client.harness(first) {
        Some(harnessed) => Box::new(Worker::new(harnessed, used)),
        None => Box::new(program::OneShot::new(client.program(), used)),
    }
}

/// Looks for the client of this name, and of this kind, on the machine.
pub fn open(kind: &Kind, name: &str, setup: &Setup, machine: &Machine) -> Result<Box<dyn Client>> {
    match KernelFile::parse(name) {
        Some(file) => kernel_file::open(file, setup, machine),
        None => kind.open(setup, machine),
    }
}

/// The client that items and stored results call by this name.
pub fn called(name: &str) -> Option<&'static Kind> {
    if KernelFile::parse(name).is_some() {
        return Some(&kernel_file::KIND);
    }
    KINDS.into_iter().find(|kind| kind.abilities.name == name)
}

/// The client of a suite that names none and gives only problems.
pub fn default_kind() -> &'static Kind {
    KINDS[0]
}

/// The clients that a suite may name.
pub fn for_suites() -> Vec<&'static Abilities> {
    let all = KINDS.into_iter().map(|kind| &kind.abilities);
    all.filter(|client| client.needs != Needs::Config).collect()
}

pub fn names() -> Vec<&'static str> {
    for_suites().iter().map(|client| client.name).collect()
}

fn unsupported(reason: impl Into<String>) -> Failure {
    Failure::new(Status::Unsupported, reason)
}
