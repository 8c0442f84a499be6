//! Cuts the files of one ncu process into those of each item of its group.

use super::{DETAILS, Portion, RAW, REPORT, raw};
use crate::error::{Error, Result};
use crate::files;
use std::path::Path;

/// A file as what comes before its first launch, and the text of each launch.
struct Listing {
    preamble: String,
    launches: Vec<String>,
}

pub(super) fn divide(whole: &Path, portions: &[Portion]) -> Result<()> {
    let report = whole.join(REPORT);
    for portion in portions.iter().filter(|portion| portion.dir != whole) {
        files::create_dir(&portion.dir)?;
        // Only ncu can cut its binary report, at a second for each item, so they all share it.
        let own = portion.dir.join(REPORT);
        std::fs::hard_link(&report, &own)
            .or_else(|_| std::fs::copy(&report, &own).map(drop))
            .map_err(|cause| Error::cannot_write(&own, cause))?;
    }
    cut(&whole.join(DETAILS), portions, starts_details)?;
    cut(&whole.join(RAW), portions, starts_row)
}

fn cut(file: &Path, portions: &[Portion], starts_launch: fn(&str) -> bool) -> Result<()> {
    // A brief profile has no raw page.
    if !file.exists() {
        return Ok(());
    }
    let listing = Listing::of(
        &files::read_text_within(file, raw::MAX_REPORT_BYTES)?,
        starts_launch,
    );
    for portion in portions {
        let own = listing
            .launches
            .get(portion.dispatches.clone())
            .unwrap_or_default();
        files::write(
            &portion.dir.join(files::name(file)),
            listing.preamble.clone() + &own.concat(),
        )?;
    }
    Ok(())
}

/// As in `gemm (8, 8, 1)x(128, 1, 1), Context 1, Stream 7, Device 0, CC 9.0`.
fn starts_details(line: &str) -> bool {
    line.contains("), Context ")
}

/// A launch's row starts with its number, which neither the names nor the units do.
fn starts_row(line: &str) -> bool {
    line.trim_start_matches('"')
        .starts_with(|c: char| c.is_ascii_digit())
}

impl Listing {
    fn of(text: &str, starts_launch: fn(&str) -> bool) -> Self {
        let (mut preamble, mut launches) = (String::new(), Vec::new());
        for line in text.split_inclusive('\n') {
            if starts_launch(line) {
                launches.push(String::new());
            }
            *launches.last_mut().unwrap_or(&mut preamble) += line;
        }
        Self { preamble, launches }
    }
}
