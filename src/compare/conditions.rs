//! How two results may have been measured differently.

use crate::machine::Device;
use crate::record::Row;

/// Each holds the baseline's value and the candidate's, or those of two runs that are pooled on one side.
#[derive(Debug, Clone)]
pub enum Mismatch {
    Device(Box<[Device; 2]>),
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
    // No two clients fill or time alike, and whoever pairs across them knows that.
    let is_same_client = a.client() == b.client();
    let sources = [&one.source, &other.source];
    if sources[0] != sources[1] && sources.iter().all(|source| !source.is_empty()) {
        let includes_starting_up = sources.iter().any(|source| *source == "wall");
        let mismatch = Mismatch::Source(sources.map(String::clone));
        return difference(mismatch, is_same_client || includes_starting_up);
    }
    match (&one.init, &other.init) {
        (Some(one), Some(other)) if one != other => {
            difference(Mismatch::Init([one.clone(), other.clone()]), is_same_client)
        }
        _ => None,
    }
}
