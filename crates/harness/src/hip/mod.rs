//! What is particular to an AMD GPU. HIP's runtime is loaded at run time.

mod rtc;
#[cfg(test)]
mod tests;

use super::device::{Device, Work};
use super::gpu::driver::{self, Dialect, Status, driver, function};
use super::gpu::{self, Gpu, GpuPlatform};
use super::protocol::Refusal;
use super::{Result, loaded};
use libloading::Library;
use model::environment;
use model::metrics::{CALL_BEGINS, CALL_ENDS};
use std::ffi::c_int;
use std::path::PathBuf;

type CountDevices = unsafe extern "C" fn(*mut c_int) -> Status;
type GetAttribute = unsafe extern "C" fn(*mut c_int, c_int, c_int) -> Status;

/// `hipDeviceAttributeMultiprocessorCount`, from ROCm 5 on.
const UNITS_ATTRIBUTE: c_int = 63;
/// HIP states only the L2's size, not that of the Infinity Cache behind it, so the largest of those is assumed.
const LARGEST_CACHE: usize = 256 << 20;
/// Every GPU has many more bytes of memory than this for each byte of cache, which bounds the cache of a small one.
const MEMORY_PER_CACHE: usize = 64;

struct Hip;

/// The first GPU that the process can see.
pub fn open() -> Result<Gpu> {
    let Some(library) = load("libamdhip64.so", environment::rocm_root().join("lib")) else {
        return Err(Refusal::unavailable(
            "libamdhip64 cannot be loaded; install ROCm, set ROCM_PATH, or use --backend cpu",
        ));
    };
    let library = driver::install(Dialect::Hip, library)?.library();
    let start = || {
        // Counting is the call that says plainly when there is no device.
        // SAFETY: a test holds this signature against HIP's headers.
        unsafe { function::<CountDevices>(library, "hipGetDeviceCount")?(&mut 0) }.check()?;
        Gpu::start(Box::new(Hip))
    };
    start().map_err(|cause| {
        Refusal::unavailable(format!("the GPU cannot be used: {cause}; check rocminfo"))
    })
}

/// Prefers the copy that the kernel has loaded: PyTorch brings its own, and two runtimes cannot share a stream.
fn load(name: &str, dir: PathBuf) -> Option<Library> {
    let installed = loaded::files_in(&dir);
    let is_it = |path: &PathBuf| loaded::is_named(path, name);
    let mut candidates: Vec<PathBuf> = loaded::libraries().into_iter().filter(is_it).collect();
    candidates.push(name.into());
    candidates.extend(installed.into_iter().filter(is_it));
    // Without its development package, a library is installed only under its versioned name.
    candidates.extend([7, 6, 5].map(|major| format!("{name}.{major}").into()));
    // SAFETY: loading ROCm's libraries runs no code that could harm this process.
    candidates
        .iter()
        .find_map(|path| unsafe { Library::new(path) }.ok())
}

impl GpuPlatform for Hip {
    fn units(&self) -> Result<u32> {
        let mut units = 0;
        // SAFETY: a test holds this signature against HIP's headers.
        unsafe {
            let get = function::<GetAttribute>(driver().library(), "hipDeviceGetAttribute")?;
            get(&mut units, UNITS_ATTRIBUTE, 0).check()?;
        }
        Ok(units as u32)
    }

    fn cache_bytes(&self) -> Result<usize> {
        Ok(LARGEST_CACHE.min(gpu::memory()?.total / MEMORY_PER_CACHE))
    }

    fn helper_code(&self) -> Result<Vec<u8>> {
        rtc::compile(rtc::HELPERS)
    }

    /// AMD's profilers record every dispatch, so the call is set between two that can be found by their names.
    fn marked(&self, gpu: &Gpu, work: Work) -> Result<()> {
        gpu.launch_marker(CALL_BEGINS)?;
        work()?;
        gpu.settle()?;
        gpu.launch_marker(CALL_ENDS)?;
        gpu.settle()
    }
}
