//! What to do about the parser's errors: mend those that PyYAML lets pass, and explain the rest.

use model::error::Mistake;
use saphyr_parser::ScanError;

/// Deeper than any block that people write.
const DEEP_INDENT: usize = 128;

pub(super) fn refuse_control_characters(text: &str) -> Result<(), Mistake> {
    let has_control = |line: &str| {
        line.chars()
            .any(|c| c.is_control() && !"\t\u{85}".contains(c))
    };
    match text.lines().position(has_control) {
        Some(index) => Err(Mistake::new(
            index + 1,
            "control characters are not allowed; save the file as UTF-8 text",
        )),
        None => Ok(()),
    }
}

/// The parser follows YAML 1.2, which forbids a few things that PyYAML reads and that Tensile's
/// configs therefore hold. If `error` is one of them, this respells the place, keeping its line.
pub(super) fn mend(text: &mut String, error: &ScanError) -> bool {
    let (line, column) = (error.marker().line(), error.marker().col());
    let lines = text.split_inclusive('\n');
    let start: usize = lines.take(line.saturating_sub(1)).map(str::len).sum();
    let Some((offset, found)) = text[start..].char_indices().nth(column) else {
        return false;
    };
    let place = start + offset;
    match error.info() {
        "invalid indentation" | "invalid indentation in flow construct" => indent(text, start),
        "tabs disallowed within this context (block indentation)" => {
            is_within_brackets(&text[..place]) && indent(text, start)
        }
        // This error points at the opening quote, not at the line that goes on too far left.
        "invalid indentation in quoted scalar" => {
            next_line_left_of(text, place, column).is_some_and(|start| indent(text, start))
        }
        "comments must be separated from other tokens by whitespace" if found == '#' => {
            text.insert(place, ' ');
            true
        }
        "plain scalar cannot start with '-' followed by ,[]{}" if found == '-' => {
            text.replace_range(place..=place, "'-'");
            true
        }
        _ => false,
    }
}

/// Moves the line at `start` far to the right, unless it is there already.
fn indent(text: &mut String, start: usize) -> bool {
    let blanks = leading_blanks(&text[start..]);
    if blanks >= DEEP_INDENT {
        return false;
    }
    text.replace_range(start..start + blanks, &" ".repeat(DEEP_INDENT));
    true
}

fn leading_blanks(line: &str) -> usize {
    line.len() - line.trim_start_matches([' ', '\t']).len()
}

fn is_within_brackets(before: &str) -> bool {
    before.matches(['[', '{']).count() > before.matches([']', '}']).count()
}

/// The start of the first line after `place` whose text begins at or before `column`.
fn next_line_left_of(text: &str, place: usize, column: usize) -> Option<usize> {
    let breaks = text[place..].match_indices('\n');
    let mut starts = breaks.map(|(offset, _)| place + offset + 1);
    starts.find(|&start| {
        let line = text[start..].lines().next().unwrap_or_default();
        !line.trim().is_empty() && leading_blanks(line) <= column
    })
}

pub(super) fn explain(text: &str, error: &ScanError) -> Mistake {
    let line = error.marker().line().clamp(1, text.lines().count().max(1));
    let source = text.lines().nth(line - 1).unwrap_or_default();
    let cure = if source.contains('\t') || error.info().ends_with("found a tab") {
        "YAML allows no tab here: use spaces"
    } else if text
        .lines()
        .take(line)
        .any(|above| above.contains('\u{a0}'))
    {
        "there is a no-break space on or above this line: retype it as a plain one"
    } else if error.info().contains(" tag") {
        "put text that starts with `!` in quotes"
    } else if error.info().contains("unknown anchor") {
        "an `&anchor` must come before its alias; put text that starts with `*` in quotes"
    } else {
        "check the indentation, brackets and quotes up to here"
    };
    Mistake::new(line, format!("not valid YAML: {}; {cure}", error.info()))
}
