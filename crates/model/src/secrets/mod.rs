//! Keeps credentials out of everything that gemmprof writes or prints.
//!
//! A secret is replaced by a *placeholder*, `%secret:NAME%`, as it enters with the command line or a suite. The rest
//! of gemmprof never holds the value, and so cannot leak it. The warden puts the value back as it starts a child, and
//! takes it out of what the child prints.

mod filter;
mod recognise;
mod table;

pub use filter::Filter;
pub use recognise::holds_secret;
pub use table::Table;

use crate::environment::Env;
use crate::text;
use regex::{Captures, Regex};
use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, MutexGuard};

/// The second secret of one name is `%secret:NAME.2%`.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"%secret:(?<name>[A-Za-z0-9_]+)(?:\.(?<number>[0-9]+))?%").expect("a fixed pattern")
});
static DECLARED: Mutex<Table> = Mutex::new(Table::new());

/// How much is hashed for one secret, which makes each guess at it cost milliseconds rather than nanoseconds.
const STRETCHED_BYTES: usize = 16 << 20;

/// The secrets that this process has met in its command line and its suites.
pub fn declared() -> MutexGuard<'static, Table> {
    DECLARED.lock().expect("no holder panics")
}

/// This process's arguments, with placeholders for the secrets in those that are handed on to other programs.
pub fn arguments() -> Vec<String> {
    let mut words: Vec<_> = std::env::args_os()
        .map(|word| word.to_string_lossy().into_owned())
        .collect();
    let dashes = words.iter().position(|word| word == "--");
    let mut command = words.split_off(dashes.unwrap_or(words.len()));
    let mut table = declared();
    table.conceal_flags(&mut words);
    // After the dashes comes the program, which has to be found by its name.
    table.conceal_words(command.get_mut(2..).unwrap_or_default());
    [words, command].concat()
}

/// The text with each placeholder's value. One that this process did not make stands for the variable of its name.
pub fn reveal(text: &str) -> String {
    let value = |found: &Captures| value_of(found).unwrap_or_else(|| found[0].to_owned());
    PLACEHOLDER.replace_all(text, value).into_owned()
}

fn value_of(placeholder: &Captures) -> Option<String> {
    let known = declared().value_of(&placeholder[0]).map(str::to_owned);
    known.or_else(|| std::env::var(&placeholder["name"]).ok())
}

/// Text that a child has sent, without any secret that the child may know.
pub fn hidden(text: &str) -> String {
    let mut filter = Filter::new(&declared());
    let start = filter.pass(text.as_bytes());
    String::from_utf8_lossy(&[&*start, &filter.finish()].concat()).into_owned()
}

/// A digest of text that changes with the values of its placeholders, and from which they are costly to guess.
pub fn digest(text: &str) -> String {
    static STRETCHED: LazyLock<Mutex<HashMap<String, String>>> = LazyLock::new(Mutex::default);
    let stretch = |found: &Captures| {
        let salted = format!("{}={}\n", &found["name"], reveal(&found[0]));
        let mut known = STRETCHED.lock().expect("no holder panics");
        let digest = known.entry(salted).or_insert_with_key(|salted| {
            text::digest(salted.repeat(STRETCHED_BYTES / salted.len()))
        });
        digest.clone()
    };
    text::digest(&*PLACEHOLDER.replace_all(text, stretch))
}

/// Words as a line of shell that takes their secrets from the environment, and stops if one is not set.
pub fn shell_line<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    let line = text::shell_join(words);
    let reference = |found: &Captures| {
        let before = &line[..found.get_match().start()];
        // `shell_join` writes a quotation mark of the text as '\'', which neither opens nor closes a word.
        let is_quoted = before.replace(r"'\''", "").matches('\'').count() % 2 == 1;
        let quote = if is_quoted { "'" } else { "" };
        format!(r#"{quote}"${{{}:?}}"{quote}"#, variable_for(found))
    };
    PLACEHOLDER.replace_all(&line, reference).into_owned()
}

/// The variables that `shell_line` needs for these words, each with its placeholder.
pub fn variables_for<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> Env {
    let mut variables = Env::new();
    for word in words {
        for found in PLACEHOLDER.captures_iter(word.as_ref()) {
            variables.insert(variable_for(&found), found[0].to_owned());
        }
    }
    variables
}

/// `shell_line` for a command with these variables. Where two sides each give a variable a secret, either's command
/// takes its own from the variable of that very name.
pub fn shell_line_with(env: &Env, mut words: Vec<String>) -> String {
    for (name, value) in env {
        if value.starts_with(&format!("%secret:{name}.")) {
            for word in &mut words {
                *word = word.replace(value, &format!("%secret:{name}%"));
            }
        }
    }
    shell_line(words)
}

fn variable_for(placeholder: &Captures) -> String {
    match placeholder.name("number") {
        Some(number) => format!("{}_{}", &placeholder["name"], number.as_str()),
        None => placeholder["name"].to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_of_shell_takes_its_secrets_from_the_environment() {
        let line = shell_line([
            "printf",
            "[%s]",
            "A=%secret:A%",
            "it's %secret:A.2% and '%secret:A%'",
        ]);
        let output = std::process::Command::new("sh")
            .args(["-c", &line])
            .envs([("A", "a $b"), ("A_2", "'c")])
            .output()
            .unwrap();
        assert_eq!(output.stdout, b"[A=a $b][it's 'c and 'a $b']");
    }
}
