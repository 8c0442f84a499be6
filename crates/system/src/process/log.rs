//! The files that a child's output goes to, at a bounded cost in disk.

use model::error::Error;
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// A log keeps this much of the start of a child's output, and `LOG_END` of its end.
const LOG_START: usize = 1 << 20;
const LOG_END: usize = 256 << 10;
/// What it keeps each time that a child comes back to it after filling it.
const LATER_END: usize = 4 << 10;

/// The logs of one child. A worker writes to that of the item in hand, and may be asked about each many times.
#[derive(Default)]
pub(super) struct Logs {
    open: Option<Log>,
    /// Whether the present request has a log, which is then the open one.
    is_wanted: bool,
    /// How much was meant for each of those that are closed.
    totals: HashMap<PathBuf, usize>,
}

struct Log {
    sink: Sink,
    total: usize,
    /// How much has come since the log was opened and did not fit its start. `end` is the last of that.
    excess: usize,
    end: Vec<u8>,
    end_bytes: usize,
}

/// A file that remembers its first write error, so that the pipes are drained regardless.
pub(super) struct Sink {
    path: PathBuf,
    file: io::Result<File>,
    pub written: usize,
}

impl Logs {
    /// Where the output goes from now on.
    pub fn turn_to(&mut self, path: Option<&Path>) -> Result<(), String> {
        self.is_wanted = path.is_some();
        let is_open = |path: &&Path| self.open.as_ref().is_some_and(|log| log.sink.path == *path);
        let Some(path) = path.filter(|path| !is_open(path)) else {
            return Ok(());
        };
        self.close()?;
        let total = self.totals.get(path).copied().unwrap_or(0);
        self.open = Some(Log {
            sink: Sink::open(path),
            total,
            excess: 0,
            end: Vec::new(),
            end_bytes: if total > LOG_START {
                LATER_END
            } else {
                LOG_END
            },
        });
        Ok(())
    }

    pub fn write(&mut self, bytes: &[u8]) {
        let Some(log) = self.open.as_mut().filter(|_| self.is_wanted) else {
            return;
        };
        let (start, rest) = bytes.split_at(LOG_START.saturating_sub(log.total).min(bytes.len()));
        log.sink.write(start);
        keep_end(&mut log.end, rest, log.end_bytes);
        log.excess += rest.len();
        log.total += bytes.len();
    }

    /// Why the open log could not be written, if so.
    pub fn check(&self) -> Result<(), String> {
        self.open.as_ref().map_or(Ok(()), |log| log.sink.check())
    }

    /// Writes the end of the open log, which is known only now.
    pub fn close(&mut self) -> Result<(), String> {
        let Some(mut log) = self.open.take() else {
            return Ok(());
        };
        let left_out = log.excess - log.end.len();
        if left_out > 0 {
            let note = format!("\n[gemmprof left out {left_out} bytes]\n");
            log.sink.write(note.as_bytes());
        }
        log.sink.write(&log.end);
        self.totals.insert(log.sink.path.clone(), log.total);
        log.sink.check()
    }
}

impl Sink {
    pub fn open(path: &Path) -> Self {
        Self {
            path: path.into(),
            file: File::options().create(true).append(true).open(path),
            written: 0,
        }
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.written += bytes.len();
        if let Ok(Err(cause)) = self.file.as_mut().map(|file| file.write_all(bytes)) {
            self.file = Err(cause);
        }
    }

    pub fn check(&self) -> Result<(), String> {
        let Err(cause) = &self.file else {
            return Ok(());
        };
        let cause = io::Error::new(cause.kind(), cause.to_string());
        Err(Error::cannot_write(&self.path, cause).to_string())
    }
}

/// Appends, and keeps between `least` and twice that many of the last bytes.
pub(super) fn keep_end(kept: &mut Vec<u8>, bytes: &[u8], least: usize) {
    kept.extend(bytes);
    if kept.len() > 2 * least {
        kept.drain(..kept.len() - least);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_log_of_a_child_is_bounded_however_often_it_is_turned_to() {
        let dir = tempfile::tempdir().unwrap();
        let paths = ["a", "b"].map(|name| dir.path().join(name));
        let mut logs = Logs::default();
        for request in 0..40 {
            logs.turn_to(Some(&paths[request / 2 % 2])).unwrap();
            logs.write(&[b'.'; LOG_START]);
            logs.write(format!("end of {request}").as_bytes());
        }
        logs.close().unwrap();
        for (path, last) in paths.iter().zip(["end of 37", "end of 39"]) {
            let text = std::fs::read_to_string(path).unwrap();
            assert!(text.ends_with(last) && text.contains("left out"));
            assert!((LOG_START..LOG_START + 3 * LOG_END).contains(&text.len()));
        }
    }
}
