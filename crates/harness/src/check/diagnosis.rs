//! Putting a wrong answer into words: where it is wrong, and the likely reason.

use super::allowance::{Cell, Trial};
use super::findings::Findings;
use crate::pattern::Matrix;
use crate::protocol::Place;
use model::text;

/// No kernel's tile is larger.
const LARGEST_TILE: u64 = 256;
/// A smaller relative error, spread over all of D, comes from rounding and not from a wrong formula.
const ROUNDING_AT_MOST: f64 = 0.1;

/// What further calls showed about a wrong answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Clue {
    None,
    /// The call is right if the harness waits for the whole device before and after it.
    RightAfterWaiting,
    /// The call is right when it is launched, and wrong when it is replayed from a graph.
    RightUnlessReplayed,
    /// The very first call on this problem was right.
    RightAtFirst,
}

pub struct WrongAnswer {
    pub d: Matrix,
    pub trial: Trial,
    pub findings: Findings,
    pub worst_place: Place,
    pub worst_value: f64,
    pub worst_cell: Cell,
}

impl WrongAnswer {
    pub fn describe(&self, clue: Clue) -> String {
        let reason = self.likely_reason(clue);
        let worst = self.worst();
        if self.findings.wrong == 0 {
            let error = self.findings.relative_error();
            return format!(
                "D has a relative error of {error:.1e}, more than rounding in these types explains; \
                 {worst}. Likely reason: {reason}."
            );
        }
        let (wrong, all) = (self.findings.wrong, self.elements());
        let verb = if wrong == 1 { "is" } else { "are" };
        let region = self.region();
        format!(
            "{wrong} of the {all} elements of D {verb} wrong{region}; {worst}. Likely reason: {reason}."
        )
    }

    fn elements(&self) -> u64 {
        self.d.rows * self.d.columns * self.d.batch
    }

    fn worst(&self) -> String {
        let place = place_in_words(&self.d, self.worst_place);
        let Cell {
            value, allowance, ..
        } = self.worst_cell;
        if self.findings.wrong > 0 && self.findings.unwritten == self.findings.wrong {
            return format!("{place} was not written");
        }
        let error = self.worst_value - value;
        if !error.is_finite() {
            return format!("{place} holds {}", self.worst_value);
        }
        format!(
            "the worst, at {place}, should be {} and is off by {error:.1e}, where {allowance:.1e} is allowed",
            text::number(value)
        )
    }

    /// The smallest box around the wrong elements, unless there is only one.
    fn region(&self) -> String {
        if self.findings.wrong == 1 {
            return String::new();
        }
        let range = |axis: usize, noun: &str| {
            let (first, last) = (self.findings.first[axis], self.findings.last[axis]);
            if first == last {
                format!("{noun} {first}")
            } else {
                format!("{noun}s {first} to {last}")
            }
        };
        let mut region = format!(", in {} and {}", range(0, "row"), range(1, "column"));
        if self.d.batch > 1 {
            region += &format!(" of {}", range(2, "product"));
        }
        region
    }

    fn likely_reason(&self, clue: Clue) -> &'static str {
        let Findings { wrong, .. } = self.findings;
        let is_widespread = 4 * wrong >= self.elements();
        let is_unwritten = self.findings.unwritten == wrong && wrong > 0;
        match clue {
            Clue::RightAfterWaiting => {
                return "work is left running on another stream or thread, or threads race, \
                        since the call is right when the harness waits for the whole device";
            }
            Clue::RightUnlessReplayed => {
                return "part of the work is on another stream or on the host, \
                        since the call is wrong only when it is replayed from a graph";
            }
            Clue::RightAtFirst if is_widespread && is_unwritten => {
                return "it computes only on its first call, which was right, \
                        or skips a call whose pointers it has seen before";
            }
            Clue::RightAtFirst if is_widespread => {
                return "it keeps something from its first call, which was right, \
                        such as a result or an operand cached by pointer";
            }
            Clue::RightAtFirst | Clue::None => {}
        }
        if self.trial == Trial::Fractions && self.is_slight_everywhere() {
            "reduced precision, since whole numbers come out right: the inputs or the sums are \
             rounded to a narrower type than the problem names"
        } else if wrong == 0 {
            "a small part of every result is wrong, such as beta times C or the bias"
        } else if self.is_at_an_edge() {
            "a wrong edge tile, where a size is no multiple of the tile's"
        } else if is_unwritten {
            "no thread stores these elements, or it adds to D where it should overwrite it"
        } else if self.findings.not_finite > 0 {
            "it reads memory that it has not set, such as D, padding or what lies past an operand"
        } else if self.findings.zero == wrong {
            "their sums are never computed, or are cleared afterwards"
        } else if is_widespread {
            "a wrong layout or transpose, steps of K left out, or alpha, beta or the epilogue ignored"
        } else {
            "a step of K is dropped or repeated there, an index is wrong, or threads race"
        }
    }

    fn is_slight_everywhere(&self) -> bool {
        self.findings.wrong == 0
            || self.findings.relative_error() < ROUNDING_AT_MOST && !self.is_local()
    }

    /// Whether the box around the wrong elements is a small part of D.
    fn is_local(&self) -> bool {
        let Findings { first, last, .. } = self.findings;
        let area = (last[0] - first[0] + 1) * (last[1] - first[1] + 1);
        16 * area < self.d.rows * self.d.columns
    }

    /// Whether the wrong elements all lie in a band along the last rows or the last columns.
    fn is_at_an_edge(&self) -> bool {
        let Findings {
            first, last, depth, ..
        } = self.findings;
        let band = |length: u64| LARGEST_TILE.min(length / 2);
        let hugs = |axis: usize, length: u64| {
            last[axis] == length - 1 && length - first[axis] <= band(length)
        };
        let (rows, columns) = (self.d.rows, self.d.columns);
        let reaches_both_ends = last[0] == rows - 1 && last[1] == columns - 1;
        let is_wide = first[0] < last[0] && first[1] < last[1];
        let hugs_both = reaches_both_ends && is_wide && depth < band(rows.min(columns));
        hugs(0, rows) || hugs(1, columns) || hugs_both
    }
}

pub fn place_in_words(matrix: &Matrix, place: Place) -> String {
    let Place { row, column, batch } = place;
    if matrix.batch > 1 {
        format!("row {row}, column {column} of product {batch}")
    } else {
        format!("row {row}, column {column}")
    }
}
