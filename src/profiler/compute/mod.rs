//! Omniperf and rocprof-compute: one tool under two names, whose flags move between versions.

mod installed;
mod selection;

pub(super) use installed::Release;
pub use installed::{MISSING_PACKAGE, NO_ANALYSIS_CURE};

use super::{Flag, Kind, Options, Preset, Profiler, Target, Trace, Yield, counters};
use formats::raw::MAX_REPORT_BYTES;
use installed::Installed;
use model::error::{Error, Result};
use model::record::{Failure, Halt, Status, Step};
use model::text;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};
use system::files;
use system::process::{self, Capture, Job, Outcome};

pub(super) const OMNIPERF: Kind = Kind {
    name: "omniperf",
    cure: "install it with ROCm",
    ..ROCPROF_COMPUTE
};
pub(super) const ROCPROF_COMPUTE: Kind = Kind {
    name: "rocprof-compute",
    honours: &[
        Flag::ProfilerPath,
        Flag::ProfilerArg,
        Flag::Kernel,
        Flag::Dispatch,
        Flag::TraceKernel,
        Flag::TraceHip,
        Flag::TraceKokkos,
        Flag::IterationMultiplexing,
        Flag::RoofOnly,
        Flag::AttachPid,
    ],
    yields: Yield::Dispatches,
    needs_wrapper: true,
    cure: "install ROCm's rocprofiler-compute package (or omniperf)",
    open,
};

/// The GPUs that it supports and whose counters we know under its names. rocprofv3 is the profiler for the rest.
pub(super) const ARCHITECTURES: [&str; 6] =
    ["gfx908", "gfx90a", "gfx940", "gfx941", "gfx942", "gfx950"];
const ROOFLINE: &str = "roofline.csv";
const ROOFLINE_SECTION: &str = "4";

struct Compute {
    name: &'static str,
    installed: Installed,
    options: Options,
    /// By architecture: the values for `-b`.
    blocks: Mutex<HashMap<Option<String>, Vec<String>>>,
    /// By device, once its first profile is done: the measured ceilings, if the tool has a benchmark for it.
    rooflines: Mutex<HashMap<String, Option<String>>>,
}

fn open(kind: &'static Kind, options: &Options) -> Result<Box<dyn Profiler>> {
    let installed = Installed::ask(kind.locate(options)?)?;
    let is_lacking = |word: &String| word.starts_with("--") && !installed.profile_has(word);
    if let Some(flag) = asked_flags(options).into_iter().find(is_lacking) {
        return Err(Error::input(format!(
            "{} {} has no {flag}; leave it out, or use another version",
            kind.name, installed.version
        )));
    }
    if !options.no_vendor_report {
        installed.check_analysis()?;
    }
    Ok(Box::new(Compute {
        name: kind.name,
        installed,
        options: options.clone(),
        blocks: Mutex::default(),
        rooflines: Mutex::default(),
    }))
}

/// The user's flags that not every version has, in the tool's spelling.
fn asked_flags(options: &Options) -> Vec<String> {
    let mut words = Vec::new();
    let switches = [
        ("--roof-only", options.roof_only),
        ("--hip-trace", options.trace.contains(&Trace::Hip)),
        ("--kokkos-trace", options.trace.contains(&Trace::Kokkos)),
    ];
    for (flag, is_on) in switches {
        if is_on {
            words.push(flag.into());
        }
    }
    if let Some(policy) = &options.iteration_multiplexing {
        words.extend(["--iteration-multiplexing".into(), policy.clone()]);
    }
    if let Some(pid) = options.attach_pid {
        words.extend(["--attach-pid".into(), pid.to_string()]);
    }
    if let Some(milliseconds) = options.attach_duration_msec {
        words.extend(["--attach-duration-msec".into(), milliseconds.to_string()]);
    }
    words
}

impl Compute {
    fn rooflines(&self) -> MutexGuard<'_, HashMap<String, Option<String>>> {
        self.rooflines.lock().expect("no holder panics")
    }

    /// Whether only our own metrics are wanted, rather than everything or the roofline.
    fn is_narrow(&self, target: &Target) -> bool {
        target.preset == Preset::Gemm && !self.options.roof_only
    }

    fn blocks(&self, target: &Target) -> Vec<String> {
        let arch = &target.device.arch;
        let mut known = self.blocks.lock().expect("no holder panics");
        let blocks = known.entry(arch.clone());
        blocks
            .or_insert_with(|| self.installed.blocks(arch.as_deref()))
            .clone()
    }

    fn analyze(&self, target: &Target, workload: &Path, selection: &[String]) -> Step<String> {
        let report = target.dir.with_file_name("analysis.txt");
        let workload = files::word(workload);
        let mut job = target.step(text::words([
            &self.installed.program,
            "analyze",
            "-p",
            &workload,
        ]));
        if self.installed.analyze_has("-o") {
            job.argv.extend(["-o".into(), files::word(&report)]);
        } else {
            job.capture = Capture::File(report.clone());
        }
        job.argv.extend(selection.iter().cloned());
        let outcome = process::run(&job)?;
        let written = files::read_text_within(&report, MAX_REPORT_BYTES).unwrap_or_default();
        let _ = std::fs::remove_file(&report);
        let who = format!("{} analyze", self.name);
        outcome.check(&who)?;
        if written.trim().is_empty() {
            let failure = Failure::new(Status::Failed, format!("{who} wrote no report"));
            return Err(failure.with_tail(outcome.tail()).into());
        }
        Ok(written)
    }

    fn workload(&self, target: &Target) -> Result<PathBuf, Failure> {
        let all = files::below(&target.dir)
            .map_err(|error| Failure::new(Status::Failed, error.to_string()))?;
        let found = all.iter().find(|file| file.ends_with("sysinfo.csv"));
        match found.and_then(|file| file.parent()) {
            Some(workload) => Ok(workload.into()),
            None => Err(Failure::new(
                Status::Failed,
                format!("{} left no workload with a sysinfo.csv", self.name),
            )),
        }
    }
}

