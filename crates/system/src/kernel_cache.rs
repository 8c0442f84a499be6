//! Where compiled kernels are kept.

use crate::files;
use model::error::{Error, Result};
use std::path::{Path, PathBuf};

pub const CACHE_VARIABLE: &str = "GEMMPROF_CACHE_DIR";

pub fn root() -> Result<PathBuf> {
    let set = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    if let Some(dir) = set(CACHE_VARIABLE) {
        return Ok(files::absolute(Path::new(&dir)));
    }
    let caches = match (set("XDG_CACHE_HOME"), std::env::home_dir()) {
        (Some(caches), _) => caches.into(),
        (None, Some(home)) => home.join(".cache"),
        (None, None) => {
            return Err(Error::machine(format!(
                "there is no home directory to keep compiled kernels in; set {CACHE_VARIABLE}"
            )));
        }
    };
    Ok(files::absolute(&caches).join("gemmprof"))
}

/// It holds a directory of files for each thing that is compiled. Any of them may be removed at any time, to make room.
pub fn entries() -> Result<PathBuf> {
    Ok(root()?.join("kernels"))
}
