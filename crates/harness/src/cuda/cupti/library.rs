//! Finding libcupti, which is seldom on the loader's path.

use crate::Result;
use crate::protocol::Refusal;
use cudarc::cupti::sys;
use libloading::Library;
use std::env;
use std::path::{Path, PathBuf};

/// Came with CUDA 12.6.
const NEWEST_FUNCTION: &std::ffi::CStr = c"cuptiRangeProfilerEnable";

pub fn load() -> Result<()> {
    // SAFETY: this only tries to load the library. cudarc panics if it is used without it.
    let is_loaded = || unsafe { sys::is_culib_present() };
    if !is_loaded() {
        // Once a library is loaded by its path, cudarc finds it by its name.
        for path in candidates() {
            if keep_loaded(&path) {
                break;
            }
        }
    }
    if !is_loaded() {
        return Err(Refusal::unavailable(
            "libcupti is in neither the CUDA toolkit nor a Python environment on PATH; \
             run `pip install nvidia-cuda-cupti`, or put its directory on LD_LIBRARY_PATH",
        ));
    }
    // SAFETY: the function is only looked for.
    if unsafe { sys::culib().get::<unsafe extern "C" fn()>(NEWEST_FUNCTION) }.is_err() {
        return Err(Refusal::unavailable(
            "this libcupti is older than CUDA 12.6; put a newer one on LD_LIBRARY_PATH, or use --profiler ncu",
        ));
    }
    Ok(())
}

fn keep_loaded(cupti: &Path) -> bool {
    // SAFETY: these are NVIDIA's own libraries, which do nothing harmful as they load.
    let keep = |path: PathBuf| unsafe { Library::new(path) }.map(std::mem::forget).is_ok();
    // CUPTI asks for these two by name alone.
    for companion in ["libnvperf_host.so", "libnvperf_target.so"] {
        keep(cupti.with_file_name(companion));
    }
    keep(cupti.into())
}

/// In the toolkit, and then in the wheels that PyTorch depends on.
fn candidates() -> Vec<PathBuf> {
    let listed = |variable| env::split_paths(&env::var_os(variable).unwrap_or_default()).collect();
    let toolkits: [Vec<PathBuf>; 3] = [
        listed("CUDA_HOME"),
        listed("CUDA_PATH"),
        vec!["/usr/local/cuda".into()],
    ];
    let mut programs: Vec<PathBuf> = listed("PATH");
    programs.extend(env::home_dir().map(|home| home.join(".local/bin")));
    let mut found = Vec::new();
    for toolkit in toolkits.iter().flatten() {
        found.extend(under(toolkit, "extras/CUPTI/lib64"));
        found.extend(under(toolkit, "lib64"));
    }
    for packages in &listed("PYTHONPATH") {
        found.extend(under(packages, "nvidia/*/lib"));
    }
    for prefix in programs.iter().filter_map(|dir| dir.parent()) {
        found.extend(under(prefix, "lib/python3*/*-packages/nvidia/*/lib"));
    }
    found
}

fn under(root: &Path, directories: &str) -> Vec<PathBuf> {
    if !root.is_absolute() {
        return Vec::new();
    }
    let root = glob::Pattern::escape(&root.to_string_lossy());
    let matches = glob::glob(&format!("{root}/{directories}/libcupti.so.1[0-9]"));
    matches.expect("the root is escaped").flatten().collect()
}
