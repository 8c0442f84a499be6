//! `hipblaslt-bench`, which exits 0 whether or not it found a solution or the right answer.

use super::{Client, Kind, Order, Program, Setup, Site, job_in, plain_problem, unsupported};
use crate::abilities::Abilities;
use crate::error::Result;
use crate::machine::{Machine, Vendor};
use crate::problem::{DataType, Problem};
use crate::process::{self, Capture, Job, Outcome};
use crate::record::{Failure, Measurement, Status, Step, Timing};
use crate::suite::Recipe;
use crate::suite::hipblaslt_log::{self, PROGRAM};
use crate::text;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

pub(super) const KIND: Kind = Kind {
    abilities: Abilities::plain("hipblaslt"),
    open,
};

struct Hipblaslt {
    program: String,
    dir: PathBuf,
}

/// In a build of hipBLASLt, or installed.
pub fn find_bench(dir: &Path) -> Option<String> {
    let mut places = ["", "clients/staging", "clients"]
        .into_iter()
        .map(|place| dir.join(place));
    places
        .find_map(|place| process::tool_at(&place, PROGRAM))
        .or_else(|| process::find_tool(PROGRAM))
}

fn open(setup: &Setup, _: &Machine) -> Result<Box<dyn Client>> {
    let dir = setup.dir();
    Ok(Box::new(Hipblaslt {
        program: find_bench(&dir).unwrap_or_else(|| PROGRAM.into()),
        dir,
    }))
}

fn type_name(kind: &DataType) -> Result<&'static str, Failure> {
    Ok(match kind {
        DataType::Double => "f64_r",
        DataType::Float | DataType::Tf32 => "f32_r",
        DataType::Half => "f16_r",
        DataType::Bf16 => "bf16_r",
        DataType::Fp8 => "f8_r",
        DataType::Bf8 => "bf8_r",
        DataType::Int8 => "i8_r",
        DataType::Int32 => "i32_r",
        _ => return Err(unsupported(format!("{PROGRAM} has no type {kind}"))),
    })
}

fn problem_arguments(problem: &Problem) -> Result<Vec<String>, Failure> {
    let compute = if problem.type_a == DataType::Tf32 {
        "xf32_r"
    } else {
        type_name(&problem.type_acc)?
    };
    let options = [
        ("-m", problem.m.to_string()),
        ("-n", problem.n.to_string()),
        ("-k", problem.k.to_string()),
        ("--batch_count", problem.batch.to_string()),
        ("--transA", problem.trans_a.letter().into()),
        ("--transB", problem.trans_b.letter().into()),
        ("--alpha", problem.alpha.unwrap_or(1.0).to_string()),
        ("--beta", problem.beta.unwrap_or(0.0).to_string()),
        ("--a_type", type_name(&problem.type_a)?.into()),
        ("--b_type", type_name(&problem.type_b)?.into()),
        ("--c_type", type_name(&problem.type_c)?.into()),
        ("--d_type", type_name(&problem.type_d)?.into()),
        ("--compute_type", compute.into()),
    ];
    Ok(options
        .into_iter()
        .flat_map(|(flag, value)| [flag.into(), value])
        .collect())
}

/// Each solution's row by column name. The winner, where there are several, is repeated last.
fn rows(stdout: &str) -> Vec<HashMap<&str, &str>> {
    let lines: Vec<_> = stdout
        .lines()
        .filter(|line| !line.trim().is_empty())
        .collect();
    let tables = lines
        .windows(2)
        .filter(|pair| pair[0].contains("hipblaslt-Gflops"));
    tables
        .map(|pair| {
            pair[0]
                .split(',')
                .map(str::trim)
                .zip(pair[1].split(',').map(str::trim))
                .collect()
        })
        .collect()
}

impl Client for Hipblaslt {
    fn vendor(&self) -> Vendor {
        Vendor::Amd
    }

