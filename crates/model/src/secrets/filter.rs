//! Takes secrets out of a stream of output, however it is cut into pieces.

use super::Table;
use super::table::Secret;
use regex::bytes::{Regex, RegexBuilder};
use std::borrow::Cow;

#[derive(Clone, Default)]
pub struct Filter {
    /// The longest first.
    secrets: Vec<Secret>,
    /// Matches any of them; absent if there are none.
    pattern: Option<Regex>,
    /// The end of the output so far, where that could be the start of a secret.
    held: Vec<u8>,
}

impl Filter {
    pub fn new(table: &Table) -> Self {
        let secrets = table.in_output();
        if secrets.is_empty() {
            return Self::default();
        }
        let literals: Vec<_> = secrets
            .iter()
            .map(|own| regex::escape(&own.value))
            .collect();
        let pattern = RegexBuilder::new(&literals.join("|"))
            .size_limit(usize::MAX)
            .build();
        Self {
            secrets,
            pattern: Some(pattern.expect("the literals are escaped")),
            held: Vec::new(),
        }
    }

    /// What can be passed on now that these bytes have come.
    pub fn pass<'a>(&mut self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let Some(pattern) = &self.pattern else {
            return bytes.into();
        };
        let text = [&self.held, bytes].concat();
        let (mut passed, mut copied) = (Vec::new(), 0);
        for found in pattern.find_iter(&text) {
            let mut secrets = self.secrets.iter();
            let secret = secrets.find(|secret| secret.value.as_bytes() == found.as_bytes());
            passed.extend(&text[copied..found.start()]);
            passed.extend(secret.expect("one of them matched").placeholder.bytes());
            copied = found.end();
        }
        let (safe, doubtful) = self.split_doubtful(&text[copied..]);
        passed.extend(safe);
        self.held = doubtful.to_vec();
        passed.into()
    }

    /// What was held back, once the stream has ended.
    pub fn finish(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.held)
    }

    /// Splits off the longest ending that a secret starts with.
    fn split_doubtful<'a>(&self, text: &'a [u8]) -> (&'a [u8], &'a [u8]) {
        let could_start_at = |&at: &usize| {
            let mut values = self.secrets.iter().map(|secret| secret.value.as_bytes());
            values.any(|value| value.starts_with(&text[at..]))
        };
        let earliest = text.len().saturating_sub(self.secrets[0].value.len());
        let start = (earliest..text.len()).find(could_start_at);
        text.split_at(start.unwrap_or(text.len()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_found_wherever_the_stream_is_cut() {
        let mut table = Table::new();
        table.conceal_variable("A_TOKEN", &mut "aab.aabc".to_owned());
        let stream = b"x aab.aab.aabc aab.aabcaab.";
        for size in 1..=stream.len() {
            let mut filter = Filter::new(&table);
            let mut passed = Vec::new();
            for piece in stream.chunks(size) {
                passed.extend(&*filter.pass(piece));
            }
            passed.extend(filter.finish());
            assert_eq!(passed, b"x aab.%secret:A_TOKEN% %secret:A_TOKEN%aab.");
        }
    }
}
