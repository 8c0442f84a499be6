//! A suite in CSV: a header that names M, N and K, then one problem a row.

use super::MAX_ITEMS;
use super::field::{self, Kind};
use super::sweep::{Key, Sweep};
use super::written::Written;
use crate::error::Mistake;

/// Titles and notes above the header.
const MOST_ROWS_ABOVE: usize = 50;
const IGNORED_COLUMNS: [&str; 8] = [
    "",
    "note",
    "notes",
    "comment",
    "comments",
    "remark",
    "remarks",
    "description",
];

type Row = (usize, Vec<String>);

pub(super) fn read(text: &str) -> Result<Written, Mistake> {
    let is_header = |(_, cells): &Row| {
        cells
            .iter()
            .filter(|cell| matches!(field::known(cell), Some("M" | "N" | "K")))
            .count()
            >= 2
    };
    let delimiter = [b',', b';', b'\t', b'|'].into_iter().find(|&delimiter| {
        rows(text, delimiter)
            .take(MOST_ROWS_ABOVE)
            .any(|row| is_header(&row))
    });
    let no_header = || {
        Mistake::new(
            1,
            "no row names the columns; start with a header such as `M,N,K`",
        )
    };
    let mut rows = rows(text, delimiter.ok_or_else(no_header)?).skip_while(|row| !is_header(row));
    let (line, header) = rows.next().ok_or_else(no_header)?;
    let mut columns: Vec<Option<&'static str>> = Vec::new();
    for title in &header {
        let name = field::known(title);
        if name.is_none() && !IGNORED_COLUMNS.contains(&field::fold(title).as_str()) {
            return Err(field::unknown(title, line));
        }
        if name.is_some() && columns.contains(&name) {
            return Err(Mistake::new(
                line,
                format!("column `{title}` is given twice; remove one"),
            ));
        }
        columns.push(name);
    }
    let problem = |(line, cells): Row| {
        if cells
            .iter()
            .skip(columns.len())
            .any(|cell| !cell.is_empty())
        {
            return Err(Mistake::new(
                line,
                "this row has more cells than the header; quote a value that holds the separator",
            ));
        }
        let filled = columns
            .iter()
            .zip(&cells)
            .filter_map(|(name, cell)| Some(((*name)?, cell)))
            .filter(|(_, cell)| !cell.is_empty());
        let fields = filled.map(|(name, cell)| {
            Ok((
                Key::Known(name),
                vec![field::value(name, &plain_number(name, cell, line)?, line)?],
            ))
        });
        Ok(Sweep {
            line,
            fields: fields.collect::<Result<_, _>>()?,
            ..Sweep::default()
        })
    };
    // One over the limit is enough for the limit to be reported.
    // Pasted tables repeat their header, and add up their columns.
    let is_total = |cells: &[String]| {
        ["total", "totals", "grandtotal"].contains(&field::fold(&cells[0]).trim_end_matches(':'))
    };
    let problems = rows
        .filter(|(_, cells)| *cells != header && !is_total(cells))
        .take(MAX_ITEMS + 1)
        .map(problem)
        .collect::<Result<_, _>>()?;
    Ok(Written {
        problems,
        ..Written::default()
    })
}

/// The rows that hold something, each with its line.
fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = Row> {
    let reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let (mut line, mut counted) = (1, 0);
    let rows = reader.into_records().flatten().map(move |record| {
        // The reader's own position is before any blank lines that it skipped.
        let start = record
            .position()
            .map_or(counted, |position| position.byte() as usize);
        let start = start
            + text.as_bytes()[start..]
                .iter()
                .take_while(|byte| b"\r\n".contains(byte))
                .count();
        line += text.as_bytes()[counted..start]
            .iter()
            .filter(|&&byte| byte == b'\n')
            .count();
        counted = start;
        (
            line,
            record
                .iter()
                .map(|cell| cell.trim().trim_matches('"').to_owned())
                .collect::<Vec<_>>(),
        )
    });
    rows.filter(|(_, cells)| {
        cells.iter().any(|cell| !cell.is_empty())
            && !(cells[0].starts_with('#') && cells.len() == 1)
    })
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
