//! Keeps a side of an experiment on its own code. Otherwise an editable install, or a path in a variable, would lead
//! both sides to one tree, and a wrong candidate would pass on the baseline's code.

use super::survey::{Surroundings, Survey};
use model::environment::Env;
use model::error::{Error, Result};
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;
use system::files;
use system::ingredients::{python_package, was_written_since};
use system::process::Job;

/// The variables that lead to code as a client runs.
const SEARCH_PATHS: [&str; 3] = ["PATH", "LD_LIBRARY_PATH", "PYTHONPATH"];
/// Where in their trees projects keep the Python packages that they install.
const PACKAGE_DIRS: [&str; 4] = ["", "src", "python", "lib"];

#[derive(Debug)]
pub struct OwnTree {
    /// What messages call the side.
    name: String,
    root: PathBuf,
    /// Other versions of it: the user's work tree, and the other side's.
    others: Vec<PathBuf>,
    /// When its build ended.
    built: Option<SystemTime>,
    /// The files and packages that have passed, since each sample names them again.
    passed: Mutex<HashSet<PathBuf>>,
}

impl OwnTree {
    pub fn new(name: &str, root: &Path, others: &[PathBuf], built: Option<SystemTime>) -> Self {
        Self {
            name: name.into(),
            root: files::absolute(root),
            others: others.iter().map(|other| files::absolute(other)).collect(),
            built,
            passed: Mutex::default(),
        }
    }

    pub fn holds(&self, path: &Path) -> bool {
        files::absolute(path).starts_with(&self.root)
    }

    /// What this tree has in the place of something in another. One tree may lie within the other.
    fn counterpart(&self, path: &Path) -> Option<PathBuf> {
        let path = files::absolute(path);
        let trees = self.others.iter().chain([&self.root]);
        let holding = trees.filter(|tree| path.starts_with(tree));
        let innermost = holding.max_by_key(|tree| tree.as_os_str().len())?;
        let own = self.root.join(path.strip_prefix(innermost).ok()?);
        (*innermost != self.root && own.exists()).then_some(own)
    }

    /// The variables that put this tree's directories ahead of those that `env` and `python` would lead to in another.
    pub fn variables(&self, env: &Env, python: &Path) -> Env {
        let asking = Surroundings::of(&Job {
            dir: Some(self.root.clone()),
            env: env.clone(),
            ..Job::default()
        });
        let variable = |name: &str| {
            let value = env.get(name).cloned().or_else(|| std::env::var(name).ok());
            let mut dirs = Vec::from_iter(value.iter().flat_map(std::env::split_paths));
            if name == "PYTHONPATH" {
                dirs.extend(Survey::default().module_dirs(python, &asking));
            }
            let absolute = dirs.iter().filter(|dir| dir.is_absolute());
            let mut own = Vec::from_iter(
                absolute
                    .filter_map(|dir| self.counterpart(dir))
                    .map(files::word),
            );
            own.dedup();
            let is_needed = !own.is_empty();
            own.extend(value.filter(|value| !value.is_empty()));
            is_needed.then(|| (name.into(), own.join(":")))
        };
        SEARCH_PATHS.into_iter().filter_map(variable).collect()
    }

    /// Refuses files that a kernel is known to have been made from, if this tree has other versions of them.
    pub fn check_files(&self, used: &[&Path]) -> Result<()> {
        for path in used.iter().filter(|path| python_package(path).is_none()) {
            if let Some(own) = self.counterpart(path).filter(|own| differ(own, path)) {
                return Err(self.refusal(path, &own, "name it by a path within the tree"));
            }
        }
        self.check_packages(used)
    }

    /// Refuses an installed Python package that stands in for this tree's, or that another side's build has installed.
    pub fn check_packages(&self, used: &[&Path]) -> Result<()> {
        let mut passed = self.passed.lock().expect("no holder panics");
        let installed = used
            .iter()
            .filter_map(|path| Some((*path, python_package(path)?)));
        for (file, package) in installed {
            if package.starts_with(&self.root) || passed.contains(package) {
                continue;
            }
            if self
                .built
                .is_some_and(|built| was_written_since(file, built))
            {
                return Err(Error::input(format!(
                    "the {} would run {}, which was installed after its build, as the other side's build may do; have \
                     --build leave what it makes within the checkout",
                    self.name,
                    package.display()
                )));
            }
            for dir in PACKAGE_DIRS.map(|dir| self.root.join(dir)) {
                let own = dir.join(files::name(package));
                if is_other_version(&own, package)
                    && !used.iter().any(|path| path.starts_with(&own))
                {
                    let place = Path::new(".").join(dir.strip_prefix(&self.root).unwrap_or(&dir));
                    let cure = format!(
                        "put `env: {{PYTHONPATH: {}}}` in the suite",
                        place.display()
                    );
                    return Err(self.refusal(package, &own, &cure));
                }
            }
            passed.insert(package.into());
        }
        Ok(())
    }

    fn refusal(&self, used: &Path, own: &Path, cure: &str) -> Error {
        Error::input(format!(
            "the {} would run {}, and not its own {}, which differs; {cure}",
            self.name,
            used.display(),
            own.strip_prefix(&self.root).unwrap_or(own).display()
        ))
    }
}

fn differ(one: &Path, other: &Path) -> bool {
    std::fs::read(one).ok() != std::fs::read(other).ok()
}

/// Whether the two are one package, of which some module differs. A namesake has few modules in common.
fn is_other_version(own: &Path, installed: &Path) -> bool {
    let mut modules = files::below(own).unwrap_or_default();
    modules.retain(|file| file.extension().is_some_and(|end| end == "py"));
    let pair = |file: &PathBuf| {
        let within = file.strip_prefix(own.parent()?).ok()?;
        let theirs = installed.parent()?.join(within);
        theirs.is_file().then(|| (file.clone(), theirs))
    };
    let shared = Vec::from_iter(modules.iter().filter_map(pair));
    2 * shared.len() > modules.len() && shared.iter().any(|(ours, theirs)| differ(ours, theirs))
}
