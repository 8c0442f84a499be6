//! rocprofiler-sdk, which has no launcher: the program loads it through its environment.

mod attach;

pub use attach::{ATTACH_ARGUMENT, attach};

use super::compute::Release;
use super::counters::{self, Counters, Layout};
use super::{Flag, Kind, Options, Preset, Profiler, Target, Trace, Yield};
use model::environment;
use model::environment::Env;
use model::error::{Error, Result};
use model::text;
use std::path::{Path, PathBuf};
use system::files;
use system::process::{self, Job};

pub(super) const KIND: Kind = Kind {
    name: "rocprofiler-sdk",
    honours: &[
        Flag::ProfilerPath,
        Flag::Kernel,
        Flag::Dispatch,
        Flag::Counters,
        Flag::ExtraCounters,
        Flag::TraceKernel,
        Flag::TraceHip,
        Flag::RawJson,
        Flag::IterationMultiplexing,
        Flag::RoofOnly,
        Flag::AttachPid,
    ],
    yields: Yield::Dispatches,
    needs_wrapper: false,
    cure: "install ROCm's rocprofiler-sdk package, or set ROCM_PATH",
    open,
};
const TOOL: &str = "librocprofiler-sdk-tool.so";

struct Sdk {
    tool: PathBuf,
    /// ROCm's `lib`.
    libraries: PathBuf,
    /// rocprof-compute's own counter library, if it is to do the counting.
    native: Option<PathBuf>,
    /// Present under `--attach_pid`.
    attach_library: Option<PathBuf>,
    gemmprof: String,
    options: Options,
    counters: Counters,
    /// The text of `--extra_counters`.
    definitions: Option<String>,
}

fn open(kind: &'static Kind, options: &Options) -> Result<Box<dyn Profiler>> {
    let counters = Counters::new(options)?;
    let definitions = options.extra_counters.as_deref().map(files::read_text);
    let definitions = definitions.transpose()?;
    let root = options
        .profiler_path
        .clone()
        .unwrap_or_else(environment::rocm_root);
    let places =
        ["", "rocprofiler-sdk", "lib/rocprofiler-sdk"].map(|dir| root.join(dir).join(TOOL));
    let Some(tool) = [&root]
        .into_iter()
        .chain(&places)
        .find(|file| file.is_file())
    else {
        let (root, cure) = (root.display(), kind.cure);
        return Err(Error::machine(format!(
            "there is no {TOOL} under {root}; {cure}"
        )));
    };
    let tool = std::path::absolute(tool).unwrap_or(tool.clone());
    let libraries = tool.ancestors().nth(2).unwrap_or(&root).to_owned();
    let attach_library = options
        .attach_pid
        .map(|_| attach::find_library(&tool, &libraries));
    Ok(Box::new(Sdk {
        native: native_library(&libraries, options)?,
        attach_library: attach_library.transpose()?,
        gemmprof: process::own_program()?,
        options: options.clone(),
        tool,
        libraries,
        counters,
        definitions,
    }))
}

/// Multiplexing needs it. Otherwise it is used where it works: not when attaching, and not in a version that aborts bash.
fn native_library(libraries: &Path, options: &Options) -> Result<Option<PathBuf>> {
    let native = libraries.join("rocprofiler-compute/librocprofiler-compute-tool.so");
    if options.iteration_multiplexing.is_some() {
        if !native.is_file() {
            return Err(Error::machine(format!(
                "--iteration_multiplexing needs {}; install rocprof-compute 3.5 or later, or leave it out",
                native.display()
            )));
        }
        return Ok(Some(native));
    }
    let version =
        files::read_text(&libraries.with_file_name("libexec/rocprofiler-compute/VERSION"));
    let breaks_bash = version.is_ok_and(|version| Release::of(&version).breaks_bash());
    Ok((native.is_file() && options.attach_pid.is_none() && !breaks_bash).then_some(native))
}

