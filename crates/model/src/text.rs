//! Small helpers for the words and numbers that people read.

use sha2::{Digest, Sha256};

/// "did you mean …" if one of `known` is close to `word`, else the choices.
pub fn suggest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<_> = known.into_iter().collect();
    let word = clip(word, 64).to_lowercase();
    let distance = |name: &str| strsim::damerau_levenshtein(&word, &name.to_lowercase());
    match known.iter().min_by_key(|name| distance(name)) {
        Some(best) if distance(best) <= (word.len() / 3).max(1) => {
            format!("did you mean `{best}`?")
        }
        _ if known.len() > 24 => format!("choose from {}, …", known[..24].join(", ")),
        _ => format!("choose from {}", known.join(", ")),
    }
}

/// The start of `text`, at most `chars` long.
pub fn clip(text: &str, chars: usize) -> String {
    match text.char_indices().nth(chars) {
        Some(_) => text
            .chars()
            .take(chars.saturating_sub(1))
            .chain(['…'])
            .collect(),
        None => text.to_owned(),
    }
}

/// The end of a log, at most `bytes` long, without colour codes or other control characters.
pub fn tail(text: &str, bytes: usize) -> String {
    let text = text.trim_end();
    let end = &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..];
    let plain = anstream::adapter::strip_str(end).to_string();
    plain.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "")
}

/// Text that cannot move a terminal's cursor or break a line.
pub fn one_line(text: &str) -> String {
    text.chars()
        .map(|c| if c.is_control() { ' ' } else { c })
        .collect()
}

/// For how many items, such as letters or names, two sequences agree.
pub fn common_start<T: PartialEq>(
    one: impl Iterator<Item = T>,
    other: impl Iterator<Item = T>,
) -> usize {
    one.zip(other).take_while(|(a, b)| a == b).count()
}

pub fn count(n: usize, noun: &str) -> String {
    let ending = match n {
        1 => "",
        _ if noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{n} {noun}{ending}")
}

/// About four significant digits, without trailing zeros.
pub fn number(value: f64) -> String {
    let digits = if value == 0.0 {
        0.0
    } else {
        3.0 - value.abs().log10().floor()
    };
    let text = format!("{value:.*}", digits.clamp(0.0, 6.0) as usize);
    if text.contains('.') {
        text.trim_end_matches('0').trim_end_matches('.').to_owned()
    } else {
        text
    }
}

/// The first number in text such as `(800Mhz)`, `64(0x40)` or `79.47 W`.
pub fn leading_number(text: &str) -> Option<f64> {
    let text = text.trim_start_matches(['(', ' ']);
    text[..text
        .find(|c: char| !c.is_ascii_digit() && c != '.')
        .unwrap_or(text.len())]
        .parse()
        .ok()
}

pub fn duration(ns: f64) -> String {
    scaled(ns, &["ns", "us", "ms", "s"])
}

/// `value` in the largest of `units`, each a thousand times the last, that leaves it at least 1.
pub fn scaled(mut value: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= 1000.0 && unit + 1 < units.len() {
        value /= 1000.0;
        unit += 1;
    }
    format!("{} {}", number(value), units[unit])
}

/// A ratio as a signed percentage: 1.07 is `+7.0%`.
pub fn change(ratio: f64) -> String {
    // Adding 0 turns a negative zero into a positive one.
    let percent = ((ratio - 1.0) * 1000.0).round() / 10.0 + 0.0;
    format!("{percent:+.1}%")
}

/// Words as a POSIX shell reads them back. Stored items are known by this spelling of their commands, so it cannot give way
/// to shlex's, which also quotes `--k=v`.
pub fn shell_join<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    let quote = |(position, word): (usize, S)| {
        let word = word.as_ref();
        // A first word with `=` would be read as an assignment.
        let plain = |c: char| {
            c.is_ascii_alphanumeric() || "_-./,:+@%".contains(c) || (c == '=' && position > 0)
        };
        if !word.is_empty() && word.chars().all(plain) {
            word.to_owned()
        } else {
            format!("'{}'", word.replace('\'', r"'\''"))
        }
    };
    words
        .into_iter()
        .enumerate()
        .map(quote)
        .collect::<Vec<_>>()
        .join(" ")
}

pub fn words<S: AsRef<str>>(list: impl IntoIterator<Item = S>) -> Vec<String> {
    list.into_iter()
        .map(|word| word.as_ref().to_owned())
        .collect()
}

/// 128 bits of SHA-256, in hexadecimal.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    let hash = Sha256::digest(bytes);
    format!(
        "{:032x}",
        hash.iter()
            .take(16)
            .fold(0u128, |sum, &byte| sum << 8 | u128::from(byte))
    )
}

pub fn digest_of(value: &impl serde::Serialize) -> String {
    digest(serde_json::to_vec(value).expect("keys are strings"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_four_digits() {
        let shown = [0.0, 0.012344, 7.5, 1200.0, 123456.7].map(number);
        assert_eq!(shown, ["0", "0.01234", "7.5", "1200", "123457"]);
        assert_eq!(duration(183_095.0), "183.1 us");
    }

    #[test]
    fn no_change_has_no_minus_sign() {
        assert_eq!(
            [0.9999, 1.0, 0.999].map(change),
            ["+0.0%", "+0.0%", "-0.1%"]
        );
    }

    #[test]
    fn quoted_words_split_back() {
        let argv = ["a=b", "", "it's", "$HOME `x`", "--k=v", "é\n"];
        assert_eq!(shlex::split(&shell_join(argv)).unwrap(), argv);
    }

    #[test]
    fn tails_drop_colour_codes() {
        assert_eq!(tail("\x1b[31mERROR\x1b[0m é\n", 100), "ERROR é");
        assert_eq!(tail("éé", 3), "é");
    }
}
