//! How much of an application a sum takes in.

use model::text;
use serde::Serialize;
use std::fmt;

#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize)]
pub struct Coverage {
    /// The problems that are in the sum, and their calls.
    pub problems: usize,
    pub calls: u64,
    /// The problems that are not, and their calls.
    pub left_out: usize,
    pub calls_left_out: u64,
}

impl Coverage {
    pub(super) fn take_in(&mut self, calls: u64) {
        self.problems += 1;
        self.calls = self.calls.saturating_add(calls);
    }

    pub(super) fn leave_out(&mut self, calls: u64) {
        self.left_out += 1;
        self.calls_left_out = self.calls_left_out.saturating_add(calls);
    }

    pub fn is_whole(&self) -> bool {
        self.left_out == 0
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let problems = text::count(self.problems + self.left_out, "problem");
        if self.is_whole() {
            return f.write_str(&problems);
        }
        let calls = text::count(
            self.calls.saturating_add(self.calls_left_out) as usize,
            "call",
        );
        write!(
            f,
            "only {} of {problems} and {} of {calls}",
            self.problems, self.calls
        )
    }
}
