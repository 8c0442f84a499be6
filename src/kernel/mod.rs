//! The built-in GEMM: seeded random inputs, a check, warm-up, then launches timed one by one.

#[cfg(target_arch = "x86_64")]
mod blocked;
mod buffer;
mod check;
mod cpu;
mod cublas;
mod matrix;
mod memory;

use crate::problem::{DataType, Problem};
use matrix::{Matrix, Operands};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    /// The `gemm` crate, on all cores
    Cpu,
    /// NVIDIA's cuBLAS, loaded at run time
    #[value(alias = "cuda")]
    Cublas,
}

pub struct Settings {
    pub backend: Backend,
    pub seed: u64,
    /// Where a count is not given, the backend chooses.
    pub warmup: Option<usize>,
    pub launches: Option<usize>,
    pub threads: Option<usize>,
    pub check: bool,
    /// Tell a CUDA profiler to capture the timed launches only.
    pub mark_for_profiler: bool,
}

/// What `gemmprof gemm --format json` prints.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Answer {
    Ok {
        backend: Backend,
        launches_ns: Vec<f64>,
        relative_error: Option<f64>,
    },
    Incorrect {
        reason: String,
    },
    Unsupported {
        reason: String,
    },
    /// The backend cannot be used on this machine at all.
    Unavailable {
        reason: String,
    },
    Failed {
        reason: String,
    },
}

/// Why there are no times: any answer but `Ok`.
type Refusal = Answer;

fn unsupported(reason: impl Into<String>) -> Refusal {
    Answer::Unsupported {
        reason: reason.into(),
    }
}

/// Holds one problem's operands where the backend computes on them. D starts as a copy of C.
trait Engine {
    /// Computes once, and returns D.
    fn result(&mut self) -> Result<Matrix, Refusal>;
    /// Warms up, then returns the time of each launch in nanoseconds.
    fn time(&mut self, settings: &Settings) -> Result<Vec<f64>, Refusal>;
}

/// The library's version, or why the backend cannot be used.
pub fn probe(backend: Backend) -> Result<String, String> {
    match backend {
        Backend::Cpu => Ok("gemm crate".into()),
        Backend::Cublas => cublas::version(),
    }
}

/// The bytes of A, B and C for this seed, column-major, so that another library can be given the same.
pub fn operands(problem: &Problem, seed: u64) -> [Vec<u8>; 3] {
    let Operands { a, b, c } = Operands::random(problem, seed);
    [a, b, c].map(|matrix| matrix.bytes().to_vec())
}

pub fn run(problem: &Problem, settings: &Settings) -> Answer {
    measure(problem, settings).unwrap_or_else(|refusal| refusal)
}

fn measure(problem: &Problem, settings: &Settings) -> Result<Answer, Refusal> {
    check_types(problem, settings.backend)?;
    memory::check_host(problem)?;
    if let Some(threads) = settings.threads {
        let _ = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build_global();
    }
    // Starting CUDA takes as long as filling large matrices, so the two overlap.
    let (operands, gpu) = std::thread::scope(|scope| {
        let filling = scope.spawn(|| Operands::random(problem, settings.seed));
        let gpu = (settings.backend == Backend::Cublas).then(cublas::Gpu::open);
        (filling.join().expect("filling does not panic"), gpu)
    });
    let mut engine: Box<dyn Engine> = match gpu {
        Some(gpu) => Box::new(gpu?.load(problem, &operands)?),
        None => Box::new(cpu::Cpu::new(problem, &operands)),
    };
    let mut relative_error = None;
    if settings.check {
        let error = check::relative_error(problem, &operands, &engine.result()?, settings.seed);
        let tolerance = check::tolerance(problem);
        if error.is_nan() || error > tolerance {
            return Err(Answer::Incorrect {
                reason: format!(
                    "relative error {error:.2e} is above the tolerance of {tolerance:.0e}"
                ),
            });
        }
        relative_error = Some(error);
    }
    Ok(Answer::Ok {
        backend: settings.backend,
        launches_ns: engine.time(settings)?,
        relative_error,
    })
}

fn check_types(problem: &Problem, backend: Backend) -> Result<(), Refusal> {
    use DataType::*;
    let Problem {
        type_a,
        type_b,
        type_c,
        type_d,
        type_acc,
        ..
    } = problem;
    let supported = match (type_a, type_d, type_acc) {
        (Half, Half | Float, Float) | (Float, Float, Float) | (Double, Double, Double) => true,
        (Bf16, Bf16 | Float, Float) | (Tf32, Float, Float) => backend == Backend::Cublas,
        _ => false,
    };
    if supported && type_a == type_b && type_c == type_d {
        return Ok(());
    }
    let (name, inputs) = match backend {
        Backend::Cpu => ("the CPU kernel", "half, float and double"),
        Backend::Cublas => ("the cuBLAS kernel", "half, bf16, tf32, float and double"),
    };
    Err(unsupported(format!(
        "{name} takes {inputs}, not {type_a} x {type_b} + {type_c} into {type_d}, summed in {type_acc}"
    )))
}
