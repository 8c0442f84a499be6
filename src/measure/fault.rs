//! Failures that are the host's and not the item's, and would therefore fail every item after it.

use crate::profiler::{MISSING_PACKAGE, NO_ANALYSIS_CURE};
use model::error::Error;
use model::record::{Failure, ItemResult, Status};
use model::text;
use regex::{Captures, Regex, RegexSet};
use std::collections::{HashSet, VecDeque};
use std::sync::LazyLock;
use system::machine::COUNTER_PERMISSION;

/// What tools print, as a pattern for one line in any letter case, and the cure.
const FAULTS: [(&str, &str); 9] = [
    ("err_nvgpuctrperm", COUNTER_PERMISSION),
    (
        "no space left on device|disk quota exceeded",
        "a disk is full; free some space, in the temporary directory too",
    ),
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
/// So many items must fail alike, from the first on, before the host is suspected.
const SUSPICIOUS: usize = 3;
/// So many from the rest of the queue are then tried out of turn.
const PROBES: usize = 3;

/// A fault that is known by its words.
pub fn host_fault(failure: &Failure) -> Option<Error> {
    static SIGNS: LazyLock<RegexSet> = LazyLock::new(|| {
        RegexSet::new(FAULTS.map(|(sign, _)| format!("(?i){sign}")))
            .expect("the patterns are valid")
    });
    let mut lines = failure.message.lines().chain(failure.tail.lines());
    lines.find_map(|line| {
        let (_, cure) = FAULTS[SIGNS.matches(line).iter().next()?];
        Some(Error::machine(format!(
            "{cure}\n  {}",
            text::clip(line.trim(), 300)
        )))
    })
}

/// Finds a fault whose words we do not know, by every item failing with the same ones.
///
/// Neighbours in a suite often share a kernel, and so may share a bug. So a few failures at the start only raise a
/// suspicion, which items from far down the queue then have to confirm.
pub enum Suspicion {
    /// Every item so far has failed with one complaint.
    Open {
        complaint: Option<String>,
        failed: HashSet<usize>,
        /// The items that were moved up to decide it.
        probes: Vec<usize>,
    },
    Dismissed,
}

impl Suspicion {
    pub fn new() -> Self {
        Self::Open {
            complaint: None,
            failed: HashSet::new(),
            probes: Vec::new(),
        }
    }

    /// Takes in the result of the item at `position`, and may move some of the `waiting` to the front.
    pub fn observe(
        &mut self,
        position: usize,
        result: &ItemResult,
        waiting: &mut VecDeque<usize>,
    ) -> Result<(), Error> {
        let Self::Open {
            complaint,
            failed,
            probes,
        } = self
        else {
            return Ok(());
        };
        let own = complaint_of(result);
        if own.is_none() || (complaint.is_some() && *complaint != own) {
            *self = Self::Dismissed;
            return Ok(());
        }
        *complaint = own;
        failed.insert(position);
        // Retries wait at the back.
        let untried = waiting
            .iter()
            .take_while(|position| !failed.contains(position))
            .count();
        if probes.is_empty() && failed.len() >= SUSPICIOUS && untried > PROBES {
            for probe in (1..=PROBES).rev() {
                probes.extend(waiting.remove(untried * probe / PROBES - 1));
            }
            for &probe in probes.iter() {
                waiting.push_front(probe);
            }
        }
        if probes.is_empty() || untried == 0 || !probes.iter().all(|probe| failed.contains(probe)) {
            return Ok(());
        }
        Err(Error::machine(format!(
            "all {} items tried so far, from all parts of the suite, failed in the same way, so the fault is probably \
             this machine's; if it is not, add --no_guard\n  {}",
            failed.len(),
            text::clip(&words_of(result), 400)
        )))
    }
}

/// Our account of a failure, and the last line that its process wrote.
fn words_of(result: &ItemResult) -> String {
    let error = result
        .measurements
        .iter()
        .find_map(|own| own.error.as_deref());
    let last_line = result.log_tail.lines().last().unwrap_or_default();
    format!("{}: {}", error.unwrap_or_default(), last_line.trim())
}

/// The words of a failure, without the process ids, times and temporary names that differ from one to the next.
/// The problem's own sizes stay, so that complaints about them differ. `None` if it cannot be the host's failure.
fn complaint_of(result: &ItemResult) -> Option<String> {
    static VARYING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new("0x[0-9a-f]+|[0-9]+|gemmprof-[a-z]+-[0-9A-Za-z]+").expect("it is valid")
    });
    match result.status {
        // A silent crash is what a broken kernel looks like.
        Status::Failed if result.log_tail.is_empty() => return None,
        Status::Failed | Status::TimedOut | Status::Partial => {}
        Status::Ok
        | Status::Unsupported
        | Status::Incorrect
        | Status::Invalid
        | Status::Missing => return None,
    }
    let mut sizes = Vec::new();
    if let Some(problem) = &result.measurements.first()?.subject.problem {
        sizes.extend([problem.m, problem.n, problem.k].map(|size| size.to_string()));
    }
    let keep_sizes = |found: &Captures| match sizes.iter().find(|size| **size == found[0]) {
        Some(size) => size.clone(),
        None => "#".into(),
    };
    Some(
        VARYING
            .replace_all(&words_of(result), keep_sizes)
            .into_owned(),
    )
}
