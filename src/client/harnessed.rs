//! A client whose kernel runs under gemmprof's own harness: in a worker, or alone as `gemmprof gemm`.

use super::worker::halt_of;
use super::{Client, Order, Preparation, Program, Setup, Site, job_in, unsupported};
use crate::kernel_file::Built;
use formats::suite::Item;
use harness::protocol::{KernelSource, Load, PROTOCOL, Refusal, Request, Timed};
use harness::{Answer, Platform};
use model::device::Vendor;
use model::environment::Env;
use model::error::Result;
use model::problem::{Extra, Problem};
use model::record::{Failure, Measurement, Status, Step, Timing};
use model::text;
use model::timing::Method;
use model::timing::Mode;
use std::path::PathBuf;
use system::process::{self, Capture, Job, Outcome};

/// Every sample has the same inputs, since their values change a GPU's power draw and so its speed.
const SEED: u64 = 1;

/// Where a harnessed client's kernel comes from.
pub trait Provider: Send + Sync {
    fn source(&self, item: &Item) -> Result<KernelSource, Failure>;

    /// As `Client::prepare`.
    fn prepare(&self, _item: &Item, _how: &Preparation) -> Result<()> {
        Ok(())
    }

    /// The user's file that holds the kernel.
    fn file(&self, _item: &Item) -> Option<PathBuf> {
        None
    }

    /// What `prepare` made of that file.
    fn built(&self, _item: &Item) -> Option<Built> {
        None
    }

    /// Variables for its workers, unless the user sets them.
    fn usual_env(&self) -> Env {
        Env::new()
    }

    /// The flags that give `gemmprof gemm` the same kernel.
    fn flags(&self, _item: &Item) -> Vec<String> {
        Vec::new()
    }
}

pub struct Harnessed {
    gemmprof: String,
    dir: PathBuf,
    platform: Platform,
    version: Option<String>,
    provider: Box<dyn Provider>,
}

impl Harnessed {
    pub(super) fn open(
        setup: &Setup,
        platform: Platform,
        version: Option<String>,
        provider: Box<dyn Provider>,
    ) -> Result<Box<dyn Client>> {
        Ok(Box::new(Self {
            gemmprof: process::own_program()?,
            dir: setup.dir(),
            platform,
            version,
            provider,
        }))
    }

    pub fn mode(&self, item: &Item) -> Mode {
        item.timing.unwrap_or(self.platform.default_mode())
    }

    /// Whether short turns give the time that was asked for. A settled clock, a full queue and a suite's own counts
    /// all need a whole sample.
    pub fn takes_turns(&self, item: &Item) -> bool {
        let has_counts = launches(item).is_some() || count(item, "numWarmUp").is_some();
        matches!(self.mode(item), Mode::Cold | Mode::Warm) && !has_counts
    }

    /// A Python kernel is not: it takes seconds to start, and may tune itself differently each time.
    pub fn is_compiled(&self, item: &Item) -> bool {
        !matches!(self.provider.source(item), Ok(KernelSource::Python { .. }))
    }

    /// Whether one worker can serve both items.
    pub fn shares_kernel(&self, a: &Item, b: &Item) -> bool {
        self.provider.source(a).ok() == self.provider.source(b).ok()
    }

    pub(super) fn built(&self, item: &Item) -> Option<Built> {
        self.provider.built(item)
    }

    pub(super) fn worker_job(&self, env: &Env) -> Job {
        let mut all = self.provider.usual_env();
        all.retain(|name, _| std::env::var_os(name).is_none());
        all.extend(env.clone());
        Job {
            argv: text::words([&self.gemmprof, "worker"]),
            dir: Some(self.dir.clone()),
            env: all,
            ..Job::default()
        }
    }

    pub(super) fn opening(&self, item: &Item) -> Result<Request, Failure> {
        Ok(Request::Open {
            protocol: PROTOCOL,
            platform: self.platform,
            kernel: self.provider.source(item)?,
        })
    }

    pub(super) fn loading(&self, item: &Item) -> Result<Request, Failure> {
        Ok(Request::Load(Box::new(Load {
            warmup: count(item, "numWarmUp"),
            launches: launches(item),
            threads: count(item, "threads").map(|threads| threads as usize),
            tolerance: item.tolerance,
            ..Load::new(problem_of(item)?.clone(), SEED, self.mode(item))
        })))
    }
}

fn count(item: &Item, field: &str) -> Option<u64> {
    item.option(field)?.parse().ok()
}

/// rrperf's two counts as one. It makes 10 inner launches unless told otherwise.
fn launches(item: &Item) -> Option<u64> {
    match (count(item, "numOuter"), count(item, "numInner")) {
        (None, None) => None,
        (outer, inner) => Some(outer.unwrap_or(1).saturating_mul(inner.unwrap_or(10))),
    }
}

fn problem_of(item: &Item) -> Result<&Problem, Failure> {
    let Some(problem) = &item.subject.problem else {
        return Err(unsupported("the harness runs only GEMMs"));
    };
    let is_beyond = |extra: &Extra| matches!(extra, Extra::Groups(..) | Extra::Unmodelled { .. });
    match problem.extras().into_iter().find(is_beyond) {
        Some(extra) => Err(unsupported(format!(
            "the harness cannot be asked for `{}`",
            extra.name()
        ))),
        None => Ok(problem),
    }
}

