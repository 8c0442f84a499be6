//! Finds a program's command lines in a script or a log, and reads their words as a shell would.
//!
//! A log is no script: an application's own lines, with their stray quotes, lie between the calls.
//! So reading starts at the program's name, and what comes before it on the line is only glanced at.

use std::borrow::Cow;

/// One place where a program is named.
pub(super) struct Mention<'a> {
    /// The line before the name.
    pub before: &'a str,
    /// All after the name, up to the next mention or the end of the line.
    pub after: &'a str,
    /// Whether it runs straight into the next mention or the end of the file, and so may be cut short.
    pub is_open: bool,
}

/// Each line with its number, joined to the next where it ends in a backslash. Lines keep their ends.
pub(super) fn lines(text: &str) -> impl Iterator<Item = (usize, Cow<'_, str>)> {
    let mut physical = text.split_inclusive('\n').enumerate();
    std::iter::from_fn(move || {
        let (index, first) = physical.next()?;
        let mut line = Cow::Borrowed(first);
        // A comment ends with its line, whatever its last character.
        let mut latest = first;
        while latest.trim_end().ends_with('\\') && comment_start(latest).is_none() {
            let kept = line.trim_end().len() - 1;
            line.to_mut().truncate(kept);
            let Some((_, next)) = physical.next() else {
                break;
            };
            line.to_mut().push_str(next);
            latest = next;
        }
        Some((index + 1, line))
    })
}

/// A `#` opens a comment at the start of a word, except in a log's own prefix such as `[GPU #0]`.
fn comment_start(line: &str) -> Option<usize> {
    let mut hashes = line.match_indices('#').map(|(position, _)| position);
    hashes.find(|&position| {
        let (before, after) = (&line[..position], &line[position + 1..]);
        before.trim().is_empty()
            || (before.ends_with([' ', '\t', ';'])
                && !after.starts_with(|c: char| c.is_ascii_digit()))
    })
}

pub(super) fn without_comment(line: &str) -> &str {
    &line[..comment_start(line).unwrap_or(line.len())]
}

/// The places in a line, outside comments, where `name` stands.
pub(super) fn mentions<'a>(line: &'a str, name: &str) -> Vec<Mention<'a>> {
    if !line.contains(name) {
        return Vec::new();
    }
    let code = without_comment(line);
    let starts: Vec<_> = code.match_indices(name).map(|(start, _)| start).collect();
    let mention = |(position, &start): (usize, &usize)| {
        let next = starts.get(position + 1).copied();
        let after = &code[start + name.len()..next.unwrap_or(code.len())];
        // Only the text since the mention before it can belong to this command.
        let previous = position
            .checked_sub(1)
            .map_or(0, |previous| starts[previous]);
        Mention {
            before: &code[previous..start],
            after: if next.is_some() {
                after.trim_end_matches("./")
            } else {
                after
            },
            is_open: !after.contains([';', '|', '&', '>', '\n'])
                && (next.is_some() || code.len() == line.len()),
        }
    };
    starts.iter().enumerate().map(mention).collect()
}

impl Mention<'_> {
    /// The words of its own command that stand before the name, the last being the name's directory if it has one.
    fn leading_words(&self) -> impl DoubleEndedIterator<Item = &str> {
        let command = self
            .before
            .rsplit([';', '|', '&'])
            .next()
            .unwrap_or_default();
        command.split_whitespace()
    }

    /// It is only printed.
    pub fn is_echoed(&self) -> bool {
        matches!(self.leading_words().next(), Some("echo" | "printf"))
    }

    /// It is the value of a variable, through which the script runs it.
    pub fn is_assigned(&self) -> bool {
        let touches_name = !self.before.ends_with(char::is_whitespace);
        let is_assignment = |word: &str| {
            let name =
                word.split_once('=').map_or(
                    "",
                    |(name, value)| if value.contains("$(") { "" } else { name },
                );
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        let mut words = self.leading_words().filter(|word| *word != "export");
        let ends_word = !self
            .after
            .starts_with(|c: char| c.is_alphanumeric() || "._-/".contains(c));
        touches_name
            && ends_word
            && words.next().is_some_and(is_assignment)
            && words.next().is_none()
    }

    /// The count that `uniq -c` puts before a line; otherwise 1.
    pub fn repeats(&self) -> u64 {
        let is_path = |word: &str| word.ends_with('/');
        let mut words = self.before.split_whitespace().filter(|word| !is_path(word));
        match (words.next().map(str::parse), words.next()) {
            (Some(Ok(count @ 1..)), None) => count,
            _ => 1,
        }
    }

    /// The text of its arguments, if options follow the name.
    pub fn arguments(&self) -> Option<&str> {
        let after = self.after.strip_prefix(['"', '\'']).unwrap_or(self.after);
        let arguments = after.trim();
        (after.starts_with([' ', '\t']) && arguments.starts_with('-')).then_some(arguments)
    }
}

/// The words of one command, up to a pipe, a redirection or the next command. A quote that does not
/// close ends it too: the command was itself in quotes.
pub(super) fn words(arguments: &str) -> Option<Vec<String>> {
    let mut end = arguments.len();
    let mut quote: Option<(usize, char)> = None;
    for (position, c) in arguments.char_indices() {
        match quote {
            Some((_, opening)) if c == opening => quote = None,
            Some(_) => {}
            None if c == '"' || c == '\'' => quote = Some((position, c)),
            None if ";|&<>)`".contains(c) => {
                end = position;
                break;
            }
            None => {}
        }
    }
    let mut command = &arguments[..quote.map_or(end, |(position, _)| position)];
    // The number in `2>&1` is the redirection's.
    if arguments[command.len()..].starts_with('>') {
        command = command
            .strip_suffix(" 2")
            .or(command.strip_suffix(" 1"))
            .unwrap_or(command);
    }
    shlex::split(command)
}
