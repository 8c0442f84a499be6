//! Picking a call out of a worker's profile, in which two empty kernels stand around each marked call.

use model::error::{Error, Result};
use model::metrics::Dispatch;
use model::metrics::{CALL_BEGINS, CALL_ENDS};
use std::path::PathBuf;
use system::files;

/// In a profile that several items share, this file holds the number of the item's own call, counted from 0.
pub const OWN_CALL_FILE: &str = "own_call";

pub fn is_marker(dispatch: &Dispatch) -> bool {
    [CALL_BEGINS, CALL_ENDS]
        .iter()
        .any(|marker| dispatch.kernel.starts_with(marker))
}

/// The item's own call, if one of the files `beside` the profile's names it; otherwise every dispatch.
pub fn own_call(dispatches: Vec<Dispatch>, beside: &[PathBuf]) -> Result<Vec<Dispatch>> {
    let Some(file) = beside.iter().find(|file| file.ends_with(OWN_CALL_FILE)) else {
        return Ok(dispatches);
    };
    let Ok(number) = files::read_text(file)?.trim().parse::<usize>() else {
        return Err(Error::in_file(file, "should hold the number of a call"));
    };
    let absent = || Error::in_file(file, format!("the profile holds no marked call {number}"));
    let is_named = |position: &usize, name| dispatches[*position].kernel.starts_with(name);
    let mut beginnings = (0..dispatches.len()).filter(|at| is_named(at, CALL_BEGINS));
    let first = beginnings.nth(number).ok_or_else(absent)? + 1;
    let end = (first..dispatches.len()).find(|at| is_named(at, CALL_ENDS));
    Ok(dispatches[first..end.ok_or_else(absent)?].to_vec())
}
