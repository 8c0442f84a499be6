//! The first slow commit between two revisions. Every step is an `ab` run, and is saved as it ends.

use super::revision::Checkout;
use super::search::{Mark, Search, Step};
use super::{Repository, ab};
use crate::batch::{Event, Events, Inputs, Intent, Options, Side, Work};
use crate::compare::{self, Pair, Verdict};
use crate::error::{Error, Result};
use crate::process::Env;
use crate::record::FORMAT;
use crate::{files, text};
use std::path::Path;
use std::rc::Rc;

pub struct Bisection<'a> {
    pub repository: &'a Repository,
    pub inputs: &'a Inputs,
    pub options: &'a Options,
    pub settings: ab::Settings,
    pub events: Events<'a>,
    /// Called with the directory of each finished step.
    pub publish: &'a dyn Fn(&Path) -> Result<()>,
}

struct Searcher<'a> {
    setup: &'a Bisection<'a>,
    dir: &'a Path,
    search: Search,
    /// Builds take long, so those that a later step may need are kept.
    builds: Vec<Rc<Checkout>>,
}

impl Bisection<'_> {
    /// Checks the two ends, and measures nothing.
    pub fn pose(&self, good: &str, bad: &str) -> Result<Search> {
        let (good, bad) = (
            self.repository.resolve(good)?,
            self.repository.resolve(bad)?,
        );
        if good == bad
            || !self
                .repository
                .list(&["-1".into(), good.clone(), format!("^{bad}")])?
                .is_empty()
        {
            return Err(Error::input(
                "--good must be an ancestor of --bad; swap them, or give their merge base as --good",
            ));
        }
        let question = text::digest_of(&(
            &good,
            &bad,
            &self.repository.build,
            self.inputs,
            self.settings.threshold,
        ));
        let mut search = Search {
            format: FORMAT,
            good,
            bad,
            question,
            ..Search::default()
        };
        search.remaining = self.remaining(&search.range())?;
        Ok(search)
    }

    fn remaining(&self, range: &[String]) -> Result<Vec<String>> {
        self.repository
            .list(&[&["--reverse".into(), "--topo-order".into()], range].concat())
    }

    /// The search as far as it came, and what cut it short.
    pub fn run(&self, posed: Search, dir: &Path) -> Result<(Search, Option<Error>)> {
        let search = match Search::read(dir)? {
            Some(saved) if saved.question != posed.question => {
                return Err(Error::in_file(
                    dir,
                    "holds another bisection; give a new --output_dir",
                ));
            }
            saved => saved.unwrap_or(posed),
        };
        let mut searcher = Searcher {
            setup: self,
            dir,
            search,
            builds: Vec::new(),
        };
        searcher.search.conclusion = "The search has not finished.".into();
        searcher.search.save(dir)?;
        let ended = searcher
            .conclude()
            .map(|conclusion| searcher.search.conclusion = conclusion);
        searcher.search.save(dir)?;
        Ok((searcher.search, ended.err()))
    }
}

