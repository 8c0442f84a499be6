//! Reads the files of one of our run directories, and notes each that cannot be read.

use model::error::{Error, Result};
use model::record::{Control, Damage, FORMAT, Flaw, ItemResult, Plan};
use rayon::prelude::*;
use serde::de::DeserializeOwned;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use system::files;

pub(super) const RESULT: &str = "result.json";
/// What an attempt has found so far. It is removed once there is a result.
pub(super) const DRAFT: &str = "draft.json";
const MAX_RECORD_BYTES: u64 = 1 << 30;

/// The files of one kind.
pub(super) struct Records<T> {
    pub whole: Vec<T>,
    pub damage: Vec<Damage>,
}

/// An attempt at an item that has left something.
pub struct Finished {
    /// The name of its directory.
    pub dir: String,
    pub result: ItemResult,
    /// It was cut short, or is still under way.
    pub is_draft: bool,
}

/// A damaged file costs only itself, whereas one from a later release is an error that stops everything.
type Record<T> = Result<T, Flaw>;

impl<T> Records<T> {
    fn new() -> Self {
        Self {
            whole: Vec::new(),
            damage: Vec::new(),
        }
    }

    fn note(&mut self, path: String, flaw: Flaw) {
        self.damage.push(Damage {
            path,
            flaw,
            is_made_good: false,
        });
    }
}

fn read<T: DeserializeOwned>(path: &Path, format: impl Fn(&T) -> u32) -> Result<Record<T>> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        format: u32,
    }
    let Ok(text) = files::read_text_within(path, MAX_RECORD_BYTES) else {
        return Ok(Err(Flaw::Unreadable));
    };
    let parsed = serde_json::from_str::<T>(&text);
    let stated = match &parsed {
        Ok(record) => Some(format(record)),
        Err(_) => serde_json::from_str::<Versioned>(&text)
            .ok()
            .map(|file| file.format),
    };
    match (stated, parsed) {
        (Some(newer), _) if newer > FORMAT => Err(Error::in_file(
            path,
            format!("has format {newer}, and this gemmprof reads up to {FORMAT}; upgrade gemmprof"),
        )),
        (Some(0), _) => Ok(Err(Flaw::Malformed("it states no format".into()))),
        (_, Err(cause)) => Ok(Err(Flaw::Malformed(cause.to_string()))),
        (_, Ok(record)) => Ok(Ok(record)),
    }
}

fn read_folder<T: DeserializeOwned>(
    run: &Path,
    folder: &str,
    format: impl Fn(&T) -> u32,
) -> Result<Records<T>> {
    let mut records = Records::new();
    let Ok(paths) = files::entries(&run.join(folder)) else {
        records.note(folder.into(), Flaw::Unreadable);
        return Ok(records);
    };
    let is_json = |path: &&PathBuf| path.extension().is_some_and(|end| end == "json");
    for path in paths.iter().filter(is_json) {
        match read(path, &format)? {
            Ok(record) => records.whole.push(record),
            Err(flaw) => records.note(format!("{folder}/{}", files::name(path)), flaw),
        }
    }
    Ok(records)
}

/// Oldest first.
pub(super) fn plans(run: &Path) -> Result<Records<Plan>> {
    let mut plans = read_folder(run, "plans", |plan: &Plan| plan.format)?;
    plans.whole.sort_by_key(|plan| plan.created);
    Ok(plans)
}

pub(super) fn controls(run: &Path) -> Result<Records<Control>> {
    read_folder(run, "controls", |_: &Control| FORMAT)
}

/// Oldest first. An attempt that was cut short has at most a draft, which is no damage even if it cannot be read.
pub(super) fn attempts(run: &Path) -> Result<Records<Finished>> {
    let is_finished = |dir: &PathBuf| match dir.join(RESULT).symlink_metadata() {
        Ok(_) => true,
        Err(cause) => ![ErrorKind::NotFound, ErrorKind::NotADirectory].contains(&cause.kind()),
    };
    let read_one = |dir: PathBuf| {
        let is_draft = !is_finished(&dir);
        let file = dir.join(if is_draft { DRAFT } else { RESULT });
        let mut record = read(&file, |result: &ItemResult| result.format)?;
        if let Ok(result) = &mut record {
            // Parsing leaves room for four, which over many thousands of items is most of a run's memory.
            result.measurements.shrink_to_fit();
        }
        Ok((files::name(&dir), record, is_draft))
    };
    let found: Vec<_> = files::entries(run)?
        .into_par_iter()
        .filter(|dir| files::name(dir).starts_with("data_"))
        .map(read_one)
        .collect::<Result<_>>()?;
    let mut attempts = Records::new();
    for (dir, record, is_draft) in found {
        match record {
            Err(_) if is_draft => {}
            Ok(result) if result.measurements.is_empty() => {
                let flaw = Flaw::Malformed("it holds no measurement".into());
                attempts.note(format!("{dir}/{RESULT}"), flaw);
            }
            Ok(result) => attempts.whole.push(Finished {
                dir,
                result,
                is_draft,
            }),
            Err(flaw) => attempts.note(format!("{dir}/{RESULT}"), flaw),
        }
    }
    attempts.whole.sort_by_key(|attempt| attempt.result.started);
    Ok(attempts)
}
