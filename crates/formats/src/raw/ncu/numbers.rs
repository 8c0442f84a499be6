//! ncu writes numbers as the user's locale does: `1,234.50`, `1.234,50`, `1 234,50` or `1'234.50`.

use crate::raw::table;
use model::error::Mistake;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Notation {
    #[default]
    Point,
    Comma,
}

/// Reads the numbers of one file in one notation, and notes what they show of the file's own.
#[derive(Default)]
pub struct Numbers {
    assumed: Notation,
    point: Option<Sighting>,
    comma: Option<Sighting>,
}

/// A number that speaks for one notation.
struct Sighting {
    line: usize,
    cell: String,
    /// It is no number in the other notation. Otherwise it would merely be a count with a fraction there.
    is_proof: bool,
}

impl Notation {
    fn parse(self, cell: &str) -> Option<f64> {
        let (decimal_mark, group_mark) = match self {
            Self::Point => ('.', ','),
            Self::Comma => (',', '.'),
        };
        let (whole, fraction) = cell.split_once(decimal_mark).unwrap_or((cell, ""));
        let groups: Vec<_> = whole
            .split([group_mark, ' ', '\u{a0}', '\u{202f}', '\'', '’'])
            .collect();
        if let [first, middle @ .., last] = &groups[..] {
            let first = first.trim_start_matches('-');
            // India groups by two digits above the last three.
            let is_grouped = (1..=3).contains(&first.len())
                && !first.starts_with('0')
                && middle.iter().all(|group| (2..=3).contains(&group.len()))
                && last.len() == 3;
            if !is_grouped {
                return None;
            }
        }
        let point = if fraction.is_empty() { "" } else { "." };
        let value: f64 = format!("{}{point}{fraction}", groups.concat())
            .parse()
            .ok()?;
        value.is_finite().then_some(value)
    }
}

impl Numbers {
    pub fn new(assumed: Notation) -> Self {
        Self {
            assumed,
            ..Self::default()
        }
    }

    /// `None` if it is a number in neither notation. The value holds only if `notation` proves to be the assumed one.
    pub fn read(&mut self, cell: &str, is_whole: bool, line: usize) -> Option<f64> {
        let (as_point, as_comma) = (Notation::Point.parse(cell), Notation::Comma.parse(cell));
        let (side, is_proof) = match (as_point, as_comma) {
            (None, None) => return None,
            (Some(_), None) => (Some(&mut self.point), true),
            (None, Some(_)) => (Some(&mut self.comma), true),
            // As a count, `4.096` is the larger of its two readings.
            (Some(point), Some(comma)) if is_whole && point > comma => {
                (Some(&mut self.point), false)
            }
            (Some(point), Some(comma)) if is_whole && comma > point => {
                (Some(&mut self.comma), false)
            }
            (Some(_), Some(_)) => (None, false),
        };
        if let Some(side) = side
            && side.as_ref().is_none_or(|seen| is_proof && !seen.is_proof)
        {
            let cell = cell.into();
            *side = Some(Sighting {
                line,
                cell,
                is_proof,
            });
        }
        match self.assumed {
            Notation::Point => as_point.or(as_comma),
            Notation::Comma => as_comma.or(as_point),
        }
    }

    pub fn notation(&self) -> Result<Notation, Mistake> {
        match (&self.point, &self.comma) {
            (_, None) => Ok(Notation::Point),
            (None, Some(_)) => Ok(Notation::Comma),
            // Scripts that average ncu's figures write counts with fractions, and always with a point.
            (Some(point), Some(comma)) if point.is_proof && !comma.is_proof => Ok(Notation::Point),
            (Some(point), Some(comma)) => Err(Mistake::new(
                comma.line,
                format!(
                    "`{}` is written for a decimal comma, but `{}` in line {} for a decimal point; export the report \
                     again with LC_ALL=C",
                    comma.cell, point.cell, point.line
                ),
            )),
        }
    }
}

/// ncu puts `(!)` before a value that it could not collect, or does not trust.
pub fn is_absent(cell: &str) -> bool {
    table::is_no_value(cell)
        || cell.starts_with("(!)")
        || ["nan", "inf"].contains(&cell.trim_start_matches('-'))
}

/// Of dimensions such as `(64, 64, 1)`, or of one whole number.
pub fn product(written: &str) -> Option<f64> {
    let whole = |part: &str| {
        let digits: String = part.chars().filter(char::is_ascii_digit).collect();
        digits.parse::<u64>().ok().map(|count| count as f64)
    };
    written.split(", ").map(whole).product()
}