impl Searcher<'_> {
    fn conclude(&mut self) -> Result<String> {
        let (repository, good, bad) = (
            self.setup.repository,
            self.search.good.clone(),
            self.search.bad.clone(),
        );
        if self.search.steps.is_empty() {
            let step = self.measure(&good, &bad)?;
            self.take(step)?;
        }
        if let Some(ends) = self
            .search
            .steps
            .first()
            .filter(|ends| ends.mark != Mark::Bad)
        {
            let why = ends
                .note
                .as_ref()
                .map(|note| format!(" ({note})"))
                .unwrap_or_default();
            return Ok(format!(
                "No problem is shown to be slower at the bad end than at the good one{why}, \
                 so there is nothing to search for."
            ));
        }
        loop {
            let best_first =
                repository.list(&[vec!["--bisect-all".into()], self.search.range()].concat())?;
            let Some(commit) = best_first
                .iter()
                .find(|commit| self.search.steps.iter().all(|step| step.commit != **commit))
            else {
                break;
            };
            let step = match self.measure(&good, commit) {
                Err(Error::Failed(reason)) => self.unusable(&good, commit, &reason),
                other => other?,
            };
            self.take(step)?;
        }
        let [suspect] = &self.search.remaining.clone()[..] else {
            return Ok(format!(
                "The first slow commit is one of {}; the others among them could not be judged.",
                self.search.remaining.len()
            ));
        };
        if self.search.confirmation.is_none() {
            let parent = repository
                .resolve(&format!("{suspect}^"))
                .unwrap_or(good.clone());
            self.search.confirmation = Some(match self.measure(&parent, suspect) {
                Err(Error::Failed(reason)) => self.unusable(&parent, suspect, &reason),
                other => other?,
            });
        }
        if self
            .search
            .confirmation
            .as_ref()
            .is_some_and(|step| step.mark == Mark::Bad)
        {
            self.search.first_bad = Some(suspect.clone());
            return Ok(format!(
                "The first slow commit is {suspect} ({}), confirmed against its parent.",
                repository.title(suspect).unwrap_or_default()
            ));
        }
        self.search.remaining = self.setup.remaining(&[bad, format!("^{good}")])?;
        Ok(format!(
            "The search led to {suspect}, but that is not shown to be slower than its parent: \
             the slowdown may be gradual, or a step was misjudged."
        ))
    }

    fn take(&mut self, step: Step) -> Result<()> {
        (self.setup.events)(Event::Judged {
            commit: &step.commit,
            mark: step.mark.name(),
        });
        self.search.steps.push(step);
        self.search.remaining = self.setup.remaining(&self.search.range())?;
        let search = &self.search;
        let needed = [
            Some(&search.good),
            search.marked(Mark::Good).next_back(),
            search.marked(Mark::Bad).next_back(),
        ];
        self.builds
            .retain(|build| needed.contains(&Some(&build.commit)));
        self.search.save(self.dir)
    }

    fn unusable(&self, against: &str, commit: &str, reason: &str) -> Step {
        let note = reason.lines().next().map(str::to_owned);
        Step {
            commit: commit.into(),
            against: against.into(),
            mark: Mark::Skipped,
            ratio: None,
            note,
            dir: String::new(),
        }
    }

    /// `Error::Failed` where the commit is at fault.
    fn plan(&mut self, commit: &str, side: usize) -> Result<Work> {
        let Bisection {
            repository,
            inputs,
            options,
            events,
            ..
        } = self.setup;
        let known = self
            .builds
            .iter()
            .find(|build| build.commit == commit)
            .cloned();
        let checkout = known
            .clone()
            .map_or_else(|| repository.check_out(commit).map(Rc::new), Ok)?;
        let side = Side {
            name: compare::SIDES[side],
            checkout: Some(checkout.root()),
            ..Side::default()
        };
        let is_end = [&self.search.good, &self.search.bad]
            .iter()
            .any(|end| *end == commit);
        if known.is_none() {
            if is_end {
                inputs.check_before_build(options, &side)?;
            }
            repository.build(
                &checkout,
                &Env::new(),
                &self.dir.join(format!("build-{}.log", &commit[..8])),
                events,
            )?;
            self.builds.push(checkout);
        }
        let mut work = Work::plan(
            inputs,
            &Options {
                resume: false,
                ..(*options).clone()
            },
            &side,
            Intent::default(),
        )
        .map_err(|error| match error {
            Error::Input(reason) | Error::Machine(reason) if !is_end => Error::Failed(reason),
            other => other,
        })?;
        if !self.search.targets.is_empty()
            && !work.tasks.iter().any(|task| task.topic.abilities.sweeps)
        {
            let targets: Vec<_> = self
                .search
                .targets
                .iter()
                .map(|(subject, _)| subject)
                .collect();
            let kept: Vec<usize> = compare::pair(&ab::subjects(&work), &targets)
                .into_iter()
                .map(|(task, _)| task)
                .collect();
            work.keep_only(&kept);
        }
        if work.tasks.is_empty() {
            return Err(Error::Failed(format!(
                "{} has none of the slow problems",
                &commit[..8]
            )));
        }
        Ok(work)
    }

    fn measure(&mut self, against: &str, commit: &str) -> Result<Step> {
        let works = [self.plan(against, 0)?, self.plan(commit, 1)?];
        let taken = files::entries(self.dir)?
            .iter()
            .filter(|entry| files::name(entry).starts_with("step-"))
            .count();
        let name = format!("step-{taken:02}-{}", &commit[..8]);
        let settings = ab::Settings {
            seed: self.setup.settings.seed.wrapping_add(taken as u64),
            ..self.setup.settings
        };
        let ending = ab::run(&works, &self.dir.join(&name), settings, self.setup.events)?;
        (self.setup.publish)(&self.dir.join(&name))?;
        ending.error.map_or(Ok(()), Err)?;
        let [baseline, candidate] = ab::load(&self.dir.join(&name))?.map(|run| [run]);
        let comparison = compare::compare(&baseline, &candidate, compare::Criteria::default());
        let pairs = &comparison.pairs;
        if self.search.steps.is_empty() {
            let slower = pairs
                .iter()
                .filter(|pair| pair.judgement.verdict == Verdict::Slower);
            self.search.targets = slower
                .filter_map(|pair| Some((pair.baseline.subject.clone(), pair.judgement.ratio?)))
                .collect();
            if self.search.targets.is_empty()
                && (comparison.is_empty() || comparison.count(Verdict::Broken) > 0)
            {
                return Err(Error::Failed(format!(
                    "the two ends cannot be compared; see {}/report.md",
                    self.dir.join(&name).display()
                )));
            }
        }
        let (mark, note) = self.mark(pairs);
        let ratio = pairs
            .iter()
            .filter_map(|pair| pair.judgement.ratio)
            .reduce(f64::max);
        Ok(Step {
            commit: commit.into(),
            against: against.into(),
            mark,
            ratio,
            note,
            dir: name,
        })
    }

    /// A commit is good only if every slow problem is shown to lack its slowdown there.
    fn mark(&self, pairs: &[Pair]) -> (Mark, Option<String>) {
        let subjects: Vec<_> = pairs.iter().map(|pair| pair.baseline.subject).collect();
        let targets: Vec<_> = self
            .search
            .targets
            .iter()
            .map(|(subject, _)| subject)
            .collect();
        let judged: Vec<_> = compare::pair(&subjects, &targets)
            .into_iter()
            .map(|(pair, target)| (&pairs[pair].judgement, self.search.targets[target].1))
            .collect();
        if judged
            .iter()
            .any(|(judgement, _)| judgement.verdict == Verdict::Slower)
        {
            return (Mark::Bad, None);
        }
        let doubt = judged.iter().find(|(judgement, effect)| {
            judgement.ci.is_none_or(|[_, high]| high >= effect.sqrt())
                && judgement.verdict != Verdict::Same
        });
        match doubt {
            Some((judgement, _)) => (
                Mark::Skipped,
                Some(format!(
                    "{}: {}",
                    judgement.verdict.name(),
                    judgement.note().unwrap_or_default()
                )),
            ),
            None if judged.len() < targets.len() => {
                (Mark::Skipped, Some("it lacks a slow problem".into()))
            }
            None if targets.is_empty()
                && pairs
                    .iter()
                    .any(|pair| pair.judgement.verdict == Verdict::Inconclusive) =>
            {
                (
                    Mark::Skipped,
                    Some("some verdicts are inconclusive; raise --max_repeats".into()),
                )
            }
            None => (Mark::Good, None),
        }
    }
}
