//! Environment variables.

use std::collections::BTreeMap;
use std::path::PathBuf;

/// Variables set on top of those inherited.
pub type Env = BTreeMap<String, String>;

/// The variables that every child inherits, less any that are not text.
pub fn inherited() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
}

/// Where ROCm is installed.
pub fn rocm_root() -> PathBuf {
    std::env::var_os("ROCM_PATH").map_or_else(|| "/opt/rocm".into(), PathBuf::from)
}
