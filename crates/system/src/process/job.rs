//! What a warden is asked, and what it answers.

use super::Usage;
use model::environment::Env;
use model::record::{Failure, Status};
use model::secrets;
use model::text;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use std::time::Duration;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Job {
    pub argv: Vec<String>,
    pub dir: Option<PathBuf>,
    pub env: Env,
    pub timeout: Duration,
    /// Both output streams are appended here, without their middle if they are long.
    pub log: Option<PathBuf>,
    pub capture: Capture,
    /// Regular expressions to look for in each line of both streams.
    pub watch: Vec<String>,
    /// Also count threads and hardware events.
    pub observe: bool,
}

/// How much of stdout comes back in the outcome.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub enum Capture {
    #[default]
    Nothing,
    All,
    /// Each match of this regular expression within a line, or its first group, on a line of its own.
    Matches(String),
    /// All of it goes to this file instead.
    File(PathBuf),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum End {
    Exited(i32),
    Signalled(i32),
    TimedOut(Duration),
    NotStarted(String),
    /// Still there after SIGKILL, as a process inside a hung driver is.
    Unkillable,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Outcome {
    pub end: End,
    pub wall: Duration,
    pub stdout: String,
    /// There was more stdout than could be captured.
    pub overflowed: bool,
    /// For each pattern that the job watches for, the first line that matched it.
    pub seen: Vec<Option<String>>,
    pub stdout_tail: String,
    pub stderr_tail: String,
    pub usage: Usage,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Request {
    Run(Job),
    /// Writes a line to the job's stdin, starting it if this is the first, and waits for its answer. The job's
    /// time limit and log are those of this question.
    Ask {
        job: Job,
        line: String,
    },
    /// Closes the stdin of the job that was asked, and waits for its end.
    HangUp(Job),
    /// What the placeholders in later jobs stand for.
    Secrets(secrets::Table),
    /// Ends the running job; a second one skips the grace period.
    Stop,
    /// Commands to run once the link closes, in place of any given before.
    OnExit(Vec<Vec<String>>),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Response {
    /// The child answered a question.
    Said {
        line: String,
        stderr_tail: String,
    },
    Ended(Outcome),
}

/// The response, or why the child's output could not be stored.
pub(super) type Reply = Result<Response, String>;

impl Response {
    pub(super) fn into_outcome(self) -> Outcome {
        match self {
            Self::Ended(outcome) => outcome,
            Self::Said { .. } => unreachable!("only a question is answered"),
        }
    }
}

impl Job {
    pub fn new(argv: Vec<String>, timeout: Duration) -> Self {
        Self {
            argv,
            timeout,
            ..Self::default()
        }
    }

    /// The job as a line of shell that runs from anywhere.
    pub fn shell_line(&self) -> String {
        let dir = self
            .dir
            .as_ref()
            .map(|dir| text::shell_join([crate::files::word(dir)]));
        let enter = dir.map(|dir| format!("cd {dir} && "));
        enter.unwrap_or_default() + &self.command_line()
    }

    /// The job as a line of shell, without its directory. The line takes any secret from the environment.
    pub fn command_line(&self) -> String {
        let mut words = Vec::new();
        if !self.env.is_empty() {
            words.push("env".to_owned());
        }
        words.extend(
            self.env
                .iter()
                .map(|(name, value)| format!("{name}={value}")),
        );
        words.extend(self.argv.iter().cloned());
        secrets::shell_line_with(&self.env, words)
    }
}

impl Outcome {
    pub fn succeeded(&self) -> bool {
        self.end == End::Exited(0)
    }

    /// Passes only exit status 0. `who` is the program, as the failure will call it.
    pub fn check(&self, who: &str) -> Result<(), Failure> {
        let status = match self.end {
            End::Exited(0) => return Ok(()),
            End::TimedOut(_) => Status::TimedOut,
            _ => Status::Failed,
        };
        Err(Failure::new(status, format!("{who} {}", self.end)).with_tail(self.tail()))
    }

    /// The end of both streams, since tools differ in where they complain.
    pub fn tail(&self) -> String {
        let streams = [
            text::tail(&self.stdout_tail, 1000),
            text::tail(&self.stderr_tail, 1500),
        ];
        streams.join("\n").trim().to_owned()
    }
}

impl std::fmt::Display for End {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exited with status {code}"),
            Self::Signalled(signal) => {
                write!(
                    f,
                    "was killed by signal {signal} ({})",
                    signal_hook::low_level::signal_name(*signal).unwrap_or("unnamed")
                )
            }
            Self::TimedOut(limit) => {
                write!(f, "timed out after {} s", text::number(limit.as_secs_f64()))
            }
            Self::NotStarted(cause) => write!(f, "could not be started: {cause}"),
            Self::Unkillable => f.write_str("survived SIGKILL"),
        }
    }
}
