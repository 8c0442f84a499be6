//! `compare`.

use super::exit::Exit;
use super::output::{self, ALL_FORMATS, formats};
use super::{history, publish};
use crate::compare::{self, DEFAULT_THRESHOLD, Match, Settings};
use crate::error::{Error, Result};
use crate::record::{Row, Run};
use crate::report::Format;
use crate::suite::Filter;
use crate::{files, store};
use rayon::prelude::*;
use std::path::PathBuf;

/// Give verdicts from stored runs, ours or rrperf's
#[derive(clap::Args)]
#[command(after_help = "Examples:
  gemmprof compare results/monday results/tuesday
  gemmprof compare --baseline nights/2026-03-0* --candidate pr --history nights --format md")]
pub struct Compare {
    /// The baseline's run directory, then the candidate's
    #[arg(value_name = "DIR", num_args = 2, required_unless_present = "baseline")]
    #[arg(conflicts_with_all = ["baseline", "candidate"])]
    both: Vec<PathBuf>,
    /// Runs of the baseline, whose processes are pooled
    #[arg(long, value_name = "DIR", num_args = 1.., requires = "candidate")]
    baseline: Vec<PathBuf>,
    /// Runs of the candidate
    #[arg(long, value_name = "DIR", num_args = 1.., requires = "baseline")]
    candidate: Vec<PathBuf>,
    /// What makes two results a pair
    #[arg(
        long = "match",
        value_name = "BY",
        default_value = "request",
        ignore_case = true
    )]
    matching: Match,
    /// FIELD=VALUE, or a regular expression on the name; repeatable
    #[arg(long)]
    filter: Vec<String>,
    /// The smallest change that matters, in percent [default: 1]
    #[arg(long, value_name = "PERCENT", value_parser = output::percentage)]
    threshold: Option<f64>,
    /// Fail on an inconclusive verdict too
    #[arg(long)]
    strict: bool,
    /// Compare across devices, input initialisations and timing sources
    #[arg(long)]
    force: bool,
    /// Take each problem's night-to-night noise from this folder of runs
    #[arg(long, value_name = "DIR")]
    history: Vec<PathBuf>,
    /// Also write the reports, in every format, into this directory
    #[arg(long, value_name = "DIR")]
    output_dir: Option<PathBuf>,
    /// How the verdicts are printed
    #[arg(long, default_value = "table", value_parser = formats(ALL_FORMATS), ignore_case = true)]
    format: Format,
}

impl Compare {
    pub fn run(&self) -> Result<Exit> {
        let filter = Filter::parse(&self.filter)?;
        let (before, after) = match &self.both[..] {
            [] => (&self.baseline[..], &self.candidate[..]),
            [_, _] => self.both.split_at(1),
            _ => {
                return Err(Error::input(
                    "give two directories, or several a side with --baseline and --candidate",
                ));
            }
        };
        if let Some(dir) = self.output_dir.as_ref().filter(|dir| store::is_own(dir)) {
            return Err(Error::in_file(
                dir,
                "is a run, whose own reports would be replaced; give another --output_dir",
            ));
        }
        let (baseline, candidate) = rayon::join(|| load(before), || load(after));
        let (mut baseline, mut candidate) = (baseline?, candidate?);
        let subjects = || {
            baseline
                .iter()
                .chain(&candidate)
                .flat_map(|run| &run.rows)
                .map(|row| &row.measurement.subject)
        };
        if !self.filter.is_empty()
            && !subjects().any(|subject| filter.accepts(subject, Default::default))
        {
            return Err(filter.nothing_in(subjects()));
        }
        for run in baseline.iter_mut().chain(&mut candidate) {
            // A failure that cannot name its problems may stand for one that the filter wants.
            let is_nameless =
                |row: &Row| row.measurement.subject.problem.is_none() && !row.status().is_settled();
            let may_stand_in = |row: &Row| {
                is_nameless(row) && ["tensile", ""].contains(&&*row.measurement.subject.client)
            };
            run.rows.retain(|row| {
                may_stand_in(row) || filter.accepts(&row.measurement.subject, Default::default)
            });
        }
        let history = (!self.history.is_empty())
            .then(|| history::load(&self.history, &filter, DEFAULT_THRESHOLD))
            .transpose()?;
        let settings = Settings {
            matching: self.matching,
            threshold: self.threshold,
            force: self.force,
            strict: self.strict,
            history: history.as_ref(),
        };
        let comparison = compare::compare(&baseline, &candidate, settings);
        self.output_dir
            .iter()
            .try_for_each(|dir| publish::write(&comparison, "comparison", dir))?;
        output::show_comparison(&comparison, self.format)?;
        Ok(Exit::of_comparison(&comparison))
    }
}

/// A directory that is named twice counts once: its processes are no new evidence.
fn load(paths: &[PathBuf]) -> Result<Vec<Run>> {
    let distinct: indexmap::IndexMap<_, _> = paths
        .iter()
        .map(|path| (files::absolute(path), path))
        .collect();
    Vec::from_iter(distinct.into_values())
        .into_par_iter()
        .map(|path| store::load(path))
        .collect()
}
