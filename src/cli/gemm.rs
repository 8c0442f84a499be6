//! `gemm`, which measures one problem on the built-in client or on a kernel file.

use super::exit::Exit;
use super::output::{self, formats};
use crate::client;
use crate::kernel_file::Build;
use harness::protocol::{Checked, KernelSource, Load, Refusal, RefusalKind, Timed};
use harness::{Answer, Harness, Platform, worker};
use model::error::{Error, Result};
use model::kernel_name::KernelFile;
use model::problem::{Activation, DataType, Problem, Scale, Transpose};
use model::timing::Mode;
use model::{stats, text};
use report::Format;
use std::path::{Path, PathBuf};
use std::time::Duration;
use system::files;
use system::machine::Machine;

const MOST_LAUNCHES: i64 = 10_000_000;
const COMPILE_TIMEOUT: Duration = Duration::from_secs(4 * 3600);

/// Run one GEMM on seeded random inputs: check it, time it, and check it again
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
    /// The type of the sums [default: double for double, int32 for int8, else float]
    #[arg(long, value_parser = data_type)]
    type_acc: Option<DataType>,
    /// The factor of A times B
    #[arg(long, default_value_t = 1.0)]
    alpha: f64,
    /// The factor of C
    #[arg(long, default_value_t = 0.0)]
    beta: f64,
    /// What A is multiplied by: one factor (tensor), or one for each row (row)
    #[arg(long = "scale_A", value_name = "SCALE", value_parser = scale)]
    scale_a: Option<Scale>,
    /// What B is multiplied by: one factor (tensor), or one for each column (row)
    #[arg(long = "scale_B", value_name = "SCALE", value_parser = scale)]
    scale_b: Option<Scale>,
    /// Add a vector of this type to every column
    #[arg(long, value_name = "TYPE", value_parser = data_type)]
    bias: Option<DataType>,
    /// relu or gelu, applied last
    #[arg(long, value_parser = activation)]
    activation: Option<Activation>,
    /// The leading dimension of A [default: its rows]
    #[arg(long, value_name = "N", value_parser = size())]
    lda: Option<u64>,
    /// That of B
    #[arg(long, value_name = "N", value_parser = size())]
    ldb: Option<u64>,
    /// That of C
    #[arg(long, value_name = "N", value_parser = size())]
    ldc: Option<u64>,
    /// That of D
    #[arg(long, value_name = "N", value_parser = size())]
    ldd: Option<u64>,
    /// Measure this kernel file in place of the built-in client
    #[arg(long, value_name = "FILE[::FUNCTION]", value_parser = kernel_file, conflicts_with = "probe")]
    kernel_file: Option<KernelFile>,
    /// One more word for the kernel file's compiler; repeatable
    #[arg(
        long,
        value_name = "WORD",
        requires = "kernel_file",
        allow_hyphen_values = true
    )]
    compile_arg: Vec<String>,
    /// The interpreter of a .py kernel file [default: python3]
    #[arg(long, value_name = "PATH", requires = "kernel_file")]
    python: Option<PathBuf>,
    /// Where it runs [default: a GPU, if there is one that the kernel can use, else cpu]
    #[arg(long, ignore_case = true)]
    backend: Option<Platform>,
    /// What a call's time means [default: cold on a GPU, warm on the CPU]
    #[arg(long, value_name = "MODE", ignore_case = true)]
    timing: Option<Mode>,
    /// Untimed launches [default: chosen by time]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=MOST_LAUNCHES))]
    warmup: Option<u32>,
    /// Timed launches [default: chosen by time]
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
    /// Allow this many times the error that the types explain
    #[arg(long, value_name = "FACTOR", value_parser = tolerance)]
    tolerance: Option<f64>,
    /// Afterwards, write the inputs into this directory as A.bin, B.bin and C.bin
    #[arg(long, value_name = "DIR")]
    save_inputs: Option<PathBuf>,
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

fn scale(name: &str) -> Result<Scale, &'static str> {
    Scale::named(name).ok_or("write tensor or row")
}

fn activation(name: &str) -> Result<Activation, &'static str> {
    name.parse().map_err(|_| "write relu or gelu")
}

fn kernel_file(name: &str) -> Result<KernelFile, &'static str> {
    KernelFile::parse(name).ok_or("name a .c, .cpp, .cu, .hip, .so or .py file")
}

fn tolerance(factor: &str) -> Result<f64, &'static str> {
    match factor.parse::<f64>() {
        Ok(factor) if factor.is_finite() && factor >= 1.0 => Ok(factor),
        _ => Err("write a number of at least 1"),
    }
}

struct Measured {
    timed: Timed,
    checked: Option<Checked>,
}

impl Gemm {
    fn problem(&self) -> Result<Problem> {
        let input = |own: &Option<DataType>| own.clone().unwrap_or(self.kind.clone());
        let usual_output = match &self.kind {
            // tf32 is a way to multiply floats, not to store them.
            DataType::Tf32 => DataType::Float,
            DataType::Int8 => DataType::Int32,
            other => other.clone(),
        };
        let output = |own: &Option<DataType>| own.clone().unwrap_or(usual_output.clone());
        let sums = match input(&self.type_a) {
            DataType::Double => DataType::Double,
            DataType::Int8 => DataType::Int32,
            _ => DataType::Float,
        };
        let mut problem = Problem::new(self.m, self.n, self.k);
        problem.batch = self.batch;
        problem.trans_a = self.trans_a;
        problem.trans_b = self.trans_b;
        problem.type_a = input(&self.type_a);
        problem.type_b = input(&self.type_b);
        problem.type_c = output(&self.type_c);
        problem.type_d = output(&self.type_d);
        problem.type_acc = self.type_acc.clone().unwrap_or(sums);
        problem.alpha = Some(self.alpha);
        problem.beta = Some(self.beta);
        problem.scale_a = self.scale_a;
        problem.scale_b = self.scale_b;
        problem.bias = self.bias.clone();
        problem.activation = self.activation;
        let [lda, ldb, ldc, ldd] = problem.leading_dimensions();
        problem.set_leading_dimensions([
            leading("lda", self.lda, lda)?,
            leading("ldb", self.ldb, ldb)?,
            leading("ldc", self.ldc, ldc)?,
            leading("ldd", self.ldd, ldd)?,
        ]);
        Ok(problem)
    }

