//! Programs that run a GEMM. Each file forms one client's command and reads its output.

mod builtin;
mod command;
mod hip;
mod hipblaslt;
mod rocroller;
mod tensile;

pub use builtin::choose_backend;
pub use hip::find_compiler;
pub use hipblaslt::find_bench;

use crate::error::Result;
use crate::kernel::Backend;
use crate::machine::{Device, Machine, Vendor};
use crate::process::{self, Env, Job, Outcome};
use crate::record::{Failure, Measurement, Status, Step};
use crate::suite::Item;
use crate::{files, rrperf};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

type Open = fn(&Setup, &Machine) -> Result<Box<dyn Client>>;

const CLIENTS: [(&str, Open); 6] = [
    ("builtin", builtin::open),
    ("rocroller", rocroller::open),
    ("hipblaslt", hipblaslt::open),
    ("hip", hip::open),
    ("command", command::open),
    ("tensile", tensile::open),
];

/// Where clients are found, and how they are built.
#[derive(Clone)]
pub struct Setup {
    pub build_dir: Option<PathBuf>,
    /// The root of a checkout that gemmprof built, which stands in for the current directory.
    pub checkout: Option<PathBuf>,
    /// Set for every process; an item's own variables win.
    pub env: Env,
    pub backend: Option<Backend>,
    pub build_timeout: Duration,
    pub tensile: crate::tensile::Builder,
    /// Commands are only to be shown, so a missing tool is no error.
    pub listing: bool,
}

/// What one process is for.
#[derive(Clone, Copy)]
pub struct Launch<'a> {
    /// Where the client may write its results, without an extension.
    pub output: &'a Path,
    pub check: bool,
    /// A profiler wants one warm call, so the client may make fewer launches than it was asked for.
    pub one_call: bool,
    /// Absent where the command is only shown.
    pub device: Option<&'a Device>,
}

/// Where an item is being measured.
pub struct Site<'a> {
    pub dir: &'a Path,
    pub device: &'a Device,
    pub env: &'a Env,
    pub note: &'a dyn Fn(String),
}

/// A problem's dispatches: those of its own kernel, and all that ran on its size.
pub type Stretch = [Range<usize>; 2];

pub trait Client: Send + Sync {
    fn vendor(&self) -> Vendor;

    /// Its arguments, directory, variables and capture. A failure here needs no process to be known.
    fn command(&self, item: &Item, launch: Launch) -> Result<Job, Failure>;

    /// Reads a process that `judge` has passed. `earlier` is what the item's processes before it found.
    fn read(
        &self,
        item: &Item,
        launch: Launch,
        outcome: &Outcome,
        earlier: &[Measurement],
    ) -> Step<Vec<Measurement>>;

    /// Whether a process succeeded. It may have run under a profiler, whose lines are then mixed into its output.
    fn judge(&self, outcome: &Outcome) -> Step<()> {
        Ok(Failure::check("the client", outcome)?)
    }

    /// Completes the item's subject with what only the client knows, and refuses what it cannot take.
    fn admit(&self, _item: &mut Item) -> Result<()> {
        Ok(())
    }

    /// Builds what the item needs. A build that also benchmarks returns that as the first process.
    fn build(&self, _item: &Item, _site: &Site) -> Step<Vec<Measurement>> {
        Ok(Vec::new())
    }

    /// The command that `build` runs.
    fn build_command(&self, _item: &Item) -> Option<Vec<String>> {
        None
    }

    /// Identifies a program that `build` has yet to make.
    fn sources(&self, _item: &Item) -> Result<Option<String>> {
        Ok(None)
    }

    /// What to do if its program is not there.
    fn cure(&self) -> &'static str {
        "build it, or say where it is with --build_dir"
    }

    /// The library or compiler behind it.
    fn version(&self) -> Option<&str> {
        None
    }

    /// Whether, asked for one call, it tells a CUDA profiler when that call starts and ends.
    fn marks_its_call(&self) -> bool {
        false
    }

    /// For a client that runs several problems: where each lies among the profiled `kernels`.
    fn stretches(
        &self,
        _site: &Site,
        _kernels: &[&str],
        _found: &[Measurement],
    ) -> Option<Vec<Result<Stretch, String>>> {
        None
    }
}

/// The clients that a suite may name.
pub fn names() -> Vec<&'static str> {
    CLIENTS
        .iter()
        .map(|(name, _)| *name)
        .filter(|name| *name != "tensile")
        .collect()
}

pub fn open(name: &str, setup: &Setup, machine: &Machine) -> Result<Box<dyn Client>> {
    let (_, open) = CLIENTS
        .iter()
        .find(|(known, _)| *known == name)
        .expect("names are checked on reading");
    open(setup, machine)
}

impl Setup {
    fn root(&self) -> PathBuf {
        self.checkout
            .clone()
            .unwrap_or_else(|| files::absolute(Path::new(".")))
    }

    /// The working directory of any client but rocRoller's.
    pub fn dir(&self) -> PathBuf {
        self.build_dir.as_ref().map_or_else(
            || self.root(),
            |dir| files::absolute(&self.root().join(dir)),
        )
    }

    /// rocRoller's build directory, as rrperf finds it.
    pub fn rocroller_build(&self) -> Option<PathBuf> {
        let named = std::env::var_os("ROCROLLER_BUILD_DIR")
            .filter(|dir| !dir.is_empty() && self.checkout.is_none());
        match (&self.build_dir, named) {
            (Some(_), _) => Some(self.dir()),
            (_, Some(dir)) => Some(files::absolute(Path::new(&dir))),
            _ => rrperf::build_dir(&self.root()),
        }
    }
}

/// The file that a job would start: in its directory if the name has a slash, else on its `PATH` first.
pub fn locate(job: &Job) -> Option<PathBuf> {
    let name = job.argv.first()?;
    let in_dir = || {
        job.dir
            .clone()
            .unwrap_or_default()
            .join(name)
            .components()
            .collect::<PathBuf>()
    };
    let on_path = match job.env.get("PATH") {
        _ if name.contains('/') => None,
        Some(path) => std::env::split_paths(path)
            .map(|dir| dir.join(name))
            .find(|file| process::is_executable(file)),
        None => process::which(name),
    };
    on_path.or_else(|| Some(in_dir()).filter(|file| process::is_executable(file)))
}

fn job_in(dir: &Path, mut argv: Vec<String>, item: &Item) -> Job {
    argv.extend(item.args.iter().cloned());
    Job {
        argv,
        dir: Some(dir.into()),
        ..Job::default()
    }
}

fn unsupported(reason: impl Into<String>) -> Failure {
    Failure::new(Status::Unsupported, reason)
}

/// The item's problem, if it is one that any library can be asked for by sizes and types alone.
fn plain_problem<'a>(item: &'a Item, client: &str) -> Result<&'a crate::problem::Problem, Failure> {
    let problem = item
        .subject
        .problem
        .as_ref()
        .ok_or_else(|| unsupported(format!("{client} runs only GEMMs")))?;
    match problem.variant.keys().next() {
        Some(field) => Err(unsupported(format!(
            "{client} cannot be asked for `{field}`"
        ))),
        None => Ok(problem),
    }
}
