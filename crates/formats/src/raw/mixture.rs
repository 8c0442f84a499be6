//! A directory that holds several profiles, such as rocprof-compute's `workloads/`.

use model::error::{Error, Result};
use model::metrics::Hardware;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// One of the profiles, and the GPU that it describes.
pub struct Part<'a> {
    pub path: &'a Path,
    pub gpu: Hardware,
}

/// A profile has one GPU, whose formulas and peaks would be wrong for the launches of another.
pub fn refuse_unlike_gpus(parts: &[Part]) -> Result<()> {
    let described = |part: &&Part| part.gpu.arch.is_some() || part.gpu.units.is_some();
    let Some(first) = parts.iter().find(described) else {
        return Ok(());
    };
    match parts.iter().find(|part| part.gpu.is_unlike(&first.gpu)) {
        Some(other) => Err(Error::in_file(
            other.path,
            format!(
                "is from another GPU than {}; analyze one profile at a time",
                first.path.display()
            ),
        )),
        None => Ok(()),
    }
}

/// The ranks of one program may be pooled, but two builds of a kernel must not be, and the files do not say which they are.
pub fn warning(parts: &[Part]) -> Option<String> {
    let [first, second, ..] = parts else {
        return None;
    };
    Some(format!(
        "the launches of {} profiles are pooled, among them {} and {}; to keep them apart, analyze one at a time",
        parts.len(),
        first.path.display(),
        second.path.display()
    ))
}

/// Only the files of one format are read, since a profiler may write one run in several. Those in a directory apart from
/// all the `sources` are another run's.
pub fn left_out(
    all: &[PathBuf],
    sources: &[PathBuf],
    holds_a_profile: impl Fn(&Path) -> bool,
) -> Option<String> {
    let (read, others) = (directories(sources), directories(all));
    let is_apart = |dir: &&Path| {
        !read
            .iter()
            .any(|own| dir.starts_with(own) || own.starts_with(dir))
    };
    let other = others
        .into_iter()
        .filter(is_apart)
        .find(|dir| holds_a_profile(dir))?;
    Some(format!(
        "{} is left out, since it holds a profile in another format than {}; analyze one at a time",
        other.display(),
        sources.first()?.display()
    ))
}

fn directories(files: &[PathBuf]) -> BTreeSet<&Path> {
    files.iter().filter_map(|file| file.parent()).collect()
}
