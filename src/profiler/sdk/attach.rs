//! Attaching to a running process. The SDK has only a library for that, so gemmprof starts itself again to call it.

use libloading::Library;
use model::error::{Error, Result};
use std::ffi::c_int;
use std::path::{Path, PathBuf};
use std::time::Duration;
use system::process;

/// Makes gemmprof the small program that attaches.
pub const ATTACH_ARGUMENT: &str = "--attach-with-rocprofiler-sdk";
const POLL: Duration = Duration::from_millis(5);

/// Takes a process id, and returns 0 for success.
type EntryPoint = extern "C" fn(c_int) -> c_int;

/// The library, given the SDK's `tool` library and ROCm's `lib`. Early releases of ROCm 7 have it under another name.
pub(super) fn find_library(tool: &Path, libraries: &Path) -> Result<PathBuf> {
    let places = [
        libraries.join("librocprofiler-sdk-rocattach.so"),
        tool.with_file_name("librocprofv3-attach.so"),
    ];
    places
        .iter()
        .find(|file| file.is_file())
        .cloned()
        .ok_or_else(|| {
            Error::machine(format!(
                "--attach_pid needs {}; install ROCm 7.1 or later",
                places[0].display()
            ))
        })
}

/// Attaches to the process that the environment names, waits, and detaches, also when asked to stop.
pub fn attach() -> Result<()> {
    let setting = |name: &str| std::env::var(name).unwrap_or_default();
    let pid: c_int = setting("ROCPROF_ATTACH_PID")
        .parse()
        .map_err(|_| Error::input("ROCPROF_ATTACH_PID is not set"))?;
    let path = setting("ROCPROF_ATTACH_LIBRARY");
    let cannot_load = |cause| Error::machine(format!("cannot load {path}: {cause}"));
    // SAFETY: the library is the vendor's, whose initialisers are meant to run in any process.
    let library = unsafe { Library::new(&path) }.map_err(cannot_load)?;
    // Its threads may outlive the call that detaches, so it is never unloaded.
    let library: &'static Library = Box::leak(Box::new(library));
    let attach = entry_point(library, "attach").map_err(cannot_load)?;
    let detach = entry_point(library, "detach").map_err(cannot_load)?;
    process::catch_signals();
    let status = attach(pid);
    if status != 0 {
        return Err(Error::Failed(format!(
            "cannot attach to process {pid} (status {status}); start it with ROCP_TOOL_ATTACH=1"
        )));
    }
    let milliseconds = setting("ROCPROF_ATTACH_DURATION").parse().unwrap_or(0);
    process::set_budget(Duration::from_millis(milliseconds));
    while process::stopped().is_none() {
        std::thread::sleep(POLL);
    }
    detach(pid);
    Ok(())
}

/// ROCm 7.2 put `rocattach_` before the names.
fn entry_point(library: &'static Library, name: &str) -> Result<EntryPoint, libloading::Error> {
    // SAFETY: both functions take a pid and return an int, and the library stays loaded.
    let find = |name: &str| unsafe { library.get::<EntryPoint>(name) }.map(|symbol| *symbol);
    find(&format!("rocattach_{name}")).or_else(|_| find(name))
}
