//! The exit codes.

use super::output;
use model::error::Error;
use model::record::Conclusion;
use report::compare::{Comparison, Match};
use report::page::Tone;
use system::process::{self, Stop};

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
    pub fn of(conclusion: Conclusion) -> Self {
        match conclusion {
            Conclusion::Passed => Self::Success,
            Conclusion::Regressed => Self::Regression,
            Conclusion::NothingCompared => Self::Usage,
            Conclusion::Failed => Self::Failure,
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
        complain(&message);
        exit
    }

    /// Also says why, if nothing could be compared.
    pub fn of_comparison(comparison: &Comparison) -> Self {
        let conclusion = comparison.conclusion();
        if conclusion == Conclusion::NothingCompared {
            complain(&why_nothing_compares(comparison));
        }
        Self::of(conclusion)
    }
}

fn complain(message: &str) {
    output::say(&format!("{} {message}", Tone::Bad.paint("error:")));
}

fn why_nothing_compares(comparison: &Comparison) -> String {
    let strangers = "the two sides have no problem in common";
    match (comparison.pairs.first(), comparison.matching) {
        (Some(pair), _) => {
            let note = pair.judgement.note().unwrap_or_default();
            format!("no pair can be compared: {note}")
        }
        (None, Match::Problem) => strangers.into(),
        (None, Match::Request) => {
            format!("{strangers}; to pair across clients and solutions, add --match problem")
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
