//! Walks a JSON file in a window of a few megabytes, however large the file is.

use crate::json_mending;
use model::error::Mistake;
use serde::de::{DeserializeOwned, IgnoredAny};
use std::io::{ErrorKind, Read};

const CHUNK_BYTES: usize = 1 << 20;
/// The most that one value which is read whole, such as an event, may take.
const MAX_VALUE_BYTES: usize = 64 << 20;
/// How far past a syntax error the window must reach before the file is blamed.
const LOOK_AHEAD: usize = 1 << 16;
/// An object that is nested deeper than this is skipped as one value.
const MOST_SKIPPED_LEVELS: usize = 3;

pub type Result<T = ()> = std::result::Result<T, Mistake>;

pub struct JsonStream<R> {
    reader: R,
    /// What messages call the file.
    noun: &'static str,
    mends: bool,
    window: Vec<u8>,
    position: usize,
    /// The line on which the window starts.
    first_line: usize,
}

impl<R: Read> JsonStream<R> {
    pub fn new(reader: R, noun: &'static str) -> Self {
        Self {
            reader,
            noun,
            mends: false,
            window: Vec::new(),
            position: 0,
            first_line: 1,
        }
    }

    /// Also reads what PyTorch's profiler writes in place of JSON.
    pub fn with_mending(self) -> Self {
        Self {
            mends: true,
            ..self
        }
    }

    /// Walks the object that comes next. `member` is told each key, and must read or skip its value.
    pub fn object(&mut self, mut member: impl FnMut(&mut Self, &str) -> Result) -> Result {
        self.sequence(*b"{}", |stream| {
            let key: String = stream.value()?;
            stream.expect(b':')?;
            member(stream, &key)
        })
    }

    /// Walks the array that comes next. `element` must read or skip one value.
    pub fn array(&mut self, element: impl FnMut(&mut Self) -> Result) -> Result {
        self.sequence(*b"[]", element)
    }

    /// Reads the array that comes next, one whole element at a time.
    pub fn for_each<T: DeserializeOwned>(&mut self, mut take: impl FnMut(T)) -> Result {
        self.array(|stream| stream.value().map(&mut take))
    }

    pub fn value<T: DeserializeOwned>(&mut self) -> Result<T> {
        Ok(self.value_with_text()?.0)
    }

    pub fn value_with_text<T: DeserializeOwned>(&mut self) -> Result<(T, &[u8])> {
        self.peek()?;
        loop {
            let (start, rest) = (self.position, &self.window[self.position..]);
            let mut values = serde_json::Deserializer::from_slice(rest).into_iter();
            match values.next() {
                // A number that reaches the end of the window may go on beyond it.
                Some(Ok(value)) if values.byte_offset() < rest.len() => {
                    self.position += values.byte_offset();
                    return Ok((value, &self.window[start..self.position]));
                }
                Some(Err(error)) if !error.is_eof() => self.recover(&error)?,
                _ => self.refill()?,
            }
        }
    }

    pub fn skip_value(&mut self) -> Result {
        self.skip_nested(MOST_SKIPPED_LEVELS)
    }

    fn skip_nested(&mut self, levels: usize) -> Result {
        match self.peek()? {
            b'{' if levels > 0 => self.object(|stream, _| stream.skip_nested(levels - 1)),
            b'[' => self.for_each(|IgnoredAny| {}),
            _ => self.value().map(|IgnoredAny| {}),
        }
    }

    /// The next byte that is not white space, unless the file ends first.
    pub fn next_byte(&mut self) -> Result<Option<u8>> {
        loop {
            let rest = self.window[self.position..].trim_ascii_start();
            // Each of several files that were joined may bring its byte-order mark.
            let marked = rest.strip_prefix("\u{feff}".as_bytes());
            let was_marked = marked.is_some();
            self.position = self.window.len() - marked.unwrap_or(rest).len();
            match self.window.get(self.position) {
                _ if was_marked => {}
                Some(&byte) => return Ok(Some(byte)),
                None => {
                    if !self.read_on()? {
                        return Ok(None);
                    }
                }
            }
        }
    }

    /// Whether this text stands anywhere in what can still be read, JSON or not.
    pub fn rest_holds(&mut self, text: &[u8]) -> bool {
        loop {
            let mut places = self.window[self.position..].windows(text.len());
            if places.any(|place| place == text) {
                return true;
            }
            self.position = (self.window.len().saturating_sub(text.len())).max(self.position);
            if self.read_on() != Ok(true) {
                return false;
            }
        }
    }

    /// At the line that has been reached. Finding it takes long, so it is not for an error that may be dropped.
    pub fn mistake(&self, message: impl Into<String>) -> Mistake {
        let line = self.first_line + line_ends(&self.window[..self.position]);
        Mistake::new(line, message)
    }

