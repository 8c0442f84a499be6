//! A page as Markdown that fits a pull-request comment.

use super::page::{Page, Section, Tone};
use model::text;

const MOST_BYTES: usize = 60_000;
/// Kept back for the lines that say what was left out.
const RESERVE: usize = 2_000;
const WIDEST_CELL: usize = 300;
const LONGEST_PROSE: usize = 1000;

pub(super) fn render(page: &Page) -> String {
    let mark = match page.tone {
        Tone::Bad => "❌ ",
        Tone::Warning => "⚠️ ",
        Tone::Good => "✅ ",
        Tone::Plain => "",
    };
    let (title, headline) = (
        escape(&page.title, WIDEST_CELL),
        escape(&page.headline, LONGEST_PROSE),
    );
    let mut out = format!("## {title}\n\n{mark}**{headline}**\n\n");
    for (label, fact) in &page.facts {
        out += &format!("- {label}: {}\n", escape(fact, WIDEST_CELL));
    }
    let mut left_out = Vec::new();
    for section in &page.sections {
        // Once something is cut, nothing less urgent may take its place.
        let written = if left_out.is_empty() {
            add_table(&mut out, section)
        } else {
            0
        };
        if written < section.rows.len() {
            let rows = text::count(section.rows.len() - written, "row");
            left_out.push(format!(
                "{rows} of “{}”",
                escape(&section.title, WIDEST_CELL)
            ));
        }
    }
    if !left_out.is_empty() {
        out += &format!(
            "\nLeft out to fit a comment: {}. The HTML report has them all.\n",
            text::clip(&left_out.join(", "), RESERVE / 5)
        );
    }
    out
}

/// Returns how many rows fitted. A table of which no row fits gets no heading either.
fn add_table(out: &mut String, section: &Section) -> usize {
    let (shown, numeric) = (section.text_columns(), section.numeric_columns());
    let line = |cell: &dyn Fn(usize) -> String| {
        let cells: Vec<_> = shown.iter().map(|&column| cell(column)).collect();
        format!("| {} |\n", cells.join(" | "))
    };
    let mut pending = format!("\n### {}\n\n", escape(&section.title, WIDEST_CELL));
    if !section.intro.is_empty() {
        pending += &format!("{}\n\n", escape(&section.intro, LONGEST_PROSE));
    }
    pending += &line(&|column| escape(&section.columns[column], WIDEST_CELL));
    pending += &line(&|column| if numeric[column] { "--:" } else { "---" }.into());
    for (written, row) in section.rows.iter().enumerate() {
        pending += &line(&|column| escape(&row.cells[column].text, WIDEST_CELL));
        if out.len() + pending.len() > MOST_BYTES - RESERVE {
            return written;
        }
        out.push_str(&std::mem::take(&mut pending));
    }
    section.rows.len()
}

/// Text of at most `most_chars` that cannot become markup, a link to an issue, or a mention.
fn escape(plain: &str, most_chars: usize) -> String {
    let chars: Vec<char> = text::one_line(&text::clip(plain, most_chars))
        .chars()
        .collect();
    let is_word = |position: Option<usize>| {
        position
            .and_then(|position| chars.get(position))
            .is_some_and(|c| c.is_alphanumeric())
    };
    let mut escaped = String::with_capacity(chars.len());
    for (position, &c) in chars.iter().enumerate() {
        match c {
            '_' if is_word(position.checked_sub(1)) && is_word(Some(position + 1)) => {
                escaped.push(c)
            }
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' => escaped.extend(['\\', c]),
            '@' | '#' => escaped.extend([c, '\u{2060}']),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            _ => escaped.push(c),
        }
    }
    escaped
}