impl Profiler for Compute {
    fn version(&self) -> Option<String> {
        Some(self.installed.version.clone())
    }

    fn passes(&self, target: &Target) -> Vec<Job> {
        let Self {
            installed, options, ..
        } = self;
        let place = if installed.profile_has("--output-directory") {
            "--output-directory"
        } else {
            "-p"
        };
        let (name, dir) = (files::name(&target.dir), files::word(&target.dir));
        let mut words = text::words([&installed.program, "profile", "-n", &name, place, &dir]);
        let is_first = !self.rooflines().contains_key(&target.device.id);
        let benchmarks = options.roof_only || (is_first && !options.passes_on(&["--no-roof"]));
        if self.is_narrow(target) && !options.passes_on(&["-b", "--block", "--set", "--roof-only"])
        {
            words.push("-b".into());
            words.extend(self.blocks(target));
            if options.explains && installed.release >= Release(3, 2) {
                // The waves' waiting, and the mix of instructions. Earlier releases collect whole blocks anyway.
                words.extend(text::words(["7.2", "10.1"]));
            }
            // From 3.3 a selection without this section skips the benchmark.
            if benchmarks && installed.release >= Release(3, 3) {
                words.push(ROOFLINE_SECTION.into());
            }
        }
        words.extend(installed.filters(target.choice, &options.kernel));
        if benchmarks && installed.profile_has("--device") {
            // Otherwise the benchmark runs on every GPU, other people's too.
            words.extend(text::words(["--device", "0"]));
        }
        if !benchmarks && installed.profile_has("--no-roof") {
            words.push("--no-roof".into());
        }
        // The client may itself be a bash script, as Tensile's is. Only multiplexing needs the library that breaks it.
        if self.breaks_bash()
            && installed.profile_has("--no-native-tool")
            && options.iteration_multiplexing.is_none()
            && options.attach_pid.is_none()
        {
            words.push("--no-native-tool".into());
        }
        words.extend(asked_flags(options));
        words.extend(options.profiler_arg.iter().cloned());
        if options.attach_pid.is_none() {
            words.push("--".into());
        }
        vec![target.wrapped(words)]
    }

    fn prepare(&self, _: &Target) -> Result<()> {
        Ok(())
    }

    fn finish(&self, target: &Target, _: &Outcome) -> Step<()> {
        // Omniperf 1 adds a level named after the profile.
        let nested = target.dir.join(files::name(&target.dir));
        for entry in files::entries(&nested)? {
            files::move_tree(&entry, &target.dir.join(files::name(&entry)))?;
        }
        let _ = std::fs::remove_dir(&nested);
        let roofline = self.workload(target)?.join(ROOFLINE);
        counters::describe_device(target)?;
        let mut known = self.rooflines();
        let first = known.entry(target.device.id.clone());
        match first.or_insert_with(|| files::read_text(&roofline).ok()) {
            Some(ceilings) if !roofline.exists() => Ok(files::write(&roofline, ceilings)?),
            _ => Ok(()),
        }
    }

    fn report(&self, target: &Target, ids: &[u64]) -> Step<Option<String>> {
        if self.options.no_vendor_report {
            return Ok(None);
        }
        let workload = self.workload(target)?;
        let mut sections = Vec::new();
        if self.is_narrow(target) {
            sections = text::words(["-b", "2", "7"]);
        }
        if !ids.is_empty() {
            let first_id = u64::from(self.installed.release >= Release(3, 10));
            let mut selection = sections.clone();
            selection.push("-d".into());
            selection.extend(ids.iter().map(|id| (id + first_id).to_string()));
            match Halt::settle(self.analyze(target, &workload, &selection))? {
                Ok(report) => return Ok(Some(report)),
                Err(failure) if failure.status == Status::TimedOut => return Err(failure.into()),
                Err(_) => {}
            }
        }
        let report = self.analyze(target, &workload, &sections)?;
        Ok(Some(format!(
            "This report averages every dispatch, not only the GEMM's.\n{report}"
        )))
    }

    fn filters_launches(&self) -> bool {
        self.installed.filters_launches()
    }

    fn breaks_bash(&self) -> bool {
        self.installed.release.breaks_bash()
    }
}
