//! How a file is known again: by its contents, or where reading them would cost too much, by its size and date.

use crate::files;
use model::text;
use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// A larger file, or one that a package manager owns, is known by its size and date.
const MOST_HASHED_BYTES: u64 = 64 << 20;
/// A file system may give two writes that are this close the same date.
const COARSEST_DATES: Duration = Duration::from_secs(2);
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

/// Changes whenever the file is written.
#[derive(Clone, Copy, PartialEq)]
pub struct Stamp {
    pub bytes: u64,
    modified: SystemTime,
    /// When it was last written or put in place, which no tool can date back.
    pub changed: SystemTime,
}

impl Stamp {
    /// Absent for what is not a plain file.
    pub fn of(path: &Path) -> Option<Self> {
        Self::from_metadata(&path.metadata().ok().filter(std::fs::Metadata::is_file)?)
    }

    fn from_metadata(metadata: &std::fs::Metadata) -> Option<Self> {
        let age = Duration::new(
            metadata.ctime().try_into().ok()?,
            metadata.ctime_nsec() as u32,
        );
        Some(Self {
            bytes: metadata.len(),
            modified: metadata.modified().ok()?,
            changed: UNIX_EPOCH + age,
        })
    }

    fn size_and_date(&self) -> String {
        let age = self.modified.duration_since(UNIX_EPOCH);
        let seconds = age.unwrap_or_default().as_secs_f64();
        format!("{} bytes at {seconds}", self.bytes)
    }
}

/// A date in the future is a file server's clock, and says nothing.
pub fn was_written_since(path: &Path, time: SystemTime) -> bool {
    Stamp::of(path).is_some_and(|stamp| (time..=SystemTime::now()).contains(&stamp.changed))
}

/// Whether the system's package manager or Python's put it there.
pub fn is_installed(path: &Path) -> bool {
    SYSTEM_DIRS.iter().any(|dir| path.starts_with(dir)) || python_package(path).is_some()
}

/// The installed package, or lone module, that holds this file.
pub fn python_package(path: &Path) -> Option<&Path> {
    let holds_packages =
        |dir: &Path| dir.ends_with("site-packages") || dir.ends_with("dist-packages");
    let mut outwards = path.ancestors();
    outwards.find(|package| package.parent().is_some_and(holds_packages))
}

/// Text that changes with a file's contents, or with any code in an installed package. Absent if it cannot be read.
pub fn digest(path: &Path) -> Option<String> {
    /// Thousands of items share a few files.
    static KNOWN: LazyLock<Mutex<HashMap<PathBuf, (Stamp, String)>>> =
        LazyLock::new(Mutex::default);
    let known = || KNOWN.lock().expect("no holder panics");
    let metadata = path.metadata().ok()?;
    let stamp = Stamp::from_metadata(&metadata)?;
    if metadata.is_file() && (stamp.bytes > MOST_HASHED_BYTES || is_installed(path)) {
        return Some(stamp.size_and_date());
    }
    if let Some((_, digest)) = known().get(path).filter(|(then, _)| *then == stamp) {
        return Some(digest.clone());
    }
    let is_settled = !was_written_since(path, SystemTime::now() - COARSEST_DATES);
    let digest = if metadata.is_file() {
        text::digest(std::fs::read(path).ok()?)
    } else if python_package(path) == Some(path) {
        package_digest(path)
    } else {
        return None;
    };
    if is_settled {
        known().insert(path.into(), (stamp, digest.clone()));
    }
    Some(digest)
}

fn package_digest(package: &Path) -> String {
    let code = |entry: walkdir::DirEntry| {
        let name = files::word(entry.path().strip_prefix(package).ok()?);
        let is_code = name.ends_with(".py") || name.ends_with(".so") || name.contains(".so.");
        let stamp = is_code.then(|| Stamp::of(entry.path()))??;
        Some((name, stamp.size_and_date()))
    };
    let tree = walkdir::WalkDir::new(package).sort_by_file_name();
    text::digest_of(&Vec::from_iter(tree.into_iter().flatten().filter_map(code)))
}