    fn sequence(
        &mut self,
        [open, close]: [u8; 2],
        mut element: impl FnMut(&mut Self) -> Result,
    ) -> Result {
        self.expect(open)?;
        while !self.skip(close)? {
            element(self)?;
            self.skip(b',')?;
        }
        Ok(())
    }

    fn peek(&mut self) -> Result<u8> {
        self.next_byte()?.ok_or_else(|| self.cut())
    }

    fn skip(&mut self, byte: u8) -> Result<bool> {
        let is_next = self.peek()? == byte;
        self.position += usize::from(is_next);
        Ok(is_next)
    }

    fn expect(&mut self, byte: u8) -> Result {
        if self.skip(byte)? {
            return Ok(());
        }
        Err(self.invalid(&format!("expected `{}`", char::from(byte))))
    }

    fn invalid(&self, cause: &str) -> Mistake {
        self.mistake(format!(
            "the {} is not valid JSON: {cause}; mend this line, or record it again",
            self.noun
        ))
    }

    fn cut(&self) -> Mistake {
        self.mistake(format!(
            "the {} ends here, before its last event; let the profiler finish writing it, or copy it again",
            self.noun
        ))
    }

    /// Drops what has been read, and reads more. False if the file has ended.
    fn read_on(&mut self) -> Result<bool> {
        self.first_line += line_ends(&self.window[..self.position]);
        self.window.drain(..self.position);
        self.position = 0;
        if self.window.len() >= MAX_VALUE_BYTES {
            let limit = MAX_VALUE_BYTES >> 20;
            return Err(self.mistake(format!(
                "this event is larger than the limit of {limit} MiB"
            )));
        }
        // A value that outgrows the window is parsed anew each time, so the window doubles.
        let wanted = CHUNK_BYTES.max(self.window.len()) as u64;
        match (&mut self.reader)
            .take(wanted)
            .read_to_end(&mut self.window)
        {
            Ok(length) => Ok(length > 0),
            Err(cause) if cause.kind() == ErrorKind::UnexpectedEof => Err(self.cut()),
            Err(cause) => Err(self.mistake(format!("cannot be read: {cause}"))),
        }
    }

    /// Reads more of a value that has begun.
    fn refill(&mut self) -> Result {
        if self.read_on()? {
            Ok(())
        } else {
            Err(self.cut())
        }
    }

    /// Readies the window for another try after a syntax error in the next value, unless the file is at fault.
    fn recover(&mut self, error: &serde_json::Error) -> Result {
        let rest = &self.window[self.position..];
        if let Some(mended) = self.mends.then(|| json_mending::mended(rest)).flatten() {
            self.window.splice(self.position.., mended);
            return Ok(());
        }
        // The parser calls half a number invalid, not unfinished, and a name is mended only once its end is there.
        let is_near_end = offset_of(error, rest) + LOOK_AHEAD >= rest.len();
        if is_near_end && self.read_on()? {
            return Ok(());
        }
        let rest = &self.window[self.position..];
        if offset_of(error, rest) + "Infinity".len() >= rest.len() {
            return Err(self.cut());
        }
        let mut mistake = self.invalid(&cause(error));
        mistake.line += error.line().saturating_sub(1);
        Err(mistake)
    }
}

fn line_ends(bytes: &[u8]) -> usize {
    bytes.iter().filter(|&&byte| byte == b'\n').count()
}

/// Where in `text` the parser stopped.
fn offset_of(error: &serde_json::Error, text: &[u8]) -> usize {
    let lines = text.split_inclusive(|&byte| byte == b'\n');
    let line_start: usize = lines
        .take(error.line().saturating_sub(1))
        .map(<[u8]>::len)
        .sum();
    line_start + error.column()
}

/// Without its place, which is counted from the value's start.
fn cause(error: &serde_json::Error) -> String {
    let text = error.to_string();
    text.split(" at line ")
        .next()
        .unwrap_or_default()
        .to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    #[test]
    fn non_numbers_are_zero_wherever_the_window_ends_and_strings_are_left_alone() {
        let element = r#"[-inf, "\" inf ", Infinity, NaN, 1e2]"#;
        for within in 0..element.len() {
            let text = format!("[{}{element}]", " ".repeat(CHUNK_BYTES - 1 - within));
            let mut read: Vec<Value> = Vec::new();
            let mut stream = JsonStream::new(text.as_bytes(), "file").with_mending();
            stream.for_each(|value| read.push(value)).unwrap();
            assert_eq!(read, [json!([-0.0, "\" inf ", 0, 0, 100.0])]);
        }
    }

    #[test]
    fn a_value_without_an_end_is_refused() {
        let endless = b"{\"a\":\n\"".chain(std::io::repeat(b'x'));
        let mistake = JsonStream::new(endless, "file").skip_value().unwrap_err();
        assert_eq!(mistake.line, 2);
        assert!(mistake.message.contains("larger than the limit"));
    }
}
