//! How two results may have been measured differently.

use model::device::Device;
use model::record::{Row, Timing};
use model::timing::Mode;

/// Each holds the baseline's value and the candidate's, or those of two runs that are pooled on one side.
#[derive(Debug, Clone)]
pub enum Mismatch {
    Device(Box<[Device; 2]>),
    /// A client outside the harness has none.
    Mode([Option<Mode>; 2]),
    /// The clock that took the times.
    Source([String; 2]),
    /// How the inputs were filled.
    Init([String; 2]),
}

/// A mismatch, and whether it rules out a verdict.
pub(super) struct Difference {
    pub mismatch: Mismatch,
    pub forbids: bool,
}

/// The gravest difference between any two of the rows.
pub(super) fn among(rows: &[&Row]) -> Option<Difference> {
    let mut slight = None;
    for (position, a) in rows.iter().enumerate() {
        for difference in rows[position + 1..].iter().filter_map(|b| between(a, b)) {
            if difference.forbids {
                return Some(difference);
            }
            slight.get_or_insert(difference);
        }
    }
    slight
}

fn between(a: &Row, b: &Row) -> Option<Difference> {
    let difference = |mismatch, forbids| Some(Difference { mismatch, forbids });
    if a.device().differs_from(b.device()) {
        let devices = Box::new([a.device().clone(), b.device().clone()]);
        return difference(Mismatch::Device(devices), true);
    }
    let (one, other) = (&a.measurement.timing, &b.measurement.timing);
    let modes = [one.mode, other.mode];
    if modes.iter().all(Option::is_some) && !have_one_mode(one, other) {
        return difference(Mismatch::Mode(modes), true);
    }
    // No two clients fill or time alike, and whoever pairs across them knows that.
    let is_same_client = a.client() == b.client();
    let sources = [&one.source, &other.source];
    if sources[0] != sources[1] && sources.iter().all(|source| !source.is_empty()) {
        let includes_starting_up = sources.iter().any(|source| *source == "wall");
        let mismatch = Mismatch::Source(sources.map(String::clone));
        return difference(mismatch, is_same_client || includes_starting_up);
    }
    if one.mode.is_some() != other.mode.is_some() {
        return difference(Mismatch::Mode(modes), false);
    }
    match (&one.init, &other.init) {
        (Some(one), Some(other)) if one != other => {
            difference(Mismatch::Init([one.clone(), other.clone()]), is_same_client)
        }
        _ => None,
    }
}

fn have_one_mode(one: &Timing, other: &Timing) -> bool {
    // What the CPU measured before there were modes is `warm`, and is also what `queued` promises.
    let predates_modes =
        |timing: &Timing| timing.mode == Some(Mode::Warm) && timing.method.is_none();
    let stands_for =
        |old: &Timing, new: &Timing| predates_modes(old) && new.mode == Some(Mode::Queued);
    one.mode == other.mode || stands_for(one, other) || stands_for(other, one)
}
