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
/// How the tokens of well-known services begin.
const TOKEN: &str = concat!(
    r"(?:gh[opsur]_|github_pat_|glpat-|xox[a-z]-|AKIA)[\w-]{16}|hf_[A-Za-z0-9]{30}|sk-[\w-]{32}",
    r"|eyJ[\w-]+\.eyJ",
);
/// Such a token, a private key, or an address with a password in it.
static TELLING_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"(?-u)^({TOKEN}|-----BEGIN |[a-z+]+://[\w.%-]*:[!-.0-?A-~]+@)"
    ))
});
/// Credentials that no name announces, each with what to call it. The group that matches is the credential.
static UNNAMED: LazyLock<[(&str, Regex); 5]> = LazyLock::new(|| {
    let login = concat!(
        r"://(?:([^[:space:]/\[]*:[^[:space:]/]*)",
        // A password may hold a slash, but `host:8443/repository@branch` has none.
        r"|([^[:space:]/:@\[]+:[0-9]*[^[:space:]/0-9][^[:space:]@]*)",
        // A user's name this long is a token.
        r"|([0-9A-Za-z_.%~=+-]{16,}))@",
    );
    let curl = r#"curl [^;|&]*?(?:-u|--user)[ =]+['"]?([^[:space:]:'"]+:[^[:space:]'"]+)"#;
    let header = r#"(?i-u:authorization|-token|api-key): *(?:[A-Za-z]+ +)?([^[:space:]'"]{6,})"#;
    let query = r#"[?&](?i-u:key|sig|[a-z-]*signature)=([^[:space:]&'"]{6,})"#;
    [
        (LOGIN, login),
        (LOGIN, curl),
        ("HTTP_TOKEN", header),
        ("URL_KEY", query),
        ("TOKEN", &format!(r"(?-u)\b((?:{TOKEN})[\w.-]*)")),
    ]
    .map(|(name, text)| (name, pattern(text)))
});
/// The name of `user:password`, as an address holds it.
pub(super) const LOGIN: &str = "URL_LOGIN";
/// A value, or a login's password, that a shell takes from elsewhere.
static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(^|:)"?(\$[({].*|\$[A-Z_][A-Z0-9_]*"?|`.*)$"#));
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
    // As C writes it, too.
    let is_number = value.trim_end_matches(['f', 'u']).parse::<f64>().is_ok();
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

/// Whether a variable is a credential, or has one somewhere within its value.
pub fn holds_secret(name: &str, value: &str) -> bool {
    is_secret(name, value) || !unnamed(value).is_empty()
}

/// The credentials in a text that show by their look or their place, as a password in an address does. In order.
pub(super) fn unnamed(text: &str) -> Vec<Assignment<'static>> {
    let mut found: Vec<Assignment> = Vec::new();
    // Every pattern needs one of these or a long word, and most texts are sizes and flags.
    if text.len() < 20 && !text.contains(['@', ':', '?']) {
        return found;
    }
    for (name, pattern) in &*UNNAMED {
        for groups in pattern.captures_iter(text) {
            let credential = groups.iter().flatten().last().expect("it has matched");
            let (value, written) = (credential.range(), credential.as_str());
            let overlaps =
                |own: &Assignment| own.value.start < value.end && value.start < own.value.end;
            if !written.contains("%secret:")
                && !REFERENCE.is_match(written)
                && !found.iter().any(overlaps)
            {
                found.push(Assignment { name, value });
            }
        }
    }
    found.sort_by_key(|credential| credential.value.start);
    found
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
    fn a_credential_is_found_by_its_place() {
        let found = |text: &str| {
            let all = unnamed(text).into_iter();
            Vec::from_iter(all.map(|credential| text[credential.value].to_owned())).join(" ")
        };
        for (text, credentials) in [
            ("pip install git+https://me:pw@a.invalid/x@v1 x", "me:pw"),
            (
                "a 'ftp://me@work:p@s#s@a.invalid' b://:pw@c",
                "me@work:p@s#s :pw",
            ),
            ("git clone https://me:a/b+c@a.invalid/x", "me:a/b+c"),
            (
                "git clone https://0123456789abcdef@a.invalid",
                "0123456789abcdef",
            ),
            (
                "echo ghp_0123456789abcdefgh | gh auth login",
                "ghp_0123456789abcdefgh",
            ),
            (
                "curl -su x -u me:pw 'a.invalid?v=1&sig=abcdef'",
                "me:pw abcdef",
            ),
            ("curl -H 'Authorization: Bearer abcdef' x", "abcdef"),
            (
                "git+https://a.invalid:8443/x@v1 ssh://git@a.invalid:22/x",
                "",
            ),
            (
                "https://me:$TOKEN@a.invalid https://me:\"${pw}\"@a.invalid",
                "",
            ),
            ("docker run -u 1000:1000 a.invalid/image@sha256:00", ""),
        ] {
            assert_eq!(found(text), credentials, "{text}");
        }
    }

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
            TOKEN_COUNT=4096 --pass=bwd_2x4 TOKEN_FILE=/run/token HF_TOKEN= MODEL=hf_llama_3_8b \
            -DPER_TOKEN_SCALE=1.0f";
        for setting in settings.split_whitespace() {
            assert!(!judge(setting), "{setting}");
        }
    }
}