    fn source(&self, backend: Platform, machine: &Machine) -> Result<KernelSource> {
        let Some(file) = &self.kernel_file else {
            return Ok(KernelSource::Builtin);
        };
        let dir = files::absolute(Path::new("."));
        let build = Build {
            file: crate::kernel_file::found_in(file, std::slice::from_ref(&dir))?,
            dir,
            compile_args: self.compile_arg.clone(),
            python: self.python.clone(),
            env: Default::default(),
        };
        let device = machine.device(backend.vendor(), 0)?;
        Ok(build.make(&device, COMPILE_TIMEOUT, &output::say)?.source)
    }

    fn measure(
        &self,
        backend: Platform,
        source: &KernelSource,
        problem: &Problem,
    ) -> Result<Measured, Refusal> {
        let mode = self.timing.unwrap_or(backend.default_mode());
        let mut harness = Harness::open(backend, source)?;
        harness.load(Load {
            warmup: self.warmup.map(u64::from),
            launches: self.launches.map(u64::from),
            threads: self.threads.map(|threads| threads as usize),
            tolerance: self.tolerance,
            ..Load::new(problem.clone(), self.seed, mode)
        })?;
        if !self.no_check {
            harness.check()?;
        }
        let timed = harness.time()?;
        let checked = if self.no_check {
            None
        } else {
            Some(harness.check()?)
        };
        Ok(Measured { timed, checked })
    }

    pub fn run(&self) -> Result<Exit> {
        let machine = Machine::default();
        let backend = match &self.kernel_file {
            Some(file) => crate::kernel_file::platform(file.form, self.backend, &machine),
            None => self
                .backend
                .unwrap_or_else(|| client::choose_platform(&machine)),
        };
        if self.probe {
            let library = backend.library().map_err(Error::input)?;
            output::print(library.version().map_err(as_error)? + "\n")?;
            return Ok(Exit::Success);
        }
        let problem = self.problem()?;
        let source = self.source(backend, &machine)?;
        let measured = worker::with_stdout_diverted(|| self.measure(backend, &source, &problem))
            .map_err(|cause| Error::cannot_write("stdout".as_ref(), cause))?;
        if self.format == Format::Json {
            let answer = match &measured {
                Ok(Measured { timed, checked }) => {
                    Answer::measured(backend, timed, checked.as_ref())
                }
                Err(refusal) => Answer::refused(refusal),
            };
            output::print(serde_json::to_string(&answer).expect("keys are strings") + "\n")?;
        }
        let measured = measured.map_err(as_error)?;
        if self.format != Format::Json {
            output::print(sentence(&problem, backend, &source, &measured))?;
        }
        if let Some(dir) = &self.save_inputs {
            save_inputs(dir, &problem, self.seed)?;
        }
        Ok(Exit::Success)
    }
}

fn leading(flag: &str, given: Option<u64>, rows: u64) -> Result<u64> {
    match given {
        Some(length) if length < rows => Err(Error::input(format!(
            "--{flag} is {length}, but that matrix is stored with {rows} rows; give at least that"
        ))),
        _ => Ok(given.unwrap_or(rows)),
    }
}

fn as_error(refusal: Refusal) -> Error {
    match refusal.kind {
        RefusalKind::Unsupported => Error::Input(refusal.reason),
        RefusalKind::Unavailable => Error::Machine(refusal.reason),
        RefusalKind::Incorrect | RefusalKind::Failed => Error::Failed(refusal.reason),
    }
}

fn sentence(
    problem: &Problem,
    backend: Platform,
    source: &KernelSource,
    measured: &Measured,
) -> String {
    let Measured { timed, checked } = measured;
    let time_ns = stats::median(&timed.times_ns).unwrap_or(f64::NAN);
    let mut conditions = timed.mode.to_string();
    if let Some(clock) = timed.clock_mhz {
        conditions += &format!(" at {clock} MHz");
    }
    if let Some(watts) = timed.watts {
        conditions += &format!(" and {watts:.0} W");
    }
    let check = match checked {
        Some(checked) => format!("relative error {:.1e}", checked.relative_error),
        None => "not checked".into(),
    };
    let place = match backend {
        Platform::Cpu => "on the CPU",
        Platform::Cuda if *source == KernelSource::Builtin => "with cuBLAS",
        Platform::Cuda | Platform::Hip => "on the GPU",
    };
    format!(
        "{} {place}: {}, {} TFLOP/s (median of {}; {check}; {conditions})\n",
        problem.label(),
        text::duration(time_ns),
        text::number(problem.tflops(time_ns)),
        timed.times_ns.len()
    )
}

fn save_inputs(dir: &Path, problem: &Problem, seed: u64) -> Result<()> {
    files::create_dir(dir)?;
    let inputs = Harness::timing_inputs(problem, seed).map_err(as_error)?;
    for (name, bytes) in ["A.bin", "B.bin", "C.bin"].into_iter().zip(inputs) {
        files::write(&dir.join(name), bytes)?;
    }
    Ok(())
}
