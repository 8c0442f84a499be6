//! Omniperf and rocprof-compute: one tool under two names, whose flags move between versions.

use super::raw::MAX_REPORT_BYTES;
use super::{Flag, Kind, Options, Preset, Profiler, Target, Trace, Yield};
use crate::error::{Error, Result};
use crate::process::{self, Capture, Job, Outcome};
use crate::record::{Failure, Halt, Status, Step};
use crate::{files, text};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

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

/// The rows of section 2 that need our counters, by the start of their names. Their ids differ by version and GPU.
const ROWS: [&str; 12] = [
    "VALU FLOPs",
    "MFMA FLOPs",
    "MFMA IOPs",
    "VALU Utilization",
    "MFMA Utilization",
    "IPC",
    "Wavefront Occupancy",
    "LDS Bank Conflicts",
    "vL1D Cache Hit Rate",
    "L2 Cache Hit Rate",
    "L2-Fabric Read BW",
    "L2-Fabric Write BW",
];
const ROOFLINE: &str = "roofline.csv";

struct Compute {
    name: &'static str,
    program: String,
    options: Options,
    version: String,
    release: (u32, u32),
    profile_help: String,
    analyze_help: String,
    /// By architecture: the values for `-b`.
    metric_ids: Mutex<HashMap<String, Vec<String>>>,
    /// By device, once its first profile is done: the measured ceilings, if the tool has a benchmark for it.
    rooflines: Mutex<HashMap<String, Option<String>>>,
}

fn open(kind: &'static Kind, options: &Options) -> Result<Box<dyn Profiler>> {
    let program = kind.locate(options)?;
    let said = process::run(&process::question([&program, "--version"]))?;
    let stated = said
        .stdout
        .split_once("ersion")
        .map_or(&*said.stdout, |(_, rest)| rest);
    let Some(version) = super::dotted_number(stated).filter(|_| said.succeeded()) else {
        let cure = "it needs its Python requirements, and before 3.3 the en_US.UTF-8 locale";
        return Err(Error::machine(format!(
            "`{program} --version` {} and gave no version; {cure}\n{}",
            said.end,
            said.tail()
        )));
    };
    let mut parts = version.split('.').map(|part| part.parse().unwrap_or(0));
    let help = |mode| process::ask([program.as_str(), mode, "--help"]).unwrap_or_default();
    let tool = Compute {
        name: kind.name,
        options: options.clone(),
        release: (parts.next().unwrap_or(0), parts.next().unwrap_or(0)),
        profile_help: help("profile"),
        analyze_help: help("analyze"),
        metric_ids: Mutex::default(),
        rooflines: Mutex::default(),
        version,
        program,
    };
    match tool
        .asked_flags()
        .iter()
        .find(|word| word.starts_with("--") && !lists(&tool.profile_help, word))
    {
        Some(flag) => Err(Error::input(format!(
            "{} {} has no {flag}; leave it out, or upgrade",
            kind.name, tool.version
        ))),
        None => Ok(Box::new(tool)),
    }
}

fn lists(help: &str, flag: &str) -> bool {
    help.split(|c: char| c.is_whitespace() || ",[]=".contains(c))
        .any(|word| word == flag)
}

impl Compute {
    fn asked_flags(&self) -> Vec<String> {
        let options = &self.options;
        let switches = [
            ("--roof-only", options.roof_only),
            ("--hip-trace", options.trace.contains(&Trace::Hip)),
            ("--kokkos-trace", options.trace.contains(&Trace::Kokkos)),
        ];
        let valued = [
            (
                "--iteration-multiplexing",
                options.iteration_multiplexing.clone(),
            ),
            (
                "--attach-pid",
                options.attach_pid.map(|pid| pid.to_string()),
            ),
            (
                "--attach-duration-msec",
                options.attach_duration_msec.map(|ms| ms.to_string()),
            ),
        ];
        let mut words = text::words(
            switches
                .into_iter()
                .filter(|(_, on)| *on)
                .map(|(flag, _)| flag),
        );
        words.extend(
            valued
                .into_iter()
                .filter_map(|(flag, value)| Some([flag.into(), value?]))
                .flatten(),
        );
        words
    }

    /// The narrowest selection that this version understands.
    fn blocks(&self, arch: Option<&str>) -> Vec<String> {
        let mut blocks = match (self.release, arch) {
            (release, _) if release < (3, 2) => return text::words(["SQ", "TCP", "TCC"]),
            ((3, 2), _) | (_, None) => text::words(["2"]),
            (_, Some(arch)) => {
                let mut known = self.metric_ids.lock().expect("no holder panics");
                known
                    .entry(arch.into())
                    .or_insert_with(|| self.list_ids(arch).unwrap_or(text::words(["2"])))
                    .clone()
            }
        };
        blocks.extend((arch == Some("gfx950")).then(|| "17.2".into()));
        blocks
    }

    fn list_ids(&self, arch: &str) -> Option<Vec<String>> {
        [&[][..], &["profile"], &["analyze"]]
            .into_iter()
            .find_map(|mode| {
                let listing = process::ask(
                    [&[self.program.as_str()], mode, &["--list-metrics", arch]].concat(),
                )?;
                let rows = listing
                    .lines()
                    .filter_map(|line| line.trim().split_once(char::is_whitespace));
                let wanted = |name: &str| {
                    ROWS.iter().any(|row| {
                        name.trim_start_matches([' ', '\t', '-', '>'])
                            .starts_with(row)
                    })
                };
                let ids = text::words(
                    rows.filter(|(id, name)| id.starts_with("2.1.") && wanted(name))
                        .map(|(id, _)| id),
                );
                // Fewer would mean that the names have changed, and that some of our counters would be left out.
                (ids.len() >= ROWS.len()).then_some(ids)
            })
    }

