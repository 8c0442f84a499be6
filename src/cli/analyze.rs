//! `analyze`.

use super::exit::Exit;
use super::output::{self, formats};
use crate::error::{Error, Result};
use crate::metrics::{Hardware, Metrics, Reading};
use crate::problem::Problem;
use crate::profiler::raw::{self, Profile};
use crate::profiler::{self, Choice, Yield};
use crate::record::Row;
use crate::report::{Analysis, Format, Kernel};
use crate::{files, store};
use rayon::prelude::*;
use std::path::PathBuf;

/// Compute metrics from raw profiler output, with no GPU and no profiler
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  gemmprof analyze workloads/gemm/MI300X_A1 --kernel Cijk --dispatch 4:7"
)]
pub struct Analyze {
    /// A run directory, a rocprof-compute workload, output of rocprofv3 or rocprof, or ncu's CSV or text
    path: PathBuf,
    /// Only the kernels that match; repeatable
    #[arg(long, value_name = "REGEX")]
    kernel: Vec<String>,
    /// Only these launches of each kernel, counted from 1, both ends included; repeatable
    #[arg(long, value_name = "N[:M]", value_delimiter = ',')]
    dispatch: Vec<String>,
    /// The architecture, such as gfx942, for output that does not name it
    #[arg(long)]
    arch: Option<String>,
    /// The number of compute units, for output that does not state it
    #[arg(long, value_name = "N")]
    units: Option<u32>,
    /// How the metrics are printed
    #[arg(long, default_value = "table", value_parser = formats("table json md html csv"), ignore_case = true)]
    format: Format,
}

impl Analyze {
    pub fn run(&self) -> Result<Exit> {
        let choice = Choice::parse(&self.kernel, &self.dispatch)?;
        let analysis = if store::is_own(&self.path) {
            self.of_run(&choice)?
        } else {
            self.of_profile(raw::read(&self.path)?, &choice, None)
        };
        if analysis.kernels.is_empty() {
            let why = if choice.is_default() {
                "holds no profile with metrics; take one with `gemmprof profile`"
            } else {
                "has no dispatch that --kernel and --dispatch accept; leave them out to see what it has"
            };
            return Err(Error::in_file(&self.path, why));
        }
        output::show(&analysis, self.format)?;
        Ok(Exit::Success)
    }

    fn of_profile(&self, profile: Profile, choice: &Choice, problem: Option<&Problem>) -> Analysis {
        let given = Hardware {
            arch: self.arch.clone(),
            units: self.units.map(f64::from),
            ..Hardware::default()
        };
        let (hardware, dispatches) = (given.or(profile.hardware.clone()), &profile.dispatches);
        let accepted = choice.accepted(dispatches, false);
        let call = choice.call(dispatches, accepted.clone()).concat();
        let describe = |(name, positions): (&str, Vec<usize>)| {
            let launches: Vec<_> = positions
                .iter()
                .map(|&position| &dispatches[position])
                .collect();
            let metrics = Metrics::mean(&launches, &hardware);
            let in_call = call
                .iter()
                .any(|&position| dispatches[position].kernel == name);
            // A kernel does the problem's arithmetic only if it is the whole call.
            let problem = problem.filter(|_| in_call && call.len() == 1);
            let reading = Reading::of(&metrics, problem, &hardware);
            let peaks = hardware
                .peaks(problem.map(|problem| &problem.type_a))
                .sources;
            let dispatches = launches.iter().map(|launch| launch.calls()).sum::<f64>() as u64;
            Kernel {
                name: name.into(),
                dir: None,
                dispatches,
                in_call,
                metrics,
                bound: reading.bound,
                reading: Some(reading.text),
                peaks,
            }
        };
        let mut kernels: Vec<_> = profiler::by_kernel(dispatches, accepted)
            .into_iter()
            .map(describe)
            .collect();
        kernels.sort_by_key(|kernel| !kernel.in_call);
        let missing = call
            .first()
            .map(|&position| profile.missing_passes(&dispatches[position]))
            .unwrap_or_default();
        let warnings = missing
            .iter()
            .map(|pass| format!("the counters of pass {pass} are missing"))
            .collect();
        Analysis {
            device: hardware.model.clone().or(hardware.arch.clone()),
            kernels,
            warnings,
        }
    }

    fn of_run(&self, choice: &Choice) -> Result<Analysis> {
        let run = store::load(&self.path)?;
        let items: Vec<&[Row]> = run
            .rows
            .chunk_by(|a, b| a.dir == b.dir)
            .filter(|rows| rows[0].item.profiler.is_some())
            .collect();
        let mut whole = Analysis {
            device: Some(run.device_names().join(", ")),
            kernels: Vec::new(),
            warnings: run.damage.clone(),
        };
        for (dir, part) in items
            .into_par_iter()
            .map(|rows| (rows[0].dir.clone(), self.of_item(rows, choice)))
            .collect::<Vec<_>>()
        {
            whole.warnings.extend(
                part.warnings
                    .iter()
                    .map(|warning| format!("{}: {warning}", dir.as_deref().unwrap_or_default())),
            );
            whole
                .kernels
                .extend(part.kernels.into_iter().map(|kernel| Kernel {
                    dir: dir.clone(),
                    ..kernel
                }));
        }
        Ok(whole)
    }

    fn of_item(&self, rows: &[Row], choice: &Choice) -> Analysis {
        let row = &rows[0];
        let dir = self.path.join(row.dir.as_deref().unwrap_or_default());
        let own = files::list(&dir)
            .into_iter()
            .find(|entry| files::name(entry).starts_with("profile_"));
        let (mut kernels, mut warnings) = (Vec::new(), Vec::new());
        let kind = row.item.profiler.as_deref().and_then(profiler::called);
        let sees_only_a_process = kind.is_some_and(|kind| kind.yields == Yield::Usage);
        match raw::read(&own.unwrap_or(dir)) {
            Ok(mut profile) => {
                profile.hardware = profile.hardware.or(Hardware::from(row.device()));
                return self.of_profile(
                    profile,
                    choice,
                    row.measurement
                        .subject
                        .problem
                        .as_ref()
                        .filter(|_| rows.len() == 1),
                );
            }
            Err(_) if sees_only_a_process && choice.is_default() => {
                kernels.push(Kernel {
                    name: row.name().into(),
                    dispatches: 1,
                    in_call: true,
                    metrics: row.measurement.profile.clone(),
                    ..Kernel::default()
                });
            }
            Err(error) => warnings.push(error.to_string()),
        }
        Analysis {
            device: None,
            kernels,
            warnings,
        }
    }
}
