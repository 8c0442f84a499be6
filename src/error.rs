//! The errors that end a command. An item that fails is data (`record::Failure`), not one of these.

use std::{fmt, io, path::Path};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone)]
pub enum Error {
    /// Bad usage or input.
    Input(String),
    /// The machine cannot do the job.
    Machine(String),
    /// Work that everything else depends on failed, such as the build of one side of `ab`.
    Failed(String),
    /// A signal or the end of the time budget cut the work short.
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

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Input(text) | Self::Machine(text) | Self::Failed(text) => f.write_str(text),
            Self::Stopped => f.write_str("stopped before the end"),
        }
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
