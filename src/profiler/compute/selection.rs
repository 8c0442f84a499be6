//! How each version is told which counters, kernels and launches to collect.

use super::installed::{Installed, Release};
use crate::profiler::Choice;
use model::text;
use system::process;

/// The rows of section 2 that need our counters, by the start of their names. Their ids differ by version and GPU.
const ROWS: [&str; 12] = [
    "VALU FLOPs",
    "MFMA FLOPs",
    "MFMA IOPs",
    "VALU Utilization",
    "MFMA Utilization",
    "IPC",
    "Wavefront Occupancy",
    "LDS Bank Conflicts",
    "vL1D Cache Hit Rate",
    "L2 Cache Hit Rate",
    "L2-Fabric Read BW",
    "L2-Fabric Write BW",
];
const SPEED_OF_LIGHT: &str = "2";
/// Only this section has the counters for all of gfx950's reads.
const L2_FABRIC: &str = "17.2";

impl Installed {
    /// The values for `-b`: the narrowest selection that this version understands.
    pub(super) fn blocks(&self, arch: Option<&str>) -> Vec<String> {
        if self.release < Release(3, 2) {
            return text::words(["SQ", "TCP", "TCC"]);
        }
        let ids = match arch {
            Some(arch) if self.release > Release(3, 2) => self.metric_ids(arch),
            _ => None,
        };
        let mut blocks = ids.unwrap_or_else(|| vec![SPEED_OF_LIGHT.into()]);
        if arch == Some("gfx950") {
            blocks.push(L2_FABRIC.into());
        }
        blocks
    }

    fn metric_ids(&self, arch: &str) -> Option<Vec<String>> {
        let our_id = |line: &str| {
            let (id, name) = line.trim().split_once(char::is_whitespace)?;
            let name = name.trim_start_matches([' ', '\t', '-', '>']);
            (id.starts_with("2.1.") && ROWS.iter().any(|row| name.starts_with(row)))
                .then(|| id.to_owned())
        };
        // Versions differ in the mode that takes the flag.
        let modes: [&[&str]; 3] = [&[], &["profile"], &["analyze"]];
        modes.into_iter().find_map(|mode| {
            let listing =
                process::ask([&[self.program.as_str()], mode, &["--list-metrics", arch]].concat())?;
            let ids: Vec<_> = listing.lines().filter_map(our_id).collect();
            // Fewer would mean that the names have changed, and that some of our counters would be left out.
            (ids.len() >= ROWS.len()).then_some(ids)
        })
    }

    /// Before 3.2 the tool numbers dispatches across kernels, which `--dispatch` does not.
    pub(super) fn filters_launches(&self) -> bool {
        self.release >= Release(3, 2)
    }

    /// `patterns` are the values of `--kernel`.
    pub(super) fn filters(&self, choice: &Choice, patterns: &[String]) -> Vec<String> {
        let mut words = Vec::new();
        // Before 3.2 the tool takes substrings, not patterns.
        let is_literal = |pattern: &String| {
            pattern
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        if choice.pattern().is_some()
            && (self.release >= Release(3, 2) || patterns.iter().all(is_literal))
        {
            words.push("-k".into());
            words.extend(patterns.iter().cloned());
        }
        let ranges = choice.ranges();
        if ranges.is_empty() || !self.filters_launches() {
            return words;
        }
        let renamed = "--kernel-iteration-range";
        words.push(
            if self.profile_has(renamed) {
                renamed
            } else {
                "-d"
            }
            .into(),
        );
        // Before 3.5 launches count from 0, and a range leaves out its end.
        let shift = usize::from(self.release < Release(3, 5));
        for (first, last) in ranges {
            words.push(if first == last {
                format!("{}", first - shift)
            } else {
                format!("{}:{last}", first - shift)
            });
        }
        words
    }
}
