//! The rows of a CSV file, each with its line.

use crate::suite::field;
use model::error::Mistake;

pub(super) struct Row {
    pub line: usize,
    /// Never empty.
    pub cells: Vec<String>,
}

/// The rows that hold something. Markdown's fences, and its rule under a header, hold nothing.
pub(super) fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = Row> {
    let reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let (mut line, mut counted) = (1, 0);
    let rows = reader.into_records().flatten().map(move |record| {
        // The reader's own position is before any blank lines that it skipped.
        let after_last = record
            .position()
            .map_or(counted, |position| position.byte() as usize);
        let blank = text.as_bytes()[after_last..]
            .iter()
            .take_while(|&&byte| byte == b'\n');
        let start = after_last + blank.count();
        line += text.as_bytes()[counted..start]
            .iter()
            .filter(|&&byte| byte == b'\n')
            .count();
        counted = start;
        let cells = record
            .iter()
            .map(|cell| cell.trim().trim_matches('"').to_owned());
        Row {
            line,
            cells: cells.collect(),
        }
    });
    rows.filter(|row| !row.is_blank())
}

impl Row {
    fn is_blank(&self) -> bool {
        let is_lone_comment = self.cells.len() == 1 && self.starts_as_comment();
        let is_fence = ["```", "~~~"]
            .iter()
            .any(|fence| self.cells[0].starts_with(fence));
        is_lone_comment
            || is_fence
            || self
                .cells
                .iter()
                .all(|cell| cell.trim_matches(['-', ':']).is_empty())
    }

    /// A spreadsheet's errors start with `#` too.
    pub fn starts_as_comment(&self) -> bool {
        const ERRORS: [&str; 6] = ["#DIV/0!", "#N/A", "#NAME?", "#NUM!", "#REF!", "#VALUE!"];
        self.cells[0].starts_with('#') && !ERRORS.contains(&self.cells[0].as_str())
    }

    pub fn is_total(&self) -> bool {
        let first = field::fold(&self.cells[0]);
        ["total", "totals", "grandtotal"].contains(&first.trim_end_matches(':'))
    }

    /// A quote that is never closed takes all the rows after it into one cell. A note of several lines
    /// does not look like that: it has no line with three whole numbers between delimiters.
    pub fn refuse_swallowed_rows(&self, delimiter: u8) -> Result<(), Mistake> {
        let is_row = |line: &str| {
            let cells = line
                .split(delimiter as char)
                .map(|cell| cell.trim().trim_matches('"'));
            cells.filter(|cell| cell.parse::<u64>().is_ok()).count() >= 3
        };
        if self
            .cells
            .iter()
            .any(|cell| cell.lines().skip(1).any(is_row))
        {
            let message = "a quote on this row is not closed, and takes in the rows below; close it or remove it";
            return Err(Mistake::new(self.line, message));
        }
        Ok(())
    }
}
