//! Revisions of the user's repository, built in clones of their own so that its work tree is never touched.

use crate::footprint::OwnTree;
use crate::measure::{Event, Events};
use crate::policy::bisect::History;
use model::environment::Env;
use model::error::{Error, Result};
use model::record::Failure;
use model::text;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};
use system::process::{self, Job, Scratch};
use system::{files, machine};

pub struct Repository {
    root: PathBuf,
    /// A line of shell, run at the root of a clone.
    pub build: String,
    timeout: Duration,
}

/// Removed when dropped.
pub struct Checkout {
    pub commit: String,
    scratch: Scratch,
    /// When its build ended.
    built: OnceLock<SystemTime>,
}

/// A commit's name, as directories and messages have it.
pub(super) fn short(commit: &str) -> &str {
    &commit[..8]
}

impl Checkout {
    pub fn short_commit(&self) -> &str {
        short(&self.commit)
    }

    pub fn root(&self) -> PathBuf {
        self.scratch.path().join("checkout")
    }
}

impl Repository {
    pub fn open(path: &Path, build: &str, timeout: Duration) -> Result<Self> {
        process::which("git").ok_or_else(|| Error::machine("git is not installed; install it"))?;
        let root = machine::git(path, &["rev-parse", "--show-toplevel"])
            .or_else(|| machine::git(path, &["rev-parse", "--absolute-git-dir"]));
        let root = root.ok_or_else(|| {
            Error::in_file(path, "is not in a git repository; give one with --repo")
        })?;
        Ok(Self {
            root: root.into(),
            build: build.into(),
            timeout,
        })
    }

    pub fn resolve(&self, revision: &str) -> Result<String> {
        let commit = machine::git(
            &self.root,
            &[
                "rev-parse",
                "--verify",
                "--end-of-options",
                &format!("{revision}^{{commit}}"),
            ],
        );
        commit.ok_or_else(|| {
            Error::in_file(
                &self.root,
                format!("has no revision `{revision}`; fetch it, or correct the name"),
            )
        })
    }

    pub(super) fn is_ancestor(&self, earlier: &str, later: &str) -> Result<bool> {
        let only_in_earlier = self.list(&["-1"], &[earlier.into(), format!("^{later}")])?;
        Ok(only_in_earlier.is_empty())
    }

    fn list(&self, flags: &[&str], range: &[String]) -> Result<Vec<String>> {
        let git = text::words(["git", "-C", &files::word(&self.root), "rev-list"]);
        let argv = [git, text::words(flags), range.to_vec()].concat();
        let outcome = process::run(&process::question(argv))?;
        outcome.check("git rev-list").map_err(failed)?;
        let lines = outcome.stdout.lines();
        Ok(text::words(lines.filter_map(|line| line.split(' ').next())))
    }

    pub fn check_out(&self, commit: &str) -> Result<Checkout> {
        let checkout = Checkout {
            commit: commit.into(),
            scratch: Scratch::new("build")?,
            built: OnceLock::new(),
        };
        let (from, to) = (files::word(&self.root), files::word(checkout.root()));
        let steps = [
            &["clone", "--quiet", "--shared", "--no-checkout", &from, &to][..],
            &["-C", &to, "checkout", "--quiet", "--detach", commit],
        ];
        for step in steps {
            // Inside a hook these point at the user's own repository.
            let git = [
                "env",
                "-u",
                "GIT_DIR",
                "-u",
                "GIT_WORK_TREE",
                "-u",
                "GIT_INDEX_FILE",
                "git",
            ];
            process::run(&Job::new(text::words(git.iter().chain(step)), self.timeout))?
                .check("git")
                .map_err(failed)?;
        }
        Ok(checkout)
    }

    /// A checkout as the side of this name, which must take no code from the work tree or from the `others`.
    pub fn tree<'c>(
        &self,
        name: &str,
        checkout: &Checkout,
        others: impl IntoIterator<Item = &'c Checkout>,
    ) -> Arc<OwnTree> {
        let mut trees = Vec::from_iter(others.into_iter().map(Checkout::root));
        trees.push(self.root.clone());
        OwnTree::new(
            name,
            &checkout.root(),
            &trees,
            checkout.built.get().copied(),
        )
        .into()
    }

    /// `Error::Failed` if the revision does not build.
    pub fn build(&self, checkout: &Checkout, env: &Env, log: &Path, events: Events) -> Result<()> {
        let short = checkout.short_commit();
        events(Event::Building(&format!(
            "building {short} in {}",
            checkout.root().display()
        )));
        let argv = text::words(["/bin/sh", "-c", &self.build]);
        let job = Job {
            dir: Some(checkout.root()),
            env: env.clone(),
            log: Some(log.into()),
            ..Job::new(argv, self.timeout)
        };
        let ended = process::run(&job)?.check(&format!("the build of {short}"));
        checkout.built.get_or_init(SystemTime::now);
        ended.map_err(|failure| {
            failed(Failure {
                message: format!("{}; see {}", failure.message, log.display()),
                ..failure
            })
        })
    }
}

impl History for Repository {
    fn oldest_first(&self, range: &[String]) -> Result<Vec<String>> {
        self.list(&["--reverse", "--topo-order"], range)
    }

    fn best_first(&self, range: &[String]) -> Result<Vec<String>> {
        self.list(&["--bisect-all"], range)
    }

    fn parent(&self, commit: &str) -> Option<String> {
        self.resolve(&format!("{commit}^")).ok()
    }

    fn title(&self, commit: &str) -> Option<String> {
        machine::git(&self.root, &["log", "-1", "--format=%s", commit])
    }
}

/// Clones and builds lie in the temporary directory, which they may well fill.
fn failed(failure: Failure) -> Error {
    let words = format!("{}\n{}", failure.message, failure.tail);
    crate::measure::host_fault(&failure).unwrap_or(Error::Failed(words.trim_end().into()))
}
