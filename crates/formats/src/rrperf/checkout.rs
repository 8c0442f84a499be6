//! A rocRoller checkout. Its suites are Python functions, so it is asked rather than parsed.

use model::device::Vendor;
use model::environment::Env;
use model::error::{Error, Result};
use model::text;
use serde::Deserialize;
use std::path::{Path, PathBuf};
use system::files;
use system::machine::Machine;
use system::process::{self, Job, Scratch};

/// Where rocRoller lies: at the root of its own repository, or inside rocm-libraries.
const PLACES: [&str; 2] = ["", "shared/rocroller"];
const PACKAGE: &str = "scripts/lib/rrperf";

pub struct Checkout {
    package: PathBuf,
}

#[derive(Deserialize)]
pub struct Listed {
    /// `GEMMRun`, `CodeGenRun` or `TensileRun`.
    pub kind: String,
    pub id: Option<String>,
    pub argv: Vec<String>,
}

#[derive(Deserialize)]
struct Answer {
    entries: Option<Vec<Listed>>,
    #[serde(default)]
    suites: Vec<String>,
}

/// rocRoller's build directory as rrperf finds it, looking up from `start`.
pub fn build_dir(start: &Path) -> Option<PathBuf> {
    let top = start
        .ancestors()
        .find(|dir| dir.join(".git").exists() || dir.join(PACKAGE).is_dir())?;
    let builds = PLACES.map(|place| top.join(place).join("build"));
    builds.into_iter().rfind(|build| build.is_dir())
}

/// The suite that rrperf runs when it is given none.
pub fn default_suite(machine: &Machine) -> &'static str {
    let is_gfx120 = machine
        .visible(Vendor::Amd)
        .first()
        .and_then(|gpu| gpu.arch.as_deref())
        .is_some_and(|arch| arch.starts_with("gfx120"));
    if is_gfx120 { "all_gfx120X" } else { "all" }
}

impl Checkout {
    pub fn at(root: &Path) -> Option<Self> {
        let mut packages = PLACES
            .into_iter()
            .map(|place| root.join(place).join(PACKAGE));
        packages
            .find(|package| package.join("rrsuites.py").is_file())
            .map(|package| Self {
                package: files::absolute(&package),
            })
    }

    pub fn around(dir: &Path) -> Option<Self> {
        dir.ancestors().find_map(Self::at)
    }

    pub fn suites_file(&self) -> PathBuf {
        self.package.join("rrsuites.py")
    }

    /// False if the name occurs nowhere in the suite files, which is known without Python.
    pub fn may_define(&self, name: &str) -> bool {
        let Ok(entries) = files::entries(&self.package) else {
            return true; // Python will say what is wrong.
        };
        let sources = entries
            .into_iter()
            .filter(|path| files::name(path).starts_with("rrsuites"));
        sources
            .filter_map(|path| files::read_text(&path).ok())
            .any(|source| source.contains(name))
    }

    pub fn suites(&self) -> Result<Vec<String>> {
        Ok(self.ask(None, &Env::new())?.suites)
    }

    /// `None` if the checkout has no such suite.
    pub fn entries(&self, suite: &str, env: &Env) -> Result<Option<Vec<Listed>>> {
        Ok(self.ask(Some(suite), env)?.entries)
    }

    fn ask(&self, suite: Option<&str>, env: &Env) -> Result<Answer> {
        let missing = || {
            Error::machine(format!(
                "python3 is needed to read {}; install it",
                self.suites_file().display()
            ))
        };
        let python = files::word(process::which("python3").ok_or_else(missing)?);
        let scratch = Scratch::new("suite")?;
        let answer = scratch.path().join("answer.json");
        let mut argv = text::words([
            &python,
            "-c",
            include_str!("ask_checkout.py"),
            &files::word(&self.package),
            &files::word(&answer),
        ]);
        argv.extend(suite.map(str::to_owned));
        // Some suites loop over sets, whose order would otherwise change from run to run and shard to shard.
        let env = env
            .clone()
            .into_iter()
            .chain([("PYTHONHASHSEED".into(), "0".into())])
            .collect();
        let outcome = process::run(&Job {
            env,
            ..process::question(argv)
        })?;
        let unreadable = |cause: String| Error::in_file(&self.suites_file(), cause);
        if !outcome.succeeded() {
            process::check_space(&outcome.tail())?;
            let message = format!(
                "Python {} while listing `{}`:\n{}",
                outcome.end,
                suite.unwrap_or("the suites"),
                outcome.tail()
            );
            let needs_gpu = message.contains("rocminfo") && process::which("rocminfo").is_none();
            return Err(if needs_gpu {
                Error::machine(format!(
                    "this suite asks rocminfo for the GPU; put it on PATH.\n{message}"
                ))
            } else {
                unreadable(message)
            });
        }
        serde_json::from_str(&files::read_text_within(&answer, 256 << 20)?)
            .map_err(|cause| unreadable(cause.to_string()))
    }
}
