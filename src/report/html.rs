//! A page as one HTML file that needs no network and no script.

use super::page::{Detail, Line, Page, Section, Setting, Tone};
use crate::text;
use askama::Template;

const MOST_BYTES: usize = 4_700_000;
const MOST_DETAIL: usize = 12_000;
const LEAST_DETAIL: usize = 150;
/// A failure's details are worth several successes'.
const URGENT_SHARE: usize = 3;
const SHORTEST_TEXT: usize = 32;
const LEAST_FOR_DRAWINGS: usize = 2500;
const LONG_TABLE: usize = 300;

#[derive(Template)]
#[template(path = "page.html", whitespace = "minimize")]
struct Html<'a> {
    page: &'a Page,
    /// Bytes of detail for each row.
    allowance: usize,
}

pub(super) fn render(page: &Page) -> String {
    let rows: usize = page.sections.iter().map(|section| section.rows.len()).sum();
    let mut allowance = (MOST_BYTES * 2 / 3 / rows.max(1)).clamp(LEAST_DETAIL, MOST_DETAIL);
    loop {
        let html = Html { page, allowance }
            .render()
            .expect("memory takes any write");
        if html.len() <= MOST_BYTES || allowance == LEAST_DETAIL {
            return html;
        }
        allowance = (allowance * 4 / 5).max(LEAST_DETAIL);
    }
}

impl Html<'_> {
    /// Earlier details are served first, but every one keeps its start.
    fn details(&self, line: &Line) -> Vec<Detail> {
        let mut left = self.allowance
            * if line.tone == Tone::Bad {
                URGENT_SHARE
            } else {
                1
            };
        let has_room_to_draw = left >= LEAST_FOR_DRAWINGS;
        let fit = |(position, detail): (usize, &Detail)| {
            let share = left
                .saturating_sub(SHORTEST_TEXT * (line.details.len() - position - 1))
                .max(SHORTEST_TEXT);
            let text = if detail.keeps_end {
                text::tail(&detail.text, share)
            } else {
                text::clip(&detail.text, share)
            };
            left = left.saturating_sub(text.len());
            Detail {
                text,
                svg: detail.svg.clone().filter(|_| has_room_to_draw),
                ..*detail
            }
        };
        line.details.iter().enumerate().map(fit).collect()
    }

    /// A long table is a grid of these widths, so that a browser need lay out only the rows in view.
    fn column_widths(&self, section: &Section) -> String {
        let width = |column: usize| {
            let cells = section.rows.iter().map(|row| &row.cells[column]);
            let widest = cells
                .map(|cell| {
                    if cell.svg.is_some() {
                        26
                    } else {
                        cell.text.chars().count()
                    }
                })
                .max();
            let widest = widest
                .unwrap_or(0)
                .max(section.columns[column].len())
                .min(60)
                + 4;
            format!("minmax({}ch,{widest}fr)", widest.min(32))
        };
        (0..section.columns.len())
            .map(width)
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// On a phone each row is a card, whose numbers take their labels from these CSS variables.
    fn column_labels(&self, section: &Section) -> String {
        let label = |title: &String| {
            title.replace(|c: char| !c.is_alphanumeric() && !"/%".contains(c), " ")
        };
        section
            .columns
            .iter()
            .zip(1..)
            .map(|(title, number)| format!("--c{number}:'{} ';", label(title)))
            .collect()
    }

    fn shorten(&self, plain: &str) -> String {
        text::clip(plain, (self.allowance / 2).max(100))
    }
}

impl Tone {
    fn class(self) -> &'static str {
        ["", "good", "warn", "bad"][self as usize]
    }
}