pub(super) fn sample_of(item: &Item, timed: &Timed, checked: bool) -> Result<Measurement, Failure> {
    let source = match timed.method {
        Method::HostClock => "host_clock",
        Method::Graph | Method::HeldEvents | Method::QueuedEvents => "gpu_events",
    };
    let timing = Timing {
        mode: Some(timed.mode),
        method: Some(timed.method),
        ..Timing::new(source, Some("uniform"))
    };
    let mut measurement = Measurement::timed(item.subject.clone(), timing, &timed.times_ns)?;
    measurement.checked = checked;
    measurement.tolerance = item.tolerance;
    let process = &mut measurement.processes[0];
    process.launches = timed.launches as usize;
    process.clock_mhz = timed.clock_mhz;
    process.power_w = timed.watts;
    process.energy_j = timed.joules;
    Ok(measurement)
}

impl Client for Harnessed {
    fn vendor(&self) -> Vendor {
        self.platform.vendor()
    }

    fn prepare(&self, item: &Item, how: &Preparation) -> Result<()> {
        self.provider.prepare(item, how)
    }

    fn show(&self, Order { item, purpose, .. }: Order) -> Result<Job, Failure> {
        let problem = problem_of(item)?;
        let platform = format!("--backend={}", self.platform);
        let mut argv = text::words([&self.gemmprof, "gemm", &platform, "--format=json"]);
        argv.extend(self.provider.flags(item));
        // Without the words in which another tool may have asked for a scale or an epilogue.
        let mut fields = problem.fields();
        let plain = Problem::new(1, 1, 1).fields();
        fields.retain(|name, _| plain.contains_key(name));
        fields.extend(problem.extra_fields());
        let mut add = |flag: &str, value: Option<String>| {
            fields.extend(value.map(|value| (flag.to_owned(), value)))
        };
        add("timing", item.timing.map(|mode| mode.to_string()));
        add("tolerance", item.tolerance.map(|factor| factor.to_string()));
        add(
            "warmup",
            count(item, "numWarmUp").map(|count| count.to_string()),
        );
        add("launches", launches(item).map(|count| count.to_string()));
        add(
            "threads",
            count(item, "threads").map(|count| count.to_string()),
        );
        argv.extend(
            fields
                .iter()
                .map(|(flag, value)| format!("--{flag}={value}")),
        );
        if !purpose.checks() {
            argv.push("--no_check".into());
        }
        Ok(Job {
            capture: Capture::All,
            ..job_in(&self.dir, argv, item)
        })
    }

    fn program(&self) -> &dyn Program {
        self
    }

    fn harness(&self, _: &Item) -> Option<&Harnessed> {
        Some(self)
    }

    fn identity(&self, item: &Item) -> Option<String> {
        let own_dir = format!("{}/", self.dir.display());
        let mut kernel = self.provider.flags(item);
        kernel.extend(self.built(item).map(|built| built.origin));
        let kernel = kernel.join(" ").replace(&own_dir, "");
        let place = match self.platform.library() {
            Ok(library) if kernel.is_empty() => library.to_string(),
            _ => self.platform.to_string(),
        };
        let mode = self.mode(item);
        Some(format!("{place} {mode} {PROTOCOL} {kernel}"))
    }

    fn sources(&self, item: &Item) -> Vec<PathBuf> {
        Vec::from_iter(self.provider.file(item))
    }

    fn version(&self) -> Option<&str> {
        self.version.as_deref()
    }
}

/// A profiler's own lines may surround it.
fn answer(outcome: &Outcome) -> Option<Answer> {
    let mut lines = outcome.stdout.lines().rev();
    lines.find_map(|line| serde_json::from_str(&line[line.find('{')?..]).ok())
}

impl Program for Harnessed {
    fn marks_its_call(&self) -> bool {
        match self.platform {
            Platform::Cpu | Platform::Hip => false,
            Platform::Cuda => true,
        }
    }

    fn command(&self, order: Order, _: &Site) -> Result<Job, Failure> {
        self.show(order)
    }

    fn judge(&self, _: Order, outcome: &Outcome) -> Step<()> {
        let refusal = match answer(outcome) {
            Some(Answer::Incorrect { reason }) => Refusal::incorrect(reason),
            Some(Answer::Unsupported { reason }) => Refusal::unsupported(reason),
            Some(Answer::Failed { reason }) => Refusal::failed(reason),
            Some(Answer::Unavailable { reason }) => Refusal::unavailable(reason),
            Some(Answer::Ok { .. }) | None => return Ok(outcome.check("gemmprof gemm")?),
        };
        Err(halt_of(refusal, &outcome.tail()))
    }

    fn read(
        &self,
        order: Order,
        _: &Site,
        outcome: &Outcome,
        _: &[Measurement],
    ) -> Step<Vec<Measurement>> {
        let Some(Answer::Ok {
            launches_ns,
            relative_error,
            timing,
            method,
            launches,
            operand_sets,
            clock_mhz,
            watts,
            joules,
            ..
        }) = answer(outcome)
        else {
            return Err(Failure::new(Status::Invalid, "gemmprof gemm printed no result").into());
        };
        let timed = Timed {
            times_ns: launches_ns,
            mode: timing,
            method,
            launches,
            operand_sets,
            clock_mhz,
            watts,
            joules,
        };
        Ok(vec![sample_of(
            order.item,
            &timed,
            relative_error.is_some(),
        )?])
    }
}
