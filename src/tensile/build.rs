//! Running Tensile, in a temporary directory or a cache.

use super::{NOTABLE_LINES, Selection};
use crate::error::{Error, Result};
use crate::machine::{self, Device};
use crate::process::{self, Capture, End, Env, Job, Scratch};
use crate::record::{Failure, Status, Step};
use crate::{files, text};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Written into a cached build once it is whole.
const COMPLETE: &str = "gemmprof-complete";

#[derive(Clone)]
pub struct Builder {
    pub repo: PathBuf,
    pub keep: bool,
    pub cache: Option<PathBuf>,
    pub timeout: Duration,
}

pub struct Build {
    /// In the order of writing.
    pub scripts: Vec<PathBuf>,
    /// What Tensile's own benchmark printed of note; absent if the build came from the cache.
    pub benchmark: Option<String>,
    _home: Home,
}

/// What keeps a build's tree ours for as long as it is used.
enum Home {
    Temporary(Scratch),
    Cached(#[expect(dead_code, reason = "held for its lock")] File),
    Kept,
}

impl Builder {
    pub fn program(&self) -> Result<PathBuf> {
        let program = self.repo.join("Tensile/bin/Tensile");
        if !process::is_executable(&program) {
            return Err(Error::machine(format!(
                "Tensile is not at {}; give its checkout with --tensile_repo",
                program.display()
            )));
        }
        Ok(program)
    }

    /// The commit with any changes on top of it; outside git, the sources themselves.
    pub fn revision(&self) -> String {
        let tracked = machine::git(
            &self.repo,
            &["ls-files", "--error-unmatch", "Tensile/bin/Tensile"],
        )
        .is_some();
        match machine::git_state(&self.repo).filter(|_| tracked) {
            Some((commit, false)) => commit,
            Some((commit, true)) => {
                format!(
                    "{commit}+{}",
                    text::digest(machine::git(&self.repo, &["diff", "HEAD"]).unwrap_or_default())
                )
            }
            None => {
                let sources = ["Tensile", "Tensile/bin"]
                    .into_iter()
                    .flat_map(|dir| files::list(&self.repo.join(dir)));
                text::digest(
                    sources
                        .filter_map(|source| std::fs::read(source).ok())
                        .flatten()
                        .collect::<Vec<u8>>(),
                )
            }
        }
    }

    pub fn command(&self, selection: &Selection, tree: &Path) -> Vec<String> {
        let mut argv = vec![files::word(self.repo.join("Tensile/bin/Tensile"))];
        argv.extend(
            selection
                .size_list
                .as_ref()
                .map(|_| "--alternate-format".into()),
        );
        argv.extend(
            [
                Some(selection.config.as_path()),
                selection.size_list.as_deref(),
                Some(tree),
            ]
            .into_iter()
            .flatten()
            .map(files::word),
        );
        if !selection.overrides.is_empty() {
            argv.extend(text::words(
                ["--global-parameters"].iter().chain(&selection.overrides),
            ));
        }
        argv
    }

    pub fn build(
        &self,
        selection: &Selection,
        device: &Device,
        env: &Env,
        log: &Path,
        note: &dyn Fn(String),
    ) -> Step<Build> {
        let (tree, home) = match self.cached_place(selection, device, note)? {
            Some((tree, lock)) if tree.join(COMPLETE).exists() => {
                note(format!("reusing the Tensile build in {}", tree.display()));
                files::write(log, format!("Reused the build in {}\n", tree.display()))?;
                return Ok(Build {
                    scripts: scripts(&tree),
                    benchmark: None,
                    _home: Home::Cached(lock),
                });
            }
            Some((tree, lock)) => {
                // An unfinished build would leave stale scripts behind.
                let _ = std::fs::remove_dir_all(&tree);
                files::create_dir(&tree)?;
                (tree, Home::Cached(lock))
            }
            None => Scratch::new("tensile")
                .map(|scratch| (scratch.path().to_owned(), Home::Temporary(scratch)))?,
        };
        note(format!(
            "building {} in {}",
            files::name(&selection.config),
            tree.display()
        ));
        let job = Job {
            env: env.clone(),
            log: Some(log.into()),
            capture: Capture::Matches(NOTABLE_LINES.into()),
            ..Job::new(self.command(selection, &tree), self.timeout)
        };
        let outcome = process::run(&job)?;
        // Tensile exits 1 when a solution gives a wrong answer, yet its results are whole.
        // With `ExitOnFails: 0` it exits 0 whatever its client did.
        let wrong_answers =
            outcome.stdout.contains("FAILED") && matches!(outcome.end, End::Exited(0 | 1));
        let client_failed = outcome
            .stdout
            .lines()
            .find(|line| line.starts_with("Benchmark Process"));
        let failure = Failure::check("Tensile", &outcome).err().or_else(|| {
            Some(
                Failure::new(Status::Failed, format!("Tensile's {}", client_failed?))
                    .with_tail(&outcome),
            )
        });
        let failure = failure.filter(|_| !wrong_answers);
        let home = match home {
            Home::Temporary(scratch) if failure.is_some() || self.keep => {
                scratch.keep();
                Home::Kept
            }
            home => home,
        };
        if let Some(failure) = failure {
            return Err(Failure {
                message: format!(
                    "{}; the build tree is kept in {}",
                    failure.message,
                    tree.display()
                ),
                ..failure
            }
            .into());
        }
        match home {
            Home::Cached(_) if outcome.succeeded() => files::write(&tree.join(COMPLETE), "")?,
            Home::Kept => note(format!("the Tensile build is kept in {}", tree.display())),
            _ => {}
        }
        Ok(Build {
            scripts: scripts(&tree),
            benchmark: Some(outcome.stdout),
            _home: home,
        })
    }

    /// A tree cannot be moved, and its `run.sh` always writes the same file: so one path, and one user at a time.
    fn cached_place(
        &self,
        selection: &Selection,
        device: &Device,
        note: &dyn Fn(String),
    ) -> Result<Option<(PathBuf, File)>> {
        let Some(cache) = &self.cache else {
            return Ok(None);
        };
        let tree = cache.join(text::digest_of(&(
            selection.sources()?,
            self.revision(),
            &device.arch,
        )));
        let lock_path = tree.with_extension("lock");
        let lock =
            File::create(&lock_path).map_err(|cause| Error::cannot_write(&lock_path, cause))?;
        if lock.try_lock().is_err() {
            note(format!(
                "{} is in use, so this build is not cached",
                tree.display()
            ));
            return Ok(None);
        }
        Ok(Some((tree, lock)))
    }
}

fn scripts(tree: &Path) -> Vec<PathBuf> {
    let mut scripts: Vec<_> = files::walk(tree)
        .into_iter()
        .filter(|path| path.ends_with("00_Final/build/run.sh"))
        .collect();
    scripts.sort_by_cached_key(|script| {
        script
            .metadata()
            .and_then(|metadata| metadata.modified())
            .ok()
    });
    scripts
}
