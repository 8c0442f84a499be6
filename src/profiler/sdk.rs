//! rocprofiler-sdk, which has no launcher: the program loads it through its environment.

use super::counters::{self, Counters};
use super::{Flag, Kind, Options, Preset, Profiler, Target, Trace, Yield};
use crate::error::{Error, Result};
use crate::process::{self, Env, Job};
use crate::{files, text};
use std::ffi::{CString, c_int, c_void};
use std::path::{Path, PathBuf};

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
/// Makes gemmprof the small program that attaches.
pub const ATTACH_ARGUMENT: &str = "--attach-with-rocprofiler-sdk";
const TOOL: &str = "librocprofiler-sdk-tool.so";

struct Sdk {
    tool: PathBuf,
    /// ROCm's `lib`.
    libraries: PathBuf,
    /// rocprof-compute's own counter library.
    native: Option<PathBuf>,
    attacher: String,
    options: Options,
    counters: Counters,
    definitions: Option<String>,
}

fn open(kind: &'static Kind, options: &Options) -> Result<Box<dyn Profiler>> {
    let counters = Counters::new(options)?;
    let definitions = options
        .extra_counters
        .as_deref()
        .map(files::read_text)
        .transpose()?;
    let root = options
        .profiler_path
        .clone()
        .unwrap_or_else(process::rocm_root);
    let places =
        ["", "rocprofiler-sdk", "lib/rocprofiler-sdk"].map(|dir| root.join(dir).join(TOOL));
    let tool = [root.clone()]
        .into_iter()
        .chain(places)
        .find(|file| file.is_file());
    let tool = tool.ok_or_else(|| {
        Error::machine(format!(
            "there is no {TOOL} under {}; {}",
            root.display(),
            kind.cure
        ))
    })?;
    let tool = std::path::absolute(&tool).unwrap_or(tool);
    let libraries = tool.ancestors().nth(2).unwrap_or(&root).to_owned();
    let native = libraries.join("rocprofiler-compute/librocprofiler-compute-tool.so");
    if options.iteration_multiplexing.is_some() && !native.is_file() {
        let cure = "install rocprof-compute 3.5 or later, or leave it out";
        return Err(Error::machine(format!(
            "--iteration_multiplexing needs {}; {cure}",
            native.display()
        )));
    }
    let native = (native.is_file() && options.attach_pid.is_none()).then_some(native);
    let sdk = Sdk {
        tool,
        libraries,
        native,
        attacher: process::own_program()?,
        options: options.clone(),
        counters,
        definitions,
    };
    if options.attach_pid.is_some() && !sdk.attach_library().is_file() {
        return Err(Error::machine(format!(
            "--attach_pid needs {}; install ROCm 7.1 or later",
            sdk.attach_library().display()
        )));
    }
    Ok(Box::new(sdk))
}

impl Sdk {
    fn attach_library(&self) -> PathBuf {
        self.libraries.join("librocprofiler-sdk-rocattach.so")
    }

    fn settings(&self, target: &Target, position: usize, groups: &[Vec<String>]) -> Env {
        let options = &self.options;
        let lines: Vec<_> = groups
            .iter()
            .filter(|group| !group.is_empty())
            .map(|group| format!("pmc: {}", group.join(" ")))
            .collect();
        let on = |is_on: bool| is_on.then(|| "1".to_owned());
        let traces_hip =
            on(position == 0
                && (options.trace.contains(&Trace::Hip) || target.preset == Preset::Full));
        let accumulator = target
            .device
            .arch
            .as_deref()
            .map(|arch| counters::accumulator_definition(arch, false));
        let accumulator = accumulator.filter(|_| {
            options.counters.is_none() && lines.iter().any(|line| line.contains("_ACCUM"))
        });
        let settings = [
            ("ROCP_TOOL_LIBRARIES", Some(files::word(&self.tool))),
            ("ROCPROFILER_LIBRARY_CTOR", on(true)),
            ("ROCPROF_KERNEL_TRACE", on(true)),
            (
                "ROCPROF_COUNTER_COLLECTION",
                Some(u8::from(self.native.is_none() && !lines.is_empty()).to_string()),
            ),
            (
                "ROCPROF_COUNTERS",
                (!lines.is_empty()).then(|| lines.join(", ")),
            ),
            (
                "ROCPROF_EXTRA_COUNTERS_CONTENTS",
                accumulator.or(self.definitions.clone()),
            ),
            (
                "ROCPROF_OUTPUT_FORMAT",
                Some(if options.raw_json { "csv,json" } else { "csv" }.into()),
            ),
            (
                "ROCPROF_OUTPUT_PATH",
                Some(target.file(&counters::pass_name(position))),
            ),
            ("ROCPROF_OUTPUT_FILE_NAME", Some("%pid%".into())),
            (
                "ROCPROF_KERNEL_FILTER_INCLUDE_REGEX",
                target.choice.pattern(),
            ),
            (
                "ROCPROF_KERNEL_FILTER_RANGE",
                counters::launch_ranges(target),
            ),
            ("ROCPROF_HIP_RUNTIME_API_TRACE", traces_hip.clone()),
            ("ROCPROF_HIP_COMPILER_API_TRACE", traces_hip),
            (
                "ROCPROF_ITERATION_MULTIPLEXING",
                options.iteration_multiplexing.clone(),
            ),
            (
                "ROCPROF_ATTACH_PID",
                options.attach_pid.map(|pid| pid.to_string()),
            ),
            (
                "ROCPROF_ATTACH_DURATION",
                options.attach_duration_msec.map(|ms| ms.to_string()),
            ),
        ];
        settings
            .into_iter()
            .filter_map(|(name, value)| Some((name.to_owned(), value?)))
            .collect()
    }

