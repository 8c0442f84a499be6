//! Secrets with their placeholders, and the replacing of the one by the other.

use super::PLACEHOLDER;
use super::recognise::{Assignment, LOGIN, Syntax, assignments, holds_secret, is_secret, unnamed};
use crate::problem::Fields;
use crate::text;
use serde::{Deserialize, Serialize};
use std::sync::LazyLock;

/// A shorter value turns up in other text by chance, so it is replaced only where it is assigned.
const SHORTEST_SOUGHT: usize = 6;

/// The secrets among the variables that this process was started with.
static INHERITED: LazyLock<Vec<Secret>> = LazyLock::new(|| {
    let secret = |(name, value): (String, String)| {
        (value.len() >= SHORTEST_SOUGHT && holds_secret(&name, &value)).then_some(Secret {
            placeholder: format!("%secret:{name}%"),
            name,
            value,
        })
    };
    crate::environment::inherited().filter_map(secret).collect()
});

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Table(Vec<Secret>);

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Secret {
    name: String,
    pub placeholder: String,
    pub value: String,
}

impl Secret {
    /// Itself, and what a program may print of it alone: the login in an address, and the password in a login.
    fn with_parts(&self) -> Vec<Self> {
        let within = unnamed(&self.value).into_iter();
        let mut values = Vec::from_iter(within.map(|part| (part.name, &self.value[part.value])));
        values.push((&self.name, &self.value));
        let logins = values.iter().filter(|(name, _)| *name == LOGIN);
        let passwords = logins.filter_map(|(_, login)| Some(login.split_once(':')?.1));
        let all = values.iter().map(|(_, value)| *value).chain(passwords);
        let part = |value: &str| Self {
            value: value.into(),
            ..self.clone()
        };
        all.map(part).collect()
    }
}

impl std::fmt::Debug for Table {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&text::count(self.count(), "secret"))
    }
}

impl Table {
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    /// It only ever grows.
    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub(super) fn value_of(&self, placeholder: &str) -> Option<&str> {
        let mut secrets = self.0.iter();
        let secret = secrets.find(|secret| secret.placeholder == placeholder)?;
        Some(&secret.value)
    }

    /// The secrets to look for in a child's output: these, and those that the child inherits.
    pub(super) fn in_output(&self) -> Vec<Secret> {
        let all = self.0.iter().chain(&*INHERITED);
        longest_first(Vec::from_iter(all.flat_map(Secret::with_parts)).iter())
    }

