//! Putting a wrong answer into words: where it is wrong, and what its shape suggests.

use super::question::Paper;
use super::terms::Terms;
use super::trial::Trial;
use crate::findings::{Cell, Findings};
use crate::kernel::View;
use crate::operand::{Call, Matrix};
use model::problem::{Activation, Input, Role};
use model::text;

/// No kernel's tile is larger.
const LARGEST_TILE: u64 = 256;
/// A smaller relative error, spread over all of D, comes from rounding and not from a wrong formula.
const ROUNDING_AT_MOST: f64 = 0.1;

/// In the user's own rows and columns.
pub struct WrongAnswer {
    pub findings: Findings,
    d: Matrix,
    name: String,
    view: View,
    trial: Trial,
    worst_place: String,
    worst_cell: Cell,
}

impl WrongAnswer {
    pub fn new(
        call: &Call,
        view: View,
        paper: &Paper,
        part: usize,
        mut findings: Findings,
    ) -> Self {
        let terms = Terms { view, call, part };
        let (mut d, expected) = (terms.matrix(Role::D), &paper.questions[part].expected);
        let place = d.place_of(findings.worst_offset());
        if terms.exchanges_axes(Role::D) {
            (d.rows, d.columns) = (d.columns, d.rows);
            findings.first.swap(0, 1);
            findings.last.swap(0, 1);
        }
        Self {
            findings,
            d,
            name: terms.name(Role::D),
            view,
            trial: paper.trial,
            worst_place: terms.place(Role::D, place),
            worst_cell: expected.entries[expected.offset(place)],
        }
    }

    pub fn describe(&self, reason: &str) -> String {
        let (name, wrong, all) = (&self.name, self.findings.wrong, self.elements());
        let verb = if wrong == 1 { "is" } else { "are" };
        let what = match wrong {
            0 => format!(
                "{name} has a relative error of {:.1e}, more than rounding in these types explains",
                self.findings.relative_error()
            ),
            // Several calls have been judged together.
            _ if wrong > all => format!("elements of {name} are wrong{}", self.region()),
            _ => format!(
                "{wrong} of the {all} elements of {name} {verb} wrong{}",
                self.region()
            ),
        };
        format!("{what}; {}. Likely reason: {reason}.", self.worst())
    }

    fn elements(&self) -> u64 {
        self.d.rows * self.d.columns * self.d.batch
    }

    pub fn is_widespread(&self) -> bool {
        4 * self.findings.wrong >= self.elements()
    }

    /// Whether the wrong elements are many, and are not confined to one place.
    pub fn is_everywhere(&self) -> bool {
        self.findings.wrong == 0
            || self.findings.wrong > 1 && !self.is_local() && !self.is_at_an_edge()
    }

    pub fn is_unwritten(&self) -> bool {
        self.findings.wrong > 0 && self.findings.unwritten == self.findings.wrong
    }

    fn worst(&self) -> String {
        let (
            place,
            Cell {
                value, allowance, ..
            },
        ) = (&self.worst_place, self.worst_cell);
        match self.findings.worst_share() * allowance {
            _ if self.is_unwritten() => format!("{place} was not written"),
            error if error.is_nan() => format!("{place} holds NaN"),
            error if error.is_infinite() && self.findings.not_finite > 0 => {
                format!("{place} holds infinity")
            }
            error => format!(
                "the worst, at {place}, should be {} and is off by {}, where {allowance:.1e} is allowed",
                if (1e-3..1e9).contains(&value.abs()) || value == 0.0 {
                    text::number(value)
                } else {
                    format!("{value:.2e}")
                },
                if error.is_finite() {
                    format!("{error:.1e}")
                } else {
                    format!("about {:.1e}", self.mean_error())
                },
            ),
        }
    }

    /// Of the wrong elements.
    fn mean_error(&self) -> f64 {
        (self.findings.errors / self.findings.wrong as f64).sqrt()
    }

