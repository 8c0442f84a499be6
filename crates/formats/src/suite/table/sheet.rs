//! A list of shapes as titles and rows of text, whether it was CSV, Markdown or a YAML list.

use super::column;
use super::rows::{Row, rows};
use crate::suite::nodes::scalar;
use crate::suite::{MAX_ITEMS, field};
use crate::yaml::Node;
use indexmap::IndexSet;
use model::error::Mistake;

/// Titles and notes above the header.
const MOST_ROWS_ABOVE: usize = 50;
const MOST_COLUMNS: usize = 1000;
const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// A table of experts has these in place of M, N and K.
pub(super) const EXPERT_SIZES: [&str; 3] = ["token", "modeldim", "interdim"];

pub(in crate::suite) struct Sheet {
    /// The file's name, in lower case.
    pub(super) file: String,
    pub(super) header_line: usize,
    pub(super) titles: Vec<String>,
    /// The titles without their letter case and separators.
    pub(super) folded: Vec<String>,
    pub(super) rows: Vec<Row>,
}

/// A header may be written as a comment, `# M,N,K`, and TraceLens puts `param:` before a title.
fn titles(row: &Row) -> Vec<String> {
    let bare = |title: &String| match title.split_once(':') {
        Some((prefix, rest)) if field::fold(prefix) == "param" => rest.trim().to_owned(),
        _ => title.clone(),
    };
    let mut titles: Vec<_> = row.cells.iter().map(bare).collect();
    let uncommented = titles[0].trim_start_matches(['#', ' ']);
    if is_size(uncommented) {
        titles[0] = uncommented.to_owned();
    }
    titles
}

fn is_size(title: &str) -> bool {
    matches!(column::field_named(title), Some("M" | "N" | "K"))
        || EXPERT_SIZES.contains(&field::fold(title).as_str())
}

fn is_header(row: &Row) -> bool {
    titles(row).iter().filter(|title| is_size(title)).count() >= 2
}

fn delimiter(text: &str) -> Option<u8> {
    let heads = |&delimiter: &u8| {
        rows(text, delimiter)
            .take(MOST_ROWS_ABOVE)
            .any(|row| is_header(&row))
    };
    DELIMITERS.into_iter().find(heads)
}

pub(in crate::suite) fn has_header(text: &str) -> bool {
    delimiter(text).is_some()
}

/// Whether it looks like a table that has lost its header.
pub(in crate::suite) fn has_rows_of_numbers(text: &str) -> bool {
    let is_row = |line: &str| {
        let cells = line
            .split([',', ';', '\t', '|', ' '])
            .filter(|cell| !cell.is_empty());
        cells
            .take(3)
            .filter(|cell| cell.parse::<u64>().is_ok())
            .count()
            == 3
    };
    text.lines().take(3).any(is_row)
}

impl Sheet {
    fn new(file: &str, header_line: usize, titles: Vec<String>, rows: Vec<Row>) -> Self {
        Self {
            file: file.to_lowercase(),
            header_line,
            folded: titles.iter().map(|title| field::fold(title)).collect(),
            titles,
            rows,
        }
    }

    pub fn of_text(text: &str, file: &str) -> Result<Self, Mistake> {
        let no_header = || {
            Mistake::new(
                1,
                "no row names the columns; start with a header such as `M,N,K`",
            )
        };
        let delimiter = delimiter(text).ok_or_else(no_header)?;
        let mut all = rows(text, delimiter).skip_while(|row| !is_header(row));
        let header = all.next().ok_or_else(no_header)?;
        header.refuse_swallowed_rows(delimiter)?;
        let mut rows = Vec::new();
        for row in all {
            row.refuse_swallowed_rows(delimiter)?;
            if row
                .cells
                .iter()
                .skip(header.cells.len())
                .any(|cell| !cell.is_empty())
                && !row.starts_as_comment()
            {
                let message = "this row has more cells than the header; quote a value that holds the separator";
                return Err(Mistake::new(row.line, message));
            }
            // Pasted tables repeat their header, and add up their columns.
            if row.cells != header.cells && !row.is_total() {
                rows.push(row);
            }
        }
        Ok(Self::new(file, header.line, titles(&header), rows))
    }

    /// A list of mappings, whose keys are the titles.
    pub fn of_list(list: &[Node], file: &str) -> Result<Self, Mistake> {
        let (mut titles, mut rows) = (IndexSet::new(), Vec::new());
        for entry in list.iter().take(MAX_ITEMS + 1) {
            let pairs = entry.entries().ok_or_else(|| {
                entry.mistake("a problem must be a mapping, as in `- {M: 512, N: 512, K: 512}`")
            })?;
            let mut cells = vec![String::new(); titles.len().max(1)];
            for pair in pairs.iter().filter(|pair| !pair.value.is_null()) {
                let (column, _) = titles.insert_full(pair.key.to_string());
                cells.resize(cells.len().max(column + 1), String::new());
                if pair.value.text().is_none() || column >= MOST_COLUMNS {
                    return Err(pair.value.mistake(
                        "this is more than a plain list of shapes; put the list under `problems:`",
                    ));
                }
                cells[column] = scalar(&pair.value, &pair.key)?;
            }
            rows.push(Row {
                line: entry.line,
                cells,
            });
        }
        let line = list.first().map_or(1, |first| first.line);
        Ok(Self::new(file, line, Vec::from_iter(titles), rows))
    }

    /// Whether it has a column for each of these folded titles, which have spaces between.
    pub(super) fn has(&self, titles: &str) -> bool {
        titles
            .split(' ')
            .all(|title| self.folded.iter().any(|own| own == title))
    }

    /// A row's cell under this folded title, unless that is empty.
    pub(super) fn cell<'a>(&self, row: &'a Row, title: &str) -> Option<&'a str> {
        let cell = row
            .cells
            .get(self.folded.iter().position(|own| own == title)?)?;
        (!cell.is_empty()).then_some(cell)
    }
}