    fn filters(&self, target: &Target) -> Vec<String> {
        let mut words = Vec::new();
        // Before 3.2 the tool takes substrings, and numbers dispatches across kernels.
        let is_literal = |pattern: &String| {
            pattern
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        if target.choice.pattern().is_some()
            && (self.release >= (3, 2) || self.options.kernel.iter().all(is_literal))
        {
            words.push("-k".into());
            words.extend(self.options.kernel.iter().cloned());
        }
        if self.filters_launches() && !target.choice.launches.is_empty() {
            let renamed = "--kernel-iteration-range";
            words.push(
                if lists(&self.profile_help, renamed) {
                    renamed
                } else {
                    "-d"
                }
                .into(),
            );
            // Before 3.5 launches count from 0, and a range leaves out its end.
            let shift = usize::from(self.release < (3, 5));
            let spell = |(first, last)| {
                if first == last {
                    format!("{}", first - shift)
                } else {
                    format!("{}:{last}", first - shift)
                }
            };
            words.extend(target.choice.ranges().into_iter().map(spell));
        }
        words
    }

    fn analyze(&self, target: &Target, workload: &Path, selection: &[String]) -> Step<String> {
        let report = target.dir.with_file_name("analysis.txt");
        let mut job = target.step(text::words([
            &self.program,
            "analyze",
            "-p",
            &files::word(workload),
        ]));
        if lists(&self.analyze_help, "-o") {
            job.argv.extend(["-o".into(), files::word(&report)]);
        } else {
            job.capture = Capture::File(report.clone());
        }
        job.argv.extend(selection.iter().cloned());
        let outcome = process::run(&job)?;
        let written = files::read_text_within(&report, MAX_REPORT_BYTES)
            .ok()
            .filter(|text| !text.trim().is_empty());
        let _ = std::fs::remove_file(&report);
        let who = format!("{} analyze", self.name);
        Failure::check(&who, &outcome)?;
        Ok(written.ok_or_else(|| {
            Failure::new(Status::Failed, format!("{who} wrote no report")).with_tail(&outcome)
        })?)
    }

    fn workload(&self, target: &Target) -> Result<PathBuf, Failure> {
        let found = files::below(&target.dir)
            .map_err(|error| Failure::new(Status::Failed, error.to_string()))?
            .into_iter()
            .find(|file| file.ends_with("sysinfo.csv"));
        let workload = found.and_then(|file| file.parent().map(Path::to_owned));
        workload.ok_or_else(|| {
            Failure::new(
                Status::Failed,
                format!("{} left no workload with a sysinfo.csv", self.name),
            )
        })
    }
}

impl Profiler for Compute {
    fn version(&self) -> Option<String> {
        Some(self.version.clone())
    }

    fn passes(&self, target: &Target) -> Vec<Job> {
        let place = if lists(&self.profile_help, "--output-directory") {
            "--output-directory"
        } else {
            "-p"
        };
        let mut words = text::words([
            &self.program,
            "profile",
            "-n",
            &files::name(&target.dir),
            place,
            &files::word(&target.dir),
        ]);
        let has_own_selection = self
            .options
            .passes_on(&["-b", "--block", "--set", "--roof-only"]);
        if target.preset == Preset::Gemm && !self.options.roof_only && !has_own_selection {
            words.push("-b".into());
            words.extend(self.blocks(target.device.arch.as_deref()));
            if self.options.explains && self.release >= (3, 2) {
                // The waves' waiting, and the mix of instructions. Earlier releases collect whole blocks anyway.
                words.extend(text::words(["7.2", "10.1"]));
            }
        }
        words.extend(self.filters(target));
        let is_first = !self
            .rooflines
            .lock()
            .expect("no holder panics")
            .contains_key(&target.device.id);
        if is_first || self.options.roof_only {
            // Otherwise the benchmark runs on every GPU, other people's too.
            words.extend(
                lists(&self.profile_help, "--device")
                    .then(|| text::words(["--device", "0"]))
                    .into_iter()
                    .flatten(),
            );
        } else if lists(&self.profile_help, "--no-roof") {
            words.push("--no-roof".into());
        }
        words.extend(self.asked_flags());
        words.extend(self.options.profiler_arg.iter().cloned());
        words.extend(self.options.attach_pid.is_none().then(|| "--".into()));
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
        let mut known = self.rooflines.lock().expect("no holder panics");
        match known
            .entry(target.device.id.clone())
            .or_insert_with(|| files::read_text(&roofline).ok())
        {
            Some(ceilings) if !roofline.exists() => Ok(files::write(&roofline, ceilings)?),
            _ => Ok(()),
        }
    }

    fn report(&self, target: &Target, ids: &[u64]) -> Step<Option<String>> {
        let workload = self.workload(target)?;
        let is_narrow = target.preset == Preset::Gemm && !self.options.roof_only;
        let sections = text::words(["-b", "2", "7"].into_iter().filter(|_| is_narrow));
        if !ids.is_empty() {
            let first = u64::from(self.release >= (3, 10));
            let chosen = ["-d".to_owned()]
                .into_iter()
                .chain(ids.iter().map(|id| (id + first).to_string()));
            let attempt = self.analyze(
                target,
                &workload,
                &sections.iter().cloned().chain(chosen).collect::<Vec<_>>(),
            );
            match Halt::settle(attempt)? {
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
        self.release >= (3, 2)
    }
}
