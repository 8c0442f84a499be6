//! Where a run came from.

use crate::device::Device;
use crate::secrets;
use serde::{Deserialize, Deserializer, Serialize};
use std::collections::BTreeMap;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Provenance {
    pub commit: Option<String>,
    /// Whether tracked files differed from the commit.
    pub dirty: Option<bool>,
    pub host: Option<String>,
    pub devices: Vec<Device>,
    /// Versions, by tool.
    pub tools: BTreeMap<String, String>,
    #[serde(deserialize_with = "without_secrets")]
    pub env: BTreeMap<String, String>,
}

impl Provenance {
    pub fn short_commit(&self) -> Option<&str> {
        self.commit
            .as_deref()
            .map(|commit| commit.get(..8).unwrap_or(commit))
    }
}

/// Version 0.1 stored the secrets among a side's variables, which must not go on into new reports.
fn without_secrets<'de, D: Deserializer<'de>>(
    stored: D,
) -> Result<BTreeMap<String, String>, D::Error> {
    let mut variables = BTreeMap::<String, String>::deserialize(stored)?;
    let mut secrets = secrets::Table::new();
    for (name, value) in &mut variables {
        secrets.conceal_variable(name, value);
    }
    Ok(variables)
}
