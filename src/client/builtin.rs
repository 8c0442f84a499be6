//! `gemmprof gemm`, on cuBLAS or the CPU.

use super::{Client, Kind, Order, Program, Setup, Site, job_in, plain_problem, unsupported};
use crate::abilities::Abilities;
use crate::error::{Error, Result};
use crate::kernel::{Answer, Backend};
use crate::machine::{Machine, Vendor};
use crate::process::{self, Capture, Job, Outcome};
use crate::record::{Failure, Measurement, Status, Step, Timing};

use crate::text;
use std::path::PathBuf;

pub(super) const KIND: Kind = Kind {
    abilities: Abilities {
        acts_on: |field| field == "threads",
        harnessed: true,
        library: |vendor| {
            Some(if vendor == Vendor::Cpu {
                "cpu"
            } else {
                "cublas"
            })
        },
        ..Abilities::plain("builtin")
    },
    open,
};

struct Builtin {
    program: String,
    dir: PathBuf,
    backend: Backend,
    version: Option<String>,
}

/// cuBLAS wherever there is an NVIDIA GPU, even if it will not load: falling back would hide that.
pub fn choose_backend(machine: &Machine) -> Backend {
    let is_slice =
        std::env::var("CUDA_VISIBLE_DEVICES").is_ok_and(|devices| devices.starts_with("MIG-"));
    if is_slice || !machine.visible(Vendor::Nvidia).is_empty() {
        Backend::Cublas
    } else {
        Backend::Cpu
    }
}

fn open(setup: &Setup, machine: &Machine) -> Result<Box<dyn Client>> {
    let backend = setup.backend.unwrap_or_else(|| choose_backend(machine));
    let mut client = Builtin {
        program: process::own_program()?,
        dir: setup.dir(),
        backend,
        version: None,
    };
    if backend == Backend::Cublas && !setup.listing {
        // In a child, because the variables of a side may choose another library.
        let probe = process::question([&client.program, "gemm", "--backend", "cublas", "--probe"]);
        let outcome = process::run(&Job {
            env: setup.env.clone(),
            ..probe
        })?;
        if !outcome.succeeded() {
            return Err(Error::machine(outcome.tail().trim_start_matches("error: ")));
        }
        client.version = Some(outcome.stdout.trim().into());
    }
    Ok(Box::new(client))
}

fn answer(outcome: &Outcome) -> Option<Answer> {
    outcome
        .stdout
        .lines()
        .rev()
        .find_map(|line| serde_json::from_str(&line[line.find("{\"status\"")?..]).ok())
}

impl Client for Builtin {
    fn vendor(&self) -> Vendor {
        if self.backend == Backend::Cublas {
            Vendor::Nvidia
        } else {
            Vendor::Cpu
        }
    }

    fn show(&self, order: Order) -> Result<Job, Failure> {
        let item = order.item;
        let problem = plain_problem(item, "the built-in client")?;
        let backend = if self.backend == Backend::Cublas {
            "--backend=cublas"
        } else {
            "--backend=cpu"
        };
        let mut argv = text::words([&self.program, "gemm", backend, "--format=json"]);
        argv.extend(
            problem
                .fields()
                .iter()
                .map(|(name, value)| format!("--{name}={value}")),
        );
        let count = |name| {
            item.option(name)
                .and_then(|count| count.parse::<u64>().ok())
        };
        let launches = count("numInner").or(count("numOuter").map(|_| 10));
        let launches = launches.map(|inner| inner.saturating_mul(count("numOuter").unwrap_or(1)));
        let marked = order.purpose.wants_one_call() && self.marks_its_call();
        let counts = [
            ("warmup", count("numWarmUp")),
            ("launches", if marked { Some(1) } else { launches }),
            ("threads", count("threads")),
        ];
        argv.extend(
            counts
                .into_iter()
                .filter_map(|(flag, count)| Some(format!("--{flag}={}", count?))),
        );
        argv.extend((!order.purpose.checks()).then(|| "--no_check".into()));
        argv.extend(marked.then(|| "--mark".into()));
        Ok(Job {
            capture: Capture::All,
            ..job_in(&self.dir, argv, item)
        })
    }

    fn program(&self) -> &dyn Program {
        self
    }

    fn version(&self) -> Option<&str> {
        self.version.as_deref()
    }
}

impl Program for Builtin {
    fn command(&self, order: Order, _: &Site) -> Result<Job, Failure> {
        self.show(order)
    }

    fn judge(&self, _: Order, outcome: &Outcome) -> Step<()> {
        match answer(outcome) {
            Some(Answer::Incorrect { reason }) => {
                Err(Failure::new(Status::Incorrect, reason).into())
            }
            Some(Answer::Unsupported { reason }) => Err(unsupported(reason).into()),
            Some(Answer::Failed { reason }) => Err(Failure::new(Status::Failed, reason)
                .with_tail(outcome)
                .into()),
            Some(Answer::Unavailable { reason }) => Err(Error::machine(reason).into()),
            _ => Ok(Failure::check("the built-in client", outcome)?),
        }
    }

    fn read(
        &self,
        order: Order,
        _: &Site,
        outcome: &Outcome,
        _: &[Measurement],
    ) -> Step<Vec<Measurement>> {
        let item = order.item;
        let Some(Answer::Ok {
            backend,
            launches_ns,
            relative_error,
            ..
        }) = answer(outcome)
        else {
            return Err(
                Failure::new(Status::Invalid, "the built-in client printed no result").into(),
            );
        };
        let timing = Timing::new(
            if backend == Backend::Cublas {
                "gpu_events"
            } else {
                "host_clock"
            },
            Some("uniform"),
        );
        let measurement = Measurement::timed(item.subject.clone(), timing, &launches_ns)?;
        Ok(vec![Measurement {
            checked: relative_error.is_some(),
            ..measurement
        }])
    }

    fn marks_its_call(&self) -> bool {
        self.backend == Backend::Cublas
    }
}
