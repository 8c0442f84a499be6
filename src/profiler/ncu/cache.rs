//! Making ncu profile a call in the cache state in which it was timed.
//!
//! To replay a kernel, ncu first copies all memory, which pushes the operands out of the cache. Its own flush leaves
//! megabytes to be written back, and also comes between the kernels of one call. Only a fresh run of the program for each
//! pass keeps the state that the program sets.

use crate::profiler::{Cache, Options};
use model::metrics::Depth;

/// How ncu makes its passes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Replay {
    /// It runs the program again for each.
    Program,
    /// It replays each kernel, and flushes the caches each time.
    Flushed,
    Unflushed,
}

impl Replay {
    /// The user's own flags win.
    pub fn choose(cache: Cache, depth: Depth, options: &Options) -> Option<Self> {
        if options.passes_on(&["--cache-control"]) {
            return None;
        }
        let may_rerun = !options.passes_on(&["--replay-mode"]);
        Some(match cache {
            Cache::AsLeft if may_rerun => Self::Program,
            Cache::AsLeft => Self::Unflushed,
            // With many passes the runs would take long, and here the flush is at least near the truth.
            Cache::SelfEmptied if may_rerun && depth == Depth::Usual => Self::Program,
            Cache::SelfEmptied | Cache::Emptied => Self::Flushed,
        })
    }

    pub fn flags(self) -> &'static [&'static str] {
        match self {
            Self::Program => &["--cache-control", "none", "--replay-mode", "application"],
            Self::Flushed => &["--cache-control", "all"],
            Self::Unflushed => &["--cache-control", "none"],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Replay::*;
    use super::*;

    #[test]
    fn a_warm_call_is_never_replayed_by_ncu_unless_the_user_asks() {
        let given = |word: &str| Options {
            profiler_arg: vec![word.into()],
            ..Options::default()
        };
        let cases = [
            (Cache::AsLeft, Depth::Explain, "-f", Some(Program)),
            (Cache::SelfEmptied, Depth::Usual, "-f", Some(Program)),
            (Cache::SelfEmptied, Depth::Explain, "-f", Some(Flushed)),
            (Cache::Emptied, Depth::Usual, "-f", Some(Flushed)),
            (
                Cache::SelfEmptied,
                Depth::Usual,
                "--replay-mode=kernel",
                Some(Flushed),
            ),
            (
                Cache::AsLeft,
                Depth::Usual,
                "--replay-mode=kernel",
                Some(Unflushed),
            ),
            (Cache::AsLeft, Depth::Usual, "--cache-control=all", None),
        ];
        for (cache, depth, word, expected) in cases {
            assert_eq!(
                Replay::choose(cache, depth, &given(word)),
                expected,
                "{word}"
            );
        }
    }
}
