//! What AMD's profilers leave: which of its files are read, and how their passes become one list of dispatches.

mod agent;
mod csv;
mod join;
mod json;
mod launch;
mod marks;
mod passes;
mod rocpd;
mod sysinfo;
mod workload;

pub use marks::OWN_CALL_FILE;
pub use passes::counter_lines;
pub(super) use rocpd::is_sqlite;
pub use sysinfo::DEVICE_FILE;

use super::mixture::{self, Part};
use super::table::{self, Table};
use super::{Keep, Profile, open_all};
use indexmap::IndexMap;
use model::error::Result;
use model::metrics::{Dispatch, Hardware};
use std::path::{Path, PathBuf};
use system::files;

/// The counter of occupancy, under the name that rocprofiler-sdk gives it.
const RESIDENT_WAVES: &str = "SQ_LEVEL_WAVES_ACCUM";

/// What one file, or all the files of one kind, hold.
#[derive(Default)]
struct Recording {
    dispatches: Vec<Dispatch>,
    /// The GPU that ran them, where the same files say.
    gpu: Option<Hardware>,
    sources: Vec<PathBuf>,
}

/// The files that a path stands for.
struct Files<'a> {
    given: &'a Path,
    all: &'a [PathBuf],
}

/// `all` is every file at or below `path`. `None` if none of them is AMD's.
pub(super) fn read(path: &Path, all: &[PathBuf], keep: Keep) -> Result<Option<Profile>> {
    let workloads = sysinfo::workloads(all)?;
    mixture::refuse_unlike_gpus(&workloads)?;
    if workloads.is_empty() {
        mixture::refuse_unlike_gpus(&sysinfo::processes(all)?)?;
    }
    let Some(recording) = richest(&Files { given: path, all }, keep)? else {
        return Ok(None);
    };
    let beside = if path.is_dir() {
        all.to_vec()
    } else {
        files::entries(files::absolute(path).parent().unwrap_or(path))?
    };
    Ok(Some(Profile {
        dispatches: marks::own_call(recording.dispatches, &beside)?,
        hardware: sysinfo::read(path, &beside, recording.gpu)?,
        passes: passes::planned(&beside),
        sources: recording.sources,
        warnings: Vec::from_iter(mixture::warning(&workloads)),
    }))
}

/// A profiler may write one run in several forms. Those with counters come first, and then those quickest to read.
fn richest(files: &Files, keep: Keep) -> Result<Option<Recording>> {
    let joined = files.tables(|stem| stem == "pmc_perf");
    if !joined.is_empty() {
        let mut recording = Recording::default();
        for path in joined {
            recording
                .dispatches
                .extend(workload::read_joined(path, keep)?);
            recording.sources.push(path.clone());
        }
        return Ok(Some(recording));
    }
    let counter_tables: [fn(&str) -> bool; 3] = [
        |stem| stem.starts_with("results_") && !stem.contains("stats") && !stem.contains("trace"),
        // `rocpd convert` adds `_trace` to the name.
        |stem| {
            stem.trim_end_matches("_trace")
                .ends_with("counter_collection")
        },
        |stem| workload::pass_of_native_counters(stem).is_some(),
    ];
    for is_of_kind in counter_tables {
        if let Some(recording) = read_tables(files.tables(is_of_kind), keep)? {
            return Ok(Some(recording));
        }
    }
    let databases = files.matching(|file| rocpd::is_database(file, file == files.given));
    if !databases.is_empty() {
        return join_passes(databases, |path| rocpd::read(path, keep)).map(Some);
    }
    let documents = files.matching(|file| json::is_results(file, file == files.given));
    if !documents.is_empty() {
        return join_passes(documents, |path| json::read(path, keep)).map(Some);
    }
    let traces = files.tables(|stem| stem.ends_with("kernel_trace"));
    if !traces.is_empty() {
        return read_tables(traces, keep);
    }
    // What a workload holds beside its counters is no substitute for them.
    if !files.tables(|stem| stem == "sysinfo").is_empty() {
        return Ok(None);
    }
    read_tables(
        files.matching(|file| file == files.given || table::stem(file).is_some()),
        keep,
    )
}

/// Reads those that have a row for each launch, or failing that, those with a row of statistics for each kernel.
fn read_tables(paths: Vec<&PathBuf>, keep: Keep) -> Result<Option<Recording>> {
    let (launches, others): (Vec<Table>, Vec<Table>) =
        open_all(paths)?.into_iter().partition(csv::lists_launches);
    if !launches.is_empty() {
        let paths = launches.iter().map(|table| &table.path).collect();
        return join_passes(paths, |path| {
            workload::read_pass(path, keep).map(Recording::from)
        })
        .map(Some);
    }
    let mut recording = Recording::default();
    for table in others.into_iter().filter(csv::lists_kernel_statistics) {
        recording.sources.push(table.path.clone());
        recording.dispatches.extend(csv::statistics(table)?);
    }
    Ok((!recording.dispatches.is_empty()).then_some(recording))
}

/// The files of one pass are its processes.
fn join_passes(
    paths: Vec<&PathBuf>,
    read: impl Fn(&Path) -> Result<Recording>,
) -> Result<Recording> {
    let mut passes: IndexMap<String, Vec<Dispatch>> = IndexMap::new();
    let mut parts = Vec::new();
    for &path in &paths {
        let recording = read(path)?;
        parts.extend(recording.gpu.map(|gpu| Part { path, gpu }));
        let pass = passes.entry(passes::name_of(path)).or_default();
        pass.extend(recording.dispatches);
    }
    mixture::refuse_unlike_gpus(&parts)?;
    Ok(Recording {
        dispatches: join::passes(passes.into_values().collect()),
        gpu: parts.into_iter().next().map(|part| part.gpu),
        sources: paths.into_iter().cloned().collect(),
    })
}

impl<'a> Files<'a> {
    fn matching(&self, is_wanted: impl Fn(&Path) -> bool) -> Vec<&'a PathBuf> {
        self.all.iter().filter(|file| is_wanted(file)).collect()
    }

    /// The CSV files, by their names without extensions.
    fn tables(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<&'a PathBuf> {
        self.matching(|file| table::stem(file).is_some_and(|stem| is_wanted(&stem)))
    }
}

impl From<Vec<Dispatch>> for Recording {
    fn from(dispatches: Vec<Dispatch>) -> Self {
        Self {
            dispatches,
            ..Self::default()
        }
    }
}
