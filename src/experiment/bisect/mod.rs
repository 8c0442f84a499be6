//! The first slow commit between two revisions. Every trial is an `ab` run, and is saved as it ends.

mod builds;
mod judge;

use super::search::{Mark, Search, Trial};
use super::sides::{self, Both};
use super::{Repository, ab, short};
use crate::measure::{Event, Events};
use crate::plan::{Inputs, Options, Outline, Side};
use builds::Builds;
use model::error::{Error, Result};
use model::record::FORMAT;
use model::secrets;
use model::text;
use report::compare::{self, Criteria, SIDES, Verdict};
use std::path::Path;
use system::files;

pub struct Bisection<'a> {
    pub repository: &'a Repository,
    pub inputs: &'a Inputs,
    pub options: &'a Options,
    pub terms: ab::Terms,
    pub events: Events<'a>,
    /// Called with the directory of each finished trial.
    pub publish: &'a dyn Fn(&Path) -> Result<()>,
}

/// The search as far as it came.
pub struct Searched {
    pub search: Search,
    /// What cut it short.
    pub error: Option<Error>,
}

struct Searcher<'a> {
    bisection: &'a Bisection<'a>,
    dir: &'a Path,
    search: Search,
    builds: Builds<'a>,
}

impl Bisection<'_> {
    /// Checks the two ends and the inputs, and builds nothing.
    pub fn pose(&self, good: &str, bad: &str) -> Result<Search> {
        let Self {
            repository, inputs, ..
        } = self;
        let (good, bad) = (repository.resolve(good)?, repository.resolve(bad)?);
        if good == bad || !repository.is_ancestor(&good, &bad)? {
            return Err(Error::input(
                "--good must be an ancestor of --bad; swap them, or give their merge base as --good",
            ));
        }
        let outlines = Both {
            baseline: self.outline(&good)?,
            candidate: self.outline(&bad)?,
        };
        sides::check_builds_are_used(outlines.as_ref())?;
        let names = (
            &inputs.suite,
            &inputs.config,
            &inputs.filter,
            &inputs.command,
        );
        let judging = (
            self.terms.threshold,
            self.terms.max_repeats,
            self.options.repeats,
        );
        let contents = outlines.map(|outline| outline.digest).into_array();
        let fingerprint = serde_json::json!([repository.build, judging, contents]);
        let mut search = Search {
            format: FORMAT,
            question: text::digest_of(&(&good, &bad, names)),
            fingerprint: Some(secrets::digest(&fingerprint.to_string())),
            good,
            bad,
            ..Search::default()
        };
        search.remaining = repository.oldest_first(&search.range())?;
        Ok(search)
    }

    fn outline(&self, commit: &str) -> Result<Outline> {
        let checkout = self.repository.check_out(commit)?;
        let side = Side {
            checkout: Some(checkout.root()),
            ..Side::default()
        };
        Outline::of(self.inputs, self.options, &side)
    }

    pub fn run(&self, posed: Search, dir: &Path) -> Result<Searched> {
        let mut searcher = Searcher {
            bisection: self,
            dir,
            search: self.starting_point(posed, dir)?,
            builds: Builds::new(self, dir),
        };
        searcher.search.conclusion = "The search has not finished.".into();
        searcher.search.save(dir)?;
        let ended = searcher.conclude();
        let mut search = searcher.search;
        let error = ended.map(|conclusion| search.conclusion = conclusion).err();
        search.save(dir)?;
        Ok(Searched { search, error })
    }

    /// The search that is saved in `dir` if it still holds, else the new one.
    fn starting_point(&self, posed: Search, dir: &Path) -> Result<Search> {
        let Some(saved) = Search::read(dir)? else {
            return Ok(posed);
        };
        if !posed.is_asked_by(&saved) {
            let complaint = "holds another bisection; give a new --output_dir";
            return Err(Error::in_file(dir, complaint));
        }
        if saved.fingerprint == posed.fingerprint {
            return Ok(saved);
        }
        (self.events)(Event::SearchRestarted);
        Ok(posed)
    }
}

