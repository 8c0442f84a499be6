//! The exit codes.

use super::output;
use crate::compare::{Comparison, Verdict};
use crate::error::Error;
use crate::process::{self, Stop};

#[derive(Debug, Clone, Copy)]
pub enum Exit {
    Success,
    Regression,
    Usage,
    Failure,
    Machine,
    Signal(i32),
}

impl Exit {
    pub fn unless_failed(succeeded: bool) -> Self {
        if succeeded {
            Self::Success
        } else {
            Self::Failure
        }
    }

    /// Prints the error, and returns its code.
    pub fn report(error: &Error) -> Self {
        let (exit, message) = match (error, process::stopped()) {
            (_, Some(Stop::Signal(signal))) => (Self::Signal(signal), "interrupted".into()),
            (Error::Stopped, _) => (Self::Failure, "the time budget ran out".into()),
            (Error::Input(_), _) => (Self::Usage, error.to_string()),
            (Error::Machine(_), _) => (Self::Machine, error.to_string()),
            (Error::Failed(_), _) => (Self::Failure, error.to_string()),
        };
        output::say(&format!("error: {message}"));
        exit
    }

    pub fn of_comparison(comparison: &Comparison) -> Self {
        match () {
            () if comparison.count(Verdict::Broken) > 0 => Self::Failure,
            () if comparison.is_empty() => Self::report(&Error::input(match comparison.pairs.first() {
                Some(pair) => {
                    format!("no pair can be compared: {}", pair.judgement.note.as_deref().unwrap_or_default())
                }
                None if comparison.guideposts.is_some() => "the two sides have no problem in common".into(),
                None => {
                    "the two sides have no problem in common; to pair across clients and solutions, add --match problem"
                        .into()
                }
            })),
            () if comparison.passes() => Self::Success,
            () => Self::Regression,
        }
    }
}

impl From<Exit> for std::process::ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(match exit {
            Exit::Success => 0,
            Exit::Regression => 1,
            Exit::Usage => 2,
            Exit::Failure => 3,
            Exit::Machine => 4,
            Exit::Signal(signal) => 128 + signal as u8,
        })
    }
}
