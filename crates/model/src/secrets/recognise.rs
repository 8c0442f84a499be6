//! Tells a credential from a setting, by its name and by its look.

use regex::Regex;
use std::ops::Range;
use std::sync::LazyLock;

/// Names that mean a credential. `TOKENS` and `TOKENIZER` belong to language models.
static TELLING_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        "(?i)token($|[^si])|secret|passw|passphrase|passcode|credential|webhook|cookie|authorization",
        "|(api|access|private|licen[cs]e).?key",
    ))
});
/// Parts of a variable's name that a credential may have, and a setting too, as in `PASS=forward`.
const DOUBTFUL_PARTS: [&str; 6] = ["AUTH", "DSN", "KEY", "PASS", "TOKEN", "URL"];
/// Such a variable says where a credential is kept.
const PLACE_ENDINGS: [&str; 4] = ["dir", "file", "path", "sock"];
/// The tokens of well-known services, and an address with a password in it.
static TELLING_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?-u)^((gh[opsur]_|github_pat_|glpat-|xox[a-z]-|AKIA)[\w-]{16}|hf_[A-Za-z0-9]{30}|sk-[\w-]{32}",
        r"|eyJ[\w-]+\.eyJ|-----BEGIN |[a-z+]+://[\w.%-]*:[!-.0-?A-~]+@)",
    ))
});
/// `NAME=` or `--flag=`, and in a line of shell also `--flag `.
static NAMING: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u)[\w-]+=|--[\w-]+ +"));

/// How far the value of an assignment reaches.
#[derive(Clone, Copy)]
pub(super) enum Syntax {
    /// One word of a command: to its end.
    Word,
    /// A line of shell: to the closing quotation mark, or else to the next separator.
    Shell,
}

/// A secret within a text.
pub(super) struct Assignment<'a> {
    pub name: &'a str,
    pub value: Range<usize>,
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a fixed pattern")
}

/// Whether a variable, a flag or a field holds a credential.
pub fn is_secret(name: &str, value: &str) -> bool {
    if value.contains("%secret:") {
        return false;
    }
    if TELLING_VALUE.is_match(value) {
        return true;
    }
    let lowercase = name.to_lowercase();
    let is_place = PLACE_ENDINGS.iter().any(|end| lowercase.ends_with(end));
    let is_number = value.parse::<f64>().is_ok();
    let is_switch = ["", "true", "false", "on", "off", "yes", "no", "none"]
        .contains(&value.to_lowercase().as_str());
    if is_place || is_switch {
        return false;
    }
    if TELLING_NAME.is_match(name) {
        return !(is_number && value.len() < 6);
    }
    let is_word = value.len() < 12 && value.chars().all(|c| c.is_ascii_lowercase() || c == '_');
    let is_setting = value.len() < 6 || is_word || (is_number && value.len() < 10);
    !is_setting && DOUBTFUL_PARTS.iter().any(|part| name.contains(part))
}

/// The assignments of secrets in a text, in order.
pub(super) fn assignments(text: &str, syntax: Syntax) -> Vec<Assignment<'_>> {
    let mut found = Vec::new();
    let mut position = 0;
    while let Some(naming) = NAMING.find_at(text, position) {
        position = naming.end();
        let name = naming.as_str().trim_end_matches(['=', ' ']);
        let value = match syntax {
            Syntax::Word => position..text.len(),
            Syntax::Shell => shell_value(text, position),
        };
        let written = &text[value.clone()];
        // In a line of shell, these begin a reference to a secret, or the next flag.
        let is_literal = matches!(syntax, Syntax::Word) || !written.starts_with(['$', '`', '-']);
        if is_literal && is_secret(name, written) {
            position = value.end;
            found.push(Assignment { name, value });
        }
    }
    found
}

fn shell_value(line: &str, start: usize) -> Range<usize> {
    let (start, ends): (usize, &[char]) = match line[start..].chars().next() {
        Some('\'') => (start + 1, &['\'']),
        Some('"') => (start + 1, &['"']),
        _ => (start, &[' ', '\t', '\n', ';', '&', '|', ')', '\'', '"']),
    };
    let length = line[start..].find(ends).unwrap_or(line.len() - start);
    start..start + length
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_told_from_settings() {
        let judge = |assignment: &str| {
            let (name, value) = assignment.split_once('=').unwrap();
            is_secret(name, value)
        };
        let secrets = "HF_TOKEN=abc WANDB_API_KEY=abcdef db_password=123456 DB_PASS=hunter2 --api-key=x \
            SLACK_URL=https://a/b MY_KEY=supersecretvalue X=ghp_0123456789abcdefgh DB=postgres://u:p@h/d";
        for secret in secrets.split_whitespace() {
            assert!(judge(secret), "{secret}");
        }
        let settings = "MAX_TOKENS=131072 TOKENIZERS_PARALLELISM=false PASS=forward BYPASS_L2=1 KEY_DIM=128 \
            TOKEN_COUNT=4096 --pass=bwd_2x4 TOKEN_FILE=/run/token HF_TOKEN= MODEL=hf_llama_3_8b";
        for setting in settings.split_whitespace() {
            assert!(!judge(setting), "{setting}");
        }
    }
}
