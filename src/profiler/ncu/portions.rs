//! Cuts the files of one ncu process into those of each item of its group.

use super::{DETAILS, Portion, RAW, REPORT, raw};
use model::error::{Error, Result};
use std::path::Path;
use system::files;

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_item_reads_back_only_its_own_kernels_from_either_page() {
        let kernels = ["first", "second", "reduce"];
        let section = |kernel: &str| {
            let rule = "---------------------- ----------- ------------";
            format!(
                "  {kernel} (8, 1, 1)x(128, 1, 1), Context 1, Stream 7, Device 0, CC 9.0\n    {rule}\n    \
                 gpu__time_duration.sum          ns         2500\n    {rule}\n\n"
            )
        };
        let details = "[7] gemmprof@host\n".to_owned() + &kernels.map(section).concat();
        let mut raw_page =
            "\"ID\",\"Kernel Name\",\"gpu__time_duration.sum\"\n\"\",\"\",\"ns\"\n".to_owned();
        for (id, kernel) in kernels.iter().enumerate() {
            raw_page += &format!("\"{id}\",\"{kernel}\",\"2500\"\n");
        }
        let root = tempfile::tempdir().unwrap();
        let portions = [("a", 0..1), ("b", 1..3)].map(|(name, dispatches)| Portion {
            dir: root.path().join(name),
            dispatches,
        });
        let whole = &portions[0].dir;
        files::create_dir(whole).unwrap();
        for (name, contents) in [(REPORT, "binary"), (DETAILS, &details), (RAW, &raw_page)] {
            files::write(&whole.join(name), contents).unwrap();
        }
        divide(whole, &portions).unwrap();
        for portion in &portions {
            for page in [DETAILS, RAW] {
                let read = raw::read(&portion.dir.join(page)).unwrap().dispatches;
                let names: Vec<_> = read.iter().map(|dispatch| &dispatch.kernel).collect();
                assert_eq!(names, &kernels[portion.dispatches.clone()], "{page}");
            }
            assert_eq!(
                files::read_text(&portion.dir.join(REPORT)).unwrap(),
                "binary"
            );
        }
    }
}
