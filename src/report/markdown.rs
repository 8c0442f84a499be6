//! A page as Markdown that fits a pull-request comment.

use super::page::{Page, Section, Tone};
use crate::text;

const MOST_BYTES: usize = 60_000;
/// Kept back for the lines that say what was left out.
const RESERVE: usize = 2_000;
const WIDEST_CELL: usize = 300;

pub(super) fn render(page: &Page) -> String {
    let mark = match page.tone {
        Tone::Bad => "❌ ",
        Tone::Warning => "⚠️ ",
        Tone::Good => "✅ ",
        Tone::Plain => "",
    };
    let mut out = format!(
        "## {}\n\n{mark}**{}**\n\n",
        escape(&page.title),
        escape(&page.headline)
    );
    out.extend(
        page.facts
            .iter()
            .map(|(label, fact)| format!("- {label}: {}\n", escape(fact))),
    );
    let mut left_out = Vec::new();
    for section in page
        .sections
        .iter()
        .filter(|section| !section.rows.is_empty())
    {
        // Once something is cut, nothing less urgent may take its place.
        let written = if left_out.is_empty() {
            add_table(&mut out, section)
        } else {
            0
        };
        if written < section.rows.len() {
            left_out.push(format!(
                "{} of “{}”",
                text::count(section.rows.len() - written, "row"),
                escape(&section.title)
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

/// Returns how many rows fitted.
fn add_table(out: &mut String, section: &Section) -> usize {
    let shown = section.text_columns();
    let line = |cell: &dyn Fn(usize) -> String| {
        format!(
            "| {} |\n",
            shown
                .iter()
                .map(|&column| cell(column))
                .collect::<Vec<_>>()
                .join(" | ")
        )
    };
    let numeric = section.numeric_columns();
    let intro = if section.intro.is_empty() {
        String::new()
    } else {
        escape(&section.intro) + "\n\n"
    };
    let mut pending = format!("\n### {}\n\n{intro}", escape(&section.title))
        + &line(&|column| escape(&section.columns[column]))
        + &line(&|column| if numeric[column] { "--:" } else { "---" }.into());
    for (written, row) in section.rows.iter().enumerate() {
        pending += &line(&|column| escape(&row.cells[column].text));
        if out.len() + pending.len() > MOST_BYTES - RESERVE {
            return written;
        }
        out.push_str(&std::mem::take(&mut pending));
    }
    section.rows.len()
}

/// Text that cannot become markup, a link to an issue, or a mention.
fn escape(plain: &str) -> String {
    let chars: Vec<char> = text::one_line(&text::clip(plain, WIDEST_CELL))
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
