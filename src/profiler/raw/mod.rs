//! Reads what profilers leave on disk, with no GPU and no profiler.

mod amd;
mod ncu;
mod ncu_text;
mod table;

pub use amd::{DEVICE_FILE, counter_lines};
pub use ncu::device_metrics as ncu_device_metrics;

use crate::error::{Error, Result};
use crate::files;
use crate::metrics::{Dispatch, Hardware};
use std::path::{Path, PathBuf};
use table::Table;

/// The most that is read of a report in text.
pub(super) const MAX_REPORT_BYTES: u64 = 256 << 20;
/// Output that is not read, by the end of its name, and how to get some that is.
const UNREAD: [(&str, &str); 2] = [
    (
        ".ncu-rep",
        "is binary; export it with `ncu --import FILE --csv --page raw`",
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
    passes: Vec<amd::Pass>,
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
    let mut profile = if let Some(profile) = amd::read(path, &all)? {
        profile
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
        let wanted =
            "give a rocprof-compute workload, output of rocprofv3 or rocprof, or ncu's CSV or text";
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

fn open_all<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Result<Vec<Table>> {
    paths.into_iter().map(|path| Table::open(path)).collect()
}
