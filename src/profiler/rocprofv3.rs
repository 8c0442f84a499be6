//! rocprofv3: one run of the program for each group of counters.

use super::counters::{self, Counters};
use super::{Flag, Kind, Options, Preset, Profiler, Target, Trace, Yield};
use crate::error::Result;
use crate::process::Job;
use crate::{files, text};
use std::path::PathBuf;

pub(super) const KIND: Kind = Kind {
    name: "rocprofv3",
    honours: &[
        Flag::ProfilerPath,
        Flag::ProfilerArg,
        Flag::Kernel,
        Flag::Dispatch,
        Flag::Counters,
        Flag::ExtraCounters,
        Flag::TraceKernel,
        Flag::TraceHip,
        Flag::TraceKokkos,
        Flag::RawJson,
        Flag::RoofOnly,
    ],
    yields: Yield::Dispatches,
    needs_wrapper: false,
    cure: "install ROCm's rocprofiler-sdk package",
    open,
};
const DEFINITIONS: &str = "accumulators.yaml";

struct Rocprofv3 {
    program: String,
    version: Option<String>,
    options: Options,
    counters: Counters,
    /// A `--counters` file in YAML or JSON, whose passes the tool runs itself.
    input: Option<String>,
}

fn open(kind: &'static Kind, options: &Options) -> Result<Box<dyn Profiler>> {
    let is_structured = |path: &&PathBuf| {
        path.extension()
            .is_some_and(|end| end == "yaml" || end == "yml" || end == "json")
    };
    let input = options
        .counters
        .as_ref()
        .filter(is_structured)
        .map(|path| files::word(files::absolute(path)));
    let counters = if input.is_some() {
        Counters::none()
    } else {
        Counters::new(options)?
    };
    let program = kind.locate(options)?;
    Ok(Box::new(Rocprofv3 {
        version: super::version_of(&program),
        program,
        options: options.clone(),
        counters,
        input,
    }))
}

impl Rocprofv3 {
    fn pass(&self, target: &Target, position: usize, counters: Vec<String>) -> Job {
        let Self {
            program, options, ..
        } = self;
        // With a fixed prefix, the processes under a script would overwrite one another's files.
        let mut words = text::words([
            program,
            "-d",
            &target.file(&counters::pass_name(position)),
            "-o",
            "%pid%",
        ]);
        words.extend(text::words(["--kernel-trace", "--output-format", "csv"]));
        let wants = |trace| position == 0 && options.trace.contains(&trace);
        let switches = [
            ("json", options.raw_json),
            (
                "--hip-trace",
                wants(Trace::Hip) || (position == 0 && target.preset == Preset::Full),
            ),
            ("--kokkos-trace", wants(Trace::Kokkos)),
            ("--stats", position == 0),
        ];
        words.extend(
            switches
                .into_iter()
                .filter(|(_, on)| *on)
                .map(|(word, _)| word.to_owned()),
        );
        let accumulates = counters.iter().any(|counter| counter.ends_with("_ACCUM"));
        let own = options
            .extra_counters
            .as_ref()
            .map(|path| files::word(files::absolute(path)));
        let valued = [
            (
                "-E",
                if accumulates && options.counters.is_none() {
                    Some(target.file(DEFINITIONS))
                } else {
                    own
                },
            ),
            ("-i", self.input.clone()),
            ("--kernel-include-regex", target.choice.pattern()),
            ("--kernel-iteration-range", counters::launch_ranges(target)),
        ];
        words.extend(
            valued
                .into_iter()
                .filter_map(|(flag, value)| Some([flag.into(), value?]))
                .flatten(),
        );
        words.extend(options.profiler_arg.iter().cloned());
        words.extend((!counters.is_empty()).then(|| "--pmc".into()));
        words.extend(counters);
        words.push("--".into());
        target.wrapped(words)
    }
}

impl Profiler for Rocprofv3 {
    fn version(&self) -> Option<String> {
        self.version.clone()
    }

    fn passes(&self, target: &Target) -> Vec<Job> {
        let groups = self.counters.passes(target).into_iter().enumerate();
        groups
            .map(|(position, counters)| self.pass(target, position, counters))
            .collect()
    }

    fn prepare(&self, target: &Target) -> Result<()> {
        self.counters.record(target)?;
        let Some(arch) = &target.device.arch else {
            return Ok(());
        };
        let is_old = self
            .version
            .as_ref()
            .is_some_and(|version| version.starts_with("0."));
        files::write(
            &target.dir.join(DEFINITIONS),
            counters::accumulator_definition(arch, is_old),
        )
    }

    fn lost_passes(&self, target: &Target) -> Vec<String> {
        self.counters.lost(target)
    }

    fn filters_launches(&self) -> bool {
        true
    }
}
