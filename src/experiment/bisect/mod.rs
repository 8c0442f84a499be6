//! The first slow commit between two revisions. Every trial is an `ab` run, and is saved as it ends.

mod builds;
mod saved;

use super::{Repository, ab, short, sides};
use crate::measure::{Event, Events};
use crate::plan::{Inputs, Options, Outline, SideSettings};
use crate::policy::bisect::{History, Next, Search, Trial, judge};
use builds::Builds;
use model::error::{Error, Result};
use model::record::FORMAT;
use model::secrets;
use model::sides::{Side, Sides};
use model::text;
use report::compare::{self, Verdict};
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
        let outlines = Sides {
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
        let contents = Vec::from_iter(outlines.map(|outline| outline.digest));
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
        let side = SideSettings {
            checkout: Some(checkout.root()),
            ..SideSettings::default()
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
        let history = self.bisection.repository;
        loop {
            match self.search.next(history)? {
                Next::Conclusion(conclusion) => return Ok(conclusion),
                Next::Confirm(commits) => self.search.confirmation = Some(self.trial(commits)?),
                Next::Try(commits) => {
                    let trial = self.trial(commits)?;
                    (self.bisection.events)(Event::Judged {
                        commit: &trial.commit,
                        mark: trial.mark.name(),
                    });
                    self.search.narrow(trial, history)?;
                    self.builds.drop_unneeded(&self.search);
                }
            }
            self.search.save(self.dir)?;
        }
    }

    /// A commit that is at fault is skipped, unless it is one of the two ends.
    fn trial(&mut self, commits: Sides<String>) -> Result<Trial> {
        match self.measure(&commits) {
            Err(Error::Failed(reason)) if !self.search.trials.is_empty() => Ok(Trial::skipped(
                commits,
                reason.lines().next().map(str::to_owned),
            )),
            other => other,
        }
    }

    /// `Error::Failed` where a commit is at fault.
    fn measure(&mut self, commits: &Sides<String>) -> Result<Trial> {
        let name = self.run_ab(commits)?;
        let dir = self.dir.join(&name);
        let runs = ab::load(&dir)?;
        let comparison = compare::of_experiment(&runs);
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
            commit: commits.candidate.clone(),
            against: commits.baseline.clone(),
            mark: ruling.mark,
            ratio: ratios.reduce(f64::max),
            note: ruling.note,
            dir: name,
        })
    }

    /// Returns the name of the run's directory.
    fn run_ab(&mut self, commits: &Sides<String>) -> Result<String> {
        let plan = |side: Side| self.builds.plan(&commits[side], side.name(), &self.search);
        let (works, commit) = (Sides::from(Side::BOTH).try_map(plan)?, &commits.candidate);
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
        let ending = ab::run(works.as_ref(), &dir, terms, *events)?;
        publish(&dir)?;
        ending.error.map_or(Ok(name), Err)
    }
}
