//! A page as one HTML file that needs no network and no script.

use super::page::{Detail, Line, Page, Section, Setting, Tone};
use askama::Template;
use model::text;

const MOST_BYTES: usize = 4_700_000;
const MOST_DETAIL: usize = 12_000;
const LEAST_DETAIL: usize = 150;
/// A failure's details are worth several successes'.
const URGENT_SHARE: usize = 3;
const SHORTEST_TEXT: usize = 32;
const LEAST_FOR_DRAWINGS: usize = 2500;
/// So many rows of a table keep their details even where later rows must go.
const LEAST_RICH_ROWS: usize = 200;
const LONG_TABLE: usize = 300;

/// A page, and how much of it is shown. Tables begin with their most urgent rows, so cuts are made from the end.
#[derive(Template)]
#[template(path = "page.html", whitespace = "minimize")]
struct Html<'a> {
    page: &'a Page,
    /// Bytes of detail for each row.
    allowance: usize,
    /// How many rows of each table have details and drawings.
    rich_rows: usize,
    /// How many rows of each table are there at all.
    most_rows: usize,
}

pub(super) fn render(page: &Page) -> String {
    let lengths = page.sections.iter().map(|section| section.rows.len());
    let (rows, longest): (usize, _) = (lengths.clone().sum(), lengths.max().unwrap_or(0));
    let mut html = Html {
        page,
        allowance: (MOST_BYTES * 2 / 3 / rows.max(1)).clamp(LEAST_DETAIL, MOST_DETAIL),
        rich_rows: longest,
        most_rows: longest,
    };
    loop {
        let text = html.render().expect("memory takes any write");
        if text.len() <= MOST_BYTES || html.most_rows == 0 {
            return text;
        }
        html.shrink(MOST_BYTES as f64 / text.len() as f64);
    }
}

impl Html<'_> {
    /// Gives up what is missed least. `share` of the present size would fit.
    fn shrink(&mut self, share: f64) {
        if self.allowance > LEAST_DETAIL {
            self.allowance = (self.allowance * 4 / 5).max(LEAST_DETAIL);
        } else if self.rich_rows > LEAST_RICH_ROWS {
            self.rich_rows = (self.rich_rows / 3).max(LEAST_RICH_ROWS);
        } else {
            self.most_rows = (self.most_rows as f64 * share * 0.97) as usize;
        }
    }

    /// Earlier details are served first, but every one keeps its start.
    fn details(&self, line: &Line) -> Vec<Detail> {
        let mut left = match line.tone {
            Tone::Bad => self.allowance * URGENT_SHARE,
            _ => self.allowance,
        };
        let has_room_to_draw = left >= LEAST_FOR_DRAWINGS;
        let mut fitted = Vec::new();
        for (position, detail) in line.details.iter().enumerate() {
            let kept_for_later = SHORTEST_TEXT * (line.details.len() - position - 1);
            let share = left.saturating_sub(kept_for_later).max(SHORTEST_TEXT);
            let text = if detail.keeps_end {
                text::tail(&detail.text, share)
            } else {
                text::clip(&detail.text, share)
            };
            left = left.saturating_sub(text.len());
            let svg = if has_room_to_draw {
                detail.svg.clone()
            } else {
                None
            };
            fitted.push(Detail {
                text,
                svg,
                ..*detail
            });
        }
        fitted
    }

    /// What the table leaves out, if anything.
    fn omission(&self, section: &Section) -> Option<String> {
        let rows = section.rows.len();
        if rows > self.most_rows {
            let cut = text::count(rows - self.most_rows, "row");
            Some(format!(
                "Left out to stay under 5 MB: the last {cut}. The JSON and the CSV have them all."
            ))
        } else if rows > self.rich_rows && section.rows.iter().any(|row| !row.details.is_empty()) {
            Some(format!(
                "To stay under 5 MB, only the first {} rows have details.",
                self.rich_rows
            ))
        } else {
            None
        }
    }

    /// A long table is a grid, so that a browser need lay out only the rows in view. So is one with remarks, which get a
    /// line of their own.
    fn classes(&self, section: &Section) -> &'static str {
        match (section.rows.len() > LONG_TABLE, section.has_remarks) {
            (true, true) => "grid long remarks",
            (true, false) => "grid long",
            (false, true) => "grid remarks",
            (false, false) => "",
        }
    }

    fn column_widths(&self, section: &Section) -> String {
        let numeric = section.numeric_columns();
        let width = |column: usize| {
            let cells = section.rows.iter().map(|row| &row.cells[column]);
            let title = section.columns[column].split(' ').map(length).max();
            let (mut widest, mut least) = (0, title.unwrap_or(0));
            for cell in cells {
                let whole = if cell.svg.is_some() {
                    13
                } else {
                    length(&cell.text)
                };
                // Text may wrap between words, and a number not at all.
                let unbroken = match numeric[column] || cell.svg.is_some() {
                    true => whole,
                    false => cell.text.split(' ').map(length).max().unwrap_or(0),
                };
                (widest, least) = (widest.max(whole), least.max(unbroken));
            }
            format!(
                "minmax({}ch,{}fr)",
                least.min(16) + 2,
                widest.max(least).min(60) + 3
            )
        };
        let in_grid = section.columns.len() - usize::from(section.has_remarks);
        Vec::from_iter((0..in_grid).map(width)).join(" ")
    }

    /// On a phone each row is a card, whose numbers take their labels from these CSS variables.
    fn column_labels(&self, section: &Section) -> String {
        let label = |title: &String| {
            title.replace(|c: char| !c.is_alphanumeric() && !"/%".contains(c), " ")
        };
        let numbered = section.columns.iter().zip(1..);
        numbered
            .map(|(title, number)| format!("--c{number}:'{} ';", label(title)))
            .collect()
    }

    fn shorten(&self, plain: &str) -> String {
        text::clip(plain, (self.allowance / 2).max(100))
    }
}

fn length(text: &str) -> usize {
    text.chars().count()
}

impl Tone {
    fn class(self) -> &'static str {
        match self {
            Self::Plain => "",
            Self::Good => "good",
            Self::Warning => "warn",
            Self::Bad => "bad",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::page::Cell;
    use super::*;

    fn html_of(rows: usize) -> String {
        let line = |number: usize| Line {
            details: Vec::from_iter(Detail::log(&"output\n".repeat(100))),
            ..Line::new([
                Cell::of(format!("layer_{number}_")),
                Cell {
                    svg: Some("<svg></svg>".repeat(20)),
                    ..Cell::default()
                },
                Cell::of("a remark ".repeat(30)),
            ])
        };
        let table = Section::table("Verdicts", ["a", "b", "c"], (0..rows).map(line));
        render(&Page::new(
            "",
            String::new(),
            Tone::Plain,
            Vec::new(),
            vec![table],
        ))
    }

    #[test]
    fn details_go_before_rows_do_and_the_page_says_so() {
        let (long, longer) = (html_of(12_000), html_of(30_000));
        assert!(long.len() < 5_000_000 && longer.len() < 5_000_000);
        assert!(long.contains("layer_11999_") && long.contains("rows have details"));
        assert!(
            longer.contains("<summary>layer_0_") && longer.contains("Left out to stay under 5 MB")
        );
    }
}
