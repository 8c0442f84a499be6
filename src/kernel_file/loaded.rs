//! What a kernel's workers have loaded. Every worker of a run must load the same code, or else one would time what
//! another had checked.

use model::record::{Failure, Step};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};
use std::time::SystemTime;
use system::files;
use system::ingredients::{Ingredients, is_installed, python_package, was_written_since};

#[derive(Default)]
pub struct Loaded {
    /// The library that gemmprof compiled, which is no file of the user's.
    private: Option<PathBuf>,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    /// Each file as the first worker to load it found it.
    own: Ingredients,
    installed: Ingredients,
    /// Those that were written while that worker was running, as Triton's are. A later worker may write them again.
    generated: BTreeSet<PathBuf>,
    /// As results list them. A package stands for its files, of which PyTorch alone loads a thousand.
    listed: Ingredients,
}

impl Loaded {
    /// For a file that workers load as it is.
    pub(super) fn of_file(file: &Path) -> Self {
        let own = Ingredients::of([files::absolute(file)]);
        Self {
            seen: Mutex::new(Seen {
                own,
                ..Seen::default()
            }),
            ..Self::default()
        }
    }

    pub(super) fn of_private_copy(library: &Path) -> Self {
        Self {
            private: Some(library.into()),
            ..Self::default()
        }
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().expect("no holder panics")
    }

    /// For results, and so for `--resume`.
    pub fn ingredients(&self) -> Ingredients {
        self.seen().listed.clone()
    }

    /// Spares the start of a worker that `admit` would refuse. Installed files are too many to look at for each item.
    pub fn check_unchanged(&self) -> Result<(), Failure> {
        let seen = self.seen();
        let is_edit = |path: &&Path| !seen.generated.contains(*path) && path.exists();
        let edited = seen.own.changed().find(is_edit);
        edited.map_or(Ok(()), |path| Err(Failure::edited(path)))
    }

    /// Takes in the files that a worker has loaded since it `started`, unless one differs from what others loaded.
    pub fn admit(&self, mut paths: Vec<PathBuf>, started: SystemTime) -> Step<()> {
        paths.retain(|path| Some(path) != self.private.as_ref() && path.is_file());
        let seen = &mut *self.seen();
        for path in &paths {
            let is_installed = is_installed(path);
            let (known, real) = if is_installed {
                (&mut seen.installed, path.clone())
            } else {
                (&mut seen.own, files::absolute(path))
            };
            let is_fresh = || was_written_since(&real, started);
            if known.has(&real) {
                let is_generated_again = || seen.generated.contains(&real) && is_fresh();
                if known.has_changed(&real) && !is_generated_again() {
                    return Err(Failure::edited(path).into());
                }
            } else {
                seen.generated.extend(is_fresh().then(|| real.clone()));
                known.add(&real);
            }
            let listed = python_package(path).unwrap_or(path);
            if !seen.listed.has(listed) {
                seen.listed.add(listed);
            }
        }
        Ok(())
    }
}
