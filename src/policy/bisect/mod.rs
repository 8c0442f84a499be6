//! `bisect`: which two commits the next `ab` run compares, and what the runs so far show.

pub mod judge;
mod search;

pub use search::{Mark, Search, Slowdown, Trial};

use model::error::Result;
use model::sides::Sides;

/// A repository's commits. A range is given as the arguments of `git rev-list`.
pub trait History {
    fn oldest_first(&self, range: &[String]) -> Result<Vec<String>>;
    /// Those that halve the range best come first.
    fn best_first(&self, range: &[String]) -> Result<Vec<String>>;
    fn parent(&self, commit: &str) -> Option<String>;
    fn title(&self, commit: &str) -> Option<String>;
}

pub enum Next {
    /// Its trial goes to `Search::narrow`.
    Try(Sides<String>),
    /// Each commit so far was measured against the good end, so a gradual slowdown would also lead to one suspect. This
    /// trial, against its parent, is the search's `confirmation`.
    Confirm(Sides<String>),
    Conclusion(String),
}

impl Search {
    pub fn next(&mut self, history: &dyn History) -> Result<Next> {
        let against_good = |commit| Next::Try(Sides::new(self.good.clone(), commit));
        let Some(ends) = self.trials.first() else {
            return Ok(against_good(self.bad.clone()));
        };
        if ends.mark != Mark::Bad {
            let why = ends.note.as_ref().map(|note| format!(" ({note})"));
            return Ok(Next::Conclusion(format!(
                "No problem is shown to be slower at the bad end than at the good one{}, \
                 so there is nothing to search for.",
                why.unwrap_or_default()
            )));
        }
        if let Some(trial) = self.confirmation.clone() {
            return self.conclude(trial, history).map(Next::Conclusion);
        }
        let mut best_first = history.best_first(&self.range())?.into_iter();
        let untried = best_first.find(|commit| !self.has_tried(commit));
        Ok(match (untried, &self.remaining[..]) {
            (Some(commit), _) => against_good(commit),
            (None, [suspect]) => {
                let parent = history.parent(suspect).unwrap_or(self.good.clone());
                Next::Confirm(Sides::new(parent, suspect.clone()))
            }
            (None, several) => Next::Conclusion(format!(
                "The first slow commit is one of {}; the others among them could not be judged.",
                several.len()
            )),
        })
    }

    pub fn narrow(&mut self, trial: Trial, history: &dyn History) -> Result<()> {
        self.trials.push(trial);
        self.remaining = history.oldest_first(&self.range())?;
        Ok(())
    }

    fn conclude(&mut self, confirmation: Trial, history: &dyn History) -> Result<String> {
        let suspect = confirmation.commit;
        if confirmation.mark != Mark::Bad {
            self.remaining =
                history.oldest_first(&[self.bad.clone(), format!("^{}", self.good)])?;
            return Ok(format!(
                "The search led to {suspect}, but that is not shown to be slower than its parent: \
                 the slowdown may be gradual, or a step was misjudged."
            ));
        }
        let title = history.title(&suspect).unwrap_or_default();
        self.first_bad = Some(suspect.clone());
        Ok(format!(
            "The first slow commit is {suspect} ({title}), confirmed against its parent."
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A straight line of commits, which are named by their numbers.
    struct Line;

    fn number(commit: &str) -> usize {
        commit.trim_start_matches('^').parse().unwrap()
    }

    impl History for Line {
        fn oldest_first(&self, range: &[String]) -> Result<Vec<String>> {
            let good = range[1..]
                .iter()
                .map(|commit| number(commit))
                .max()
                .unwrap();
            Ok((good + 1..=number(&range[0]))
                .map(|own| own.to_string())
                .collect())
        }

        fn best_first(&self, range: &[String]) -> Result<Vec<String>> {
            let mut commits = self.oldest_first(range)?;
            let middle = number(&commits[(commits.len() - 1) / 2]);
            commits.sort_by_key(|commit| number(commit).abs_diff(middle));
            Ok(commits)
        }

        fn parent(&self, commit: &str) -> Option<String> {
            Some((number(commit) - 1).to_string())
        }

        fn title(&self, _: &str) -> Option<String> {
            None
        }
    }

    /// Searches commits 0 to 32. `time` is `None` for one that does not build, and 5% more is slower.
    fn search(time: impl Fn(usize) -> Option<f64>) -> Search {
        let trial = |commits: Sides<String>| Trial {
            mark: match commits.as_ref().map(|commit| time(number(commit))).both() {
                Some(times) if times.candidate > 1.05 * times.baseline => Mark::Bad,
                Some(_) => Mark::Good,
                None => Mark::Skipped,
            },
            ..Trial::skipped(commits, None)
        };
        let mut search = Search {
            good: "0".into(),
            bad: "32".into(),
            ..Search::default()
        };
        loop {
            match search.next(&Line).unwrap() {
                Next::Try(commits) => search.narrow(trial(commits), &Line).unwrap(),
                Next::Confirm(commits) => search.confirmation = Some(trial(commits)),
                Next::Conclusion(conclusion) => {
                    return Search {
                        conclusion,
                        ..search
                    };
                }
            }
        }
    }

    #[test]
    fn a_step_is_found_in_a_logarithm_of_trials_wherever_it_is() {
        for first in 1..=32 {
            let found = search(|commit| Some(if commit < first { 1.0 } else { 1.2 }));
            assert_eq!(found.first_bad, Some(first.to_string()));
            assert_eq!(found.trials.len(), 6);
        }
    }

    #[test]
    fn a_gradual_slowdown_blames_no_commit() {
        let found = search(|commit| Some(1.0 + commit as f64 / 100.0));
        assert!(found.conclusion.contains("may be gradual"));
        assert_eq!((found.first_bad, found.remaining.len()), (None, 32));
    }

    #[test]
    fn commits_that_do_not_build_stay_among_the_suspects() {
        let found = search(|commit| match commit {
            ..10 => Some(1.0),
            10 | 11 => None,
            _ => Some(1.2),
        });
        assert_eq!(found.first_bad, None);
        assert_eq!(found.remaining, ["10", "11", "12"]);
    }

    #[test]
    fn equal_ends_end_the_search() {
        let found = search(|_| Some(1.0));
        assert!(found.conclusion.contains("nothing to search for"));
        assert_eq!(found.trials.len(), 1);
    }
}
