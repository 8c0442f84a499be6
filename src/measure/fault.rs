//! Failures that are the host's and not the item's, and would therefore fail every item after it.

use crate::profiler::{MISSING_PACKAGE, NO_ANALYSIS_CURE};
use model::error::Error;
use model::record::{Failure, Status};
use model::text;
use regex::RegexSet;
use std::sync::LazyLock;
use system::machine::COUNTER_PERMISSION;
use system::process;

/// What tools print, as a pattern for one line in any letter case, and the cure.
const FAULTS: [(&str, &str); 8] = [
    ("err_nvgpuctrperm", COUNTER_PERMISSION),
    (
        "gpu is lost|fallen off the bus|device (was )?lost|survived sigkill|ecc_uncorrectable|uncorrectable ecc",
        "the GPU is lost or hung; reset it or restart the machine",
    ),
    (
        "hiperrornodevice|no (rocm|cuda)-capable device|cuda_error_no_device|unable to open /dev/kfd\
         |rock module is not loaded|driver/library version mismatch",
        "no GPU can be opened; check the driver, the *_VISIBLE_DEVICES variables, \
         and that you are in the render and video groups",
    ),
    (
        "driver version is insufficient|errorinsufficientdriver|system_driver_mismatch",
        "the GPU's driver is older than its runtime; upgrade the driver, or use an older CUDA or ROCm",
    ),
    (
        "aqlprofile.*(load failed|cannot open|not found)|(cannot|failed to|unable to) (load|open|find).*aqlprofile",
        "the profiler cannot load aqlprofile; install ROCm's hsa-amd-aqlprofile package, in the same version as the rest",
    ),
    (
        "a driver resource was unavailable",
        "another program holds the GPU's counters; pause DCGM with `dcgmi profile --pause`, or stop the other profiler",
    ),
    (
        r"lib(amdhip64|hsa-runtime64|cuda|cudart)\.so\S*: cannot open shared object",
        "the GPU's runtime cannot be loaded; install it, or add its directory to LD_LIBRARY_PATH",
    ),
    (MISSING_PACKAGE, NO_ANALYSIS_CURE),
];

/// A fault that is known by its words.
pub fn host_fault(failure: &Failure) -> Option<Error> {
    static SIGNS: LazyLock<RegexSet> = LazyLock::new(|| {
        RegexSet::new(FAULTS.map(|(sign, _)| format!("(?i){sign}")))
            .expect("the patterns are valid")
    });
    // A wrong answer or a refusal is the item's own, however full the disk is.
    if !matches!(failure.status, Status::Incorrect | Status::Unsupported)
        && let Err(full) = process::check_space(&format!("{}\n{}", failure.message, failure.tail))
    {
        return Some(full);
    }
    let mut lines = failure.message.lines().chain(failure.tail.lines());
    lines.find_map(|line| {
        let (_, cure) = FAULTS[SIGNS.matches(line).iter().next()?];
        Some(Error::machine(format!(
            "{cure}\n  {}",
            text::clip(line.trim(), 300)
        )))
    })
}
