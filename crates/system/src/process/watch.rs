//! Looks for patterns in a job's output, however long that is.

use regex::bytes::Regex;

/// Of an endless line only this much is searched at a time.
const MAX_LINE: usize = 64 << 10;

#[derive(Default)]
pub(super) struct Watch {
    patterns: Vec<Regex>,
    /// The unfinished line of stdout, and that of stderr.
    lines: [Vec<u8>; 2],
    /// For each pattern, the first line that matched it.
    seen: Vec<Option<String>>,
}

impl Watch {
    pub fn begin(&mut self, patterns: &[String]) -> Result<(), regex::Error> {
        // Compiling costs more than a short job does, and a suite's jobs share their patterns.
        if !self.patterns.iter().map(Regex::as_str).eq(patterns) {
            let compiled = patterns.iter().map(|pattern| Regex::new(pattern));
            self.patterns = compiled.collect::<Result<_, _>>()?;
        }
        self.lines = Default::default();
        self.seen = vec![None; patterns.len()];
        Ok(())
    }

    pub fn read(&mut self, stream: usize, bytes: &[u8]) {
        if self.patterns.is_empty() {
            return;
        }
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.lines[stream].extend(piece);
            if piece.ends_with(b"\n") || self.lines[stream].len() > MAX_LINE {
                self.search(stream);
            }
        }
    }

    pub fn finish(&mut self) -> Vec<Option<String>> {
        self.search(0);
        self.search(1);
        std::mem::take(&mut self.seen)
    }

    fn search(&mut self, stream: usize) {
        let line = self.lines[stream].trim_ascii_end();
        for (pattern, seen) in self.patterns.iter().zip(&mut self.seen) {
            if seen.is_none() && !line.is_empty() && pattern.is_match(line) {
                *seen = Some(String::from_utf8_lossy(line).into_owned());
            }
        }
        self.lines[stream].clear();
    }
}
