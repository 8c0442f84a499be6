//! Where a run came from.

use super::{Device, Vendor, amd, nvidia};
use crate::files;
use crate::process::{self, secrets};
use serde::{Deserialize, Deserializer, Serialize};
use std::collections::BTreeMap;
use std::path::Path;

const RELEVANT_PREFIXES: [&str; 21] = [
    "AMD_",
    "CUBLAS",
    "CUDA_",
    "GPU_",
    "HIP",
    "HSA_",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "MKL_",
    "NVIDIA_TF32",
    "OMP_",
    "OPENBLAS_",
    "PYTORCH_",
    "RAYON_",
    "ROC",
    "SLURM_ARRAY_TASK_ID",
    "SLURM_JOB_ID",
    "SLURM_JOB_PARTITION",
    "TENSILE",
    "TORCH",
    "TRITON_",
];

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
    /// The commit is that of the checkout around `build_dir`.
    pub fn gather(build_dir: &Path, devices: Vec<Device>) -> Self {
        let system = rustix::system::uname();
        let uses = |vendor| devices.iter().any(|device| device.vendor == vendor);
        let versions = [
            ("gemmprof", Some(crate::VERSION.to_owned())),
            (
                "linux",
                Some(system.release().to_string_lossy().into_owned()),
            ),
            (
                "nvidia_driver",
                uses(Vendor::Nvidia).then(nvidia::driver_version).flatten(),
            ),
            ("rocm", uses(Vendor::Amd).then(amd::rocm_version).flatten()),
        ];
        let (commit, dirty) = git_state(build_dir).unzip();
        Self {
            commit,
            dirty,
            host: Some(
                std::env::var("NODE_NAME")
                    .unwrap_or_else(|_| system.nodename().to_string_lossy().into_owned()),
            ),
            tools: versions
                .into_iter()
                .filter_map(|(tool, version)| Some((tool.to_owned(), version?)))
                .collect(),
            env: recorded_variables(),
            devices,
        }
    }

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

/// The inherited variables that bear on a run.
fn recorded_variables() -> BTreeMap<String, String> {
    let is_recorded = |(name, value): &(String, String)| {
        RELEVANT_PREFIXES
            .iter()
            .any(|prefix| name.starts_with(prefix))
            && !secrets::is_secret(name, value)
    };
    process::inherited().filter(is_recorded).collect()
}

/// The recorded variables whose change makes a result stale. A scheduler gives every job its own number and devices,
/// so those are left out; the device's model is compared instead.
pub fn shaping_variables() -> BTreeMap<String, String> {
    let places_the_job = |name: &str| {
        name.starts_with("SLURM_")
            || name.ends_with("_VISIBLE_DEVICES")
            || name == "GPU_DEVICE_ORDINAL"
    };
    let mut variables = recorded_variables();
    variables.retain(|name, _| !places_the_job(name));
    variables
}

/// What git answers in `dir`, if it succeeds.
pub fn git(dir: &Path, arguments: &[&str]) -> Option<String> {
    process::ask(
        ["git", "--no-optional-locks", "-C", &files::word(dir)]
            .iter()
            .chain(arguments),
    )
}

/// The commit checked out around `dir`, and whether tracked files differ from it.
pub fn git_state(dir: &Path) -> Option<(String, bool)> {
    let commit = git(dir, &["rev-parse", "HEAD"])?;
    Some((
        commit,
        !git(dir, &["status", "--porcelain", "--untracked-files=no"])?.is_empty(),
    ))
}
