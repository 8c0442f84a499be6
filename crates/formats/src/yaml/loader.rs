//! From the parser's events to values, with aliases and merge keys followed within limits.

use super::scalar::resolve;
use super::{Node, Pair, Scalar, Value};
use model::error::Mistake;
use saphyr_parser::{Event, Parser, ScalarStyle, ScanError, StrInput, Tag};
use std::collections::HashMap;

const MAX_DEPTH: usize = 64;
/// Values in a file, counting each alias as all that it stands for.
const MAX_VALUES: usize = 2_000_000;
/// Bytes of text in a file, counted likewise.
const MAX_TEXT: usize = 64 << 20;
/// The parser numbers anchors from 1, and gives this to a value that has none.
const NO_ANCHOR: usize = 0;

pub(super) enum Fault {
    Syntax(ScanError),
    /// It is YAML, but too large or of a shape that nothing here reads.
    Content(Mistake),
}

impl From<Mistake> for Fault {
    fn from(mistake: Mistake) -> Self {
        Self::Content(mistake)
    }
}

pub(super) fn documents(text: &str) -> Result<Vec<Node>, Fault> {
    let mut loader = Loader {
        parser: Parser::new_from_str(text),
        anchors: HashMap::new(),
        size: Size::default(),
    };
    let mut documents = Vec::new();
    loop {
        match loader.next()? {
            (Event::StreamEnd, _) => return Ok(documents),
            (Event::DocumentStart(_), _) => {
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

struct Anchored {
    value: Value,
    /// What each alias of it adds to the file, with depth counted from the anchor.
    size: Size,
}

struct Loader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Anchored>,
    size: Size,
}

fn scalar(
    text: &str,
    style: ScalarStyle,
    tag: Option<&Tag>,
    line: usize,
) -> Result<Value, Mistake> {
    let is_text = match tag {
        Some(tag) if text.is_empty() && !tag.is_yaml_core_schema() => {
            let message =
                format!("`{tag}` is read as a tag; put text that starts with `!` in quotes");
            return Err(Mistake::new(line, message));
        }
        Some(tag) => tag.is_yaml_core_schema() && tag.suffix == "str",
        None => style != ScalarStyle::Plain,
    };
    let meaning = if is_text { Scalar::Text } else { resolve(text) };
    Ok(Value::Scalar(text.into(), meaning))
}

impl<'a> Loader<'a> {
    /// The next event and its line.
    fn next(&mut self) -> Result<(Event<'a>, usize), Fault> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, span.start.line())),
            Some(Err(error)) => Err(Fault::Syntax(error)),
            None => Ok((Event::StreamEnd, 1)),
        }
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
    fn node(&mut self, depth: usize) -> Result<Option<Node>, Fault> {
        let (event, line) = self.next()?;
        let before = self.size;
        self.size.depth = depth;
        let one = Size {
            values: 1,
            text: 0,
            depth,
        };
        let (anchor, value) = match event {
            Event::Alias(anchor) => (NO_ANCHOR, self.alias(anchor, depth, line)?),
            Event::Scalar(text, style, anchor, tag) => {
                self.grow(
                    line,
                    Size {
                        text: text.len(),
                        ..one
                    },
                )?;
                (anchor, scalar(&text, style, tag.as_deref(), line)?)
            }
            Event::SequenceStart(anchor, _) => {
                self.grow(line, one)?;
                let mut items = Vec::new();
                while let Some(item) = self.node(depth + 1)? {
                    items.push(item);
                }
                (anchor, Value::List(items.into()))
            }
            Event::MappingStart(anchor, _) => {
                self.grow(line, one)?;
                (anchor, Value::Map(self.entries(depth + 1)?.into()))
            }
            _ => {
                self.size = before;
                return Ok(None);
            }
        };
        let anchored = anchor != NO_ANCHOR;
        if anchored {
            let size = Size {
                values: self.size.values - before.values,
                text: self.size.text - before.text,
                depth: self.size.depth - depth,
            };
            let value = value.clone();
            self.anchors.insert(anchor, Anchored { value, size });
        }
        self.size.depth = self.size.depth.max(before.depth);
        Ok(Some(Node {
            line,
            value,
            anchored,
        }))
    }

    fn alias(&mut self, anchor: usize, depth: usize, line: usize) -> Result<Value, Mistake> {
        let Some(Anchored { value, size }) = self.anchors.get(&anchor) else {
            let message = "this alias stands inside its own anchor, or in another document; write the value out";
            return Err(Mistake::new(line, message));
        };
        let value = value.clone();
        self.grow(
            line,
            Size {
                depth: depth + size.depth,
                ..*size
            },
        )?;
        Ok(value)
    }

    fn entries(&mut self, depth: usize) -> Result<Vec<Pair>, Fault> {
        let (mut merged, mut own) = (Vec::new(), Vec::new());
        while let Some(key) = self.node(depth)? {
            let value = self
                .node(depth)?
                .ok_or_else(|| key.mistake("a key has no value"))?;
            let Value::Scalar(name, _) = &key.value else {
                return Err(key
                    .mistake("a key must be a plain word; put text that holds `{` or `[` in quotes")
                    .into());
            };
            if &**name != "<<" {
                own.push(Pair {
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
                merged.extend(entries.iter().map(|entry| Pair {
                    merged: true,
                    ..entry.clone()
                }));
            }
        }
        merged.append(&mut own);
        Ok(merged)
    }
}
