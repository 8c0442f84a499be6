//! A suite in CSV: a header that names M, N and K, then one problem a row.

mod column;
mod rows;

use super::MAX_ITEMS;
use super::field::{self, Kind};
use super::sweep::{Key, Sweep};
use super::written::Written;
use column::Column;
use model::error::Mistake;
use model::problem::Transpose;
use model::text;
use rows::{Row, rows};

/// Titles and notes above the header.
const MOST_ROWS_ABOVE: usize = 50;
const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];

struct Header {
    titles: Vec<String>,
    columns: Vec<Column>,
}

/// A header may be written as a comment: `# M,N,K`.
fn titles(row: &Row) -> Vec<String> {
    let mut titles = row.cells.clone();
    let uncommented = titles[0].trim_start_matches(['#', ' ']);
    if matches!(column::field_named(uncommented), Some("M" | "N" | "K")) {
        titles[0] = uncommented.to_owned();
    }
    titles
}

fn is_header(row: &Row) -> bool {
    let is_size = |title: &&String| matches!(column::field_named(title), Some("M" | "N" | "K"));
    titles(row).iter().filter(is_size).count() >= 2
}

fn delimiter(text: &str) -> Option<u8> {
    let heads = |&delimiter: &u8| {
        rows(text, delimiter)
            .take(MOST_ROWS_ABOVE)
            .any(|row| is_header(&row))
    };
    DELIMITERS.into_iter().find(heads)
}

pub(super) fn has_header(text: &str) -> bool {
    delimiter(text).is_some()
}

/// Whether it looks like a table that has lost its header.
pub(super) fn has_rows_of_numbers(text: &str) -> bool {
    let is_number = |cell: &&str| cell.parse::<u64>().is_ok();
    let is_row = |line: &str| {
        let cells: Vec<_> = line
            .split([',', ';', '\t', '|', ' '])
            .filter(|cell| !cell.is_empty())
            .collect();
        cells.iter().take(3).copied().filter(is_number).count() == 3
    };
    text.lines().take(3).any(is_row)
}

pub(super) fn read(text: &str) -> Result<Written, Mistake> {
    let no_header = || {
        Mistake::new(
            1,
            "no row names the columns; start with a header such as `M,N,K`",
        )
    };
    let delimiter = delimiter(text).ok_or_else(no_header)?;
    let mut rows = rows(text, delimiter).skip_while(|row| !is_header(row));
    let first = rows.next().ok_or_else(no_header)?;
    first.refuse_swallowed_rows(delimiter)?;
    let header = Header::of(&first)?;
    let mut problems = Vec::new();

    for row in rows {
        row.refuse_swallowed_rows(delimiter)?;
        // Pasted tables repeat their header, and add up their columns.
        if row.cells != first.cells && !row.is_total() && !header.is_comment(&row) {
            problems.push(header.problem(&row)?);
        }
        // One over the limit is enough for the limit to be reported.
        if problems.len() > MAX_ITEMS {
            break;
        }
    }
    Ok(Written {
        problems,
        notes: Vec::from_iter(header.note()),
        ..Written::default()
    })
}

impl Header {
    fn of(row: &Row) -> Result<Self, Mistake> {
        let titles = titles(row);
        let mut columns: Vec<Column> = Vec::new();
        for title in &titles {
            let column = Column::of(title, row.line)?;
            let is_taken = |name| {
                columns
                    .iter()
                    .any(|earlier| earlier.fields().contains(name))
            };
            if column.fields().iter().any(is_taken) {
                return Err(Mistake::new(
                    row.line,
                    format!("column `{title}` is given twice; remove one"),
                ));
            }
            columns.push(column);
        }
        Ok(Self { titles, columns })
    }

    /// A row that starts with `#`, unless its first column is free text.
    fn is_comment(&self, row: &Row) -> bool {
        let is_text = matches!(
            self.columns[0],
            Column::Note | Column::Ignored | Column::Field("name")
        );
        row.cells[0].starts_with('#') && !is_text
    }

    /// Whether a cell repeats the row's M or N.
    fn is_side_of_product(&self, cell: &str, row: &Row) -> bool {
        let mut cells = self.columns.iter().zip(&row.cells);
        cell != "0"
            && cells
                .any(|(column, size)| matches!(column, Column::Field("M" | "N")) && size == cell)
    }

