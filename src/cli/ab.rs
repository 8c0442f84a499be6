//! `ab`.

use super::exit::Exit;
use super::output::{self, ALL_FORMATS, formats};
use super::progress::Progress;
use super::{measure, publish};
use crate::batch::{self, Event, Inputs, Intent, Options, Side, Work};
use crate::compare::{self, DEFAULT_THRESHOLD};
use crate::error::{Error, Result};
use crate::experiment::{Repository, ab};
use crate::report::Format;
use crate::store;
use crate::{files, profiler};
use std::path::{Path, PathBuf};

/// Measure two builds, interleaved, and give a verdict on each problem
#[derive(clap::Args)]
#[command(after_help = "Examples:
  gemmprof ab --suite gemm.yaml --baseline old/build --candidate new/build --explain
  gemmprof ab --suite squares --candidate_env NVIDIA_TF32_OVERRIDE=0
  gemmprof ab --suite gemm.yaml --baseline origin/main --candidate HEAD --build 'make -j'")]
pub struct Ab {
    /// The baseline's build directory; with --build, its revision [default: --build_dir]
    #[arg(long, value_name = "DIR|REV")]
    baseline: Option<String>,
    /// The candidate's build directory; with --build, its revision [default: --build_dir, or HEAD]
    #[arg(long, value_name = "DIR|REV")]
    candidate: Option<String>,
    /// A variable for the baseline; repeatable
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    baseline_env: Vec<(String, String)>,
    /// A variable for the candidate; repeatable
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    candidate_env: Vec<(String, String)>,
    /// A shell command that builds a revision, run at the root of a clone of it
    #[arg(long, value_name = "CMD", requires = "baseline")]
    build: Option<String>,
    /// The repository that holds the revisions
    #[arg(long, value_name = "DIR", default_value = ".")]
    repo: PathBuf,
    /// Profile both sides of each confirmed change, and say what moved
    #[arg(long)]
    explain: bool,
    /// Fail on an inconclusive verdict too
    #[arg(long)]
    strict: bool,
    /// How the verdicts are printed
    #[arg(long, default_value = "table", value_parser = formats(ALL_FORMATS), ignore_case = true)]
    format: Format,
    #[command(flatten)]
    stopping: Stopping,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    profiling: profiler::Options,
}

#[derive(clap::Args)]
pub struct Stopping {
    /// The smallest change that matters, in percent [default: 1]
    #[arg(long, value_name = "PERCENT", value_parser = output::percentage)]
    threshold: Option<f64>,
    /// The most processes a side for an unclear problem; --repeats is the least, and never under 4
    #[arg(long, value_name = "N", default_value_t = 32, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    max_repeats: u32,
    /// Decides the order of the sides in each round [default: random, and recorded]
    #[arg(long)]
    seed: Option<u64>,
}

impl Stopping {
    pub fn settings(&self, strict: bool) -> ab::Settings {
        let seed = self.seed.unwrap_or_else(|| fastrand::u32(..).into());
        ab::Settings {
            threshold: self.threshold.unwrap_or(DEFAULT_THRESHOLD),
            max_repeats: self.max_repeats as usize,
            seed,
            strict,
        }
    }
}

fn assignment(written: &str) -> Result<(String, String), &'static str> {
    let (name, value) = written
        .split_once('=')
        .filter(|(name, _)| !name.is_empty())
        .ok_or("write NAME=VALUE")?;
    Ok((name.into(), value.into()))
}

