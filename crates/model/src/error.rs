//! The errors that end a command. An item that fails is data (`record::Failure`), not one of these.

use std::{fmt, io, path::Path};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// Bad usage or input.
    #[error("{0}")]
    Input(String),
    /// The machine cannot do the job.
    #[error("{0}")]
    Machine(String),
    /// Work that everything else depends on failed, such as the build of one side of `ab`.
    #[error("{0}")]
    Failed(String),
    /// A signal or the end of the time budget cut the work short.
    #[error("stopped before the end")]
    Stopped,
}

impl Error {
    pub fn input(message: impl Into<String>) -> Self {
        Self::Input(message.into())
    }

    pub fn machine(message: impl Into<String>) -> Self {
        Self::Machine(message.into())
    }

    pub fn in_file(path: &Path, message: impl fmt::Display) -> Self {
        Self::Input(format!("{}: {message}", path.display()))
    }

    pub fn cannot_write(path: &Path, cause: io::Error) -> Self {
        let cure = match cause.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                "free some space, then run again with --resume"
            }
            _ => "choose a place that you can write to",
        };
        Self::Machine(format!("cannot write {}: {cause}; {cure}", path.display()))
    }
}

/// A mistake at a line of a file whose name the caller knows.
#[derive(Debug, Clone, PartialEq)]
pub struct Mistake {
    pub line: usize,
    pub message: String,
}

impl Mistake {
    pub fn new(line: usize, message: impl Into<String>) -> Self {
        Self {
            line,
            message: message.into(),
        }
    }

    pub fn in_file(self, path: &Path) -> Error {
        Error::Input(format!(
            "{}:{}: {}",
            path.display(),
            self.line,
            self.message
        ))
    }
}
