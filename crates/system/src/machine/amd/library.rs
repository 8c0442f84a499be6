//! Where ROCm's libraries may be.

use crate::files;
use std::path::{Path, PathBuf};

/// The names to try for a library, in order: from `LD_LIBRARY_PATH`, from `dir`, and whatever the system's loader finds.
/// Without its development package, a library is installed only under a name with one of its `majors`.
pub fn rocm_library_paths(name: &str, dir: &Path, majors: &[u32]) -> Vec<PathBuf> {
    let chosen = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let dirs = std::env::split_paths(&chosen).chain([dir.into()]);
    let installed = dirs.flat_map(|dir| files::entries(&dir).unwrap_or_default());
    let mut paths: Vec<_> = installed
        .filter(|path| files::name(path).starts_with(name))
        .collect();
    paths.push(name.into());
    paths.extend(majors.iter().map(|major| format!("{name}.{major}").into()));
    paths
}