    fn pass(&self, target: &Target, position: usize, groups: &[Vec<String>]) -> Job {
        let mut job = target.job.clone();
        job.env.extend(self.settings(target, position, groups));
        let tools: Vec<_> = [&self.tool]
            .into_iter()
            .chain(&self.native)
            .map(files::word)
            .collect();
        if self.options.attach_pid.is_some() {
            job.argv = text::words([&self.attacher, ATTACH_ARGUMENT]);
            job.env.remove("ROCP_TOOL_LIBRARIES");
            job.env
                .insert("ROCPROF_ATTACH_TOOL_LIBRARY".into(), tools.join(":"));
            job.env.insert(
                "ROCPROF_ATTACH_LIBRARY".into(),
                files::word(self.attach_library()),
            );
            return job;
        }
        let core = Some(self.libraries.join("librocprofiler-sdk.so"))
            .filter(|core| core.is_file())
            .map(files::word);
        let preloads = tools.into_iter().chain(core).collect();
        for (variable, ours) in [
            ("LD_PRELOAD", preloads),
            ("LD_LIBRARY_PATH", vec![files::word(&self.libraries)]),
        ] {
            let theirs = job
                .env
                .get(variable)
                .cloned()
                .or_else(|| std::env::var(variable).ok());
            let all: Vec<_> = theirs
                .into_iter()
                .filter(|list| !list.is_empty())
                .chain(ours)
                .collect();
            job.env.insert(variable.into(), all.join(":"));
        }
        job
    }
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

/// Attaches to the process that the environment names, waits, and detaches, also when asked to stop.
pub fn attach() -> Result<()> {
    let setting = |name: &str| std::env::var(name).unwrap_or_default();
    let library = setting("ROCPROF_ATTACH_LIBRARY");
    let pid: c_int = setting("ROCPROF_ATTACH_PID")
        .parse()
        .map_err(|_| Error::input("ROCPROF_ATTACH_PID is not set"))?;
    let [attach, detach] = ["attach", "detach"].map(|name| entry_point(Path::new(&library), name));
    let (attach, detach) = attach
        .zip(detach)
        .ok_or_else(|| Error::machine(format!("cannot load {library}")))?;
    process::catch_signals();
    let status = attach(pid);
    if status != 0 {
        return Err(Error::Failed(format!(
            "cannot attach to process {pid} (status {status}); start it with ROCP_TOOL_ATTACH=1"
        )));
    }
    process::set_budget(std::time::Duration::from_millis(
        setting("ROCPROF_ATTACH_DURATION").parse().unwrap_or(0),
    ));
    while process::stopped().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    detach(pid);
    Ok(())
}

/// ROCm 7.2 put `rocattach_` before the names.
fn entry_point(library: &Path, name: &str) -> Option<extern "C" fn(c_int) -> c_int> {
    let path = CString::new(files::word(library)).ok()?;
    let names = [format!("rocattach_{name}"), name.to_owned()]
        .map(|name| CString::new(name).expect("no NUL"));
    // SAFETY: the library is the vendor's, is never unloaded, and gives these functions a pid and an int status.
    unsafe {
        let handle = std::ptr::NonNull::new(libc::dlopen(path.as_ptr(), libc::RTLD_NOW))?;
        let found = names
            .iter()
            .map(|name| libc::dlsym(handle.as_ptr(), name.as_ptr()))
            .find(|symbol| !symbol.is_null())?;
        Some(std::mem::transmute::<
            *mut c_void,
            extern "C" fn(c_int) -> c_int,
        >(found))
    }
}
