//! A job's output, at a bounded cost in memory and disk.

use super::job::{Capture, Job};
use super::log::{Logs, Sink, keep_end};
use super::watch::Watch;
use model::secrets::{Filter, Table};
use regex::bytes::Regex;
use std::fs::File;
use std::io::{self, Read};

const TAIL: usize = 4 << 10;
const MAX_CAPTURED: usize = 32 << 20;
const MAX_CAPTURED_MATCHES: usize = 4 << 20;
const MAX_CAPTURED_FILE: usize = 1 << 30;
const MAX_LINE: usize = 64 << 10;

#[derive(Default)]
pub(super) struct Output {
    buffer: Vec<u8>,
    /// Kept between jobs, since compiling it costs more than a short job does.
    pattern: Option<Regex>,
    watch: Watch,
    /// For stdout and for stderr.
    filters: [Filter; 2],
    job: Streams,
    logs: Logs,
}

#[derive(Default)]
struct Streams {
    capture: Capture,
    captured: Vec<u8>,
    capture_file: Option<Sink>,
    overflowed: bool,
    line: Vec<u8>,
    tails: [Vec<u8>; 2],
}

pub(super) struct Kept {
    pub stdout: String,
    pub overflowed: bool,
    pub seen: Vec<Option<String>>,
    pub tails: [String; 2],
}

impl Output {
    /// Keeps these secrets, and the inherited ones, out of logs and tails.
    pub fn hide(&mut self, table: &Table) {
        self.filters.fill(Filter::new(table));
    }

    /// `heading` is the first line that the log gets.
    pub fn begin(&mut self, job: &Job, heading: &str) -> Result<(), String> {
        self.buffer.resize(64 << 10, 0);
        self.watch
            .begin(&job.watch)
            .map_err(|cause| cause.to_string())?;
        self.job = Streams {
            capture: job.capture.clone(),
            ..Streams::default()
        };
        self.logs.turn_to(job.log.as_deref())?;
        self.logs.write(format!("{heading}\n").as_bytes());
        match &job.capture {
            Capture::Matches(pattern)
                if self
                    .pattern
                    .as_ref()
                    .is_none_or(|known| known.as_str() != pattern) =>
            {
                self.pattern = Some(Regex::new(pattern).map_err(|cause| cause.to_string())?);
            }
            Capture::File(path) => self.job.capture_file = Some(Sink::open(path)),
            _ => {}
        }
        Ok(())
    }

    /// Takes what a pipe has; stream 0 is stdout. False at its end.
    pub fn read(&mut self, stream: usize, pipe: &mut File) -> bool {
        let length = match pipe.read(&mut self.buffer) {
            Ok(length @ 1..) => length,
            other => return other.is_err_and(|cause| cause.kind() == io::ErrorKind::Interrupted),
        };
        let bytes = &self.buffer[..length];
        // What is captured is read for numbers and paths, which must stay as they are.
        if stream == 0 {
            self.job.capture(bytes, self.pattern.as_ref());
        }
        let shown = self.filters[stream].pass(bytes);
        self.watch.read(stream, &shown);
        self.job.show(stream, &shown, &mut self.logs);
        true
    }

    /// The last whole line of the captured stdout, if it is JSON. A library may print other lines as it is loaded.
    pub fn answer(&self) -> Option<String> {
        let whole = self.job.captured.strip_suffix(b"\n")?;
        let last = whole.rsplit(|&byte| byte == b'\n').next()?;
        last.starts_with(b"{")
            .then(|| String::from_utf8_lossy(last).into_owned())
    }

    /// Ends a request. The child may live on, and be asked again.
    pub fn finish(&mut self) -> Result<Kept, String> {
        let mut job = std::mem::take(&mut self.job);
        job.match_line(self.pattern.as_ref());
        for (stream, filter) in self.filters.iter_mut().enumerate() {
            let rest = filter.finish();
            self.watch.read(stream, &rest);
            job.show(stream, &rest, &mut self.logs);
        }
        self.logs.check()?;
        job.capture_file.iter().try_for_each(Sink::check)?;
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        Ok(Kept {
            stdout: text(job.captured),
            overflowed: job.overflowed,
            seen: self.watch.finish(),
            tails: job.tails.map(text),
        })
    }

    /// Completes the log of a child that has ended.
    pub fn close(&mut self) -> Result<(), String> {
        std::mem::take(&mut self.logs).close()
    }
}

impl Streams {
    /// Keeps output for people to read.
    fn show(&mut self, stream: usize, bytes: &[u8], logs: &mut Logs) {
        keep_end(&mut self.tails[stream], bytes, TAIL);
        if stream != 0 || self.capture_file.is_none() {
            logs.write(bytes);
        }
    }

    fn capture(&mut self, bytes: &[u8], pattern: Option<&Regex>) {
        match (&self.capture, &mut self.capture_file) {
            (Capture::Nothing, _) => {}
            (Capture::Matches(_), _) => self.match_lines(bytes, pattern),
            (_, Some(file)) if file.written < MAX_CAPTURED_FILE => file.write(bytes),
            (Capture::All, _) if self.captured.len() < MAX_CAPTURED => self.captured.extend(bytes),
            _ => self.overflowed = true,
        }
    }

    fn match_lines(&mut self, bytes: &[u8], pattern: Option<&Regex>) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            // Of an endless line only the end is searched.
            keep_end(&mut self.line, piece, MAX_LINE);
            if piece.ends_with(b"\n") {
                self.match_line(pattern);
            }
        }
    }

    fn match_line(&mut self, pattern: Option<&Regex>) {
        let line = self.line.trim_ascii_end();
        if let Some(pattern) =
            pattern.filter(|pattern| !line.is_empty() && !self.overflowed && pattern.is_match(line))
        {
            for groups in pattern.captures_iter(line) {
                self.captured
                    .extend(groups.get(1).unwrap_or(groups.get_match()).as_bytes());
                self.captured.push(b'\n');
            }
            self.overflowed = self.captured.len() >= MAX_CAPTURED_MATCHES;
        }
        self.line.clear();
    }
}
