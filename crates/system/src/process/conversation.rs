//! A child that stays alive, and answers each line on its stdin with a line of JSON on its stdout.

use super::job::{Capture, Job, Outcome, Request, Response};
use super::link::{self, Link};
use model::error::Result;
use std::path::Path;
use std::time::Duration;

/// How long a child may take to exit once its stdin is closed.
const FAREWELL: Duration = Duration::from_secs(10);

/// The child starts with the first question. It has a warden of its own, which kills it when this is dropped.
pub struct Conversation {
    link: Link,
    job: Job,
}

impl Conversation {
    pub fn new(job: Job) -> Result<Self> {
        Ok(Self {
            link: Link::open().map_err(link::lost)?,
            job: Job {
                capture: Capture::All,
                ..job
            },
        })
    }

    /// A child that has not answered within `timeout` is killed. What it prints meanwhile is appended to `log`.
    pub fn ask(&mut self, line: String, timeout: Duration, log: Option<&Path>) -> Result<Response> {
        let job = Job {
            timeout,
            log: log.map(Path::to_owned),
            ..self.job.clone()
        };
        self.link.request(&Request::Ask { job, line })
    }

    /// Closes the child's stdin, and waits for its end.
    pub fn hang_up(mut self) -> Result<Outcome> {
        let job = Job {
            timeout: FAREWELL,
            ..self.job
        };
        self.link
            .request(&Request::HangUp(job))
            .map(Response::into_outcome)
    }
}
