//! Reads what profilers leave on disk, with no GPU and no profiler.

mod amd;
mod join;
mod ncu;
mod ncu_text;
mod system;
mod table;

pub use ncu::device_metrics as ncu_device_metrics;
pub use system::DEVICE_FILE;

use crate::error::{Error, Result};
use crate::files;
use crate::metrics::{Dispatch, Formulas, Hardware};
use std::path::{Path, PathBuf};
use table::Table;

/// The most that is read of a report in text.
pub(super) const MAX_REPORT_BYTES: u64 = 256 << 20;
/// Output that is not read, by the end of its name, and how to get some that is.
const UNREAD: [(&str, &str); 4] = [
    (
        ".ncu-rep",
        "is binary; export it with `ncu --import FILE --csv --page raw`",
    ),
    (
        "_results.db",
        "is a rocpd database; export it with `rocpd convert -i FILE --output-format csv`",
    ),
    (
        "_results.json",
        "is rocprofv3's JSON; profile again with `--output-format csv json`",
    ),
    (
        ".nsys-rep",
        "is a trace with no counters; open it with nsys, or profile with ncu",
    ),
];

#[derive(Default)]
pub struct Profile {
    /// In the order of launch.
    pub dispatches: Vec<Dispatch>,
    pub hardware: Hardware,
    passes: Vec<Pass>,
}

/// A run of the program that was meant to collect these counters.
struct Pass {
    name: String,
    counters: Vec<String>,
}

/// `path` is one file, or a directory that is searched for them.
pub fn read(path: &Path) -> Result<Profile> {
    if !path.exists() {
        return Err(Error::in_file(path, "does not exist"));
    }
    if let Some(error) = refusal(path).filter(|_| path.is_file()) {
        return Err(error);
    }
    let all = files::walk(path);
    let is_csv = |file: &&PathBuf| *file == path || table::stem(file).is_some();
    let tables: Vec<_> = all.iter().filter(is_csv).cloned().collect();
    let mut profile = if let Some(dispatches) = amd::read(&tables)? {
        let beside = if path.is_dir() {
            &all
        } else {
            &files::list(files::absolute(path).parent().unwrap_or(path))
        };
        Profile {
            dispatches,
            hardware: system::read(beside)?,
            passes: passes(beside),
        }
    } else if let Some(profile) = ncu::read(&tables)? {
        profile
    } else {
        let mut texts = all
            .iter()
            .filter(|file| *file == path || files::name(file).ends_with(".txt"));
        texts
            .find_map(|file| ncu_text::read(file).transpose())
            .transpose()?
            .unwrap_or_default()
    };
    if profile.dispatches.is_empty() {
        let wanted = "give a rocprof-compute workload, CSV output of rocprofv3 or rocprof, or ncu's CSV or text";
        let empty = || Error::in_file(path, format!("holds no kernel dispatches; {wanted}"));
        return Err(all
            .iter()
            .find_map(|file| refusal(file))
            .unwrap_or_else(empty));
    }
    profile
        .dispatches
        .iter_mut()
        .for_each(|dispatch| dispatch.kernel = plain_name(&dispatch.kernel).to_owned());
    Ok(profile)
}

fn refusal(file: &Path) -> Option<Error> {
    let (_, cure) = UNREAD
        .iter()
        .find(|(end, _)| files::name(file).ends_with(end))?;
    Some(Error::in_file(file, cure))
}

fn plain_name(kernel: &str) -> &str {
    [" [clone .kd]", " (.kd)", ".kd"]
        .iter()
        .find_map(|suffix| kernel.strip_suffix(suffix))
        .unwrap_or(kernel)
}

/// The counters of each `pmc:` line of a counter file.
pub fn counter_lines(text: &str) -> Vec<Vec<String>> {
    let lines = text.lines().filter_map(|line| {
        line.split('#')
            .next()?
            .trim()
            .strip_prefix("pmc")?
            .trim()
            .strip_prefix(':')
    });
    let names = |line: &str| {
        crate::text::words(line.split([' ', '\t', ',']).filter(|name| !name.is_empty()))
    };
    lines
        .map(names)
        .filter(|counters| !counters.is_empty())
        .collect()
}

fn passes(all: &[PathBuf]) -> Vec<Pass> {
    let mut passes = Vec::new();
    for file in all
        .iter()
        .filter(|file| file.parent().is_some_and(|dir| dir.ends_with("perfmon")))
    {
        let name = files::stem(file);
        for mut counters in counter_lines(&files::read_text(file).unwrap_or_default()) {
            counters.retain(|counter| Formulas::reads(counter));
            counters.extend((name == "SQ_LEVEL_WAVES").then(|| amd::RESIDENT_WAVES.into()));
            passes.push(Pass {
                name: name.clone(),
                counters,
            });
        }
    }
    passes
}

impl Profile {
    /// The planned passes that left nothing for this dispatch. A counter that two passes share proves neither.
    pub fn missing_passes(&self, dispatch: &Dispatch) -> Vec<&str> {
        let is_missing = |pass: &&Pass| {
            let sharing = |counter| {
                self.passes
                    .iter()
                    .filter(|other| other.counters.contains(counter))
                    .count()
            };
            let mut own = pass
                .counters
                .iter()
                .filter(|counter| sharing(counter) == 1)
                .peekable();
            own.peek().is_some() && own.all(|counter| !dispatch.counters.contains_key(counter))
        };
        self.passes
            .iter()
            .filter(is_missing)
            .map(|pass| pass.name.as_str())
            .collect()
    }
}

fn open_all<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Result<Vec<Table>> {
    paths.into_iter().map(|path| Table::open(path)).collect()
}