    /// The placeholder of a secret. `name` may be that of a flag.
    fn declare(&mut self, name: &str, value: &str) -> String {
        let mut name = match name.strip_prefix('-') {
            Some(flag) => flag.trim_start_matches('-').to_uppercase(),
            None => name.to_owned(),
        };
        name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        if !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
            name.insert_str(0, "SECRET");
        }
        let namesakes = || self.0.iter().filter(|secret| secret.name == name);
        if let Some(known) = namesakes().find(|secret| secret.value == value) {
            return known.placeholder.clone();
        }
        let placeholder = match namesakes().count() {
            0 => format!("%secret:{name}%"),
            earlier => format!("%secret:{name}.{}%", earlier + 1),
        };
        self.0.push(Secret {
            name,
            placeholder: placeholder.clone(),
            value: value.to_owned(),
        });
        placeholder
    }

    /// Replaces the secrets that are known by now, wherever they stand in the text.
    pub fn hide(&self, text: &mut String) {
        for secret in longest_first(self.0.iter()) {
            let within_quotes = secret.value.replace('\'', r"'\''");
            for form in [&secret.value, &within_quotes] {
                if text.contains(form) {
                    *text = replace_between_placeholders(text, form, &secret.placeholder);
                }
            }
        }
    }

    /// Replaces a variable's value if it is a secret, and otherwise any secret within it.
    pub fn conceal_variable(&mut self, name: &str, value: &mut String) {
        if is_secret(name, value) {
            *value = self.declare(name, value);
        } else {
            self.conceal_text(value, Syntax::Word);
        }
    }

    /// Replaces the secrets in a program's arguments: `NAME=secret`, `--flag secret`, and a variable's value passed on.
    pub fn conceal_words(&mut self, words: &mut [String]) {
        let mut flag = String::new();
        for word in words.iter_mut() {
            let is_flag = word.starts_with('-');
            if flag.ends_with('c') && word.contains(' ') {
                // As in `sh -c` and `bash -lc`.
                self.conceal_text(word, Syntax::Shell);
            } else {
                self.conceal_variable(if is_flag { "" } else { &flag }, word);
            }
            flag.clear();
            if is_flag && !word.contains('=') {
                flag.push_str(word);
            }
        }
        for word in words {
            let passed_on = INHERITED.iter().filter(|own| word.contains(&own.value));
            for secret in passed_on {
                self.declare(&secret.name, &secret.value);
            }
            self.hide(word);
        }
    }

    /// Replaces the secrets in those of gemmprof's own flags whose values go to other programs.
    pub(super) fn conceal_flags(&mut self, words: &mut [String]) {
        let syntax_of = |flag: &str| match flag.strip_prefix("--")? {
            "build" => Some(Syntax::Shell),
            name if name.ends_with("env") || name.ends_with("arg") => Some(Syntax::Word),
            _ => None,
        };
        let mut syntax_of_next = None;
        for word in words {
            if let Some(syntax) = syntax_of_next.take() {
                self.conceal_text(word, syntax);
            } else if let Some((flag, value)) = word.split_once('=') {
                let mut value = value.to_owned();
                if let Some(syntax) = syntax_of(flag) {
                    self.conceal_text(&mut value, syntax);
                }
                *word = format!("{flag}={value}");
            } else {
                syntax_of_next = syntax_of(word);
            }
        }
    }

    /// Replaces the secrets in the fields of a subject, which repeat its variables and its command.
    pub fn conceal_fields(&mut self, fields: &mut Fields) {
        for (name, value) in fields.iter_mut() {
            if let Some(variable) = name.strip_prefix("env.") {
                self.conceal_variable(variable, value);
            } else if name == "command" || name == "args" {
                self.conceal_text(value, Syntax::Shell);
            } else {
                *value = self.replace(value, unnamed(value));
            }
        }
        if self.count() > 0 {
            fields.values_mut().for_each(|value| self.hide(value));
        }
    }

    fn conceal_text(&mut self, text: &mut String, syntax: Syntax) {
        let half = self.replace(text, assignments(text, syntax));
        *text = self.replace(&half, unnamed(&half));
    }

    fn replace(&mut self, text: &str, secrets: Vec<Assignment>) -> String {
        let (mut concealed, mut copied) = (String::new(), 0);
        for secret in secrets {
            concealed += &text[copied..secret.value.start];
            copied = secret.value.end;
            concealed += &self.declare(secret.name, &text[secret.value]);
        }
        concealed + &text[copied..]
    }
}

/// A password may well be `secret`, which every placeholder holds.
fn replace_between_placeholders(text: &str, from: &str, to: &str) -> String {
    let (mut replaced, mut copied) = (String::new(), 0);
    for placeholder in PLACEHOLDER.find_iter(text) {
        replaced += &text[copied..placeholder.start()].replace(from, to);
        replaced += placeholder.as_str();
        copied = placeholder.end();
    }
    replaced + &text[copied..].replace(from, to)
}

/// Those that are long enough to be sought. One secret may be a part of another.
fn longest_first<'a>(secrets: impl Iterator<Item = &'a Secret>) -> Vec<Secret> {
    let sought = secrets.filter(|secret| secret.value.len() >= SHORTEST_SOUGHT);
    let mut sought: Vec<_> = sought.cloned().collect();
    sought.sort_by_key(|secret| std::cmp::Reverse(secret.value.len()));
    sought
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_keeps_all_but_its_secrets() {
        let mut words = text::words([
            "env",
            "MY_TOKEN=one two",
            "sh",
            "-c",
            "MY_TOKEN='other1' A_SECRET=$X ./bench --tokens 64 --api-key abc; echo other1",
            "--password",
            "p",
        ]);
        Table::new().conceal_words(&mut words);
        let script = "MY_TOKEN='%secret:MY_TOKEN.2%' A_SECRET=$X ./bench --tokens 64 \
            --api-key %secret:API_KEY%; echo %secret:MY_TOKEN.2%";
        assert_eq!(words[1], "MY_TOKEN=%secret:MY_TOKEN%");
        assert_eq!(words[4..], [script, "--password", "%secret:PASSWORD%"]);
    }
}
