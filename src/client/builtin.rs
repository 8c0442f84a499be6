//! The backend's own library under the harness: cuBLAS, or the `gemm` crate on the CPU.

use super::harnessed::{Harnessed, Provider};
use super::{Client, Kind, Setup};
use formats::suite::Item;
use harness::Backend;
use harness::protocol::KernelSource;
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

/// cuBLAS wherever there is an NVIDIA GPU, even if it will not load: falling back would hide that.
pub fn choose_backend(machine: &Machine) -> Backend {
    if machine.has_cuda() {
        Backend::Cublas
    } else {
        Backend::Cpu
    }
}

fn open(setup: &Setup, machine: &Machine) -> Result<Box<dyn Client>> {
    let backend = setup.backend.unwrap_or_else(|| choose_backend(machine));
    let version = match backend {
        Backend::Cpu => None,
        Backend::Hip => {
            return Err(Error::input(
                "the built-in client has no kernel for --backend hip; use --client hipblaslt, or a kernel file",
            ));
        }
        Backend::Cublas if setup.listing => None,
        Backend::Cublas => Some(library_version(setup, backend)?),
    };
    Harnessed::open(setup, backend, version, Box::new(Builtin))
}

/// Asked of a child, because the variables of a side may choose another library.
fn library_version(setup: &Setup, backend: Backend) -> Result<String> {
    let (gemmprof, backend) = (process::own_program()?, format!("--backend={backend}"));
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
