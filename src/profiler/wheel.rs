//! PyTorch's wheels for ROCm bring their own runtime. A profiler of another release then puts two in one process,
//! which aborts or hangs.

use super::{Kind, Options, kinds, rocprofv3};
use regex::regex;
use std::path::{Path, PathBuf};
use system::{files, machine};

/// The package in which AMD's newer wheels have the runtime and its tools.
const SDK: &str = "_rocm_sdk_core";

/// The options that take the wheels' own rocprofv3, if they have one and the user has chosen no other profiler.
pub fn own_profiler(module_path: &[String], asked: &Options) -> Option<Options> {
    let named = asked.profiler.as_deref().and_then(kinds::called);
    let kind = &rocprofv3::KIND;
    let is_chosen =
        asked.profiler_path.is_some() || named.is_some_and(|named| named.name != kind.name);
    if is_chosen
        || !asked
            .demands()
            .iter()
            .all(|flag| kind.honours.contains(flag))
    {
        return None;
    }
    let root = package(module_path, SDK)?;
    let program = kind.locate_at(Some(&root.join("bin"))).ok()?;
    let mut options = asked.clone();
    options.profiler_path = Some(program.into());
    options
        .profiler_arg
        .extend(["--rocm-root".into(), files::word(root)]);
    Some(options)
}

/// A warning, if PyTorch brings a runtime of another release than the profiler's.
pub fn clash(module_path: &[String], kind: &Kind, asked: &Options) -> Option<String> {
    let torch = package(module_path, "torch")?;
    let has_runtime =
        torch.join("lib/libamdhip64.so").exists() || package(module_path, SDK).is_some();
    let described = files::read_text(&torch.join("version.py"))
        .ok()
        .filter(|_| has_runtime)?;
    // As in `hip: Optional[str] = '6.2.41133-dd7f95766'`.
    let hip_release = regex!(r#"(?m)^hip\b[^=\n]*=\s*['"](\d+\.\d+)"#);
    let wheels = &hip_release.captures(&described)?[1];
    let profilers = release_around(&kind.locate(asked).ok()?).or_else(machine::rocm_version)?;
    (!format!("{profilers}.").starts_with(&format!("{wheels}."))).then(|| {
        format!(
            "PyTorch brings HIP {wheels} and {} is of ROCm {profilers}, which may abort or hang in one process; install \
             PyTorch for ROCm {profilers}, or give --profiler_path for ROCm {wheels}",
            kind.name
        )
    })
}

fn package(module_path: &[String], name: &str) -> Option<PathBuf> {
    let mut places = module_path.iter().map(|dir| Path::new(dir).join(name));
    places.find(|place| place.is_dir())
}

fn release_around(program: &str) -> Option<String> {
    let program = std::fs::canonicalize(program).ok()?;
    program.ancestors().find_map(machine::rocm_version_at)
}