    fn note(&self) -> Option<String> {
        let columns = self.titles.iter().zip(&self.columns);
        let ignored: Vec<_> = columns
            .filter(|(_, column)| matches!(column, Column::Ignored | Column::MustBeOff))
            .map(|(title, _)| format!("`{}`", text::clip(title, 40)))
            .collect();
        (!ignored.is_empty()).then(|| format!("ignored columns: {}", ignored.join(", ")))
    }

    fn problem(&self, row: &Row) -> Result<Sweep, Mistake> {
        let line = row.line;
        if row
            .cells
            .iter()
            .skip(self.columns.len())
            .any(|cell| !cell.is_empty())
        {
            let message =
                "this row has more cells than the header; quote a value that holds the separator";
            return Err(Mistake::new(line, message));
        }
        let mut sweep = Sweep {
            line,
            ..Sweep::default()
        };
        let mut set = |name: &'static str, cell: &str| {
            let value = vec![field::value(name, &plain_number(name, cell, line)?, line)?];
            match sweep.fields.insert(Key::Known(name), value.clone()) {
                Some(other) if other != value => Err(Mistake::new(
                    line,
                    format!("two columns give `{name}`, and differ; remove one"),
                )),
                _ => Ok(()),
            }
        };
        for ((title, column), cell) in self.titles.iter().zip(&self.columns).zip(&row.cells) {
            match column {
                _ if cell.is_empty() => {}
                // Some lists give a bias by its length.
                Column::Field("bias") if self.is_side_of_product(cell, row) => set("bias", "true")?,
                Column::Field(name) => set(name, cell)?,
                Column::Fields(names) => names.iter().try_for_each(|name| set(name, cell))?,
                Column::Transposes => match cell.split_at_checked(1) {
                    Some((a, b))
                        if cell.len() == 2
                            && Transpose::named(a).and(Transpose::named(b)).is_some() =>
                    {
                        set("trans_A", a)?;
                        set("trans_B", b)?;
                    }
                    _ if field::fold(title) == "layout" => set("layout", cell)?,
                    _ => return Err(unknown_meaning(title, cell, line)),
                },
                Column::MustBeOff if !field::is_neutral(cell) => {
                    return Err(unknown_meaning(title, cell, line));
                }
                Column::MustBeOff | Column::Ignored | Column::Note => {}
            }
        }
        Ok(sweep)
    }
}

fn unknown_meaning(title: &str, cell: &str, line: usize) -> Mistake {
    let (title, cell) = (text::clip(title, 60), text::clip(cell, 60));
    Mistake::new(
        line,
        format!(
            "`{title}` is `{cell}`, which may change the problem in a way that gemmprof does not know; give the column one of \
         our names (type_A, trans_A, scale, bias, batch, …), or put a `#` before its title to pass it over"
        ),
    )
}

/// Undoes a spreadsheet's number format: grouped thousands, a decimal comma, a leading apostrophe.
fn plain_number(name: &str, cell: &str, line: usize) -> Result<String, Mistake> {
    let kind = field::kind(name);
    if !matches!(kind, Kind::Size | Kind::Count | Kind::Real) {
        return Ok(cell.to_owned());
    }
    let cell: String = cell
        .trim_start_matches('=')
        .replace('\u{2212}', "-")
        .chars()
        .filter(|c| !c.is_whitespace() && !"'’\"".contains(*c))
        .collect();
    let groups: Vec<_> = cell.split([',', '.']).collect();
    let is_thousands = |groups: &[&str]| {
        groups.len() > 1
            && (1..=3).contains(&groups[0].len())
            && groups[1..].iter().all(|group| group.len() == 3)
    };
    Ok(match groups.as_slice() {
        _ if kind == Kind::Real => cell.replace(',', "."),
        [whole, "000"] if is_thousands(&groups) => {
            return Err(Mistake::new(
                line,
                format!(
                    "`{name}` is `{cell}`, which may be {whole} or {whole}000; write it without a separator"
                ),
            ));
        }
        all if is_thousands(all) => all.concat(),
        [whole @ .., decimals] if is_thousands(whole) => format!("{}.{decimals}", whole.concat()),
        _ => cell.replace(',', "."),
    })
}
