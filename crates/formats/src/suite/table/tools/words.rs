//! What a tool's reader declares, and what it makes of a row.

use crate::suite::table::rows::Row;
use crate::suite::table::sheet::Sheet;

pub struct Tool {
    /// Follows "read as".
    pub description: &'static str,
    pub knows: fn(&Sheet) -> bool,
    /// Whether the column of this folded title is the tool's to read or to pass over. Others are read as in any list.
    pub owns: fn(&str) -> bool,
    /// The problems of one row, or what is wrong with it.
    pub read: fn(&Sheet, &Row) -> Result<Vec<Words>, String>,
    /// Equal problems are then read once.
    pub has_a_row_for_each_kernel: bool,
}

/// Fields of one problem, in a suite's words.
#[derive(Default, Clone)]
pub struct Words {
    /// What the row says.
    pub said: Vec<(&'static str, String)>,
    /// What the tool means where nothing says otherwise.
    pub usual: Vec<(&'static str, String)>,
}

impl Words {
    pub fn say(&mut self, name: &'static str, value: impl ToString) {
        self.said.push((name, value.to_string()));
    }

    pub fn assume(&mut self, fields: &[(&'static str, &str)]) {
        self.usual
            .extend(fields.iter().map(|&(name, value)| (name, value.to_owned())));
    }
}

/// Whether the word is among those of a list that has spaces between them.
pub(super) fn among(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|known| known == word)
}

pub(super) fn unknown(title: &str, cell: &str) -> String {
    let cell = model::text::clip(cell, 60);
    format!("`{title}` is `{cell}`, which gemmprof does not know; remove the row")
}
