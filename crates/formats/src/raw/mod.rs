//! Reads what profilers leave on disk, with no GPU and no profiler.

mod amd;
mod mixture;
mod ncu;
mod profile;
mod refusal;
#[cfg(feature = "samples")]
pub mod samples;
mod table;
mod thin;

pub use amd::{DEVICE_FILE, OWN_CALL_FILE, counter_lines};
pub use ncu::device_metrics as ncu_device_metrics;
pub use profile::Profile;

use model::error::{Error, Result};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use system::files;
use table::open_all;
use thin::Keep;

/// The most that is read of a report in text.
pub const MAX_REPORT_BYTES: u64 = 256 << 20;
/// Held launch by launch, a profile takes several times the memory of its files.
const MOST_BYTES_KEPT_WHOLE: u64 = 48 << 20;
/// A database packs its numbers and holds each name once, so the same launches take this many times as much as text.
const DATABASE_DENSITY: u64 = 4;
const LAUNCHES_KEPT: usize = 100;

/// `path` is one file, or a directory that is searched for them.
pub fn read(path: &Path) -> Result<Profile> {
    read_keeping(path, Keep::All)
}

/// For a path that the user names. Keeps every launch of a small profile; of a large one, each kernel's first, up to at
/// least `last_needed`.
pub fn read_within_memory(path: &Path, last_needed: usize) -> Result<Profile> {
    let all = files::below(path)?;
    let keep = if is_small(&all) {
        Keep::All
    } else {
        Keep::First(last_needed.max(LAUNCHES_KEPT))
    };
    let mut profile = read_keeping(path, keep)?;
    let holds_a_profile = |dir: &Path| read_keeping(dir, Keep::First(1)).is_ok();
    profile
        .warnings
        .extend(mixture::left_out(&all, &profile.sources, holds_a_profile));
    Ok(profile)
}

fn is_small(all: &[PathBuf]) -> bool {
    let stored_size = |file: &PathBuf| file.metadata().map_or(0, |found| found.len());
    let size_as_text = |file: &PathBuf| {
        if amd::is_sqlite(file) {
            return stored_size(file) * DATABASE_DENSITY;
        }
        let Ok(text) = files::open(file) else {
            return 0;
        };
        let mut text = text.take(MOST_BYTES_KEPT_WHOLE + 1);
        // What cannot be read is for its reader to report.
        let _ = io::copy(&mut text, &mut io::sink());
        MOST_BYTES_KEPT_WHOLE + 1 - text.limit()
    };
    let fits = |size: &dyn Fn(&PathBuf) -> u64| {
        let add =
            |sum: u64, file| Some(sum + size(file)).filter(|&sum| sum <= MOST_BYTES_KEPT_WHOLE);
        all.iter().try_fold(0, add).is_some()
    };
    fits(&stored_size) && fits(&size_as_text)
}

fn read_keeping(path: &Path, keep: Keep) -> Result<Profile> {
    if !path.exists() {
        return Err(Error::in_file(path, "does not exist"));
    }
    if path.is_file()
        && let Some(error) = refusal::by_name(path)
    {
        return Err(error);
    }
    let all = files::below(path)?;
    let mut profile = read_any(path, &all, keep)?.unwrap_or_default();
    if profile.dispatches.is_empty() {
        return Err(refusal::of(path, &all));
    }
    for dispatch in &mut profile.dispatches {
        dispatch.kernel.truncate(plain_name(&dispatch.kernel).len());
    }
    Ok(profile)
}

/// A file that was itself given is tried as every kind, whatever its name.
fn read_any(path: &Path, all: &[PathBuf], keep: Keep) -> Result<Option<Profile>> {
    if let Some(profile) = amd::read(path, all, keep)? {
        return Ok(Some(profile));
    }
    let is_table = |file: &&PathBuf| *file == path || table::stem(file).is_some();
    let tables: Vec<_> = all.iter().filter(is_table).cloned().collect();
    if let Some(profile) = ncu::read_tables(&tables, keep)? {
        return Ok(Some(profile));
    }
    let is_text = |file: &&PathBuf| {
        *file == path || files::name(file).trim_end_matches(".gz").ends_with(".txt")
    };
    ncu::read_texts(all.iter().filter(is_text), keep)
}

fn plain_name(kernel: &str) -> &str {
    [" [clone .kd]", " (.kd)", ".kd"]
        .iter()
        .find_map(|suffix| kernel.strip_suffix(suffix))
        .unwrap_or(kernel)
}