impl Searcher<'_> {
    fn conclude(&mut self) -> Result<String> {
        let (good, bad) = (self.search.good.clone(), self.search.bad.clone());
        if self.search.trials.is_empty() {
            let ends = self.measure(&good, &bad)?;
            self.take(ends)?;
        }
        let ends = &self.search.trials[0];
        if ends.mark != Mark::Bad {
            let why = ends.note.as_ref().map(|note| format!(" ({note})"));
            return Ok(format!(
                "No problem is shown to be slower at the bad end than at the good one{}, \
                 so there is nothing to search for.",
                why.unwrap_or_default()
            ));
        }
        while let Some(commit) = self.next_commit()? {
            let trial = self.measure_or_skip(&good, &commit)?;
            self.take(trial)?;
        }
        match &self.search.remaining[..] {
            [suspect] => self.confirm(suspect.clone()),
            several => Ok(format!(
                "The first slow commit is one of {}; the others among them could not be judged.",
                several.len()
            )),
        }
    }

    /// The untried commit that halves the range best.
    fn next_commit(&self) -> Result<Option<String>> {
        let best_first = self.bisection.repository.best_first(&self.search.range())?;
        Ok(best_first
            .into_iter()
            .find(|commit| !self.search.has_tried(commit)))
    }

    /// Each commit so far was measured against the good end, so a gradual slowdown would also lead to one suspect.
    fn confirm(&mut self, suspect: String) -> Result<String> {
        let repository = self.bisection.repository;
        let trial = match self.search.confirmation.clone() {
            Some(saved) => saved,
            None => {
                let parent = repository.resolve(&format!("{suspect}^"));
                let parent = parent.unwrap_or_else(|_| self.search.good.clone());
                self.measure_or_skip(&parent, &suspect)?
            }
        };
        let is_confirmed = trial.mark == Mark::Bad;
        self.search.confirmation = Some(trial);
        if !is_confirmed {
            let whole = [self.search.bad.clone(), format!("^{}", self.search.good)];
            self.search.remaining = repository.oldest_first(&whole)?;
            return Ok(format!(
                "The search led to {suspect}, but that is not shown to be slower than its parent: \
                 the slowdown may be gradual, or a step was misjudged."
            ));
        }
        let title = repository.title(&suspect).unwrap_or_default();
        let conclusion =
            format!("The first slow commit is {suspect} ({title}), confirmed against its parent.");
        self.search.first_bad = Some(suspect);
        Ok(conclusion)
    }

    fn take(&mut self, trial: Trial) -> Result<()> {
        (self.bisection.events)(Event::Judged {
            commit: &trial.commit,
            mark: trial.mark.name(),
        });
        self.search.trials.push(trial);
        self.search.remaining = self
            .bisection
            .repository
            .oldest_first(&self.search.range())?;
        self.builds.drop_unneeded(&self.search);
        self.search.save(self.dir)
    }

    fn measure_or_skip(&mut self, against: &str, commit: &str) -> Result<Trial> {
        match self.measure(against, commit) {
            Err(Error::Failed(reason)) => Ok(Trial {
                commit: commit.into(),
                against: against.into(),
                mark: Mark::Skipped,
                ratio: None,
                note: reason.lines().next().map(str::to_owned),
                dir: String::new(),
            }),
            other => other,
        }
    }

    /// `Error::Failed` where a commit is at fault.
    fn measure(&mut self, against: &str, commit: &str) -> Result<Trial> {
        let name = self.run_ab(against, commit)?;
        let dir = self.dir.join(&name);
        let [baseline, candidate] = ab::load(&dir)?.map(|run| [run]);
        let comparison = compare::compare(&baseline, &candidate, Criteria::default());
        let pairs = &comparison.pairs;
        if self.search.trials.is_empty() {
            self.search.slowdowns = judge::slowdowns(pairs);
            let is_unsound = comparison.is_empty() || comparison.count(Verdict::Broken) > 0;
            if self.search.slowdowns.is_empty() && is_unsound {
                return Err(Error::Failed(format!(
                    "the two ends cannot be compared; see {}/report.md",
                    dir.display()
                )));
            }
        }
        let ruling = judge::rule_on(pairs, &self.search);
        let ratios = pairs.iter().filter_map(|pair| pair.judgement.ratio);
        Ok(Trial {
            commit: commit.into(),
            against: against.into(),
            mark: ruling.mark,
            ratio: ratios.reduce(f64::max),
            note: ruling.note,
            dir: name,
        })
    }

    /// Returns the name of the run's directory.
    fn run_ab(&mut self, against: &str, commit: &str) -> Result<String> {
        let [baseline_name, candidate_name] = SIDES;
        let works = Both {
            baseline: self.builds.plan(against, baseline_name, &self.search)?,
            candidate: self.builds.plan(commit, candidate_name, &self.search)?,
        };
        sides::check_distinct(works.as_ref(), false)
            .map_err(|error| builds::blame(error, commit, &self.search))?;
        let is_trial = |entry: &&std::path::PathBuf| files::name(entry).starts_with("step-");
        let number = files::entries(self.dir)?.iter().filter(is_trial).count();
        let name = format!("step-{number:02}-{}", short(commit));
        let Bisection {
            terms,
            events,
            publish,
            ..
        } = self.bisection;
        let terms = ab::Terms {
            seed: terms.seed.wrapping_add(number as u64),
            ..*terms
        };
        let dir = self.dir.join(&name);
        let ending = ab::run(&works.into_array(), &dir, terms, *events)?;
        publish(&dir)?;
        ending.error.map_or(Ok(name), Err)
    }
}
