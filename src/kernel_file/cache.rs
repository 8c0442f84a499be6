//! Keeps compiled kernels outside the user's tree, so that each is compiled once.
//!
//! A variant has a directory. Its `inputs.json` lists the files that the latest compilation read, and each library in
//! it is named by a digest of those files' contents. Nothing is changed in place, so any number of runs can share it.

use super::compiler::{Compilation, Variant};
use model::error::{Error, Result};
use model::text;
use std::collections::BTreeSet;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;
use system::{files, process};

const CACHE_VARIABLE: &str = "GEMMPROF_CACHE_DIR";
const INPUTS_NAME: &str = "inputs.json";
const LOCK_POLL: Duration = Duration::from_millis(20);

#[derive(Debug, Clone)]
pub struct Compiled {
    pub library: PathBuf,
    /// The source, and every header and object that went into the library.
    inputs: Vec<PathBuf>,
    /// A digest of the compiler and of the inputs' contents, which is the same in any checkout of them.
    pub origin: String,
}

impl Compiled {
    /// What the compiler printed, such as warnings.
    pub fn log(&self) -> PathBuf {
        self.library.with_extension("log")
    }
}

impl Variant {
    /// Takes the library from the cache, or else calls `announce` and compiles it.
    pub fn compile(&self, timeout: Duration, announce: impl FnOnce()) -> Result<Compiled> {
        let dir = self.cache_dir()?;
        if let Some(compiled) = self.cached()? {
            return Ok(compiled);
        }
        let _turn = wait_for_turn(&dir)?;
        if let Some(compiled) = self.cached()? {
            return Ok(compiled);
        }
        announce();
        let compilation = Compilation::begin(self, timeout)?;
        let compiled = self.entry(&dir, compilation.inputs()?);
        let draft = compilation.library()?;
        if self.entry(&dir, compiled.inputs.clone()).library != compiled.library {
            let message = "or one of its headers changed while it was compiled; run again";
            return Err(Error::in_file(&self.source, message));
        }
        let library = std::fs::read(&draft).map_err(|cause| {
            Error::Failed(format!(
                "compiling {} left no library: {cause}",
                self.label()
            ))
        })?;
        let listing = serde_json::to_vec(&compiled.inputs).expect("the paths were read as text");
        files::write_atomically(&compiled.log(), compilation.words().as_bytes(), false)?;
        files::write_atomically(&compiled.library, &library, true)?;
        files::write_atomically(&dir.join(INPUTS_NAME), &listing, false)?;
        Ok(compiled)
    }

    /// The library of the source and headers as they are now, if it has been compiled.
    pub fn cached(&self) -> Result<Option<Compiled>> {
        let dir = self.cache_dir()?;
        let listing = std::fs::read(dir.join(INPUTS_NAME)).unwrap_or_default();
        let Ok(inputs) = serde_json::from_slice(&listing) else {
            return Ok(None);
        };
        let compiled = self.entry(&dir, inputs);
        Ok(compiled.library.is_file().then_some(compiled))
    }

    fn cache_dir(&self) -> Result<PathBuf> {
        Ok(root()?.join("kernels").join(self.digest()))
    }

    /// Where the library of these inputs, as they are now, belongs.
    fn entry(&self, dir: &Path, inputs: Vec<PathBuf>) -> Compiled {
        let state = |input: &PathBuf| {
            let contents = std::fs::read(input).ok().map(text::digest);
            // A new header beside the source would be included in place of one found further along the path.
            let has_namesake = self.source.with_file_name(files::name(input)).exists();
            (contents, has_namesake)
        };
        let states: Vec<_> = inputs.iter().map(state).collect();
        let contents: BTreeSet<_> = states.iter().map(|(contents, _)| contents).collect();
        Compiled {
            origin: text::digest_of(&(self.compiler.version(), contents)),
            library: dir.join(format!("{}.so", text::digest_of(&(&inputs, &states)))),
            inputs,
        }
    }
}

fn root() -> Result<PathBuf> {
    let set = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    if let Some(dir) = set(CACHE_VARIABLE) {
        return Ok(files::absolute(Path::new(&dir)));
    }
    let caches = match (set("XDG_CACHE_HOME"), std::env::home_dir()) {
        (Some(caches), _) => caches.into(),
        (None, Some(home)) => home.join(".cache"),
        (None, None) => {
            return Err(Error::machine(format!(
                "there is no home directory to keep compiled kernels in; set {CACHE_VARIABLE}"
            )));
        }
    };
    Ok(files::absolute(&caches).join("gemmprof"))
}

/// Waits while another run compiles the same variant. The turn lasts until the file is dropped.
fn wait_for_turn(dir: &Path) -> Result<File> {
    let opened = std::fs::create_dir_all(dir).and_then(|()| File::create(dir.join("lock")));
    let lock = opened.map_err(|cause| {
        Error::machine(format!(
            "cannot keep compiled kernels in {}: {cause}; set {CACHE_VARIABLE} to a directory that you can write to",
            dir.display()
        ))
    })?;
    // On a file system without locks both runs compile, which is only slower.
    while matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) {
        if process::stopped().is_some() {
            return Err(Error::Stopped);
        }
        std::thread::sleep(LOCK_POLL);
    }
    Ok(lock)
}
