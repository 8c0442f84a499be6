//! The report as ncu prints it: a heading for each launch, then tables between rules of dashes.

use super::names::{Counter, MODEL};
use super::{Heading, Report, numbers};
use model::error::{Mistake, Result};
use regex::Regex;
use std::collections::HashSet;
use std::io::{BufRead, BufReader, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;
use system::files;

/// A small gzip may hold a line that never ends.
const MAX_LINE_BYTES: u64 = 4 << 20;

/// A launch and a summary, as releases from late 2022 head them and as earlier ones did.
static HEADINGS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    [
        r"^ *(?<kernel>\S.*?),? \((?<grid>\d+, \d+, \d+)\)x\((?<block>\d+, \d+, \d+)\),(?: \d{4}-\S+ \S+,)? (?:Context|Device) .*?(?:, CC (?<capability>\d+[.,]\d+))?(?:, Invocations (?<invocations>.+))?$",
        r"^ *(?<kernel>\S.*), \d{4}-\S+ [\d:]+, Context \d+, Stream \d+",
        r"^ *(?<kernel>\S.*), Block Size (?<block>\S+), Grid Size (?<grid>\S+), Device \d+, (?<invocations>\S+) invocations?$",
    ]
    .map(|source| Regex::new(source).expect("a fixed pattern"))
});

/// Where a table's rule puts its columns. A summary has a minimum and a maximum before its value, the average.
struct Layout {
    label: Range<usize>,
    unit: Range<usize>,
    value: Range<usize>,
    is_summary: bool,
}

struct Reader<'a> {
    report: &'a mut Report,
    launch: Option<u64>,
    /// Those of the present launch.
    sections: HashSet<String>,
    layout: Option<Layout>,
    /// The line before, if it stood outside any table. A long heading is often broken in two.
    loose: Option<String>,
}

pub fn read(path: &Path, report: &mut Report) -> Result<()> {
    let mut reader = Reader {
        report,
        launch: None,
        sections: HashSet::new(),
        layout: None,
        loose: None,
    };
    let (mut bytes, mut line) = (BufReader::new(files::open(path)?), Vec::new());
    for number in 1.. {
        line.clear();
        let read = bytes
            .by_ref()
            .take(MAX_LINE_BYTES)
            .read_until(b'\n', &mut line);
        if read.map_err(|cause| files::cannot_read(path, cause))? == 0 {
            break;
        }
        if line.len() as u64 == MAX_LINE_BYTES {
            // Before any launch, it shows only that the file is of another kind.
            if reader.launch.is_none() {
                break;
            }
            let flaw = format!(
                "this line is longer than the limit of {} MiB; remove it",
                MAX_LINE_BYTES >> 20
            );
            return Err(Mistake::new(number, flaw).in_file(path));
        }
        // Web pages put unbreakable spaces between words, and some locales between thousands.
        let line = String::from_utf8_lossy(&line).replace(['\u{a0}', '\u{202f}'], " ");
        let line = line.trim_start_matches('\u{feff}').trim_end();
        reader
            .take(line, number)
            .map_err(|mistake| mistake.in_file(path))?;
    }
    Ok(())
}

impl Reader<'_> {
    fn take(&mut self, line: &str, number: usize) -> Result<(), Mistake> {
        let words = line.trim_start();
        let joined = self.loose.take().map(|loose| format!("{loose} {words}"));
        if let Some(heading) = heading(words).or_else(|| heading(joined.as_deref()?)) {
            let id = self.launch.map_or(0, |last| last + 1);
            self.report.begin(id, &heading);
            self.launch = Some(id);
            self.sections.clear();
        } else if let Some(section) = words.strip_prefix("Section: ") {
            self.report.starts_within_a_launch |= self.launch.is_none();
            if self.launch.is_some() && !self.sections.insert(section.into()) {
                let flaw = "a launch starts here, but the line that names its kernel is missing or broken; \
                            copy the report whole";
                return Err(Mistake::new(number, flaw));
            }
        } else if line.is_empty() || words.starts_with('-') {
            self.layout = Layout::of(line);
        } else if let (Some(layout), Some(launch)) = (&self.layout, self.launch) {
            layout.read_row(line, number, launch, self.report)?;
        } else {
            self.loose = Some(line.into());
        }
        Ok(())
    }
}

fn heading(line: &str) -> Option<Heading<'_>> {
    if !line.contains(", Context ") && !line.contains(", Device ") {
        return None;
    }
    let found = HEADINGS.iter().find_map(|pattern| pattern.captures(line))?;
    let part = |name| found.name(name).map_or("", |part| part.as_str());
    Some(Heading {
        kernel: part("kernel"),
        grid: part("grid"),
        block: part("block"),
        capability: part("capability"),
        invocations: part("invocations"),
    })
}

impl Layout {
    fn of(rule: &str) -> Option<Self> {
        if rule.contains(|mark| mark != ' ' && mark != '-') {
            return None;
        }
        let (mut columns, mut start) = (Vec::new(), 0);
        for dashes in rule.split(' ') {
            if !dashes.is_empty() {
                columns.push(start..start + dashes.len());
            }
            start += dashes.len() + 1;
        }
        let ([label, unit, value] | [label, unit, _, _, value]) = &columns[..] else {
            return None;
        };
        Some(Self {
            label: 0..label.end,
            unit: label.end..unit.end,
            value: value.start - 1..value.end,
            is_summary: columns.len() == 5,
        })
    }

    fn read_row(
        &self,
        line: &str,
        number: usize,
        launch: u64,
        report: &mut Report,
    ) -> Result<(), Mistake> {
        let cell = |start: usize, end: usize| {
            line.get(start..end.min(line.len()))
                .unwrap_or_default()
                .trim()
        };
        let label = cell(self.label.start, self.label.end);
        let value = cell(self.value.start, line.len());
        if label == MODEL {
            report.name_device(value);
        }
        let Some(counter) = Counter::named(label, cell(self.unit.start, self.unit.end)) else {
            return Ok(());
        };
        // A value ends where the rule does, so a shorter row has lost digits. Old summaries align theirs to the left,
        // and ncu pads a space between thousands as the three bytes that it wrote.
        let is_left_aligned = self.is_summary && line.len() == self.value.start + 1 + value.len();
        let written_length = line.len() + 2 * value.matches(' ').count();
        if written_length < self.value.end && !is_left_aligned && !numbers::is_absent(value) {
            let flaw = format!("the row of {label} is cut short; copy the report whole");
            return Err(Mistake::new(number, flaw));
        }
        report.note(launch, &counter, value, number)
    }
}
