//! Running Tensile, in a temporary directory or a cache.

use super::build::{Build, Home, Run};
use super::copy::Changes;
use super::{Flavour, Installation, NOTABLE_LINES, Selection, Transcript};
use crate::yaml;
use model::device::Device;
use model::environment::Env;
use model::error::{Error, Result};
use model::text;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;
use system::files;
use system::process::{self, Capture, Job, Scratch};

/// Written into a cached build once it is whole.
const COMPLETE: &str = "gemmprof-complete";
const BUILT_CLIENT: &str = "0_Build/client/tensile_client";
const GLOBALS: &str = "--global-parameters";
const PREBUILT: &str = "--prebuilt-client";

#[derive(Clone)]
pub struct Builder {
    pub installation: Installation,
    pub keep: bool,
    pub cache: Option<PathBuf>,
    /// The user's own words for Tensile's command line.
    pub arguments: Vec<String>,
    /// A client that is already built, so that Tensile need not build one.
    pub client: Option<PathBuf>,
    pub timeout: Duration,
}

/// What a build is for, and where it reports.
pub struct Request<'a> {
    pub selection: &'a Selection,
    pub device: &'a Device,
    pub env: &'a Env,
    pub log: &'a Path,
    pub note: &'a dyn Fn(String),
}

impl Builder {
    /// The user's arguments and client, as far as they decide what is measured. Empty if there are none.
    pub fn settings(&self) -> Result<Vec<String>> {
        let mut settings = self.arguments.clone();
        if let Some(client) = &self.client {
            let stamp = match client.metadata() {
                Ok(file) if process::is_executable(client) => (file.len(), file.modified().ok()),
                _ => {
                    return Err(Error::machine(format!(
                        "there is no program at {}; give --tensile_client the {BUILT_CLIENT} of an earlier build",
                        client.display()
                    )));
                }
            };
            settings.push(text::digest_of(&(client, stamp)));
        }
        Ok(settings)
    }

    pub fn command(&self, selection: &Selection, tree: &Path) -> Vec<String> {
        self.command_with(selection, &selection.config, tree, self.client.as_deref())
    }

    fn command_with(
        &self,
        selection: &Selection,
        config: &Path,
        tree: &Path,
        client: Option<&Path>,
    ) -> Vec<String> {
        let mut argv = vec![files::word(self.installation.path())];
        match &selection.size_list {
            Some(sizes) => argv.extend([
                "--alternate-format".into(),
                files::word(config),
                files::word(sizes),
            ]),
            None => argv.push(files::word(config)),
        }
        argv.push(files::word(tree));
        if let Some(client) = client {
            argv.extend([PREBUILT.into(), files::word(client)]);
        }
        argv.extend(self.arguments.iter().cloned());
        if !selection.overrides.is_empty() {
            // Of two such lists Tensile keeps only the last, so ours joins the user's.
            if !argv.iter().any(|word| word == GLOBALS) {
                argv.push(GLOBALS.into());
            }
            let list = argv
                .iter()
                .rposition(|word| word == GLOBALS)
                .map_or(0, |flag| flag + 1);
            argv.splice(list..list, text::words(&selection.overrides));
        }
        argv
    }

    pub fn build(&self, request: &Request) -> Result<Build> {
        let Request {
            selection, note, ..
        } = *request;
        let copy = self.changed_config(selection)?;
        let (tree, home) = self.home(request, copy.as_deref())?;
        if let Home::Cached(_) = home {
            if tree.join(COMPLETE).exists() {
                note(format!("reusing the Tensile build in {}", tree.display()));
                files::write(
                    request.log,
                    format!("Reused the build in {}\n", tree.display()),
                )?;
                return Build::new(tree, home, None);
            }
            // An unfinished build would leave stale scripts behind.
            let _ = std::fs::remove_dir_all(&tree);
            files::create_dir(&tree)?;
        }
        let name = files::name(&selection.config);
        note(format!("building {name} in {}", tree.display()));
        let mut config = selection.config.clone();
        if let Some(copy) = copy {
            config = tree.join(name);
            files::write(&config, copy)?;
        }
        let shared_client = self.shared_client(selection);
        let ready_client = shared_client.as_deref().filter(|client| client.exists());
        let client = self.client.as_deref().or(ready_client);
        let argv = self.command_with(selection, &config, &tree, client);
        let outcome = process::run(&self.job(argv, &tree, request)?)?;
        let is_whole = outcome.succeeded() && Transcript(&outcome.stdout).client_death().is_none();
        if is_whole && let Home::Cached(_) = home {
            files::write(&tree.join(COMPLETE), "")?;
        }
        let log = request.log.into();
        let mut build = Build::new(tree.clone(), home, Some(Run { outcome, log }))?;
        // Tensile writes its first script only after it has built the client.
        if let Some(shared) = shared_client
            && build.has_scripts()
        {
            share(&tree.join(BUILT_CLIENT), &shared)?;
        }
        if self.keep && build.keep() {
            note(format!("the Tensile build is kept in {}", tree.display()));
        }
        Ok(build)
    }

