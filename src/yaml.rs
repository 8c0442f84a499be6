//! YAML as PyYAML's safe loader reads it (YAML 1.1), with line numbers and size limits.
//!
//! This sits on libyaml's events because a serde reader sees neither lines nor the quoting that
//! tells `'010'` from `010`.

use crate::error::Mistake;
use libyaml_safer::{EventData, Parser, ScalarStyle};
use std::cell::Cell;
use std::collections::HashMap;
use std::panic;
use std::rc::Rc;
use std::sync::Once;

const MAX_DEPTH: usize = 64;
/// Values in a file, counting each alias as all that it stands for.
const MAX_VALUES: usize = 2_000_000;
/// Bytes of text in a file, counted likewise.
const MAX_TEXT: usize = 64 << 20;

#[derive(Debug, Clone)]
pub struct Node {
    pub line: usize,
    pub value: Value,
    /// Carries an `&anchor`.
    pub anchored: bool,
}

#[derive(Debug, Clone)]
pub enum Value {
    /// The text as written, and what YAML 1.1 makes of it.
    Scalar(Rc<str>, Scalar),
    List(Rc<[Node]>),
    /// In file order after any merged entries. A repeated key stays, and the last one wins.
    Map(Rc<[Entry]>),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Scalar {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text,
}

#[derive(Debug, Clone)]
pub struct Entry {
    pub key: Rc<str>,
    pub line: usize,
    pub value: Node,
    /// Came from a `<<` key.
    pub merged: bool,
}

impl Node {
    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entries()?
            .iter()
            .rfind(|entry| &*entry.key == key)
            .map(|entry| &entry.value)
    }

    pub fn entries(&self) -> Option<&[Entry]> {
        if let Value::Map(entries) = &self.value {
            Some(entries)
        } else {
            None
        }
    }

    pub fn list(&self) -> Option<&[Node]> {
        if let Value::List(items) = &self.value {
            Some(items)
        } else {
            None
        }
    }

    /// Any scalar but null, as it was written.
    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Scalar(text, scalar) if *scalar != Scalar::Null => Some(text),
            _ => None,
        }
    }

    pub fn scalar(&self) -> Option<Scalar> {
        if let Value::Scalar(_, scalar) = self.value {
            Some(scalar)
        } else {
            None
        }
    }

    pub fn is_null(&self) -> bool {
        self.scalar() == Some(Scalar::Null)
    }

    pub fn int(&self) -> Option<i64> {
        if let Some(Scalar::Int(value)) = self.scalar() {
            Some(value)
        } else {
            None
        }
    }

    /// Also reads `1e3`, which YAML 1.1 leaves as text.
    pub fn number(&self) -> Option<f64> {
        match self.scalar()? {
            Scalar::Int(value) => Some(value as f64),
            Scalar::Float(value) => Some(value),
            _ => self.text()?.parse().ok(),
        }
    }

    /// Python's truth test.
    pub fn is_true(&self) -> bool {
        match &self.value {
            Value::Scalar(_, Scalar::Null) => false,
            Value::Scalar(_, Scalar::Bool(value)) => *value,
            Value::Scalar(text, Scalar::Text) => !text.is_empty(),
            Value::Scalar(..) => self.number() != Some(0.0),
            Value::List(items) => !items.is_empty(),
            Value::Map(entries) => !entries.is_empty(),
        }
    }

    pub fn mistake(&self, message: impl Into<String>) -> Mistake {
        Mistake::new(self.line, message)
    }
}

/// The one document of a file; null if it has none.
pub fn parse(text: &str) -> Result<Node, Mistake> {
    let mut documents = parse_all(text)?.into_iter();
    let first = documents.next();
    if let Some(second) = documents.next() {
        return Err(second.mistake("a second YAML document; remove the `---` before it"));
    }
    Ok(first.unwrap_or(Node {
        line: 1,
        value: Value::Scalar("".into(), Scalar::Null),
        anchored: false,
    }))
}

pub fn parse_all(text: &str) -> Result<Vec<Node>, Mistake> {
    // The scanner expects a line break before the end of the input.
    let terminated = [text, "\n"].concat();
    let mut parser = Parser::new();
    parser.set_input(terminated.as_bytes());
    let mut loader = Loader {
        parser,
        text,
        anchors: HashMap::new(),
        size: Size::default(),
        line: 1,
    };
    let mut documents = Vec::new();
    loop {
        match loader.next()? {
            (EventData::StreamEnd, _) => return Ok(documents),
            (EventData::DocumentStart { .. }, _) => {
                loader.anchors.clear();
                documents.extend(loader.node(0)?);
            }
            _ => {}
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Size {
    values: usize,
    text: usize,
    /// The deepest level reached.
    depth: usize,
}

struct Loader<'a> {
    parser: Parser<&'a [u8]>,
    text: &'a str,
    anchors: HashMap<String, (Node, Size)>,
    size: Size,
    /// Of the latest event.
    line: usize,
}

/// libyaml-safer panics on some malformed tags, where it should return an error.
fn without_panic<T>(scan: impl FnOnce() -> T) -> Option<T> {
    thread_local!(static SCANNING: Cell<bool> = const { Cell::new(false) });
    static QUIET: Once = Once::new();
    QUIET.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !SCANNING.get() {
                report(info)
            }
        }));
    });
    SCANNING.set(true);
    let scanned = panic::catch_unwind(panic::AssertUnwindSafe(scan));
    SCANNING.set(false);
    scanned.ok()
}