impl Ab {
    pub fn run(&self) -> Result<Exit> {
        measure::begin(&self.options);
        if !self.explain && self.profiling != profiler::Options::default() {
            return Err(Error::input(
                "ab profiles only under --explain; add it, or leave out the profiler's flags",
            ));
        }
        store::check_writable(
            self.options
                .output_dir
                .as_ref()
                .unwrap_or(&self.options.rundir),
        )?;
        let named = [&self.baseline, &self.candidate];
        let mut sides = [0, 1].map(|side| Side {
            name: compare::SIDES[side],
            build_dir: named[side]
                .as_ref()
                .filter(|_| self.build.is_none())
                .map(PathBuf::from),
            checkout: None,
            env: [&self.baseline_env, &self.candidate_env][side]
                .iter()
                .cloned()
                .collect(),
        });
        if let Some(dir) = sides
            .iter()
            .filter_map(|side| side.build_dir.as_ref())
            .find(|dir| !dir.is_dir())
        {
            return Err(Error::in_file(
                dir,
                "is not a directory; to compare revisions, say how they are built with --build CMD",
            ));
        }
        let Some(build) = &self.build else {
            return self.measure(&sides, &self.options);
        };
        let repository = Repository::open(&self.repo, build, self.options.build_timeout)?;
        let commits = named
            .iter()
            .map(|revision| repository.resolve(revision.as_deref().unwrap_or("HEAD")))
            .collect::<Result<Vec<_>>>()?;
        let checkouts = commits
            .iter()
            .map(|commit| repository.check_out(commit))
            .collect::<Result<Vec<_>>>()?;
        for (side, checkout) in sides.iter_mut().zip(&checkouts) {
            side.checkout = Some(checkout.root());
            self.inputs.check_before_build(&self.options, side)?;
        }
        if self.options.dry_run {
            return measure::print_steps(
                &commits
                    .iter()
                    .flat_map(|commit| [format!("# in a clone at {commit}"), build.clone()])
                    .collect::<Vec<_>>(),
                self.format,
            );
        }
        let dir = self.directory_for_builds(&commits[1][..8])?;
        for (side, checkout) in sides.iter().zip(&checkouts) {
            let note = |event: Event| Progress::new().show(event);
            repository.build(
                checkout,
                &side.env,
                &dir.join(format!("build-{}.log", side.name)),
                &note,
            )?;
        }
        self.measure(
            &sides,
            &Options {
                output_dir: Some(dir),
                ..self.options.clone()
            },
        )
    }

    /// The builds' logs need a directory before there is a plan.
    fn directory_for_builds(&self, commit: &str) -> Result<PathBuf> {
        let is_same = |dir: &PathBuf| ab::is_experiment(dir) && files::name(dir).contains(commit);
        let latest = |rundir: &Path| files::list(rundir).into_iter().rfind(is_same);
        Ok(self.options.open_dir(latest, Some(commit))?.path)
    }

    fn measure(&self, sides: &[Side; 2], options: &Options) -> Result<Exit> {
        let profiling = profiler::Options {
            explains: true,
            ..self.profiling.clone()
        };
        let intent = Intent {
            profiling: self.explain.then_some(&profiling),
            ..Intent::default()
        };
        let works = [
            Work::plan(&self.inputs, options, &sides[0], intent)?,
            Work::plan(&self.inputs, options, &sides[1], intent)?,
        ];
        works[0]
            .notes
            .union(&works[1].notes)
            .for_each(|note| output::say(note));
        if options.dry_run {
            let steps = |side: usize| {
                batch::steps(
                    &works[side],
                    &works[1].likely_dir().join(compare::SIDES[side]),
                )
            };
            return measure::print_steps(&[steps(0)?, steps(1)?].concat(), self.format);
        }
        let dir = works[1].open_dir()?.path;
        let progress = Progress::new();
        let ending = ab::run(
            &works,
            &dir,
            self.stopping.settings(self.strict),
            &|event| progress.show(event),
        )?;
        drop((progress, works));
        let verdict = self.show(&dir);
        output::say(&format!("results are in {}", dir.display()));
        ending
            .error
            .map_or(verdict, |error| Ok(measure::cut_short(&error, &dir)))
    }

    fn show(&self, dir: &Path) -> Result<Exit> {
        let sides = publish::sides(dir)?;
        let comparison = publish::comparison(&sides, Some(dir))?;
        output::show_comparison(&comparison, self.format)?;
        Ok(Exit::of_comparison(&comparison))
    }
}
