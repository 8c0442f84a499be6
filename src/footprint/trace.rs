//! Follows names from a command to the files that it may read: through launchers, scripts, imports and includes.
//!
//! Every word is tried in every directory that the command or one of its files has named. That covers `cd`, `-I` and
//! `sys.path` without knowing any of them. In a large tree the words lead on and on, so the nearest files are found first,
//! and the search has an end. Its bounds are counts, not times, so that every run finds the same.

use super::kind::Kind;
use super::survey::{Surroundings, Survey};
use super::words::Words;
use indexmap::{IndexMap, IndexSet};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use system::ingredients::is_installed;
use system::{files, process};

/// Their files describe the moment, and are no input.
const VOLATILE_DIRS: [&str; 4] = ["/dev", "/proc", "/run", "/sys"];

const MOST_LOOK_UPS: usize = 1_000_000;
const MOST_FILES: usize = 2000;
const MOST_WORDS: usize = 50_000;

/// What a command leads to.
#[derive(Default)]
pub(super) struct Traced {
    pub files: BTreeSet<PathBuf>,
    /// The names of the files that it seems to write.
    pub targets: BTreeSet<String>,
    pub scopes: Vec<Scope>,
    /// Whether the search ended at one of its bounds.
    pub is_cut: bool,
}

/// Where words are looked up.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Scope {
    /// The command starts there, or one of its files lies there. Only from here do `..` and `/` lead anywhere, or else
    /// the search would climb to the root.
    Home(PathBuf),
    /// A word has named it.
    Named(PathBuf),
    /// The directories of `PATH`, of which the first to have a program counts.
    Programs(Vec<PathBuf>),
}

pub(super) struct Trace<'a> {
    survey: &'a mut Survey,
    surroundings: &'a Surroundings,
    words: IndexSet<String>,
    /// How many of the words are the command's own. They come first.
    own_words: usize,
    /// With the number of words that have been tried in each.
    scopes: IndexMap<Scope, usize>,
    look_ups: usize,
    traced: Traced,
}

impl Scope {
    /// The files and directories that a word leads to here.
    pub fn look_up(&self, word: &str, survey: &mut Survey) -> Vec<PathBuf> {
        match self {
            Self::Named(_) if word.starts_with('/') || word.contains("..") => Vec::new(),
            Self::Named(dir) | Self::Home(dir) => survey.meanings(dir, word),
            Self::Programs(dirs) => Vec::from_iter(survey.program(dirs, word)),
        }
    }
}

impl<'a> Trace<'a> {
    pub fn follow(
        command: &Words,
        surroundings: &'a Surroundings,
        survey: &'a mut Survey,
    ) -> Traced {
        let mut trace = Self {
            survey,
            surroundings,
            words: IndexSet::new(),
            own_words: command.names.len(),
            scopes: IndexMap::new(),
            look_ups: 0,
            traced: Traced::default(),
        };
        trace.add_words(command);
        trace.search(Scope::Home(files::absolute(&surroundings.dir)));
        trace.search(Scope::Programs(surroundings.program_dirs()));
        while !trace.traced.is_cut
            && trace
                .scopes
                .values()
                .any(|&tried| tried < trace.words.len())
        {
            // What this round finds waits for the next.
            let known_words = trace.words.len();
            (0..trace.scopes.len()).for_each(|due| trace.try_words(due, known_words));
        }
        trace.traced.scopes = trace.scopes.into_keys().collect();
        trace.traced
    }

    fn add_words(&mut self, words: &Words) {
        self.words.extend(words.names.iter().cloned());
        self.traced.targets.extend(words.targets.iter().cloned());
    }

    fn search(&mut self, scope: Scope) {
        self.scopes.entry(scope).or_default();
    }

    fn try_words(&mut self, due: usize, known_words: usize) {
        let (scope, tried) = self
            .scopes
            .get_index_mut(due)
            .expect("none is ever removed");
        let scope = scope.clone();
        for position in std::mem::replace(tried, known_words)..known_words {
            self.look_ups += 1;
            let is_spent = self.look_ups > MOST_LOOK_UPS || self.traced.files.len() > MOST_FILES;
            if is_spent && position >= self.own_words {
                self.traced.is_cut = true;
                return;
            }
            for path in scope.look_up(&self.words[position], self.survey) {
                if path.is_file() {
                    self.add_file(&path, position < self.own_words);
                } else if path.is_dir() {
                    self.add_dir(files::absolute(&path));
                }
            }
        }
    }

    fn add_dir(&mut self, dir: PathBuf) {
        if is_volatile(&dir) || store::is_own(&dir) {
            return;
        }
        // Installing a Python package rewrites all of its files, so the first stands for the rest.
        for entry in ["__init__.py", "__main__.py"].map(|name| dir.join(name)) {
            if entry.is_file() {
                self.add_file(&entry, false);
            }
        }
        if !is_installed(&dir) && dir.parent().is_some() {
            self.search(Scope::Named(dir));
        }
    }

    /// `is_direct` if the command itself names the file.
    fn add_file(&mut self, path: &Path, is_direct: bool) {
        let file = super::located(path);
        if is_volatile(&file) || !self.traced.files.insert(file.clone()) {
            return;
        }
        if is_python(&file) {
            for dir in self.survey.module_dirs(&file, self.surroundings) {
                self.search(Scope::Named(files::absolute(&dir)));
            }
        }
        let (real, kind) = (files::absolute(&file), Kind::of(&file));
        // Any comment names a few of the system's tools, and asking after each one's libraries would take long.
        if kind == Kind::Binary && (is_direct || !is_installed(&real)) {
            self.add_libraries(&file);
        }
        // A file of any name is a script if it is given to an interpreter.
        if !is_installed(&real) && !is_python(&file) && (kind != Kind::Data || is_direct) {
            if self.words.len() > MOST_WORDS {
                self.traced.is_cut = true;
                return;
            }
            let words = self.survey.words_of(&file);
            self.add_words(&words);
            for dir in [file.parent(), real.parent()].into_iter().flatten() {
                self.search(Scope::Home(dir.into()));
            }
        }
    }

    fn add_libraries(&mut self, binary: &Path) {
        for library in self.survey.libraries(binary, self.surroundings) {
            // A wrapper may point the loader to another library of this name.
            if !library.name.is_empty() {
                self.words.insert(library.name);
            }
            if let Some(path) = library.path.filter(|path| path.is_file()) {
                self.traced.files.insert(super::located(&path));
            }
        }
    }
}

fn is_volatile(path: &Path) -> bool {
    // Some systems mount removable disks and shared memory below those directories.
    let holds_files = path.starts_with("/dev/shm") || path.starts_with("/run/media");
    !holds_files && VOLATILE_DIRS.iter().any(|dir| path.starts_with(dir))
}

fn is_python(file: &Path) -> bool {
    let name = files::name(file);
    name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') == "python"
        && process::is_executable(file)
}