impl Loader<'_> {
    fn next(&mut self) -> Result<(EventData, usize), Mistake> {
        let bad_tag =
            "not valid YAML at or after this line; put text that starts with `!` in quotes";
        let parsed = without_panic(|| self.parser.parse())
            .ok_or_else(|| Mistake::new(self.line, bad_tag))?;
        let event = parsed.map_err(|error| self.syntax_mistake(&error))?;
        self.line = event.start_mark.line as usize + 1;
        Ok((event.data, self.line))
    }

    fn syntax_mistake(&self, error: &libyaml_safer::Error) -> Mistake {
        let Some(mark) = error.problem_mark() else {
            let has_control = |line: &str| line.chars().any(|c| c.is_control() && c != '\t');
            let line = self.text.lines().position(has_control).unwrap_or(0) + 1;
            return Mistake::new(
                line,
                format!("{}; save the file as UTF-8 text", error.problem()),
            );
        };
        let line = mark.line as usize;
        let cure = match self.text.lines().nth(line) {
            Some(source) if source.contains('\t') => "YAML allows no tab here: use spaces",
            _ if self
                .text
                .lines()
                .take(line + 1)
                .any(|source| source.contains('\u{a0}')) =>
            {
                "there is a no-break space on or above this line: retype it as a plain one"
            }
            _ => "check the indentation, brackets and quotes up to here",
        };
        let last = self.text.lines().count().max(1);
        Mistake::new(
            (line + 1).min(last),
            format!("not valid YAML: {}; {cure}", error.problem()),
        )
    }

    fn grow(&mut self, line: usize, by: Size) -> Result<(), Mistake> {
        self.size.values += by.values;
        self.size.text += by.text;
        self.size.depth = self.size.depth.max(by.depth);
        if by.depth > MAX_DEPTH {
            return Err(Mistake::new(
                line,
                format!("nested deeper than the limit of {MAX_DEPTH}; flatten it"),
            ));
        }
        if self.size.values > MAX_VALUES || self.size.text > MAX_TEXT {
            let limit = format!("{MAX_VALUES} values or {} MiB", MAX_TEXT >> 20);
            return Err(Mistake::new(
                line,
                format!("expands past the limit of {limit}; use fewer aliases or split the file"),
            ));
        }
        Ok(())
    }

    /// The next value, or `None` at the end of the enclosing list or mapping.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, Mistake> {
        let (event, line) = self.next()?;
        let before = self.size;
        self.size.depth = depth;
        let (anchor, value) = match event {
            EventData::Alias { anchor } => {
                let unknown = || {
                    Mistake::new(
                        line,
                        format!("no anchor `&{anchor}` comes before this alias"),
                    )
                };
                let (node, size) = self.anchors.get(&anchor).cloned().ok_or_else(unknown)?;
                self.grow(
                    line,
                    Size {
                        depth: depth + size.depth,
                        ..size
                    },
                )?;
                (None, node.value)
            }
            EventData::Scalar {
                anchor,
                tag,
                value,
                style,
                ..
            } => {
                self.grow(
                    line,
                    Size {
                        values: 1,
                        text: value.len(),
                        depth,
                    },
                )?;
                let is_text = tag.map_or(style != ScalarStyle::Plain, |tag| tag.ends_with(":str"));
                let scalar = if is_text {
                    Scalar::Text
                } else {
                    resolve(&value)
                };
                (anchor, Value::Scalar(value.into(), scalar))
            }
            EventData::SequenceStart { anchor, .. } => {
                self.grow(
                    line,
                    Size {
                        values: 1,
                        text: 0,
                        depth,
                    },
                )?;
                let mut items = Vec::new();
                while let Some(item) = self.node(depth + 1)? {
                    items.push(item);
                }
                (anchor, Value::List(items.into()))
            }
            EventData::MappingStart { anchor, .. } => {
                self.grow(
                    line,
                    Size {
                        values: 1,
                        text: 0,
                        depth,
                    },
                )?;
                (anchor, Value::Map(self.entries(depth + 1)?.into()))
            }
            _ => {
                self.size = before;
                return Ok(None);
            }
        };
        let node = Node {
            line,
            value,
            anchored: anchor.is_some(),
        };
        if let Some(anchor) = anchor {
            let Size {
                values,
                text,
                depth: deepest,
            } = self.size;
            let size = Size {
                values: values - before.values,
                text: text - before.text,
                depth: deepest - depth,
            };
            if self
                .anchors
                .insert(anchor.clone(), (node.clone(), size))
                .is_some()
            {
                return Err(
                    node.mistake(format!("anchor `&{anchor}` is defined twice; rename one"))
                );
            }
        }
        self.size.depth = self.size.depth.max(before.depth);
        Ok(Some(node))
    }

    fn entries(&mut self, depth: usize) -> Result<Vec<Entry>, Mistake> {
        let (mut merged, mut own) = (Vec::new(), Vec::new());
        while let Some(key) = self.node(depth)? {
            let value = self
                .node(depth)?
                .ok_or_else(|| key.mistake("a key has no value"))?;
            let Value::Scalar(name, _) = &key.value else {
                return Err(key.mistake(
                    "a key must be a plain word; put text that holds `{` or `[` in quotes",
                ));
            };
            if &**name != "<<" {
                own.push(Entry {
                    key: name.clone(),
                    line: key.line,
                    value,
                    merged: false,
                });
                continue;
            }
            // Of several merged mappings the first wins, so it goes last.
            for source in value
                .list()
                .unwrap_or(std::slice::from_ref(&value))
                .iter()
                .rev()
            {
                let entries = source
                    .entries()
                    .ok_or_else(|| key.mistake("`<<` needs a mapping or a list of them"))?;
                merged.extend(entries.iter().map(|entry| Entry {
                    merged: true,
                    ..entry.clone()
                }));
            }
        }
        merged.append(&mut own);
        Ok(merged)
    }
}

