//! rocprofv3: one run of the program for each group of counters.

use super::counters::{self, Counters, Layout};
use super::{Flag, Kind, Options, Preset, Profiler, Target, Trace, Yield};
use model::error::Result;
use model::text;
use std::path::Path;
use system::files;
use system::process::Job;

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
    let (input, counters) = match &options.counters {
        Some(path) if is_structured(path) => (Some(full_path(path)), Counters::none()),
        _ => (None, Counters::new(options)?),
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

fn is_structured(path: &Path) -> bool {
    let extension = path.extension().and_then(|end| end.to_str());
    matches!(extension, Some("yaml" | "yml" | "json"))
}

fn full_path(path: &Path) -> String {
    files::word(files::absolute(path))
}

impl Rocprofv3 {
    fn pass(&self, target: &Target, position: usize, counters: Vec<String>) -> Job {
        let options = &self.options;
        let dir = target.file(&counters::pass_name(position));
        // With a fixed prefix, the processes under a script would overwrite one another's files.
        let mut words = text::words([&self.program, "-d", &dir, "-o", "%pid%"]);
        words.extend(text::words(["--kernel-trace", "--output-format", "csv"]));
        if options.raw_json {
            words.push("json".into());
        }
        if position == 0 {
            if options.trace.contains(&Trace::Hip) || target.preset == Preset::Full {
                words.push("--hip-trace".into());
            }
            if options.trace.contains(&Trace::Kokkos) {
                words.push("--kokkos-trace".into());
            }
            words.push("--stats".into());
        }
        let definitions = if options.counters.is_none() && counters::needs_accumulator(&counters) {
            Some(target.file(DEFINITIONS))
        } else {
            options.extra_counters.as_deref().map(full_path)
        };
        let valued = [
            ("-E", definitions),
            ("-i", self.input.clone()),
            ("--kernel-include-regex", target.choice.pattern()),
            ("--kernel-iteration-range", counters::launch_ranges(target)),
        ];
        for (flag, value) in valued {
            if let Some(value) = value {
                words.extend([flag.into(), value]);
            }
        }
        words.extend(options.profiler_arg.iter().cloned());
        if !counters.is_empty() {
            words.push("--pmc".into());
            words.extend(counters);
        }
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
        // `--version` came with the new layout.
        let layout = match &self.version {
            Some(version) if !version.starts_with("0.") => Layout::Rocm7,
            _ => Layout::Rocm6,
        };
        let definition = counters::accumulator_definition(arch, layout);
        files::write(&target.dir.join(DEFINITIONS), definition)
    }

    fn lost_passes(&self, target: &Target) -> Vec<String> {
        self.counters.lost(target)
    }

    fn filters_launches(&self) -> bool {
        true
    }
}
