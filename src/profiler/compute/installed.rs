//! Which version is installed, and what it can do.

use crate::profiler::dotted_number;
use model::error::{Error, Result};
use regex::Regex;
use system::files;
use system::process::{self, Scratch};

/// How the tool, or Python, says that a package is missing; a pattern for one line.
pub const MISSING_PACKAGE: &str = "package was not found in the current execution environment";
pub const NO_ANALYSIS_CURE: &str = "rocprof-compute can profile but not analyse, since that needs Python packages; \
    install them with `pip install -r $ROCM_PATH/libexec/rocprofiler-compute/requirements.txt`, or go on without its \
    text, and with all of gemmprof's metrics, by adding --no_vendor_report";

/// The first two numbers of a version.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release(pub u32, pub u32);

pub struct Installed {
    pub program: String,
    pub version: String,
    pub release: Release,
    profile_help: String,
    analyze_help: String,
}

impl Release {
    pub fn of(version: &str) -> Self {
        let mut parts = version
            .trim()
            .split('.')
            .map(|part| part.parse().unwrap_or(0));
        Self(parts.next().unwrap_or(0), parts.next().unwrap_or(0))
    }

    /// Its own counter library is preloaded into every process, and aborts in bash, which hides the variables it needs.
    pub fn breaks_bash(self) -> bool {
        matches!(self, Self(3, 5 | 6))
    }
}

impl Installed {
    pub fn ask(program: String) -> Result<Self> {
        let said = process::run(&process::question([&program, "--version"]))?;
        let stated = said
            .stdout
            .split_once("ersion")
            .map_or(&*said.stdout, |(_, rest)| rest);
        let version = match dotted_number(stated) {
            Some(version) if said.succeeded() => version,
            _ => {
                let cure =
                    "it needs its Python requirements, and before 3.3 the en_US.UTF-8 locale";
                return Err(Error::machine(format!(
                    "`{program} --version` {} and gave no version; {cure}\n{}",
                    said.end,
                    said.tail()
                )));
            }
        };
        let help = |mode| process::ask([program.as_str(), mode, "--help"]).unwrap_or_default();
        Ok(Self {
            release: Release::of(&version),
            profile_help: help("profile"),
            analyze_help: help("analyze"),
            version,
            program,
        })
    }

    /// Development builds carry a version whose flags they do not all have, so flags are looked up in the help.
    pub fn profile_has(&self, flag: &str) -> bool {
        lists(&self.profile_help, flag)
    }

    pub fn analyze_has(&self, flag: &str) -> bool {
        lists(&self.analyze_help, flag)
    }

    /// From 3.6 only `analyze` needs Python packages, so a stock install profiles well and then fails every analysis.
    pub fn check_analysis(&self) -> Result<()> {
        if self.release < Release(3, 6) {
            return Ok(());
        }
        let ask = |flags: &[&str]| {
            process::run(&process::question(
                [&[&*self.program, "analyze"], flags].concat(),
            ))
        };
        let said = if self.analyze_has("--verify-deps") {
            ask(&["--verify-deps"])?
        } else if self.analyze_has("--debug-verify-deps") {
            ask(&["--debug", "--debug-verify-deps"])?
        } else {
            // It looks for its packages before it finds that there is nothing to analyse.
            let empty = Scratch::new("probe")?;
            ask(&["-p", &files::word(empty.path())])?
        };
        let signs =
            format!("{MISSING_PACKAGE}|No module named|does not meet version|requirements\\.txt");
        let signs = Regex::new(&signs).expect("it is valid");
        match said.tail().lines().find(|line| signs.is_match(line)) {
            Some(line) if !said.succeeded() => Err(Error::machine(format!(
                "{NO_ANALYSIS_CURE}\n  {}",
                line.trim()
            ))),
            _ => Ok(()),
        }
    }
}

fn lists(help: &str, flag: &str) -> bool {
    help.split(|c: char| c.is_whitespace() || ",[]=".contains(c))
        .any(|word| word == flag)
}
