//! Naming operands and places as the kernel's author sees them.

use crate::kernel::View;
use crate::operand::{Call, Matrix};
use crate::protocol::Place;
use model::problem::{Role, Transpose};

/// For one part of a call.
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    pub view: View,
    /// The whole call.
    pub call: &'a Call,
    pub part: usize,
}

impl Terms<'_> {
    pub fn matrix(self, role: Role) -> Matrix {
        self.call.parts()[self.part][role]
    }

    pub fn name(self, role: Role) -> String {
        let name = self.view.name(role);
        if self.call.members.is_empty() {
            name.into()
        } else {
            format!("{name} of group {}", self.part)
        }
    }

    /// Whether the rows of this operand, as it is stored, are its columns to the kernel.
    pub fn exchanges_axes(self, role: Role) -> bool {
        // An array is shown transposed by its strides.
        let is_transposed = role.input().is_some_and(|input| {
            role == input.role()
                && input.choose(self.call.trans_a, self.call.trans_b) == Transpose::T
        });
        match self.view {
            View::ColumnMajor => false,
            View::RowMajor => true,
            View::Arrays => !is_transposed,
        }
    }

    pub fn place(self, role: Role, place: Place) -> String {
        let Place { row, column, batch } = place;
        let words = match self.exchanges_axes(role) {
            true => format!("row {column}, column {row}"),
            false => format!("row {row}, column {column}"),
        };
        let expert = self
            .call
            .token_ranges()
            .position(|tokens| tokens.contains(&column));
        match (expert, self.matrix(role).batch > 1) {
            (Some(expert), _) if role == Role::D => format!("{words} (a token of expert {expert})"),
            (_, false) => words,
            _ if self.call.experts.is_empty() => format!("{words} of product {batch}"),
            _ => format!("{words} of expert {batch}"),
        }
    }
}
