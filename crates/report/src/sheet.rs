//! CSV in which no text can become a formula.

use super::page::Page;
use model::problem::Problem;

pub(super) const PROBLEM_COLUMNS: [&str; 13] = [
    "M", "N", "K", "batch", "trans_A", "trans_B", "type_A", "type_B", "type_C", "type_D",
    "type_acc", "alpha", "beta",
];

pub(super) fn text(words: &str) -> String {
    let words = model::text::one_line(words);
    // Where the list separator is a semicolon, a spreadsheet starts a new cell there.
    let guarded = words.split(';').map(|part| {
        if part
            .trim_start_matches([' ', '"'])
            .starts_with(['=', '+', '-', '@'])
        {
            format!("'{part}")
        } else {
            part.into()
        }
    });
    guarded.collect::<Vec<_>>().join(";")
}

/// A number, or a word of our own.
pub(super) fn plain(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

pub(super) fn problem(problem: Option<&Problem>) -> [String; 13] {
    let mut fields = problem.map(Problem::fields).unwrap_or_default();
    let cell = |value: String| {
        if value.parse::<f64>().is_ok() {
            value
        } else {
            text(&value)
        }
    };
    PROBLEM_COLUMNS.map(|name| fields.remove(name).map(cell).unwrap_or_default())
}

pub(super) fn write<'a>(
    header: impl IntoIterator<Item = &'a str>,
    rows: impl Iterator<Item = Vec<String>>,
) -> String {
    let mut writer = csv::Writer::from_writer(Vec::new());
    let written = writer.write_record(header).and_then(|()| {
        rows.into_iter()
            .try_for_each(|row| writer.write_record(row))
    });
    written.expect("every row has the header's length");
    String::from_utf8(writer.into_inner().expect("memory takes any write"))
        .expect("the cells were text")
}

/// The first table of a page.
pub(super) fn of_page(page: &Page) -> String {
    let Some(section) = page.sections.first() else {
        return String::new();
    };
    let rows = section.rows.iter().map(|row| {
        row.cells
            .iter()
            .map(|cell| {
                if cell.value.is_some() {
                    plain(cell.value)
                } else {
                    text(&cell.text)
                }
            })
            .collect()
    });
    write(section.columns.iter().map(String::as_str), rows)
}
