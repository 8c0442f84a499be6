//! A page as plain text.

use super::page::{Page, Section};
use comfy_table::{CellAlignment, Table, presets};
use model::text;

const WIDEST_CELL: usize = 400;
/// A column in the middle of a table pushes the others aside.
const WIDEST_INNER_CELL: usize = 110;

pub(super) fn render(page: &Page) -> String {
    let facts: Vec<_> = page
        .facts
        .iter()
        .map(|(label, fact)| text::one_line(&format!("{label}: {fact}")))
        .collect();
    let tables = page
        .sections
        .iter()
        .filter(|section| !section.rows.is_empty());
    let (urgent, rest): (Vec<_>, Vec<_>) = tables.partition(|section| section.is_urgent);
    let blocks = [facts.join("\n")]
        .into_iter()
        .chain(rest.into_iter().chain(urgent).map(table))
        .chain([text::one_line(&page.headline)]);
    blocks
        .filter(|block| !block.is_empty())
        .collect::<Vec<_>>()
        .join("\n\n")
        + "\n"
}

fn table(section: &Section) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    let width = |column: usize| {
        if column + 1 == section.columns.len() {
            WIDEST_CELL
        } else {
            WIDEST_INNER_CELL
        }
    };
    let shown = section.text_columns();
    table.set_header(shown.iter().map(|&column| &section.columns[column]));
    table.add_rows(section.rows.iter().map(|row| {
        shown
            .iter()
            .map(|&column| text::clip(&row.cells[column].text, width(column)))
    }));
    let numeric = section.numeric_columns();
    for (column, &position) in table.column_iter_mut().zip(&shown) {
        column.set_padding((2, 0));
        column.set_cell_alignment(if numeric[position] {
            CellAlignment::Right
        } else {
            CellAlignment::Left
        });
    }
    let heading = [&section.title, &section.intro]
        .into_iter()
        .filter(|part| !part.is_empty())
        .map(|part| text::one_line(part));
    let heading = heading.collect::<Vec<_>>().join(". ");
    format!(
        "{heading}{}{}",
        if heading.is_empty() { "" } else { "\n" },
        table.trim_fmt()
    )
}
