//! A copy of a run is no new evidence.

use model::record::{Run, Time};

/// What tells one run from another, wherever it is kept.
#[derive(Default, Clone)]
pub(super) struct Footprint {
    began: Option<Time>,
    /// The bits of each result's time, sorted.
    times: Vec<u64>,
}

impl Footprint {
    pub fn of(run: &Run) -> Self {
        let times = run
            .rows
            .iter()
            .filter_map(|row| row.measurement.trusted_time_ns());
        let mut times: Vec<u64> = times.map(f64::to_bits).collect();
        times.sort_unstable();
        Self {
            began: run.time,
            times,
        }
    }

    /// A copy that was taken while the run went on holds only some of its times.
    fn is_copy_of(&self, other: &Self) -> bool {
        self.began == other.began
            && !self.times.is_empty()
            && self
                .times
                .iter()
                .all(|time| other.times.binary_search(time).is_ok())
    }
}

/// The position of the run that this one is a copy of. Of equal copies, the first counts as the original.
pub(super) fn original_of(position: usize, all: &[&Footprint]) -> Option<usize> {
    let own = all[position];
    (0..all.len()).find(|&other| {
        let is_original = other < position || !all[other].is_copy_of(own);
        other != position && own.is_copy_of(all[other]) && is_original
    })
}

/// Keeps a copy that has a failure or is damaged, since that must still be seen.
pub fn without_copies(runs: Vec<Run>) -> Vec<Run> {
    let footprints: Vec<_> = runs.iter().map(Footprint::of).collect();
    let footprints: Vec<_> = footprints.iter().collect();
    let has_news = |position: usize| match original_of(position, &footprints) {
        Some(original) => runs[position].conclusion() != runs[original].conclusion(),
        None => true,
    };
    let kept: Vec<bool> = (0..runs.len()).map(has_news).collect();
    let with_marks = runs.into_iter().zip(kept);
    with_marks
        .filter(|(_, is_kept)| *is_kept)
        .map(|(run, _)| run)
        .collect()
}
