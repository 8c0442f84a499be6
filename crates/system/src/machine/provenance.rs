//! Finds out where a run came from.

use super::{amd, nvidia};
use crate::files;
use crate::process;
use model::device::{Device, Vendor};
use model::record::Provenance;
use model::secrets;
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

/// The commit is that of the checkout around `build_dir`.
pub fn provenance(own_version: &str, build_dir: &Path, devices: Vec<Device>) -> Provenance {
    let system = rustix::system::uname();
    let uses = |vendor| devices.iter().any(|device| device.vendor == vendor);
    let versions = [
        ("gemmprof", Some(own_version.to_owned())),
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
    Provenance {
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

/// The inherited variables that bear on a run.
fn recorded_variables() -> BTreeMap<String, String> {
    let is_recorded = |(name, value): &(String, String)| {
        RELEVANT_PREFIXES
            .iter()
            .any(|prefix| name.starts_with(prefix))
            && !secrets::holds_secret(name, value)
    };
    model::environment::inherited()
        .filter(is_recorded)
        .collect()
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
