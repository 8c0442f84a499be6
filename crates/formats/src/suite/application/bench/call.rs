//! One call of hipBLASLt or rocBLAS as named values, whether a command or a YAML record gave it.

use crate::suite::application::{Unread, damaged};
use crate::yaml::{self, Node};
use model::problem::Transpose;

/// Long spellings, and the short ones that logs use.
const ALIASES: [(&str, &str); 6] = [
    ("sizem", "m"),
    ("sizen", "n"),
    ("sizek", "k"),
    ("M", "m"),
    ("N", "n"),
    ("K", "k"),
];

/// In their order, and without dashes. A switch has an empty value, and a name may come again.
#[derive(Default)]
pub(super) struct Call(pub Vec<(String, String)>);

fn is_flag(word: &str) -> bool {
    word.starts_with('-')
        && word
            .trim_start_matches('-')
            .starts_with(char::is_alphabetic)
}

impl Call {
    pub fn of_words<'a>(words: impl IntoIterator<Item = &'a str>) -> Self {
        let mut words = words.into_iter().peekable();
        let mut call = Self::default();
        while let Some(flag) = words.find(|word| is_flag(word)) {
            let flag = flag.trim_start_matches('-');
            match flag.split_once('=') {
                Some((name, value)) => call.push(name, value),
                None => call.push(
                    flag,
                    words.next_if(|word| !is_flag(word)).unwrap_or_default(),
                ),
            }
        }
        call
    }

    /// Reads `{ function: matmul, M: 64, … }`. A false switch is left out, and a list repeats its name.
    pub fn of_record(text: &str) -> Result<Self, Unread> {
        let record = yaml::parse(text).map_err(|mistake| Unread::Damaged(mistake.message))?;
        let mut call = Self::default();
        for pair in record.entries().unwrap_or_default() {
            let values = pair
                .value
                .list()
                .unwrap_or(std::slice::from_ref(&pair.value));
            for value in values.iter().filter_map(Node::text) {
                match value {
                    "false" => {}
                    "true" => call.push(&pair.key, ""),
                    _ => call.push(&pair.key, value),
                }
            }
        }
        Ok(call)
    }

    fn push(&mut self, name: &str, value: &str) {
        let short = ALIASES.iter().find(|(long, _)| *long == name);
        self.0.push((
            short.map_or(name, |(_, short)| short).to_owned(),
            value.to_owned(),
        ));
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        let named = self.0.iter().filter(move |(key, _)| key == name);
        named.map(|(_, value)| value.as_str())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        let (_, value) = self.0.iter().rfind(|(key, _)| key == name)?;
        Some(value)
    }

    /// The value under the first of these names that the call has.
    pub fn first_of(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| self.get(name))
    }

    pub fn remove(&mut self, names: &[&str]) {
        self.0.retain(|(name, _)| !names.contains(&name.as_str()));
    }

    /// The names of its options, with spaces between.
    pub fn names(&self) -> String {
        let names: Vec<_> = self.0.iter().map(|(name, _)| name.as_str()).collect();
        names.join(" ")
    }

    pub fn has_variable(&self) -> bool {
        self.0.iter().any(|(_, value)| value.contains('$'))
    }

    /// The conjugate transpose of a real matrix is its transpose.
    pub fn transpose(&self, names: &[&str]) -> Result<Transpose, Unread> {
        match self.first_of(names) {
            None | Some("N" | "n") => Ok(Transpose::N),
            Some("T" | "t" | "C" | "c") => Ok(Transpose::T),
            other => Err(damaged(names[0], other)),
        }
    }

    pub fn words(&self) -> Vec<String> {
        let mut words = Vec::new();
        for (name, value) in &self.0 {
            words.push(format!(
                "{}{name}",
                if name.len() == 1 { "-" } else { "--" }
            ));
            if !value.is_empty() {
                words.push(value.clone());
            }
        }
        words
    }
}
