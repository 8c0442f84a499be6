//! `report`.

use super::exit::Exit;
use super::output::{self, format_named, format_names};
use super::publish;
use crate::error::Result;
use crate::experiment::ab;
use crate::{store, text};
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
    /// Exit as the run itself would have: 3 if an item failed or is missing
    #[arg(long)]
    strict: bool,
}

impl Report {
    pub fn run(&self) -> Result<Exit> {
        let format = format_named(&self.format);
        let in_place = self.output_dir.is_none() && store::check_writable(&self.dir).is_ok();
        if self.output_dir.is_none() && !in_place && self.dir.is_dir() {
            output::say(&format!(
                "{} is read-only, so no file is written; give --output_dir",
                self.dir.display()
            ));
        }
        let exit = if self.format.eq_ignore_ascii_case("rrperf") {
            let to = self
                .output_dir
                .clone()
                .unwrap_or_else(|| self.dir.join("rrperf"));
            let run = store::load(&self.dir)?;
            output::say(&format!(
                "wrote {} for rrperf",
                text::count(store::export_for_rrperf(&run, &to)?, "result")
            ));
            output::print(format!("{}\n", to.display()))?;
            Exit::unless_failed(run.succeeded())
        } else if ab::is_experiment(&self.dir) {
            let sides = if in_place {
                publish::sides(&self.dir)?
            } else {
                ab::load(&self.dir)?
            };
            let to = if in_place {
                Some(&*self.dir)
            } else {
                self.output_dir.as_deref()
            };
            let comparison = publish::comparison(&sides, to)?;
            output::show_comparison(&comparison, format)?;
            if self.strict {
                Exit::of_comparison(&comparison)
            } else {
                Exit::Success
            }
        } else {
            let run = if in_place && store::is_own(&self.dir) {
                publish::run(&self.dir)?
            } else {
                store::load(&self.dir)?
            };
            self.output_dir
                .iter()
                .try_for_each(|dir| publish::write(&run, "summary", dir))?;
            output::show(&run, format)?;
            Exit::unless_failed(run.succeeded())
        };
        Ok(if self.strict { exit } else { Exit::Success })
    }
}