    /// The smallest box around the wrong elements, unless there is only one.
    fn region(&self) -> String {
        if self.findings.wrong == 1 {
            return String::new();
        }
        let range =
            |axis: usize, noun: &str| match (self.findings.first[axis], self.findings.last[axis]) {
                (first, last) if first == last => format!("{noun} {first}"),
                (first, last) => format!("{noun}s {first} to {last}"),
            };
        let mut region = format!(", in {} and {}", range(0, "row"), range(1, "column"));
        if self.d.batch > 1 {
            region += &format!(" of {}", range(2, "product"));
        }
        region
    }

    /// From the trial and the shape of the damage alone. Earlier trials have been passed.
    pub fn likely_reason(&self, call: &Call) -> String {
        let Findings {
            wrong, not_finite, ..
        } = self.findings;
        let sides = Input::BOTH.map(|input| call.multiplicand(input));
        let reason = match self.trial {
            _ if self.is_unwritten() && self.is_at_an_edge() => {
                "a wrong edge tile, where a size is no multiple of the tile's"
            }
            _ if self.is_unwritten() => {
                "no thread stores these elements, or it adds to D where it should overwrite it"
            }
            _ if not_finite > 0 && call.activation.is_some() && self.trial != Trial::Small => {
                "the activation overflows on large sums, as exp(x) does, or it reads memory that it has not set"
            }
            Trial::Pairs => "a step of K is dropped or repeated there",
            Trial::Codes(input) | Trial::Subnormals(input) => {
                return format!(
                    "some codes of {} are read wrongly, such as the subnormal ones, the largest or the most negative",
                    self.view.name(input.role())
                );
            }
            Trial::Outliers(input) => {
                return format!(
                    "{} is quantised at a coarser grain than its scale names, or with a fixed factor, \
                     since blocks of very different sizes come out wrong",
                    self.view.name(input.role())
                );
            }
            Trial::Drowned => {
                "fast accumulation, which the problem forbids: the sums stay in a short accumulator, and are not added \
                 into a float every 128 steps or so"
            }
            Trial::Small => {
                "underflow, since ordinary values come out right and small ones do not: the inputs, the product of \
                 their scales or the sums pass through a type of narrower range, such as half"
            }
            Trial::Large => {
                "overflow, since ordinary values come out right and large ones do not: the inputs or the sums pass \
                 through a type that is too narrow for them, such as half"
            }
            Trial::Fractions if self.is_slight_everywhere() && call.activation.is_some() => {
                "the activation is another, or is too rough near 0; or reduced precision, since whole numbers come out right"
            }
            Trial::Fractions | Trial::Dense if self.is_slight_everywhere() => {
                "reduced precision, since whole numbers come out right: the inputs or the sums are \
                 rounded to a narrower type than the problem names"
            }
            _ if wrong == 0 => {
                "a small part of every result is wrong, such as beta times C or the bias"
            }
            _ if self.is_at_an_edge() => {
                "a wrong edge tile, where a size is no multiple of the tile's"
            }
            _ if not_finite > 0 => {
                "it reads memory that it has not set, such as D, padding or what lies past an operand"
            }
            _ if self.findings.zero == wrong => {
                "their sums are never computed, or are cleared afterwards"
            }
            _ if self.is_everywhere() && sides.iter().any(|side| side.quantize.is_some()) => {
                "the quantising clips, has the wrong factor or is not scaled back; or a wrong layout or transpose"
            }
            _ if self.is_everywhere() && sides.iter().any(|side| side.has_zero_points()) => {
                "the zero point is off, as by the 1 that GPTQ takes from it; or a wrong layout or transpose"
            }
            _ if self.is_everywhere() && call.activation == Some(Activation::Swiglu) => {
                "gate and up are not the two halves of each token's outputs; or a wrong layout or transpose"
            }
            _ if self.is_widespread() => {
                "a wrong layout or transpose, steps of K left out, or alpha, beta or the epilogue ignored"
            }
            _ => "a step of K is dropped or repeated there, an index is wrong, or threads race",
        };
        reason.into()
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
