//! A page as text, with its status words in colour.

use super::page::{Page, Section};
use console::{Alignment, measure_text_width, pad_str};
use model::text;

const WIDEST_CELL: usize = 400;
/// A column in the middle of a table pushes the others aside.
const WIDEST_INNER_CELL: usize = 110;

pub(super) fn render(page: &Page) -> String {
    let facts = page.facts.iter();
    let facts = facts.map(|(label, fact)| text::one_line(&format!("{label}: {fact}")));
    let tables = page.sections.iter().filter(|table| !table.rows.is_empty());
    let (urgent, rest): (Vec<_>, Vec<_>) = tables.partition(|section| section.is_urgent);
    let mut blocks = vec![Vec::from_iter(facts).join("\n")];
    blocks.extend(rest.into_iter().chain(urgent).map(table));
    blocks.push(page.tone.paint(&text::one_line(&page.headline)));
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n") + "\n"
}

fn table(section: &Section) -> String {
    let mut lines = vec![String::new(); 1 + section.rows.len()];
    let numeric = section.numeric_columns();
    for column in section.text_columns() {
        let cells = cells_of(section, column);
        let widths = cells.iter().map(|cell| measure_text_width(cell));
        let width = widths.max().unwrap_or_default();
        let alignment = match numeric[column] {
            true => Alignment::Right,
            false => Alignment::Left,
        };
        for (line, cell) in lines.iter_mut().zip(&cells) {
            *line += &format!("  {}", pad_str(cell, width, alignment, None));
        }
    }
    let mut heading = vec![section.title.as_str(), &section.intro];
    heading.retain(|part| !part.is_empty());
    if !heading.is_empty() {
        lines.insert(0, text::one_line(&heading.join(". ")));
    }
    Vec::from_iter(lines.iter().map(|line| line.trim_end())).join("\n")
}

/// A column's title, and then its cells.
fn cells_of(section: &Section, column: usize) -> Vec<String> {
    let is_last = column + 1 == section.columns.len();
    let widest = if is_last {
        WIDEST_CELL
    } else {
        WIDEST_INNER_CELL
    };
    let mut cells = vec![text::one_line(&section.columns[column])];
    for row in &section.rows {
        let cell = &row.cells[column];
        cells.push(cell.tone.paint(&text::clip(&cell.text, widest)));
    }
    cells
}
