//! The ways in which PyTorch's profiler fails to write JSON: it escapes neither quotes nor backslashes in a name, leaves a value
//! out, and prints a rate that it could not compute as C does.

use regex::bytes::regex;

const NON_NUMBERS: [&str; 3] = ["nan", "inf", "infinity"];

/// `text` with all of these mended, in one pass and on the same lines; `None` if it has none. It starts outside any string, and may
/// end anywhere.
pub(crate) fn mended(text: &[u8]) -> Option<Vec<u8>> {
    let (mut out, mut rest) = (Vec::with_capacity(text.len()), text);
    while let Some(taken) = mend_token(rest, &mut out) {
        rest = &rest[taken..];
    }
    out.extend(rest);
    (out != text).then_some(out)
}

/// Adds the first token of `text` to `out`, and returns its length. `None` where it is not whole.
fn mend_token(text: &[u8], out: &mut Vec<u8>) -> Option<usize> {
    let first = *text.first()?;
    let is_value = !first.is_ascii_whitespace() && out.trim_ascii_end().ends_with(b":");
    let length = match first {
        b'"' if is_value => return mend_string(text, out),
        b'"' => string_length(text)?,
        b',' | b'}' if is_value => {
            out.extend(b"null");
            1
        }
        _ if first.is_ascii_alphabetic() => text.iter().position(|c| !c.is_ascii_alphabetic())?,
        _ => 1,
    };
    let token = &text[..length];
    let is_non_number = NON_NUMBERS
        .iter()
        .any(|word| token.eq_ignore_ascii_case(word.as_bytes()));
    out.extend(if is_non_number { b"0" } else { token });
    Some(length)
}

/// Of the string that `text` starts with, as JSON reads it.
fn string_length(text: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        match text.get(at)? {
            b'"' => return Some(at + 1),
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
}

/// A member's string ends at the first quote that the next member follows, or the end of its object.
fn mend_string(text: &[u8], out: &mut Vec<u8>) -> Option<usize> {
    let end = regex!(r#"(?-u)^(?:\s*,\s*"[^"\n]*"\s*:|\s*,?\s*\}\s*(?:[,\]}{\[]|$))"#);
    let ends_at = |length: usize| end.is_match(&text[length..]);
    let is_valid =
        |length: usize| serde_json::from_slice::<serde::de::IgnoredAny>(&text[..length]).is_ok();
    if let Some(length) = string_length(text).filter(|&length| ends_at(length) && is_valid(length))
    {
        out.extend(&text[..length]);
        return Some(length);
    }
    let mut line = (1..text.len()).take_while(|&at| text[at] != b'\n');
    let end = line.find(|&at| text[at] == b'"' && ends_at(at + 1))?;
    let harmless = |&byte: &u8| match byte {
        b'"' => b'\'',
        b'\\' => b'/',
        _ if byte.is_ascii_control() => b' ',
        _ => byte,
    };
    out.push(b'"');
    out.extend(text[1..end].iter().map(harmless));
    out.push(b'"');
    Some(end + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_slip_is_mended_and_its_neighbours_are_kept() {
        for (written, meant) in [
            (
                r#""{"mode": "fast"}(3): step""#,
                r#""{'mode': 'fast'}(3): step""#,
            ),
            (
                r#""say "a", "b" and d["c"]""#,
                r#""say 'a', 'b' and d['c']""#,
            ),
            (r#""pkg\model\""#, r#""pkg/model/""#),
            ("", "null"),
            ("-inf", "-0"),
        ] {
            let event = |value| {
                format!(r#"[{{"a": "x \" inf", "name": {value}, "args": {{"last": {value}}}}}]"#)
            };
            let found = mended(event(written).as_bytes()).unwrap();
            assert_eq!(String::from_utf8(found).unwrap(), event(meant));
            assert_eq!(mended(event(meant).as_bytes()), None);
        }
    }
}
