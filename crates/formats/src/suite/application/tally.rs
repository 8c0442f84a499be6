//! Counts an application's calls by problem, and remembers those that were left out.

use super::{Application, SHARED_STRIDES, Unread};
use crate::suite::MAX_ITEMS;
use crate::suite::item::{Item, Recipe};
use indexmap::{IndexMap, IndexSet};
use model::error::Mistake;
use model::problem::{Fields, Problem};
use model::record::Subject;
use model::text;

/// A note names this many kinds of call that were left out.
const KINDS_NAMED: usize = 5;

#[derive(Default)]
pub(super) struct Tally {
    items: IndexMap<String, Item>,
    left_out: IndexMap<String, u64>,
    notes: IndexSet<String>,
}

/// An item that leaves the command to its client.
pub(super) fn plain_item(problem: Problem, client: &str, calls: Option<u64>) -> Item {
    let subject = Subject {
        name: problem.label(),
        client: client.into(),
        problem: Some(problem),
        fields: Fields::new(),
    };
    Item {
        calls,
        ..Item::new(subject, Recipe::Options(Fields::new()))
    }
}

impl Tally {
    /// Adds an item, or its calls to the one of the same problem.
    pub fn add(&mut self, item: Item, line: usize) -> Result<(), Mistake> {
        let problem = item.subject.problem.as_ref();
        self.add_as(
            problem.map(Problem::identity).unwrap_or_default(),
            item,
            line,
        )
    }

    /// For items that differ in more than their problems: those of one `identity` are one item.
    pub fn add_as(&mut self, identity: String, item: Item, line: usize) -> Result<(), Mistake> {
        let is_empty = |problem: &Problem| problem.flops() == 0.0;
        if item.subject.problem.as_ref().is_some_and(is_empty) {
            self.leave_out("a size of 0".into(), item.calls.unwrap_or(1));
            return Ok(());
        }
        let shares = |problem: &Problem| {
            SHARED_STRIDES
                .iter()
                .any(|name| problem.variant.contains_key(*name))
        };
        if item.subject.problem.as_ref().is_some_and(shares) {
            self.note("a batch that shares an operand keeps its stride of 0, which only the hipblaslt client can run");
        }
        self.items
            .entry(identity)
            .and_modify(|first| first.add_calls_of(&item))
            .or_insert(item);
        if self.items.len() > MAX_ITEMS {
            let message =
                format!("more than the limit of {MAX_ITEMS} different calls; split the file");
            return Err(Mistake::new(line, message));
        }
        Ok(())
    }

    /// Deals with calls that gave no problem. A damaged one is an error, as the calls that it stood
    /// for would be lost.
    pub fn unread(&mut self, why: Unread, calls: u64, line: usize) -> Result<(), Mistake> {
        match why {
            Unread::LeftOut(what) => self.leave_out(what, calls),
            Unread::Damaged(cause) => {
                let message =
                    format!("this call cannot be read: {cause}; mend the line or remove it");
                return Err(Mistake::new(line, message));
            }
        }
        Ok(())
    }

    pub fn leave_out(&mut self, what: String, calls: u64) {
        let is_named = self.left_out.len() < KINDS_NAMED || self.left_out.contains_key(&what);
        let count = self
            .left_out
            .entry(if is_named { what } else { "others".into() })
            .or_default();
        *count = count.saturating_add(calls);
    }

    /// An application that is killed stops in the middle of a line.
    pub fn cut_short(&mut self) {
        self.leave_out("cut short".into(), 1);
    }

    pub fn note(&mut self, note: impl Into<String>) {
        self.notes.insert(note.into());
    }

    /// `cure` is for a file that gave no problem at all.
    pub fn finish(self, cure: &str) -> Result<Application, Mistake> {
        let kinds = self.left_out.iter();
        let kinds: Vec<_> = kinds
            .map(|(what, &calls)| format!("{what} ({})", text::count(calls as usize, "call")))
            .collect();
        let left_out = format!("left out: {}", kinds.join(", "));
        if self.items.is_empty() {
            let message = if kinds.is_empty() {
                format!("there is no GEMM in it; {cure}")
            } else {
                format!("there is no GEMM in it that can be read; {left_out}; {cure}")
            };
            return Err(Mistake::new(1, message));
        }
        let mut notes = Vec::from_iter(self.notes);
        if !kinds.is_empty() {
            notes.push(left_out);
        }
        Ok(Application {
            items: self.items.into_values().collect(),
            notes,
        })
    }
}