impl Sdk {
    /// `groups` holds one group of counters, or all of them under multiplexing.
    fn settings(&self, target: &Target, position: usize, groups: &[Vec<String>]) -> Env {
        let options = &self.options;
        let counting = groups.iter().filter(|group| !group.is_empty());
        let lines: Vec<_> = counting
            .map(|group| format!("pmc: {}", group.join(" ")))
            .collect();
        let mut env = Env::new();
        let mut set =
            |name: &str, value: &str| drop(env.insert(format!("ROCPROF_{name}"), value.into()));
        set("KERNEL_TRACE", "1");
        let counts_itself = self.native.is_none() && !lines.is_empty();
        set("COUNTER_COLLECTION", if counts_itself { "1" } else { "0" });
        if !lines.is_empty() {
            set("COUNTERS", &lines.join(", "));
        }
        set(
            "OUTPUT_FORMAT",
            if options.raw_json { "csv,json" } else { "csv" },
        );
        set("OUTPUT_PATH", &target.file(&counters::pass_name(position)));
        set("OUTPUT_FILE_NAME", "%pid%");
        if position == 0 && (options.trace.contains(&Trace::Hip) || target.preset == Preset::Full) {
            set("HIP_RUNTIME_API_TRACE", "1");
            set("HIP_COMPILER_API_TRACE", "1");
        }
        let optional = [
            (
                "EXTRA_COUNTERS_CONTENTS",
                self.definitions_for(target, groups),
            ),
            ("KERNEL_FILTER_INCLUDE_REGEX", target.choice.pattern()),
            ("KERNEL_FILTER_RANGE", counters::launch_ranges(target)),
            (
                "ITERATION_MULTIPLEXING",
                options.iteration_multiplexing.clone(),
            ),
            ("ATTACH_PID", options.attach_pid.map(|pid| pid.to_string())),
            (
                "ATTACH_DURATION",
                options.attach_duration_msec.map(|ms| ms.to_string()),
            ),
        ];
        for (name, value) in optional {
            if let Some(value) = value {
                set(name, &value);
            }
        }
        env.insert("ROCPROFILER_LIBRARY_CTOR".into(), "1".into());
        env
    }

    /// Ours where a pass that we planned needs them, and otherwise the user's.
    fn definitions_for(&self, target: &Target, groups: &[Vec<String>]) -> Option<String> {
        let needs_ours = self.options.counters.is_none()
            && groups
                .iter()
                .any(|group| counters::needs_accumulator(group));
        let layout = match self.version() {
            Some(rocm) if Release::of(&rocm) < Release(7, 0) => Layout::Rocm6,
            _ => Layout::Rocm7,
        };
        match &target.device.arch {
            Some(arch) if needs_ours => Some(counters::accumulator_definition(arch, layout)),
            _ => self.definitions.clone(),
        }
    }

    fn pass(&self, target: &Target, position: usize, groups: &[Vec<String>]) -> Job {
        let mut job = target.job.clone();
        job.env.extend(self.settings(target, position, groups));
        let tool = files::word(&self.tool);
        if let Some(library) = &self.attach_library {
            job.argv = text::words([&self.gemmprof, ATTACH_ARGUMENT]);
            job.env.insert("ROCPROF_ATTACH_TOOL_LIBRARY".into(), tool);
            job.env
                .insert("ROCPROF_ATTACH_LIBRARY".into(), files::word(library));
            return job;
        }
        job.env.insert("ROCP_TOOL_LIBRARIES".into(), tool);
        append(&mut job.env, "LD_PRELOAD", &self.tool);
        if let Some(native) = &self.native {
            append(&mut job.env, "LD_PRELOAD", native);
        }
        let core = self.libraries.join("librocprofiler-sdk.so");
        if core.is_file() {
            append(&mut job.env, "LD_PRELOAD", &core);
        }
        append(&mut job.env, "LD_LIBRARY_PATH", &self.libraries);
        job
    }
}

/// Adds to a list of paths, after those that the job sets or inherits.
fn append(env: &mut Env, variable: &str, path: &Path) {
    let inherited = || std::env::var(variable).unwrap_or_default();
    let list = env.entry(variable.into()).or_insert_with(inherited);
    if !list.is_empty() {
        list.push(':');
    }
    list.push_str(&files::word(path));
}

impl Profiler for Sdk {
    fn version(&self) -> Option<String> {
        super::dotted_number(
            &files::read_text(&self.libraries.with_file_name(".info/version")).ok()?,
        )
    }

    fn passes(&self, target: &Target) -> Vec<Job> {
        let groups = self.counters.passes(target);
        let at_once = if self.options.iteration_multiplexing.is_some() {
            groups.len()
        } else {
            1
        };
        groups
            .chunks(at_once)
            .enumerate()
            .map(|(position, groups)| self.pass(target, position, groups))
            .collect()
    }

    fn prepare(&self, target: &Target) -> Result<()> {
        self.counters.record(target)
    }

    fn lost_passes(&self, target: &Target) -> Vec<String> {
        let mut lost = self.counters.lost(target);
        lost.retain(|name| {
            self.options.iteration_multiplexing.is_none() || *name == counters::pass_name(0)
        });
        lost
    }

    fn filters_launches(&self) -> bool {
        true
    }
}
