//! Run directories: ours, which are written here, and rrperf's.

mod directory;
mod export;
mod foreign;
mod own;
mod records;
mod wanted;

pub use directory::{Directory, Place, check_writable};
pub use export::export_for_rrperf;
pub use own::{latest_run, results};
pub use records::Finished;

use model::error::{Error, Result};
use model::record::Run;
use std::path::{Path, PathBuf};
use system::files;

/// How far below a folder runs are looked for.
const MOST_LEVELS: usize = 4;

pub fn is_own(path: &Path) -> bool {
    let has_result = |dir: &&str| path.join(dir).join(records::RESULT).is_file();
    path.join("plans").is_dir() || ["data_00", "data_tensile"].iter().any(has_result)
}

pub fn load(path: &Path) -> Result<Run> {
    if is_own(path) {
        return own::load(path);
    }
    if !path.is_dir() {
        let complaint = "is not a directory; give the directory of a run";
        return Err(Error::in_file(path, complaint));
    }
    if foreign::is_run(path, &files::entries(path)?) {
        return foreign::load(path);
    }
    let complaint = match find_runs(path).last() {
        Some(run) => format!(
            "is no run, but holds some; give one, such as {}",
            run.display()
        ),
        None => "holds no results; give a directory that gemmprof or rrperf wrote".into(),
    };
    Err(Error::in_file(path, complaint))
}

/// `path` if it is a run, else the runs below it. A directory that cannot be listed may be one, so it is among them, and
/// loading it says what is wrong.
pub fn find_runs(path: &Path) -> Vec<PathBuf> {
    runs_below(path, MOST_LEVELS)
}

fn runs_below(path: &Path, levels: usize) -> Vec<PathBuf> {
    if !path.is_dir() {
        return Vec::new();
    }
    if is_own(path) {
        return vec![path.into()];
    }
    let Ok(entries) = files::entries(path) else {
        return vec![path.into()];
    };
    if foreign::is_run(path, &entries) {
        return vec![path.into()];
    }
    match levels {
        0 => Vec::new(),
        _ => entries
            .iter()
            .flat_map(|entry| runs_below(entry, levels - 1))
            .collect(),
    }
}