fn resolve(text: &str) -> Scalar {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Scalar::Null,
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Scalar::Bool(true),
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => {
            Scalar::Bool(false)
        }
        ".nan" | ".NaN" | ".NAN" => Scalar::Float(f64::NAN),
        _ => resolve_number(text).unwrap_or(Scalar::Text),
    }
}

fn resolve_number(text: &str) -> Option<Scalar> {
    let sign = if text.starts_with('-') { -1 } else { 1 };
    let body = text.strip_prefix(['-', '+']).unwrap_or(text);
    if !body.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        return None;
    }
    if matches!(body, ".inf" | ".Inf" | ".INF") {
        return Some(Scalar::Float(sign as f64 * f64::INFINITY));
    }
    let body = body.replace('_', "");
    if body.contains('.') {
        let exponent_is_signed = body
            .split(['e', 'E'])
            .nth(1)
            .is_none_or(|e| e.starts_with(['-', '+']));
        let value: f64 = body.parse().ok().filter(|_| exponent_is_signed)?;
        return Some(Scalar::Float(sign as f64 * value));
    }
    let digits = |text: &str, radix| {
        i64::from_str_radix(text, radix)
            .ok()
            .filter(|_| !text.starts_with(['-', '+']))
    };
    let value = match body.as_bytes() {
        [b'0', b'x', ..] => digits(&body[2..], 16)?,
        [b'0', b'b', ..] => digits(&body[2..], 2)?,
        [b'0', ..] => digits(&body, 8)?,
        _ => {
            let mut places = body.split(':').map(|place| digits(place, 10));
            let first = places.next()??;
            places.try_fold(first, |sum, place| {
                sum.checked_mul(60)?.checked_add(place.filter(|&p| p < 60)?)
            })?
        }
    };
    Some(Scalar::Int(sign * value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scalars_resolve_as_in_yaml_1_1() {
        use Scalar::*;
        let text =
            "[000, 010, '010', 1_024, 1:30, 0x1f, -3, 1e3, 1.5e+3, 0o10, N, yes, off, None, ~]";
        let read: Vec<_> = parse(text)
            .unwrap()
            .list()
            .unwrap()
            .iter()
            .filter_map(Node::scalar)
            .collect();
        let numbers = [
            Int(0),
            Int(8),
            Text,
            Int(1024),
            Int(90),
            Int(31),
            Int(-3),
            Text,
            Float(1500.0),
            Text,
        ];
        assert_eq!(
            read,
            [&numbers[..], &[Text, Bool(true), Bool(false), Text, Null]].concat()
        );
    }

    #[test]
    fn the_last_key_wins_and_own_keys_beat_merged_ones() {
        let root =
            parse("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, x: 4, <<: [*a, *b]}").unwrap();
        let value = |key| root.get("c").unwrap().get(key).unwrap().int().unwrap();
        assert_eq!([value("x"), value("y"), value("z")], [4, 1, 2]);
    }

    #[test]
    fn aliases_count_towards_the_depth_limit() {
        let chain: String = (1..100)
            .map(|n| format!("- &a{n} [*a{}]\n", n - 1))
            .collect();
        assert!(
            parse(&format!("- &a0 []\n{chain}"))
                .unwrap_err()
                .message
                .contains("deeper")
        );
    }
}
