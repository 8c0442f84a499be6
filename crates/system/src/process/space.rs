//! A child that fails for want of disk space says nothing of what it was given.

use super::cleanup::temp_dir;
use model::error::{Error, Result};
use model::text;

/// A child that filled the disk has often removed its last file as it ended.
const LEAST_FREE_BYTES: u64 = 1 << 20;
const SIGNS: [&str; 2] = ["no space left on device", "disk quota exceeded"];

/// For a child that has failed with these words: the machine's error, if a full disk is the likely cause. Not every
/// tool says so, nor in English.
pub fn check_space(words: &str) -> Result<()> {
    let is_sign = |line: &&str| SIGNS.iter().any(|sign| line.to_lowercase().contains(sign));
    if let Some(line) = words.lines().find(is_sign) {
        return Err(Error::machine(format!(
            "a disk is full; free some space, in the temporary directory too\n  {}",
            text::clip(line.trim(), 300)
        )));
    }
    let dir = temp_dir();
    match rustix::fs::statvfs(&dir) {
        // A file system that has no size reports none free.
        Ok(disk) if disk.f_blocks > 0 && disk.f_bavail * disk.f_frsize < LEAST_FREE_BYTES => {
            Err(Error::machine(format!(
                "the temporary directory {} is full; free some space there, or set TMPDIR",
                dir.display()
            )))
        }
        _ => Ok(()),
    }
}
