//! Finds a fault of the host whose words we do not know, by every item failing with the same ones.

use model::error::Error;
use model::record::{ItemResult, Status};
use model::text;
use regex::{Captures, regex};
use std::collections::{HashSet, VecDeque};

/// So many items must fail alike, from the first on, before the host is suspected.
const SUSPICIOUS: usize = 3;
/// So many from the rest of the queue are then tried out of turn.
const PROBES: usize = 3;

/// Neighbours in a suite often share a kernel, and so may share a bug. So a few failures at the start only raise a
/// suspicion, which items from far down the queue then have to confirm.
pub(super) enum Suspicion {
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
    let varying = regex!("0x[0-9a-f]+|[0-9]+|gemmprof-[a-z]+-[0-9A-Za-z]+");
    let keep_sizes = |found: &Captures| match sizes.iter().find(|size| **size == found[0]) {
        Some(size) => size.clone(),
        None => "#".into(),
    };
    Some(
        varying
            .replace_all(&words_of(result), keep_sizes)
            .into_owned(),
    )
}
