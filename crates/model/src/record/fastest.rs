//! The one rule for which of several results is the fastest.

use super::Measurement;
use std::cmp::Ordering;

/// What a result is ranked by.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Speed {
    pub time_ns: f64,
    /// Whether the answer behind the time was compared with a reference.
    pub is_checked: bool,
}

impl Speed {
    /// The easiest way to be fast is to be wrong, so every checked result comes before every unchecked one.
    pub fn best_first(&self, other: &Self) -> Ordering {
        let by_check = other.is_checked.cmp(&self.is_checked);
        by_check.then(self.time_ns.total_cmp(&other.time_ns))
    }
}

/// The best of those that have a speed, and of equals the first. `None` if none has one.
pub fn fastest<T>(
    results: impl IntoIterator<Item = T>,
    speed_of: impl Fn(&T) -> Option<Speed>,
) -> Option<T> {
    let timed = results
        .into_iter()
        .filter_map(|result| Some((speed_of(&result)?, result)));
    let (_, best) = timed.min_by(|(one, _), (other, _)| one.best_first(other))?;
    Some(best)
}

impl Measurement {
    /// Absent unless it has a time that can be trusted.
    pub fn speed(&self) -> Option<Speed> {
        Some(Speed {
            time_ns: self.trusted_time_ns()?,
            is_checked: self.checked,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{Status, Subject, Timing};

    fn winner(results: &[(f64, bool, Status)]) -> Option<usize> {
        let measured = |&(time_ns, checked, status): &(f64, bool, Status)| Measurement {
            checked,
            status,
            ..Measurement::timed(Subject::default(), Timing::default(), &[time_ns]).unwrap()
        };
        fastest(0..results.len(), |&at| measured(&results[at]).speed())
    }

    #[test]
    fn the_least_time_wins_and_of_equals_the_first() {
        let results = [9.0, 5.0, 5.0].map(|time| (time, true, Status::Ok));
        assert_eq!(winner(&results), Some(1));
    }

    #[test]
    fn an_unchecked_result_wins_only_among_its_like() {
        let (checked, unchecked) = ((9.0, true, Status::Ok), (1.0, false, Status::Ok));
        assert_eq!(winner(&[unchecked, checked]), Some(1));
        assert_eq!(winner(&[(2.0, false, Status::Ok), unchecked]), Some(1));
    }

    #[test]
    fn a_wrong_answer_never_wins() {
        let wrong = (1.0, true, Status::Incorrect);
        assert_eq!(winner(&[wrong, (9.0, false, Status::Ok)]), Some(1));
        assert_eq!(winner(&[wrong]), None);
    }
}