    fn show(&self, order: Order) -> Result<Job, Failure> {
        let item = order.item;
        let mut argv = vec![self.program.clone()];
        match &item.recipe {
            Recipe::Argv(logged) => argv.extend(logged[1..].iter().cloned()),
            _ => argv.extend(problem_arguments(plain_problem(item, PROGRAM)?)?),
        }
        let given = hipblaslt_log::options(argv.iter().chain(&item.args).map(String::as_str));
        let lacks = |flags: &[&str]| flags.iter().all(|flag| !given.contains_key(*flag));
        let count = |name| {
            item.option(name)
                .and_then(|count| count.parse::<u64>().ok())
        };
        let launches = count("numInner")
            .unwrap_or(10)
            .saturating_mul(count("numOuter").unwrap_or(1));
        if lacks(&["i", "iters", "adaptive"]) {
            argv.extend([
                "-i".into(),
                if order.purpose.wants_one_call() {
                    launches.min(3)
                } else {
                    launches
                }
                .to_string(),
            ]);
        }
        if lacks(&["j", "cold_iters", "adaptive"]) {
            argv.extend(["-j".into(), count("numWarmUp").unwrap_or(2).to_string()]);
        }
        argv.extend(lacks(&["use_gpu_timer"]).then(|| "--use_gpu_timer".into()));
        argv.extend((order.purpose.checks() && lacks(&["v", "verify"])).then(|| "-v".into()));
        Ok(Job {
            capture: Capture::All,
            ..job_in(&self.dir, argv, item)
        })
    }

    fn program(&self) -> &dyn Program {
        self
    }
}

impl Program for Hipblaslt {
    fn command(&self, order: Order, _: &Site) -> Result<Job, Failure> {
        self.show(order)
    }

    fn judge(&self, _: Order, outcome: &Outcome) -> Step<()> {
        let rows = rows(&outcome.stdout);
        let said = format!("{}\n{}", outcome.stdout_tail, outcome.stderr_tail).to_lowercase();
        let none_fits = ["is supported 0 ", "no solution found", "no valid solution"]
            .iter()
            .any(|sign| said.contains(sign));
        if rows.is_empty() && none_fits && matches!(outcome.end, process::End::Exited(0 | 1)) {
            return Err(unsupported("hipBLASLt has no solution for this problem")
                .with_tail(outcome)
                .into());
        }
        let is_nan = |cell: &&str| cell.ends_with("nan") || cell.ends_with("inf");
        if rows.iter().any(|row| {
            row.values().any(|cell| *cell == "failed") || row.get("norm_error").is_some_and(is_nan)
        }) {
            return Err(
                Failure::new(Status::Incorrect, "hipBLASLt's answer failed its check")
                    .with_tail(outcome)
                    .into(),
            );
        }
        Ok(Failure::check(PROGRAM, outcome)?)
    }

    fn read(
        &self,
        order: Order,
        _: &Site,
        outcome: &Outcome,
        _: &[Measurement],
    ) -> Step<Vec<Measurement>> {
        let item = order.item;
        let invalid = |message: &str| {
            Failure::new(Status::Invalid, format!("{PROGRAM} {message}")).with_tail(outcome)
        };
        let mut rows = rows(&outcome.stdout);
        let microseconds = |row: &HashMap<&str, &str>| row.get("us")?.parse::<f64>().ok();
        if !outcome.stdout.contains("Winner:") {
            rows.sort_by(|a, b| {
                microseconds(b)
                    .unwrap_or(f64::NAN)
                    .total_cmp(&microseconds(a).unwrap_or(f64::NAN))
            });
        }
        let row = rows.last().ok_or_else(|| invalid("printed no result"))?;
        let time = microseconds(row).ok_or_else(|| invalid("printed no time"))?;
        let given = hipblaslt_log::options(self.show(order)?.argv.iter().map(String::as_str));
        let timing = Timing::new(
            "gpu_events",
            Some(given.get("initialization").map_or("hpl", String::as_str)),
        );
        let printed = || {
            outcome
                .stdout
                .lines()
                .rev()
                .find_map(|line| Some(line.split_once("--kernel name:")?.1.trim()))
        };
        Ok(vec![Measurement {
            checked: row.contains_key("norm_error"),
            kernels: text::words(row.get("kernel_name").copied().or_else(printed)),
            ..Measurement::timed(item.subject.clone(), timing, &[time * 1e3])?
        }])
    }

    fn cure(&self) -> &'static str {
        "install hipBLASLt's clients, or give their directory with --build_dir"
    }
}
