//! Naming operands and places as the kernel's author sees them.

use super::diagnosis::{WrongAnswer, place_in_words};
use crate::kernel::{Call, View};
use crate::operands::Named;
use crate::protocol::Place;
use model::problem::Transpose;
use std::mem::swap;

#[derive(Clone, Copy)]
pub struct Terms<'a> {
    pub view: View,
    pub call: &'a Call,
}

impl Terms<'_> {
    pub fn name(self, operand: &Named) -> &'static str {
        match (self.view, operand.name) {
            (View::RowMajor, "A") => "b",
            (View::RowMajor, "B") => "a",
            (View::RowMajor, "the scale of A") => "scale_b",
            (View::RowMajor, "the scale of B") => "scale_a",
            (_, name) => name,
        }
    }

    /// Whether the rows of this operand, as it is stored, are its columns to the kernel.
    pub fn exchanges_axes(self, operand: &Named) -> bool {
        let transpose = match operand.name {
            "A" => self.call.trans_a,
            "B" => self.call.trans_b,
            _ => Transpose::N,
        };
        self.view == View::RowMajor && transpose == Transpose::N
    }

    pub fn place(self, operand: &Named, mut place: Place) -> String {
        if self.exchanges_axes(operand) {
            swap(&mut place.row, &mut place.column);
        }
        place_in_words(&operand.matrix, place)
    }

    pub fn restate(self, mut answer: WrongAnswer) -> WrongAnswer {
        if self.view == View::RowMajor {
            swap(&mut answer.d.rows, &mut answer.d.columns);
            swap(&mut answer.worst_place.row, &mut answer.worst_place.column);
            answer.findings.first.swap(0, 1);
            answer.findings.last.swap(0, 1);
        }
        answer
    }
}
