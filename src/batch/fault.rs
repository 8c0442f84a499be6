//! Failures that are the host's and not the item's, and would therefore fail every item after it.

use crate::error::Error;
use crate::machine::COUNTER_PERMISSION;
use crate::record::Failure;

/// What tools print, in lower case, and the cure.
const FAULTS: [(&[&str], &str); 4] = [
    (&["err_nvgpuctrperm"], COUNTER_PERMISSION),
    (
        &["no space left on device", "disk quota exceeded"],
        "a disk is full; free some space, in the temporary directory too",
    ),
    (
        &[
            "gpu is lost",
            "fallen off the bus",
            "device lost",
            "device was lost",
            "survived sigkill",
            "ecc_uncorrectable",
            "uncorrectable ecc",
        ],
        "the GPU is lost or hung; reset it or restart the machine",
    ),
    (
        &[
            "hiperrornodevice",
            "no rocm-capable device",
            "no cuda-capable device",
            "cuda_error_no_device",
            "unable to open /dev/kfd",
            "driver/library version mismatch",
        ],
        "no GPU can be opened; check the driver, the *_VISIBLE_DEVICES variables, \
         and that you are in the render and video groups",
    ),
];

pub fn host_fault(failure: &Failure) -> Option<Error> {
    let mut lines = failure.message.lines().chain(failure.tail.lines());
    lines.find_map(|line| {
        let said = line.to_lowercase();
        let (_, cure) = FAULTS
            .iter()
            .find(|(signs, _)| signs.iter().any(|sign| said.contains(sign)))?;
        Some(Error::machine(format!(
            "{cure}\n  {}",
            crate::text::clip(line.trim(), 300)
        )))
    })
}
