//! The legacy `rocprof --stats`: times and resources, and counters only from `--counters`.

use super::counters::{self, Counters};
use super::{Flag, Kind, Options, Profiler, Target, Yield};
use model::error::Result;
use model::record::Step;
use model::text;
use std::path::PathBuf;
use system::files;
use system::process::Job;

pub(super) const KIND: Kind = Kind {
    name: "rocprof",
    honours: &[
        Flag::ProfilerPath,
        Flag::ProfilerArg,
        Flag::Kernel,
        Flag::Dispatch,
        Flag::Counters,
        Flag::TraceKernel,
    ],
    yields: Yield::Dispatches,
    needs_wrapper: true,
    cure: "install ROCm's rocprofiler package or set ROCPROF_PATH",
    open,
};
const INPUT: &str = "perfmon/input.txt";

struct Rocprof {
    program: String,
    arguments: Vec<String>,
    /// The text of `--counters`.
    input: Option<String>,
}

fn open(kind: &'static Kind, options: &Options) -> Result<Box<dyn Profiler>> {
    Counters::new(options)?;
    let named = std::env::var_os("ROCPROF_PATH")
        .map(|name| system::process::which(&name.to_string_lossy()).unwrap_or(PathBuf::from(name)));
    Ok(Box::new(Rocprof {
        program: kind.locate_at(options.profiler_path.as_deref().or(named.as_deref()))?,
        arguments: options.profiler_arg.clone(),
        input: options
            .counters
            .as_deref()
            .map(files::read_text)
            .transpose()?,
    }))
}

impl Profiler for Rocprof {
    fn version(&self) -> Option<String> {
        super::version_of(&self.program)
    }

    fn passes(&self, target: &Target) -> Vec<Job> {
        let mut words = text::words([&self.program, "--stats", "-o", &target.file("results.csv")]);
        if self.input.is_some() {
            words.extend(["-i".into(), target.file(INPUT)]);
        }
        words.extend(self.arguments.iter().cloned());
        vec![target.wrapped(words)]
    }

    fn prepare(&self, target: &Target) -> Result<()> {
        files::create_dir(&target.dir.join("perfmon"))?;
        if let Some(input) = &self.input {
            files::write(&target.dir.join(INPUT), input)?;
        }
        counters::describe_device(target)
    }

    fn report(&self, target: &Target, _: &[u64]) -> Step<Option<String>> {
        Ok(files::read_text(&target.dir.join("results.stats.csv")).ok())
    }
}
