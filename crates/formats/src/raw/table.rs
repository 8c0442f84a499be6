//! A profiler's CSV file, read row by row with its columns found by name.

use csv::ByteRecord;
use model::error::{Error, Mistake, Result};
use std::cell::Cell;
use std::io::{BufRead, BufReader, Cursor, Read, Take};
use std::path::{Path, PathBuf};
use system::files;

/// The widest tables have a few thousand counters. A small gzip may hold a row that never ends.
const MAX_ROW_BYTES: u64 = 4 << 20;
/// ncu's live output has log lines, and the program's own, above its table.
const MAX_LINES_ABOVE: usize = 10_000;
const MAX_BYTES_ABOVE: u64 = 16 << 20;
const NO_VALUE: [&str; 6] = ["", "n/a", "(!) n/a", "na", "none", "no data"];
const KNOWN_COLUMNS: [&str; 7] = [
    "kernel",
    "function name",
    "name",
    "gpu_",
    "hbmbw",
    "dispatch_id",
    "agent_type",
];

pub struct Table {
    pub path: PathBuf,
    pub header: Vec<String>,
    reader: csv::Reader<Take<Box<dyn Read>>>,
    lines_above: usize,
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    /// In the file, from 1.
    pub line: usize,
    /// The header was repeated just above, as it is where files were joined.
    pub follows_header: bool,
    cells: &'a ByteRecord,
    /// A column that was read as a number and holds something else.
    garbled: &'a Cell<Option<usize>>,
}

/// The name of a CSV file without `.csv` or `.csv.gz`.
pub fn stem(path: &Path) -> Option<String> {
    Some(
        files::name(path)
            .trim_end_matches(".gz")
            .strip_suffix(".csv")?
            .to_owned(),
    )
}

/// Takes commas only between thousands.
pub fn number(cell: &str) -> Option<f64> {
    if !cell.contains(',') {
        return cell.parse().ok();
    }
    let (whole, fraction) = cell.split_once('.').unwrap_or((cell, ""));
    if fraction.contains(',') || whole.split(',').skip(1).any(|group| group.len() != 3) {
        return None;
    }
    cell.replace(',', "").parse().ok()
}

