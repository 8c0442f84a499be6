//! Adding to a run directory, which other processes may be adding to as well.

use super::records::{DRAFT, RESULT};
use model::error::{Error, Result};
use model::record::{Control, ItemResult, Plan, Time};
use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use system::files;

/// Syncing costs milliseconds, so only results that took longer than this are made to survive a power cut.
const WORTH_SYNCING_SECONDS: f64 = 0.25;

pub struct Directory {
    /// As the user gave it.
    pub path: PathBuf,
    absolute: PathBuf,
    /// The next number to try for an item of a suite.
    next_item: AtomicUsize,
    /// The next number to try for a `--config`.
    next_config: AtomicUsize,
}

/// An item's own directory.
pub struct Place {
    pub dir: PathBuf,
    /// `00`, `tensile` or `tensile_01`.
    pub suffix: String,
}

/// Whether `path` could be created and written, without creating it.
pub fn check_writable(path: &Path) -> Result<()> {
    let absolute = files::absolute(path);
    let existing = absolute
        .ancestors()
        .find(|dir| dir.exists())
        .unwrap_or(&absolute);
    let access =
        rustix::fs::access(existing, rustix::fs::Access::WRITE_OK).map_err(std::io::Error::from);
    let usable = if existing.is_dir() {
        access
    } else {
        Err(ErrorKind::NotADirectory.into())
    };
    usable.map_err(|cause| Error::cannot_write(path, cause))
}

/// False if it was there already.
fn claim(dir: &Path) -> Result<bool> {
    match std::fs::create_dir(dir) {
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => Ok(false),
        other => other
            .map(|()| true)
            .map_err(|cause| Error::cannot_write(dir, cause)),
    }
}

/// `stem` names the JSON and the CSV. Where there is no such JSON, files with the other names are not ours.
fn remove_reports(dir: &Path, stem: &str) -> Result<()> {
    let json = format!("{stem}.json");
    if !dir.join(&json).exists() {
        return Ok(());
    }
    let csv = format!("{stem}.csv");
    for name in ["report.md", "report.html", "junit.xml", &csv, &json] {
        match std::fs::remove_file(dir.join(name)) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => {
                return Err(Error::cannot_write(&dir.join(name), cause));
            }
            _ => {}
        }
    }
    Ok(())
}

impl Directory {
    pub fn open(path: &Path) -> Result<Self> {
        files::create_dir(path)?;
        Ok(Self {
            path: path.into(),
            absolute: files::absolute(path),
            next_item: AtomicUsize::new(0),
            next_config: AtomicUsize::new(0),
        })
    }

    /// `PARENT/DATE-COMMIT-NNN`, numbered past any that are there.
    pub fn next_name(parent: &Path, commit: Option<&str>) -> PathBuf {
        let stem = format!(
            "{}-{}-",
            chrono::Local::now().format("%Y-%m-%d"),
            commit.unwrap_or("NO_COMMIT")
        );
        let number = |entry: &PathBuf| files::name(entry).strip_prefix(&stem)?.parse::<u32>().ok();
        // A folder that cannot be listed is reported when the run is made in it.
        let next = files::entries(parent)
            .unwrap_or_default()
            .iter()
            .filter_map(number)
            .max()
            .map_or(0, |last| u64::from(last) + 1);
        parent.join(format!("{stem}{next:03}"))
    }

    pub fn create_in(parent: &Path, commit: Option<&str>) -> Result<Self> {
        files::create_dir(parent)?;
        files::entries(parent)?;
        loop {
            let path = Self::next_name(parent, commit);
            if claim(&path)? {
                return Self::open(&path);
            }
        }
    }

    pub fn absolute(&self) -> &Path {
        &self.absolute
    }

    pub fn claim(&self, for_config: bool) -> Result<Place> {
        let next = if for_config {
            &self.next_config
        } else {
            &self.next_item
        };
        loop {
            let place = Place::new(&self.absolute, for_config, next.fetch_add(1, Relaxed));
            // rrperf numbers its reports apart from its directories.
            if !place.analysis().exists() && claim(&place.dir)? {
                return Ok(place);
            }
        }
    }

    /// Removes the verdicts of an earlier experiment, which would pass for the next one's if its build failed or it were
    /// killed.
    pub fn withdraw_comparison(&self) -> Result<()> {
        remove_reports(&self.absolute, "comparison")
    }

    /// Also removes the reports of earlier work, which would pass for this plan's if it were killed.
    pub fn add_plan(&self, plan: &Plan) -> Result<()> {
        remove_reports(&self.absolute, "summary")?;
        self.add(
            "plans",
            plan.created,
            &serde_json::to_vec(plan).expect("keys are strings"),
        )
    }

    pub fn add_control(&self, control: &Control) -> Result<()> {
        self.add(
            "controls",
            control.at,
            &serde_json::to_vec_pretty(control).expect("keys are strings"),
        )
    }

    fn add(&self, dir: &str, time: Time, contents: &[u8]) -> Result<()> {
        let dir = self.absolute.join(dir);
        files::create_dir(&dir)?;
        // The random part keeps apart the shards of different machines.
        let name = format!(
            "{}-{:08x}.json",
            time.format("%Y%m%dT%H%M%S%.6fZ"),
            fastrand::u32(..)
        );
        files::write_atomically(&dir.join(name), contents, true)
    }

    /// Held while the summaries are rebuilt, so that the last shard to finish writes last.
    pub fn lock(&self) -> Option<File> {
        // On a file system without locks the summaries are still replaced whole.
        let file = File::options()
            .append(true)
            .create(true)
            .open(self.absolute.join(".lock"))
            .ok()?;
        file.lock().ok().map(|()| file)
    }
}

impl Place {
    pub fn new(run: &Path, for_config: bool, number: usize) -> Self {
        let suffix = match (for_config, number) {
            (true, 0) => "tensile".into(),
            (true, _) => format!("tensile_{number:02}"),
            (false, _) => format!("{number:02}"),
        };
        Self {
            dir: run.join(format!("data_{suffix}")),
            suffix,
        }
    }

    pub fn name(&self) -> String {
        files::name(&self.dir)
    }

    pub fn profile(&self) -> PathBuf {
        self.dir.join(format!("profile_{}", self.suffix))
    }

    pub fn analysis(&self) -> PathBuf {
        self.dir
            .with_file_name(format!("results_{}.txt", self.suffix))
    }

    pub fn save_draft(&self, draft: &ItemResult) -> Result<()> {
        let contents = serde_json::to_vec(draft).expect("keys are strings");
        files::write_in_place(&self.dir.join(DRAFT), &contents)
    }

    /// The last step of an item: from here on it counts as finished.
    pub fn finish(&self, result: &ItemResult) -> Result<()> {
        let contents = serde_json::to_vec(result).expect("keys are strings");
        files::write_atomically(
            &self.dir.join(RESULT),
            &contents,
            result.seconds > WORTH_SYNCING_SECONDS,
        )?;
        // Beside a result, a draft is never read.
        let _ = std::fs::remove_file(self.dir.join(DRAFT));
        Ok(())
    }
}
