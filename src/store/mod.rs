//! Run directories: ours, which are written here, and rrperf's.

mod directory;
mod export;
mod foreign;
mod own;

pub use directory::{Directory, Place, check_writable};
pub use export::export_for_rrperf;
pub use own::{latest_run, results};

use crate::error::{Error, Result};
use crate::files;
use crate::record::Run;
use std::path::{Path, PathBuf};

/// How far below a folder runs are looked for.
const MOST_LEVELS: usize = 4;

pub fn is_own(path: &Path) -> bool {
    path.join("plans").is_dir()
        || ["data_00", "data_tensile"]
            .iter()
            .any(|dir| path.join(dir).join(own::RESULT).is_file())
}

fn is_run(path: &Path) -> bool {
    is_own(path) || foreign::is_run(path)
}

pub fn load(path: &Path) -> Result<Run> {
    match () {
        () if is_own(path) => own::load(path),
        () if foreign::is_run(path) => Ok(foreign::load(path)),
        () if !path.is_dir() => Err(Error::in_file(
            path,
            "is not a directory; give the directory of a run",
        )),
        () => Err(Error::in_file(
            path,
            match find_runs(path).last() {
                Some(run) => format!(
                    "is no run, but holds some; give one, such as {}",
                    run.display()
                ),
                None => "holds no results; give a directory that gemmprof or rrperf wrote".into(),
            },
        )),
    }
}

/// `path` if it is a run, else the runs below it.
pub fn find_runs(path: &Path) -> Vec<PathBuf> {
    fn below(path: &Path, levels: usize) -> Vec<PathBuf> {
        match levels {
            _ if is_run(path) => vec![path.into()],
            0 => Vec::new(),
            _ => files::list(path)
                .iter()
                .filter(|entry| entry.is_dir())
                .flat_map(|dir| below(dir, levels - 1))
                .collect(),
        }
    }
    below(path, MOST_LEVELS)
}
