//! The platform's own library under the harness: cuBLAS, or the `gemm` crate on the CPU.

use super::harnessed::{Harnessed, Provider};
use super::{Client, Kind, Setup};
use formats::suite::Item;
use harness::protocol::KernelSource;
use harness::{Library, Platform};
use model::abilities;
use model::environment::Env;
use model::error::{Error, Result};
use model::record::Failure;
use system::machine::Machine;
use system::process::{self, Job};

pub(super) const KIND: Kind = Kind {
    abilities: &abilities::BUILTIN,
    open,
};

struct Builtin;

impl Provider for Builtin {
    fn source(&self, _: &Item) -> Result<KernelSource, Failure> {
        Ok(KernelSource::Builtin)
    }

    /// cuBLAS is given one stream. Without the seven other queues that CUDA would open, a worker lives 80 ms less.
    fn usual_env(&self) -> Env {
        [("CUDA_DEVICE_MAX_CONNECTIONS".into(), "1".into())].into()
    }
}

/// An NVIDIA GPU wherever there is one, even if cuBLAS will not load: falling back would hide that.
pub fn choose_platform(machine: &Machine) -> Platform {
    if machine.has_cuda() {
        Platform::Cuda
    } else {
        Platform::Cpu
    }
}

fn open(setup: &Setup, machine: &Machine) -> Result<Box<dyn Client>> {
    let platform = setup.platform.unwrap_or_else(|| choose_platform(machine));
    let version = match platform.library().map_err(Error::input)? {
        Library::Cublas if !setup.listing => Some(library_version(setup, platform)?),
        Library::Cublas | Library::Gemm => None,
    };
    Harnessed::open(setup, platform, version, Box::new(Builtin))
}

/// Asked of a child, because the variables of a side may choose another library.
fn library_version(setup: &Setup, platform: Platform) -> Result<String> {
    let (gemmprof, backend) = (process::own_program()?, format!("--backend={platform}"));
    let probe = process::question([&gemmprof, "gemm", &backend, "--probe"]);
    let outcome = process::run(&Job {
        env: setup.env.clone(),
        ..probe
    })?;
    if !outcome.succeeded() {
        return Err(Error::machine(outcome.tail().trim_start_matches("error: ")));
    }
    Ok(outcome.stdout.trim().into())
}
