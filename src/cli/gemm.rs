//! `gemm`, the built-in client.

use super::exit::Exit;
use super::output::{self, formats};
use crate::error::{Error, Result};
use crate::kernel::{self, Answer, Backend, Settings};
use crate::machine::Machine;
use crate::problem::{DataType, Problem, Transpose};
use crate::report::Format;
use crate::{client, files, stats, text};

const MOST_LAUNCHES: i64 = 10_000_000;

/// Run one GEMM on seeded random inputs: check it, warm up, and time each launch
#[derive(clap::Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "Example:\n  gemmprof gemm -m 512 -n 512 -k 512 --type half --trans_B T"
)]
pub struct Gemm {
    /// Rows of D
    #[arg(long = "M", short = 'm', short_alias = 'M', default_value_t = 1024, value_parser = size())]
    m: u64,
    /// Columns of D
    #[arg(long = "N", short = 'n', short_alias = 'N', default_value_t = 1024, value_parser = size())]
    n: u64,
    /// The summed size
    #[arg(long = "K", short = 'k', short_alias = 'K', default_value_t = 1024, value_parser = size())]
    k: u64,
    /// Independent products
    #[arg(long, default_value_t = 1, value_parser = size())]
    batch: u64,
    /// N or T
    #[arg(long = "trans_A", default_value = "N", value_parser = transpose)]
    trans_a: Transpose,
    /// N or T
    #[arg(long = "trans_B", default_value = "N", value_parser = transpose)]
    trans_b: Transpose,
    /// The type of every matrix that is not given its own
    #[arg(long = "type", value_name = "TYPE", default_value = "float", value_parser = data_type)]
    kind: DataType,
    /// The type of A
    #[arg(long = "type_A", value_parser = data_type)]
    type_a: Option<DataType>,
    /// The type of B
    #[arg(long = "type_B", value_parser = data_type)]
    type_b: Option<DataType>,
    /// The type of C
    #[arg(long = "type_C", value_parser = data_type)]
    type_c: Option<DataType>,
    /// The type of D
    #[arg(long = "type_D", value_parser = data_type)]
    type_d: Option<DataType>,
    /// The type of the sums [default: double for double, else float]
    #[arg(long, value_parser = data_type)]
    type_acc: Option<DataType>,
    /// The factor of A times B
    #[arg(long, default_value_t = 1.0)]
    alpha: f64,
    /// The factor of C
    #[arg(long, default_value_t = 0.0)]
    beta: f64,
    /// What computes it [default: cublas if there is an NVIDIA GPU, else cpu]
    #[arg(long, ignore_case = true)]
    backend: Option<Backend>,
    /// Untimed launches [default: the backend chooses]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=MOST_LAUNCHES))]
    warmup: Option<u32>,
    /// Timed launches [default: the backend chooses]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=MOST_LAUNCHES))]
    launches: Option<u32>,
    /// CPU threads [default: all]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=4096))]
    threads: Option<u32>,
    /// Decides the inputs
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Do not compare the answer with a reference
    #[arg(long)]
    no_check: bool,
    /// Tell a CUDA profiler to capture the timed launches only
    #[arg(long)]
    mark: bool,
    /// Afterwards, write the inputs into this directory as A.bin, B.bin and C.bin
    #[arg(long, value_name = "DIR")]
    save_inputs: Option<std::path::PathBuf>,
    /// Only load the backend, and print its version
    #[arg(long)]
    probe: bool,
    /// How the times are printed
    #[arg(long, default_value = "table", value_parser = formats("table json"), ignore_case = true)]
    format: Format,
}

fn size() -> clap::builder::RangedU64ValueParser {
    clap::value_parser!(u64).range(1..)
}

fn transpose(name: &str) -> Result<Transpose, &'static str> {
    Transpose::named(name).ok_or("write N or T")
}

fn data_type(name: &str) -> Result<DataType, String> {
    DataType::known(name).ok_or_else(|| text::suggest(name, DataType::names()))
}

impl Gemm {
    fn problem(&self) -> Problem {
        let input = |own: &Option<DataType>| own.clone().unwrap_or(self.kind.clone());
        // tf32 is a way to multiply floats, not to store them.
        let output = |own: &Option<DataType>| {
            own.clone().unwrap_or(if self.kind == DataType::Tf32 {
                DataType::Float
            } else {
                self.kind.clone()
            })
        };
        let sums = if input(&self.type_a) == DataType::Double {
            DataType::Double
        } else {
            DataType::Float
        };
        Problem {
            batch: self.batch,
            trans_a: self.trans_a,
            trans_b: self.trans_b,
            type_a: input(&self.type_a),
            type_b: input(&self.type_b),
            type_c: output(&self.type_c),
            type_d: output(&self.type_d),
            type_acc: self.type_acc.clone().unwrap_or(sums),
            alpha: Some(self.alpha),
            beta: Some(self.beta),
            ..Problem::new(self.m, self.n, self.k)
        }
    }

    pub fn run(&self) -> Result<Exit> {
        let backend = self
            .backend
            .unwrap_or_else(|| client::choose_backend(&Machine::default()));
        if self.probe {
            return output::print(kernel::probe(backend).map_err(Error::Machine)? + "\n")
                .map(|()| Exit::Success);
        }
        let [warmup, launches, threads] = [self.warmup, self.launches, self.threads]
            .map(|count| count.map(|count| count as usize));
        let settings = Settings {
            backend,
            seed: self.seed,
            warmup,
            launches,
            threads,
            check: !self.no_check,
            mark_for_profiler: self.mark,
        };
        let problem = self.problem();
        let answer = kernel::run(&problem, &settings);
        if self.format == Format::Json {
            output::print(serde_json::to_string(&answer).expect("keys are strings") + "\n")?;
        }
        match answer {
            Answer::Ok { .. } if self.format == Format::Json => {}
            Answer::Ok {
                launches_ns,
                relative_error,
                ..
            } => {
                let time = stats::median(&launches_ns).unwrap_or(f64::NAN);
                let check = relative_error.map_or("not checked".into(), |error| {
                    format!("relative error {error:.1e}")
                });
                let place = if backend == Backend::Cpu {
                    "on the CPU"
                } else {
                    "with cuBLAS"
                };
                let (label, rate) = (problem.label(), text::number(problem.tflops(time)));
                output::print(format!(
                    "{label} {place}: {}, {rate} TFLOP/s (median of {}; {check})\n",
                    text::duration(time),
                    launches_ns.len()
                ))?;
            }
            Answer::Unsupported { reason } => return Err(Error::Input(reason)),
            Answer::Unavailable { reason } => return Err(Error::Machine(reason)),
            Answer::Incorrect { reason } | Answer::Failed { reason } => {
                return Err(Error::Failed(reason));
            }
        }
        if let Some(dir) = &self.save_inputs {
            files::create_dir(dir)?;
            let mut named = ["A.bin", "B.bin", "C.bin"]
                .into_iter()
                .zip(kernel::operands(&problem, self.seed));
            named.try_for_each(|(name, bytes)| files::write(&dir.join(name), bytes))?;
        }
        Ok(Exit::Success)
    }
}
