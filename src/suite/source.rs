//! Which kind of suite a file holds.

use super::item::Item;
use super::written::Written;
use super::{Finder, document, hipblaslt_log, table};
use crate::error::Result;
use crate::files;
use std::io::Read;
use std::path::{Path, PathBuf};

/// An application logs every call, so its log may be far larger than other inputs.
const MAX_LOG_BYTES: u64 = 512 << 20;

/// One file or named suite, read but not yet given to clients.
pub(super) struct Source {
    pub path: PathBuf,
    pub contents: Contents,
    /// What the user should know of how it was read.
    pub notes: Vec<String>,
}

pub(super) enum Contents {
    Written(Box<Written>),
    /// Items for the client that the format is meant for.
    Formed(Vec<Item>),
}

impl Source {
    pub fn new(path: &Path, contents: Contents) -> Self {
        Self {
            path: path.into(),
            contents,
            notes: Vec::new(),
        }
    }

    pub fn name(&self) -> String {
        match &self.contents {
            Contents::Written(written) if let Some(name) = &written.name => name.clone(),
            _ => files::stem(&self.path),
        }
    }

    /// The least number of items that it comes to.
    pub fn entries(&self) -> usize {
        match &self.contents {
            Contents::Written(written) => written.problems.len(),
            Contents::Formed(items) => items.len(),
        }
    }
}

pub(super) fn read(path: &Path, finder: &Finder) -> Result<Source> {
    let limit = if starts_as_log(path) {
        MAX_LOG_BYTES
    } else {
        files::MAX_INPUT_BYTES
    };
    parse(&files::read_text_within(path, limit)?, path, finder)
}

pub(super) fn parse(text: &str, path: &Path, finder: &Finder) -> Result<Source> {
    let extension = path.extension().unwrap_or_default();
    let is_table = ["csv", "tsv", "txt"]
        .iter()
        .any(|table| extension.eq_ignore_ascii_case(table));
    let written = |mut written: Written| {
        written.dir = files::absolute(path).parent().map(Path::to_owned);
        Contents::Written(Box::new(written))
    };
    let contents = if hipblaslt_log::is_log(text) {
        hipblaslt_log::read(text).map(Contents::Formed)
    } else if is_table {
        table::read(text).map(written)
    } else {
        document::read(text, &finder.known).map(written)
    };
    Ok(Source::new(
        path,
        contents.map_err(|mistake| mistake.in_file(path))?,
    ))
}

fn starts_as_log(path: &Path) -> bool {
    let mut start = Vec::new();
    // Only a plain file can be read twice.
    path.is_file()
        && std::fs::File::open(path)
            .and_then(|file| file.take(1 << 20).read_to_end(&mut start))
            .is_ok()
        && hipblaslt_log::is_log(&String::from_utf8_lossy(&start))
}
