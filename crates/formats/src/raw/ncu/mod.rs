//! What Nsight Compute writes: CSV or printed text, of any release and in any locale.

mod csv;
mod names;
mod numbers;
mod text;

use super::mixture::{self, Part};
use super::table::Table;
use super::thin::Thinner;
use super::{Keep, Profile, open_all};
use indexmap::{IndexMap, IndexSet};
use model::error::{Mistake, Result};
use model::metrics::{Dispatch, Hardware};
use names::{ATTRIBUTES, CAPABILITY, Counter, DURATION, MODEL};
use numbers::{Notation, Numbers};
use std::path::{Path, PathBuf};

/// The metrics that describe the device. The raw page always has them; the details page, only if asked.
pub fn device_metrics() -> impl Iterator<Item = &'static str> {
    ATTRIBUTES.into_iter().chain([MODEL])
}

/// `None` if none of the files is ncu's.
pub(super) fn read_tables(paths: &[PathBuf], keep: Keep) -> Result<Option<Profile>> {
    let mut tables = open_all(paths)?;
    tables.retain(csv::is_report);
    if tables.iter().any(csv::is_raw_page) {
        // The details page repeats the raw one.
        tables.retain(csv::is_raw_page);
    }
    let mut reports = Vec::new();
    for Table { path, .. } in &tables {
        reports.push((path.as_path(), read_file(path, keep, csv::read)?));
    }
    pooled(reports)
}

/// `None` if none of the files is a printed report.
pub(super) fn read_texts<'a>(
    paths: impl Iterator<Item = &'a PathBuf>,
    keep: Keep,
) -> Result<Option<Profile>> {
    let mut reports = Vec::new();
    for path in paths {
        reports.push((path.as_path(), read_file(path, keep, text::read)?));
    }
    reports.retain(|(_, report)| !report.dispatches.is_empty());
    pooled(reports)
}

fn pooled(reports: Vec<(&Path, Profile)>) -> Result<Option<Profile>> {
    let parts: Vec<_> = reports
        .iter()
        .map(|(path, report)| Part {
            path,
            gpu: report.hardware.clone(),
        })
        .collect();
    mixture::refuse_unlike_gpus(&parts)?;
    let warning = mixture::warning(&parts);
    let sources = parts.iter().map(|part| part.path.to_owned()).collect();
    let mut reports = reports.into_iter().map(|(_, report)| report);
    let Some(mut whole) = reports.next() else {
        return Ok(None);
    };
    for report in reports {
        whole.dispatches.extend(report.dispatches);
        whole.warnings.extend(report.warnings);
    }
    whole.warnings.extend(warning);
    whole.sources = sources;
    Ok(Some(whole))
}

/// Only the whole file tells how its numbers are written, so one with decimal commas is read twice.
fn read_file(
    path: &Path,
    keep: Keep,
    read: fn(&Path, &mut Report) -> Result<()>,
) -> Result<Profile> {
    let mut report = Report::new(Notation::Point, keep);
    read(path, &mut report)?;
    let notation = report
        .numbers
        .notation()
        .map_err(|mistake| mistake.in_file(path))?;
    if notation != Notation::Point {
        report = Report::new(notation, keep);
        read(path, &mut report)?;
    }
    Ok(report.finish())
}

/// The launches of one file, as they are read.
#[derive(Default)]
struct Report {
    launches: IndexMap<u64, Dispatch>,
    thinner: Thinner,
    numbers: Numbers,
    model: Option<String>,
    capability: Option<f64>,
    /// The kernels of launches whose time ncu marks as an error.
    failed: IndexSet<String>,
    has_metrics: bool,
    /// Tables come before the first heading, as in a report that was copied from a terminal.
    starts_within_a_launch: bool,
}

/// What names a launch, or in a summary, all the launches of one kernel and size. The parts are as ncu wrote them.
#[derive(Default)]
struct Heading<'a> {
    kernel: &'a str,
    grid: &'a str,
    block: &'a str,
    capability: &'a str,
    invocations: &'a str,
}

