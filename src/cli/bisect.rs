//! `bisect`.

use super::ab::Stopping;
use super::exit::Exit;
use super::output::{self, formats};
use super::progress::Progress;
use super::{measure, publish};
use crate::experiment::Repository;
use crate::experiment::bisect::{Bisection, Searched};
use crate::plan::{Inputs, Options};
use crate::policy::bisect::{Search, Slowdown, Trial};
use model::error::Result;
use model::text;
use report::page::{Cell, Line, Page, Section, Tone};
use report::{Format, Listing};
use std::path::PathBuf;

/// Find the first commit that is slower
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  gemmprof bisect --repo . --good v1.2 --bad main --build 'make -j' --suite gemm.yaml"
)]
pub struct Bisect {
    /// The repository; its work tree is not touched
    #[arg(long, value_name = "DIR", default_value = ".")]
    repo: PathBuf,
    /// A revision that is fast
    #[arg(long, value_name = "REV")]
    good: String,
    /// A later revision that is slow
    #[arg(long, value_name = "REV")]
    bad: String,
    /// A shell command that builds a revision, run at the root of a clone of it
    #[arg(long, value_name = "CMD")]
    build: String,
    /// How the answer is printed
    #[arg(long, default_value = "table", value_parser = formats("table json md html"), ignore_case = true)]
    format: Format,
    #[command(flatten)]
    stopping: Stopping,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    options: Options,
}

impl Bisect {
    pub fn run(&self) -> Result<Exit> {
        let options = &self.options;
        measure::begin(options);
        store::check_writable(options.output_dir.as_ref().unwrap_or(&options.rundir))?;
        let repository = Repository::open(&self.repo, &self.build, options.build_timeout)?;
        let progress = Progress::new();
        let bisection = Bisection {
            repository: &repository,
            inputs: &self.inputs,
            options,
            terms: self.stopping.terms(options),
            events: &|event| progress.show(event),
            publish: &|dir| publish::comparison(&publish::sides(dir)?, Some(dir)).map(drop),
        };
        let search = bisection.pose(&self.good, &self.bad)?;
        if options.dry_run {
            let plan = format!(
                "# {} to search; each one tried is cloned, and built with:",
                text::count(search.remaining.len(), "commit")
            );
            return measure::print_steps(&[plan, self.build.clone()], self.format);
        }
        let directory = options.open_dir(|rundir| search.latest_dir(rundir), Some("bisect"))?;
        let Searched { search, error } = bisection.run(search, directory.absolute())?;
        drop(progress);
        output::show(
            &Listing(page(&search), serde_json::json!(search)),
            self.format,
        )?;
        output::say(&format!("results are in {}", directory.path.display()));
        Ok(error.map_or(Exit::Success, |error| {
            measure::cut_short(&error, &directory.path)
        }))
    }
}

fn page(search: &Search) -> Page {
    let short = |commit: &str| Cell::of(commit.get(..10).unwrap_or(commit));
    let line = |trial: &Trial| {
        Line::new([
            short(&trial.commit),
            Cell::of(trial.mark.name()),
            Cell::number(trial.ratio, text::change),
            short(&trial.against),
            Cell::of(&trial.dir),
            Cell::maybe(trial.note.as_ref()),
        ])
    };
    let columns = [
        "commit",
        "found",
        "worst change",
        "against",
        "directory",
        "note",
    ];
    let trials = search.trials.iter().chain(&search.confirmation);
    let mut sections = vec![Section::table("Steps", columns, trials.map(line))];
    if search.first_bad.is_none() {
        let remaining = search
            .remaining
            .iter()
            .map(|commit| Line::new([Cell::of(commit)]));
        sections.push(Section::table(
            "Remaining, oldest first",
            ["commit"],
            remaining,
        ));
    }
    let describe = |slow: &Slowdown| format!("{} {}", slow.subject.name, text::change(slow.ratio));
    let slow: Vec<_> = search.slowdowns.iter().map(describe).collect();
    Page::new(
        "gemmprof: bisection",
        search.conclusion.clone(),
        Tone::Plain,
        vec![("Slower", Some(slow.join(", ")))],
        sections,
    )
}
