//! The details page as Nsight Compute prints it: a heading for each launch, then tables between rules of dashes.

use super::{MAX_REPORT_BYTES, Profile, ncu, table};
use crate::error::{Mistake, Result};
use crate::files;
use crate::metrics::Dispatch;
use regex::Regex;
use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;

/// Captures the kernel and the compute capability.
static HEADING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^ *(\S.*) \(\d+, \d+, \d+\)x\(\d+, \d+, \d+\), Context .*?(?:, CC ([\d.]+))? *$")
        .expect("it is valid")
});
/// Captures a rule's three columns: name, unit and value.
static RULE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^ *(-+) (-+) (-+) *$").expect("it is valid"));

/// `None` if it is no such page.
pub(super) fn read(path: &Path) -> Result<Option<Profile>> {
    let Ok(text) = files::read_text_within(path, MAX_REPORT_BYTES) else {
        return Ok(None);
    };
    // As it is when pasted from a web page.
    let text = text.replace('\u{a0}', " ");
    let (mut dispatches, mut model, mut capability) = (Vec::new(), None, None);
    let (mut column_ends, mut sections) = (None, HashSet::new());
    for (line, number) in text.lines().map(str::trim_end).zip(1..) {
        let flawed = |flaw: &str| {
            Mistake::new(number, format!("{flaw}; give the file as ncu wrote it")).in_file(path)
        };
        if let Some(heading) = HEADING.captures(line) {
            dispatches.push(Dispatch {
                id: dispatches.len() as u64,
                kernel: heading[1].into(),
                ..Dispatch::default()
            });
            capability = heading
                .get(2)
                .and_then(|written| table::number(written.as_str()));
            sections.clear();
        } else if line.trim_start().starts_with("Section: ") {
            if !dispatches.is_empty() && !sections.insert(line) {
                return Err(flawed(
                    "a launch starts here, but the line that names its kernel cannot be read",
                ));
            }
        } else if line.is_empty() || line.trim_start().starts_with('-') {
            column_ends = RULE
                .captures(line)
                .map(|rule| [1, 2, 3].map(|column| rule.get(column).map_or(0, |m| m.end())));
        } else if let (Some([name_end, unit_end, end]), Some(dispatch)) =
            (column_ends, dispatches.last_mut())
        {
            let cell = |from: usize, to: usize| {
                line.get(from..to.min(line.len()))
                    .unwrap_or_default()
                    .trim()
            };
            let (label, unit, value) = (
                cell(0, name_end),
                cell(name_end, unit_end),
                cell(unit_end, line.len()),
            );
            if label == ncu::MODEL && !table::is_no_value(value) {
                model = Some(value.to_owned());
            }
            let Some(counter) = ncu::counter(label).filter(|_| !table::is_no_value(value)) else {
                continue;
            };
            // Values end at the rule's end, so a shorter row has lost digits.
            let Some(value) =
                table::number(value).filter(|value| value.is_finite() && line.len() >= end)
            else {
                return Err(flawed(&format!("{label} is cut short or no plain number")));
            };
            dispatch
                .counters
                .insert(counter.into(), value * ncu::scale(unit));
        }
    }
    Ok(dispatches
        .iter()
        .any(|dispatch| !dispatch.counters.is_empty())
        .then(|| ncu::profile(dispatches, model, capability)))
}
