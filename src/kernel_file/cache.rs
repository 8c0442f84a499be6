//! Keeps compiled kernels outside the user's tree, so that each is compiled once.
//!
//! A variant has a directory. Its `inputs.json` lists the files that the latest compilation read, and each library in
//! it is named by a digest of its ingredients. Nothing is changed in place, so any number of runs can share the cache.
//! A run works from copies of its own, so whatever happens to the cache costs at most a compilation.

use super::compilation::{self, Compiled};
use super::compiler::Variant;
use super::search::Search;
use model::error::{Error, Result};
use model::text;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, SystemTime};
use system::files;
use system::kernel_cache::{self, CACHE_VARIABLE};
use system::process::{self, Scratch};

const LIMIT_VARIABLE: &str = "GEMMPROF_CACHE_MIB";
const USUAL_LIMIT_MIB: f64 = 1024.0;
/// What a file counts for at least. That bounds their number too, and so the time that it takes to survey them.
const LEAST_FILE_BYTES: u64 = 16 << 10;
const INPUTS_NAME: &str = "inputs.json";
const LOCK_POLL: Duration = Duration::from_millis(20);

/// Lies beside a library.
#[derive(Serialize, Deserialize)]
struct Label {
    /// Of the library, to show whether it is whole.
    digest: String,
    words: String,
}

/// A library that lasts as long as this does.
pub struct PrivateCopy {
    pub path: PathBuf,
    _dir: Arc<Scratch>,
}

/// Takes the library from the cache, or else calls `announce` and compiles it.
pub fn find_or_compile(
    variant: &Variant,
    timeout: Duration,
    announce: impl FnOnce(),
) -> Result<Compiled> {
    if let Some(compiled) = find(variant)? {
        return Ok(compiled);
    }
    let (dir, limit) = (dir_of(variant)?, limit()?);
    let _turn = wait_for_turn(&dir)?;
    if let Some(compiled) = find(variant)? {
        return Ok(compiled);
    }
    announce();
    let compiled = compilation::compile(variant, timeout)?;
    // The run needs nothing from a cache that is full, or gone.
    let _ = store(&compiled, &dir);
    make_room(compiled.library.len() as u64, limit)?;
    Ok(compiled)
}

/// The library of the ingredients as they are now, if the cache has it whole.
pub fn find(variant: &Variant) -> Result<Option<Compiled>> {
    let dir = dir_of(variant)?;
    let look_up = || {
        let read = take_json(&dir.join(INPUTS_NAME))?;
        let ingredients = Search::of(variant).ingredients(&read);
        let entry = dir.join(ingredients.digest());
        let Label { digest, words } = take_json(&entry.with_extension("json"))?;
        let library = take(&entry.with_extension("so"))?;
        (text::digest(&library) == digest).then_some(Compiled {
            library,
            words,
            read,
            ingredients,
        })
    };
    Ok(look_up())
}

/// Reads a file, and marks it as used.
fn take(path: &Path) -> Option<Vec<u8>> {
    let _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
    fs::read(path).ok()
}

fn take_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&take(path)?).ok()
}

fn store(compiled: &Compiled, dir: &Path) -> Result<()> {
    let label = Label {
        digest: text::digest(&compiled.library),
        words: compiled.words.clone(),
    };
    let [label, read] = [
        serde_json::to_vec(&label),
        serde_json::to_vec(&compiled.read),
    ];
    let entry = dir.join(compiled.ingredients.digest());
    files::create_dir(dir)?;
    for (path, contents) in [
        (entry.with_extension("so"), &compiled.library),
        (entry.with_extension("json"), &label.unwrap_or_default()),
        (dir.join(INPUTS_NAME), &read.unwrap_or_default()),
    ] {
        files::write_atomically(&path, contents, false)?;
    }
    Ok(())
}

