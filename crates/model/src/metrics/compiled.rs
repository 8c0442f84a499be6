//! What compiled code says of a kernel.

use super::Values;
use serde::{Deserialize, Serialize};

/// One kernel, as compiled for one architecture.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CompiledKernel {
    /// Demangled.
    pub name: String,
    pub arch: String,
    pub metrics: Values,
}
