//! The files that a result was measured with, as `--resume` checks them.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Each file's digest by its path, which is relative if it lies in the client's directory. The program and its
/// libraries are not listed, as they count in the fingerprint.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Files {
    /// Those that the command or the suite's `depends` leads to, less the client's own output.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub named: BTreeMap<String, String>,
    /// Those that the client says it has loaded, such as the modules that a Python kernel imports.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub loaded: BTreeMap<String, String>,
}

impl Files {
    pub fn is_empty(&self) -> bool {
        self.named.is_empty() && self.loaded.is_empty()
    }
}