    fn job(&self, argv: Vec<String>, tree: &Path, request: &Request) -> Result<Job> {
        let mut env = request.env.clone();
        // Otherwise its own lines reach the log out of step with its client's.
        env.insert("PYTHONUNBUFFERED".into(), "1".into());
        if let Some(arch) = &request.device.arch {
            // Tensile builds for the last GPU that ROCm lists, visible or not, unless this file lists them instead.
            let targets = tree.join("target.lst");
            files::write(&targets, format!("{arch}\n"))?;
            env.insert("ROCM_TARGET_LST".into(), files::word(targets));
        }
        Ok(Job {
            env,
            // It tries the assembler by linking `a.out` wherever it is started.
            dir: Some(tree.into()),
            log: Some(request.log.into()),
            capture: Capture::Matches(NOTABLE_LINES.into()),
            ..Job::new(argv, self.timeout)
        })
    }

    fn changed_config(&self, selection: &Selection) -> Result<Option<String>> {
        let is_lite = Flavour::of_repo(&self.installation.repo) >= Some(Flavour::Lite);
        let mut changes = Changes {
            first_device: selection.device != 0,
            no_library: is_lite && !self.keep,
            only_group: None,
        };
        if selection.alone {
            changes.only_group = selection.place;
        }
        let config = yaml::parse(&files::read_text(&selection.config)?);
        Ok(changes.apply(&config.map_err(|mistake| mistake.in_file(&selection.config))?))
    }

    /// A tree cannot be moved, and its `run.sh` always writes the same file: so one path, and one user at a time.
    fn home(&self, request: &Request, copy: Option<&str>) -> Result<(PathBuf, Home)> {
        if let Some(cache) = &self.cache {
            let tree = cache.join(text::digest_of(&(
                request.selection.sources()?,
                copy,
                self.installation.toolchain(),
                self.settings()?,
                &request.device.arch,
            )));
            let lock_path = tree.with_extension("lock");
            let lock =
                File::create(&lock_path).map_err(|cause| Error::cannot_write(&lock_path, cause))?;
            if lock.try_lock().is_ok() {
                return Ok((tree, Home::Cached(lock)));
            }
            (request.note)(format!(
                "{} is in use, so this build is not cached",
                tree.display()
            ));
        }
        let scratch = Scratch::new("tensile")?;
        Ok((scratch.path().into(), Home::Temporary(scratch)))
    }

    /// Where the cache keeps the client that all configs can use. Building one takes most of Tensile's time.
    fn shared_client(&self, selection: &Selection) -> Option<PathBuf> {
        let is_given =
            self.client.is_some() || self.arguments.iter().any(|word| word.starts_with(PREBUILT));
        if is_given || selection.has_own_client {
            return None;
        }
        let cache = self.cache.as_ref()?;
        let key = text::digest_of(&(self.installation.toolchain(), &self.arguments));
        Some(cache.join(format!("client-{key}")))
    }
}

/// Copies a newly built client into the cache, where another run sees all of it or nothing.
fn share(built: &Path, shared: &Path) -> Result<()> {
    if shared.exists() || !process::is_executable(built) {
        return Ok(());
    }
    let draft = shared.with_added_extension(text::digest(files::word(built)));
    std::fs::copy(built, &draft)
        .and_then(|_| std::fs::rename(&draft, shared))
        .map_err(|cause| Error::cannot_write(shared, cause))
}
