//! `report`.

use super::exit::Exit;
use super::output::{self, format_named, format_names};
use super::publish;
use crate::experiment::ab;
use model::error::Result;
use model::record::Conclusion;
use model::text;
use std::path::PathBuf;

/// Rebuild a run's summaries and reports from its directory alone
#[derive(clap::Args)]
#[command(after_help = "Examples:
  gemmprof report results/2026-03-01-1a2b3c4d-000 --format md
  gemmprof report nightly --format rrperf --output_dir for-rrperf")]
pub struct Report {
    /// A run directory, or the directory of an `ab` run
    dir: PathBuf,
    /// What is printed; `rrperf` writes a directory for rrperf's own compare
    #[arg(long, default_value = "table", ignore_case = true)]
    #[arg(value_parser = format_names("table json md html csv junit rrperf"))]
    format: String,
    /// Write here, and leave DIR as it is [default: DIR; for rrperf, DIR/rrperf]
    #[arg(long, value_name = "DIR")]
    output_dir: Option<PathBuf>,
    /// Exit as the run itself would have: 3 if an item failed, is missing or cannot be read
    #[arg(long)]
    strict: bool,
}

impl Report {
    pub fn run(&self) -> Result<Exit> {
        let in_place = self.output_dir.is_none() && store::check_writable(&self.dir).is_ok();
        if self.output_dir.is_none() && !in_place && self.dir.is_dir() {
            output::say(&format!(
                "{} is read-only, so no file is written; give --output_dir",
                self.dir.display()
            ));
        }
        let conclusion = if self.format.eq_ignore_ascii_case("rrperf") {
            self.export()?
        } else if ab::is_experiment(&self.dir) {
            self.of_experiment(in_place)?
        } else {
            self.of_run(in_place)?
        };
        Ok(if self.strict {
            Exit::of(conclusion)
        } else {
            Exit::Success
        })
    }

    fn export(&self) -> Result<Conclusion> {
        let to = self
            .output_dir
            .clone()
            .unwrap_or_else(|| self.dir.join("rrperf"));
        let run = store::load(&self.dir)?;
        let written = store::export_for_rrperf(&run, &to)?;
        output::say(&format!(
            "wrote {} for rrperf",
            text::count(written, "result")
        ));
        output::print(format!("{}\n", to.display()))?;
        Ok(run.conclusion())
    }

    fn of_experiment(&self, in_place: bool) -> Result<Conclusion> {
        let (sides, to) = if in_place {
            (publish::sides(&self.dir)?, Some(self.dir.as_path()))
        } else {
            (ab::load(&self.dir)?, self.output_dir.as_deref())
        };
        let comparison = publish::comparison(&sides, to)?;
        output::show_comparison(&comparison, format_named(&self.format))?;
        Ok(comparison.conclusion())
    }

    fn of_run(&self, in_place: bool) -> Result<Conclusion> {
        let run = if in_place && store::is_own(&self.dir) {
            publish::run(&self.dir)?
        } else {
            store::load(&self.dir)?
        };
        if let Some(dir) = &self.output_dir {
            publish::write(&run, "summary", dir)?;
        }
        output::show(&run, format_named(&self.format))?;
        Ok(run.conclusion())
    }
}
