//! Walks a trace's events in a window of a few megabytes, however large the file is.

use model::error::Mistake;
use serde::de::{DeserializeOwned, IgnoredAny};
use std::io::Read;

const CHUNK_BYTES: usize = 1 << 20;
/// The most that one event, or one other value of the trace, may take.
const MAX_VALUE_BYTES: usize = 64 << 20;

pub(super) struct Stream<R> {
    reader: R,
    window: Vec<u8>,
    position: usize,
    /// The line on which the window starts.
    first_line: usize,
}

impl<R: Read> Stream<R> {
    pub fn new(reader: R) -> Self {
        Self {
            reader,
            window: Vec::new(),
            position: 0,
            first_line: 1,
        }
    }

    /// Hands each event of `traceEvents`, or of a trace that is only a list, to `take` along with its text.
    pub fn events<T: DeserializeOwned>(
        &mut self,
        mut take: impl FnMut(T, &[u8]) -> Result<(), String>,
    ) -> Result<(), Mistake> {
        if self.skip(b'{')? {
            while self.value::<String>()?.0 != "traceEvents" {
                self.expect(b':')?;
                self.value::<IgnoredAny>()?;
                if !self.skip(b',')? {
                    return Err(self.mistake(
                        "it has no `traceEvents`; write it with the profiler's export_chrome_trace",
                    ));
                }
            }
            self.expect(b':')?;
        }
        self.expect(b'[')?;
        while !self.skip(b']')? {
            let (event, length) = self.value()?;
            take(event, &self.window[self.position - length..self.position])
                .map_err(|cause| self.mistake(cause))?;
            self.skip(b',')?;
        }
        Ok(())
    }

    fn mistake(&self, message: impl Into<String>) -> Mistake {
        Mistake::new(
            self.first_line + line_ends(&self.window[..self.position]),
            message,
        )
    }

    /// Drops what has been read, and reads on. It is an error if the file has ended.
    fn refill(&mut self) -> Result<(), Mistake> {
        self.first_line += line_ends(&self.window[..self.position]);
        self.window.drain(..self.position);
        self.position = 0;
        if self.window.len() > MAX_VALUE_BYTES {
            return Err(self.mistake(format!(
                "this event is larger than the limit of {} MiB",
                MAX_VALUE_BYTES >> 20
            )));
        }
        // A value that outgrows the window is parsed anew each time, so the window doubles.
        let wanted = CHUNK_BYTES.max(self.window.len()) as u64;
        let cut = "the trace ends here, before its last event; let the profiler finish writing it, or copy it again";
        match self
            .reader
            .by_ref()
            .take(wanted)
            .read_to_end(&mut self.window)
        {
            Ok(0) => Err(self.mistake(cut)),
            Ok(_) => Ok(()),
            Err(cause) if cause.kind() == std::io::ErrorKind::UnexpectedEof => {
                Err(self.mistake(cut))
            }
            Err(cause) => Err(self.mistake(format!("cannot be read: {cause}"))),
        }
    }

    /// The next byte that is not white space.
    fn peek(&mut self) -> Result<u8, Mistake> {
        loop {
            self.position =
                self.window.len() - self.window[self.position..].trim_ascii_start().len();
            match self.window.get(self.position) {
                Some(&byte) => return Ok(byte),
                None => self.refill()?,
            }
        }
    }

    fn skip(&mut self, byte: u8) -> Result<bool, Mistake> {
        let is_next = self.peek()? == byte;
        self.position += usize::from(is_next);
        Ok(is_next)
    }

    fn expect(&mut self, byte: u8) -> Result<(), Mistake> {
        if self.skip(byte)? {
            return Ok(());
        }
        Err(self.mistake(format!(
            "the trace is not valid JSON: expected `{}`",
            byte as char
        )))
    }

    /// The next value, and the length of its text.
    fn value<T: DeserializeOwned>(&mut self) -> Result<(T, usize), Mistake> {
        self.peek()?;
        loop {
            let rest = &self.window[self.position..];
            let mut values = serde_json::Deserializer::from_slice(rest).into_iter();
            match values.next() {
                // A number that reaches the end of the window may go on beyond it.
                Some(Ok(value)) if values.byte_offset() < rest.len() => {
                    self.position += values.byte_offset();
                    return Ok((value, values.byte_offset()));
                }
                Some(Err(error)) if !error.is_eof() => {
                    let place = self.position + offset_of(&error, rest);
                    self.recover(place, &error)?;
                }
                _ => self.refill()?,
            }
        }
    }

    /// Readies the window for another try after a syntax error at `place`, unless the trace is at fault.
    fn recover(&mut self, place: usize, error: &serde_json::Error) -> Result<(), Mistake> {
        // The parser calls half a number invalid, not unfinished.
        let is_near_end = place + "Infinity".len() >= self.window.len();
        if is_near_end {
            return self.refill();
        }
        let mut mistake = self.mistake(format!("the trace is not valid JSON: {}", cause(error)));
        mistake.line += error.line().saturating_sub(1);
        // The profiler prints a rate that it could not compute as C does, which is not JSON.
        let (before, after) = self.window.split_at(place);
        let start = before.len()
            - before
                .iter()
                .rev()
                .take_while(|byte| byte.is_ascii_alphabetic())
                .count();
        let end = before.len()
            + after
                .iter()
                .take_while(|byte| byte.is_ascii_alphabetic())
                .count();
        let word = &mut self.window[start..end];
        if !["nan", "inf", "infinity"]
            .iter()
            .any(|name| word.eq_ignore_ascii_case(name.as_bytes()))
        {
            return Err(mistake);
        }
        word.fill(b' ');
        word[0] = b'0';
        Ok(())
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

/// Without its place, which is counted from the event's start.
fn cause(error: &serde_json::Error) -> String {
    let text = error.to_string();
    text.split(" at line ")
        .next()
        .unwrap_or_default()
        .to_owned()
}