/// Once a library of this size has been stored, removes the files that were used longest ago, if the cache is over its limit.
fn make_room(stored: u64, limit: u64) -> Result<()> {
    /// What this process may still store before it surveys the cache again.
    static ROOM: Mutex<u64> = Mutex::new(0);
    let mut room = ROOM.lock().expect("no holder panics");
    if let Some(left) = room.checked_sub(stored + 4 * LEAST_FILE_BYTES) {
        *room = left;
        return Ok(());
    }
    let describe = |entry: walkdir::DirEntry| {
        let file = entry.metadata().ok().filter(|file| file.is_file())?;
        Some((
            file.modified().ok()?,
            file.len().max(LEAST_FILE_BYTES),
            entry.into_path(),
        ))
    };
    let tree = walkdir::WalkDir::new(kernel_cache::entries()?)
        .min_depth(2)
        .max_depth(2);
    let mut all = Vec::from_iter(tree.into_iter().flatten().filter_map(describe));
    let mut total: u64 = all.iter().map(|(_, bytes, _)| bytes).sum();
    if total > limit {
        all.sort();
        for (_, bytes, path) in all {
            // With some room to spare, the next compilation needs no survey.
            if total > limit / 10 * 9 && fs::remove_file(&path).is_ok() {
                total -= bytes;
                let _ = path.parent().map(fs::remove_dir);
            }
        }
    }
    *room = limit.saturating_sub(total);
    Ok(())
}

fn limit() -> Result<u64> {
    let given = std::env::var(LIMIT_VARIABLE).unwrap_or_default();
    let mebibytes = match given.trim().parse::<f64>() {
        Ok(number) if number >= 0.0 => number,
        _ if given.is_empty() => USUAL_LIMIT_MIB,
        _ => {
            return Err(Error::input(format!(
                "{LIMIT_VARIABLE} is `{given}`; set it to a number of MiB, such as {USUAL_LIMIT_MIB}"
            )));
        }
    };
    Ok((mebibytes * f64::from(1 << 20)) as u64)
}

impl PrivateCopy {
    /// Equal libraries get one path, so that one worker can serve them.
    pub fn of(library: &[u8]) -> Result<Self> {
        /// Each temporary directory costs a process, so all copies share one.
        static SHARED: Mutex<Weak<Scratch>> = Mutex::new(Weak::new());
        let mut shared = SHARED.lock().expect("no holder panics");
        let dir = match shared.upgrade() {
            Some(dir) => dir,
            None => Arc::new(Scratch::for_code("kernels", &kernel_cache::root()?)?),
        };
        *shared = Arc::downgrade(&dir);
        let path = dir.path().join(format!("{}.so", text::digest(library)));
        if !path.exists() {
            files::write_atomically(&path, library, false)?;
        }
        Ok(Self { path, _dir: dir })
    }
}

fn dir_of(variant: &Variant) -> Result<PathBuf> {
    Ok(kernel_cache::entries()?.join(variant.digest()))
}

/// Waits while another run compiles the same variant. The turn lasts until the file is dropped.
fn wait_for_turn(dir: &Path) -> Result<Option<File>> {
    let root = kernel_cache::root()?;
    // Only a cache that cannot exist at all is the user's mistake. It is not found while it is being deleted.
    if let Err(cause) = fs::create_dir_all(&root)
        && cause.kind() != ErrorKind::NotFound
    {
        return Err(Error::machine(format!(
            "cannot keep compiled kernels in {}: {cause}; set {CACHE_VARIABLE} to a directory that you can write to",
            root.display()
        )));
    }
    // Without a lock both runs compile, which is only slower.
    let Ok(lock) = fs::create_dir_all(dir).and_then(|()| File::create(dir.join("lock"))) else {
        return Ok(None);
    };
    while matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) {
        if process::stopped().is_some() {
            return Err(Error::Stopped);
        }
        std::thread::sleep(LOCK_POLL);
    }
    Ok(Some(lock))
}