pub fn is_no_value(cell: &str) -> bool {
    NO_VALUE.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// The mark between a line's cells, if the line names columns that some profiler writes.
fn header_delimiter(line: &[u8]) -> Option<u8> {
    let count = |mark: &u8| line.iter().filter(|byte| *byte == mark).count();
    let delimiter = [b'\t', b';', b','].into_iter().max_by_key(count)?;
    if count(&delimiter) < 2 || line.starts_with(b"==") {
        return None;
    }
    let line = String::from_utf8_lossy(line).to_lowercase();
    let is_known = |cell: &str| {
        let cell = cell.trim_matches([' ', '"', '\u{feff}']);
        KNOWN_COLUMNS.iter().any(|known| cell.starts_with(known))
    };
    line.split(char::from(delimiter))
        .any(is_known)
        .then_some(delimiter)
}

impl Table {
    /// A file in which no header is found has no columns and no rows.
    pub fn open(path: &Path) -> Result<Self> {
        let mut bytes = BufReader::new(files::open(path)?).take(MAX_BYTES_ABOVE);
        let (mut line, mut lines_above) = (Vec::new(), 0);
        let (delimiter, source): (u8, Box<dyn Read>) = loop {
            line.clear();
            let read = (&mut bytes)
                .take(MAX_ROW_BYTES)
                .read_until(b'\n', &mut line);
            read.map_err(|cause| files::cannot_read(path, cause))?;
            if let Some(delimiter) = header_delimiter(&line) {
                let source = Cursor::new(line).chain(bytes.into_inner());
                break (delimiter, Box::new(source));
            }
            if line.is_empty() || lines_above == MAX_LINES_ABOVE {
                break (b',', Box::new(std::io::empty()));
            }
            lines_above += 1;
        };
        let reader = csv::ReaderBuilder::new()
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true)
            .from_reader(source.take(0));
        let mut table = Self {
            path: path.into(),
            header: Vec::new(),
            reader,
            lines_above,
        };
        let mut names = ByteRecord::new();
        table.read_row(&mut names)?;
        let text = |name| String::from_utf8_lossy(name).trim().to_owned();
        table.header = names.iter().map(text).collect();
        Ok(table)
    }

    /// The row's line, or `None` at the end of the file.
    fn read_row(&mut self, cells: &mut ByteRecord) -> Result<Option<usize>> {
        self.reader.get_mut().set_limit(MAX_ROW_BYTES);
        let read = self.reader.read_byte_record(cells);
        let is_there = read.map_err(|cause| Error::in_file(&self.path, cause))?;
        let line = self.lines_above + cells.position().map_or(0, csv::Position::line) as usize;
        if self.reader.get_ref().limit() == 0 {
            let flaw = format!(
                "this row is longer than the limit of {} MiB; give the file as the profiler wrote it",
                MAX_ROW_BYTES >> 20
            );
            return Err(Mistake::new(line, flaw).in_file(&self.path));
        }
        Ok(is_there.then_some(line))
    }

    /// The first of these names that is a column, in any letter case.
    pub fn column(&self, names: &[&str]) -> Option<usize> {
        names.iter().find_map(|name| {
            self.header
                .iter()
                .position(|column| column.eq_ignore_ascii_case(name))
        })
    }

    pub fn for_each(&mut self, least: usize, mut visit: impl FnMut(Row)) -> Result<()> {
        self.try_for_each(least, |row| {
            visit(row);
            Ok(())
        })
    }

    /// A row with fewer than `least` cells was cut short, and its last number may have been too.
    pub fn try_for_each(
        &mut self,
        least: usize,
        mut visit: impl FnMut(Row) -> Result<(), Mistake>,
    ) -> Result<()> {
        let (mut cells, garbled) = (ByteRecord::new(), Cell::new(None));
        let mut follows_header = false;
        while let Some(line) = self.read_row(&mut cells)? {
            let row = Row {
                line,
                follows_header,
                cells: &cells,
                garbled: &garbled,
            };
            let is_log_line = cells.as_slice().starts_with(b"==");
            if is_log_line || cells.as_slice().trim_ascii().is_empty() {
                continue;
            }
            follows_header = self.is_header(row);
            if !follows_header {
                self.take(row, least, &mut visit)
                    .map_err(|mistake| mistake.in_file(&self.path))?;
            }
        }
        Ok(())
    }

    fn is_header(&self, row: Row) -> bool {
        let mut names = self.header.iter().enumerate();
        names.all(|(column, name)| row.text(Some(column)) == name)
    }

    fn take(
        &self,
        row: Row,
        least: usize,
        visit: impl FnOnce(Row) -> Result<(), Mistake>,
    ) -> Result<(), Mistake> {
        let cells = row.cells.len();
        if cells < least {
            let flaw =
                format!("the row has {cells} of {least} cells; if the file was cut, profile again");
            return Err(Mistake::new(row.line, flaw));
        }
        visit(row)?;
        let Some(column) = row.garbled.get() else {
            return Ok(());
        };
        let (name, cell) = (
            &self.header[column],
            model::text::clip(row.text(Some(column)), 40),
        );
        let flaw = format!(
            "{name} is `{cell}`, which is no plain number; give the file as the profiler wrote it"
        );
        Err(Mistake::new(row.line, flaw))
    }
}

impl<'a> Row<'a> {
    pub fn text(self, column: Option<usize>) -> &'a str {
        column
            .and_then(|column| str::from_utf8(self.cells.get(column)?).ok())
            .unwrap_or_default()
            .trim()
    }

    /// Absent where the tool had no value. Any other text fails the whole file.
    pub fn number(self, column: Option<usize>) -> Option<f64> {
        let cell = self.text(column);
        let value = number(cell);
        if value.is_none() && !is_no_value(cell) {
            self.garbled.set(column);
        }
        value.filter(|value| value.is_finite())
    }
}

pub fn open_all<'a>(paths: impl IntoIterator<Item = &'a std::path::PathBuf>) -> Result<Vec<Table>> {
    paths.into_iter().map(|path| Table::open(path)).collect()
}
