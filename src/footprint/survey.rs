//! What the file system, the loader and Python have answered. Thousands of items ask the same few questions.

use super::kind::Kind;
use super::words::{UNFINISHED, Words};
use model::environment::Env;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use system::files;
use system::process::{self, Job};

/// The variables that decide where programs, libraries and modules are found.
const SEARCH_VARIABLES: [&str; 4] = ["PATH", "LD_LIBRARY_PATH", "LD_PRELOAD", "PYTHONPATH"];
/// setuptools leads to an editable package through a module that maps its name, and not always through `sys.path`.
const PRINT_MODULE_DIRS: &str = "import os, sys
finders = [module for name, module in sys.modules.items() if name.startswith('__editable__')]
mapped = [os.path.dirname(path) for finder in finders for path in getattr(finder, 'MAPPING', {}).values()]
print('\\n'.join(sys.path + mapped))";

/// Where a command is started.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Surroundings {
    pub dir: PathBuf,
    env: Env,
}

#[derive(Default)]
pub(super) struct Survey {
    listings: HashMap<PathBuf, BTreeSet<String>>,
    words: HashMap<PathBuf, Rc<Words>>,
    answers: HashMap<(Vec<String>, Surroundings), String>,
}

/// A shared library that a binary needs.
pub(super) struct Library {
    pub name: String,
    /// Absent if the loader does not find it, as when a wrapper has yet to say where it is.
    pub path: Option<PathBuf>,
}

impl Surroundings {
    pub fn of(job: &Job) -> Self {
        let mut env = job.env.clone();
        env.retain(|name, _| SEARCH_VARIABLES.contains(&name.as_str()));
        Self {
            dir: job.dir.clone().unwrap_or_default(),
            env,
        }
    }

    /// The directories of `PATH`.
    pub fn program_dirs(&self) -> Vec<PathBuf> {
        let path = self.env.get("PATH").cloned();
        let path = path.or_else(|| std::env::var("PATH").ok());
        std::env::split_paths(&path.unwrap_or_default())
            .map(|dir| self.dir.join(dir))
            .collect()
    }
}

impl Survey {
    pub fn words_of(&mut self, file: &Path) -> Rc<Words> {
        let known = self.words.entry(file.into());
        known.or_insert_with(|| Words::of_file(file).into()).clone()
    }

    fn listing(&mut self, dir: &Path) -> &BTreeSet<String> {
        if !self.listings.contains_key(dir) {
            let entries = std::fs::read_dir(dir).into_iter().flatten().flatten();
            let names = entries.map(|entry| files::word(entry.file_name()));
            self.listings.insert(dir.into(), names.collect());
        }
        &self.listings[dir]
    }

    fn starting_with(&mut self, dir: &Path, start: &str) -> Vec<PathBuf> {
        let later = self.listing(dir).range(start.to_owned()..);
        let names = later.take_while(|name| name.starts_with(start));
        names.map(|name| dir.join(name)).collect()
    }

    fn has(&mut self, dir: &Path, name: &str) -> bool {
        self.listing(dir).contains(name)
    }

    pub fn program(&mut self, dirs: &[PathBuf], name: &str) -> Option<PathBuf> {
        let having = dirs.iter().filter(|dir| self.has(dir, name));
        having
            .map(|dir| dir.join(name))
            .find(|file| process::is_executable(file))
    }

    /// What a word could mean in `dir`: a path, a Python module, or the code whose names start as it does.
    pub fn meanings(&mut self, dir: &Path, word: &str) -> Vec<PathBuf> {
        let word = word.trim_start_matches("./");
        if word.is_empty() {
            return vec![dir.into()];
        }
        let leaves_dir = word.starts_with('/') || word.starts_with("..");
        if let Some((first, _)) = word.split_once('/')
            && !leaves_dir
            && !self.has(dir, first)
        {
            return Vec::new();
        }
        if let Some(start) = word.strip_suffix(UNFINISHED) {
            let (parent, start) = start.rsplit_once('/').unwrap_or(("", start));
            let mut found = self.starting_with(&dir.join(parent), start);
            found.retain(|file| Kind::of(file) != Kind::Data);
            return found;
        }
        let mut found = Vec::new();
        if !word.contains('/') {
            found = self.modules(dir, word);
        }
        if leaves_dir || word.contains('/') || self.has(dir, word) {
            found.push(dir.join(word));
            found.retain(|path| path.exists());
        }
        found
    }

    /// The packages and modules that Python would load for a dotted name.
    fn modules(&mut self, dir: &Path, name: &str) -> Vec<PathBuf> {
        let (mut found, mut dir) = (Vec::new(), dir.to_owned());
        for part in name.split('.').filter(|part| !part.is_empty()) {
            let mut files = self.starting_with(&dir, &format!("{part}."));
            files.retain(|file| {
                file.extension()
                    .is_some_and(|end| end == "py" || end == "so")
            });
            found.append(&mut files);
            if !self.has(&dir, part) || !dir.join(part).is_dir() {
                break;
            }
            dir.push(part);
            found.push(dir.clone());
        }
        found
    }

    fn ask(&mut self, argv: Vec<String>, surroundings: &Surroundings) -> &str {
        let ask = |(argv, _): &(Vec<String>, Surroundings)| {
            let outcome = process::run(&Job {
                env: surroundings.env.clone(),
                dir: Some(surroundings.dir.clone()),
                ..process::question(argv)
            });
            outcome.map(|outcome| outcome.stdout).unwrap_or_default()
        };
        let known = self.answers.entry((argv, surroundings.clone()));
        known.or_insert_with_key(ask)
    }

    pub fn libraries(&mut self, binary: &Path, surroundings: &Surroundings) -> Vec<Library> {
        // ldd writes `NAME => PATH (ADDRESS)`, `NAME => not found`, or `PATH (ADDRESS)`.
        let library = |line: &str| {
            let (name, place) = line.trim().split_once(" => ").unwrap_or(("", line.trim()));
            let path = place.rsplit_once(" (0x").map(|(path, _)| path);
            Library {
                name: name.to_owned(),
                path: path.map(|path| surroundings.dir.join(path)),
            }
        };
        let listing = self.ask(vec!["ldd".into(), files::word(binary)], surroundings);
        listing.lines().map(library).collect()
    }

    /// Where an interpreter looks for modules other than those of its standard library.
    pub fn module_dirs(&mut self, python: &Path, surroundings: &Surroundings) -> Vec<PathBuf> {
        let argv = vec![files::word(python), "-c".into(), PRINT_MODULE_DIRS.into()];
        let dirs = self.ask(argv, surroundings).lines().map(PathBuf::from);
        let is_standard = |dir: &Path| dir.join("os.py").exists() || dir.ends_with("lib-dynload");
        dirs.filter(|dir| dir.is_dir() && !is_standard(dir))
            .collect()
    }
}