impl Report {
    fn new(notation: Notation, keep: Keep) -> Self {
        Self {
            thinner: Thinner::new(keep),
            numbers: Numbers::new(notation),
            ..Self::default()
        }
    }

    /// Does nothing for a launch that has been begun.
    fn begin(&mut self, id: u64, heading: &Heading) {
        if self.launches.contains_key(&id) {
            return;
        }
        self.thinner
            .relieve(&mut self.launches, |dispatch| dispatch);
        let facts = [
            ("launch__grid_size", numbers::product(heading.grid)),
            ("launch__block_size", numbers::product(heading.block)),
            (Dispatch::CALLS, numbers::product(heading.invocations)),
        ];
        let counters = facts
            .into_iter()
            .filter_map(|(name, value)| Some((name.into(), value?)));
        let dispatch = Dispatch {
            id,
            kernel: heading.kernel.into(),
            counters: counters.collect(),
        };
        self.launches.insert(id, dispatch);
        self.capability = heading
            .capability
            .replace(',', ".")
            .parse()
            .ok()
            .or(self.capability);
    }

    fn note(&mut self, id: u64, counter: &Counter, cell: &str, line: usize) -> Result<(), Mistake> {
        let Some(launch) = self.launches.get_mut(&id) else {
            return Ok(());
        };
        self.has_metrics = true;
        if numbers::is_absent(cell) {
            if counter.name == DURATION && cell.contains("nan") {
                self.failed.insert(launch.kernel.clone());
            }
            return Ok(());
        }
        // A summary's mean of whole numbers need not be whole.
        let is_whole = counter.is_whole && !launch.counters.contains_key(Dispatch::CALLS);
        let Some(value) = self.numbers.read(cell, is_whole, line) else {
            let (label, cell) = (&counter.label, model::text::clip(cell, 40));
            let flaw = format!(
                "{label} is `{cell}`, which is no number; export the report from ncu again"
            );
            return Err(Mistake::new(line, flaw));
        };
        launch
            .counters
            .insert(counter.name.clone(), value * counter.scale);
        Ok(())
    }

    fn name_device(&mut self, cell: &str) {
        if !numbers::is_absent(cell) {
            self.model = Some(cell.into());
        }
    }

    fn finish(mut self) -> Profile {
        if !self.has_metrics {
            return Profile::default();
        }
        let dispatches = self.thinner.finish(&mut self.launches, |dispatch| dispatch);
        let attribute = |name: &str| {
            let mut launches = dispatches.iter();
            launches.find_map(|dispatch| dispatch.counters.get(name).copied())
        };
        let [units, clock_khz, memory_khz, bus_bits] = ATTRIBUTES.map(attribute);
        let arch = match (self.capability, CAPABILITY.map(attribute)) {
            (Some(capability), _) => format!("sm_{:.0}", capability * 10.0),
            (None, [Some(major), Some(minor)]) => format!("sm_{major:.0}{minor:.0}"),
            _ => Hardware::ANY_NVIDIA.into(),
        };
        let hardware = Hardware {
            model: self.model,
            arch: Some(arch),
            units,
            clock_mhz: clock_khz.map(|khz| khz / 1e3),
            // Two transfers a clock, eight bits a byte.
            bandwidth_gbps: memory_khz
                .zip(bus_bits)
                .map(|(khz, bits)| 2.0 * khz * bits / 8e6),
            ..Hardware::default()
        };
        let warn = |kernel: &String| {
            let kernel = model::text::clip(kernel, 60);
            format!("a launch of {kernel} failed under ncu, and so has no time")
        };
        let mut warnings: Vec<_> = self.failed.iter().map(warn).collect();
        if self.starts_within_a_launch {
            warnings.push("the report's first launch is left out, since the line that names its kernel is missing".into());
        }
        Profile {
            dispatches,
            hardware,
            warnings,
            ..Profile::default()
        }
    }
}
