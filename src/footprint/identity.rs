//! What kind of file a path is, and what it holds.

use model::record::Time;
use model::text;
use std::collections::HashMap;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};
use std::time::SystemTime;
use system::files;

/// A larger file, or one that a package manager owns, is known by its size and date.
const MOST_HASHED_BYTES: u64 = 64 << 20;
const SYSTEM_DIRS: [&str; 10] = [
    "/bin",
    "/lib",
    "/lib64",
    "/sbin",
    "/usr/bin",
    "/usr/include",
    "/usr/lib",
    "/usr/lib64",
    "/usr/sbin",
    "/usr/share",
];
const SOURCE_EXTENSIONS: &str =
    "bash c cc cl cpp cu cuh cxx h hh hip hpp inc inl jl mk ninja pl pm py s sh";

/// Changes whenever the file is written.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Stamp {
    pub bytes: u64,
    modified: SystemTime,
    /// When it was last written or put in place, which no tool can date back.
    pub changed: Time,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// A script, or text that is compiled.
    Source,
    /// A program, a library or a code object.
    Binary,
    Data,
}

impl Stamp {
    /// Absent for what is not a plain file.
    pub fn of(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok().filter(std::fs::Metadata::is_file)?;
        Some(Self {
            bytes: metadata.len(),
            modified: metadata.modified().ok()?,
            changed: Time::from_timestamp(metadata.ctime(), metadata.ctime_nsec() as u32)?,
        })
    }
}

impl Kind {
    pub fn of(path: &Path) -> Self {
        let extension = path.extension().unwrap_or_default();
        let mut known = SOURCE_EXTENSIONS.split(' ');
        if known.any(|known| extension.eq_ignore_ascii_case(known))
            || files::name(path).to_lowercase().ends_with("makefile")
        {
            return Self::Source;
        }
        let mut magic = [0; 4];
        // Opening a pipe would wait for its writer.
        if path.is_file() {
            let _ = std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut magic));
        }
        match &magic {
            b"\x7fELF" => Self::Binary,
            [b'#', b'!', ..] => Self::Source,
            _ => Self::Data,
        }
    }
}

/// Whether the system's package manager or Python's put it there.
pub(super) fn is_installed(path: &Path) -> bool {
    SYSTEM_DIRS.iter().any(|dir| path.starts_with(dir))
        || path
            .iter()
            .any(|part| part == "site-packages" || part == "dist-packages")
}

/// Text that changes with the file's contents; absent if it cannot be read.
pub(super) fn digest(path: &Path) -> Option<String> {
    /// Thousands of items share a few files.
    static KNOWN: LazyLock<Mutex<HashMap<PathBuf, (Stamp, String)>>> =
        LazyLock::new(Mutex::default);
    let stamp = Stamp::of(path)?;
    if is_installed(path) || stamp.bytes > MOST_HASHED_BYTES {
        let age = stamp.modified.duration_since(SystemTime::UNIX_EPOCH);
        let seconds = age.unwrap_or_default().as_secs_f64();
        return Some(format!("{} bytes at {seconds}", stamp.bytes));
    }
    let mut known = KNOWN.lock().expect("no holder panics");
    if known.get(path).is_none_or(|(hashed, _)| *hashed != stamp) {
        let digest = text::digest(std::fs::read(path).ok()?);
        known.insert(path.into(), (stamp, digest));
    }
    Some(known[path].1.clone())
}
