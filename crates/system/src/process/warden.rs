//! The warden's side: runs one job at a time, and leaves nothing of it alive.

use super::child::Child;
use super::job::{End, Job, Outcome, Reply, Request, Response};
use super::output::Output;
use super::usage::Usage;
use model::secrets;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::Signal;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;
use std::time::{Duration, Instant};

pub const WARDEN_ARGUMENT: &str = "--internal-warden";
/// From SIGTERM to SIGKILL.
const GRACE: Duration = Duration::from_secs(2);
/// What a finished child's descendants get to finish writing.
const LINGER: Duration = Duration::from_millis(200);
/// From SIGKILL to giving up. Freeing a GPU's memory can take many seconds.
const PATIENCE: Duration = Duration::from_secs(60);
const TICK: Duration = Duration::from_millis(10);

struct Warden {
    /// `None` once gemmprof is gone.
    requests: Option<File>,
    unread: Vec<u8>,
    child_exits: UnixStream,
    output: Output,
    /// The child that stays alive between questions.
    partner: Option<Child>,
}

/// What ends the supervision of a child.
#[derive(Clone, Copy, PartialEq)]
enum Until {
    Gone,
    AnsweredOrGone,
}

/// Serves the gemmprof process on stdin and stdout until it is gone.
pub fn serve() -> io::Result<()> {
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    // The warden stops when gemmprof tells it to, and not before.
    super::catch_signals();
    let (child_exits, notifier) = UnixStream::pair()?;
    signal_hook::low_level::pipe::register(libc::SIGCHLD, notifier)?;
    let requests = Some(io::stdin().as_fd().try_clone_to_owned()?.into());
    let mut warden = Warden {
        requests,
        unread: Vec::new(),
        child_exits,
        output: Output::default(),
        partner: None,
    };
    warden.output.hide(&secrets::declared());
    let mut on_exit = Vec::new();
    while let Some(request) = warden.next_request() {
        match request {
            Request::Run(job) => respond(&warden.run(&job))?,
            Request::Ask { job, line } => respond(&warden.ask(&job, &line))?,
            Request::HangUp(job) => respond(&warden.hang_up(&job))?,
            Request::OnExit(commands) => on_exit = commands,
            Request::Secrets(table) => {
                warden.output.hide(&table);
                *secrets::declared() = table;
            }
            Request::Stop => {}
        }
    }
    if let Some(partner) = warden.partner.take() {
        partner.tree.signal(Signal::KILL);
        let _ = warden.see_out(partner, &Job::default());
    }
    for argv in on_exit {
        let _ = warden.run(&Job::new(argv, Duration::from_secs(600)));
    }
    Ok(())
}

fn respond(reply: &Reply) -> io::Result<()> {
    let mut line = serde_json::to_vec(reply)?;
    line.push(b'\n');
    // If gemmprof is gone, the next read will say so.
    let _ = io::stdout().write_all(&line);
    Ok(())
}

impl Warden {
    fn receive(&mut self) {
        let mut buffer = [0; 8192];
        match self
            .requests
            .as_mut()
            .map(|requests| requests.read(&mut buffer))
        {
            Some(Ok(length @ 1..)) => self.unread.extend(&buffer[..length]),
            Some(Err(cause)) if cause.kind() == io::ErrorKind::Interrupted => {}
            _ => self.requests = None,
        }
    }

    fn take_request(&mut self) -> Option<Request> {
        let end = self.unread.iter().position(|&byte| byte == b'\n')?;
        let line: Vec<u8> = self.unread.drain(..=end).collect();
        serde_json::from_slice(&line).ok()
    }

    fn next_request(&mut self) -> Option<Request> {
        loop {
            if let Some(request) = self.take_request() {
                return Some(request);
            }
            self.requests.as_ref()?;
            self.receive();
        }
    }

    fn run(&mut self, job: &Job) -> Reply {
        self.output
            .begin(job, &format!("$ {}", job.command_line()))?;
        match Child::spawn(job, Stdio::null()) {
            Ok(child) => self.see_out(child, job),
            Err(cause) => self.not_started(&cause),
        }
    }

    fn ask(&mut self, job: &Job, line: &str) -> Reply {
        let mut child = match self.partner.take() {
            Some(child) => child,
            None => match Child::spawn(job, Stdio::piped()) {
                Ok(child) => child,
                Err(cause) => return self.not_started(&cause),
            },
        };
        self.output.begin(job, &format!("> {line}"))?;
        if let Some(stdin) = &mut child.stdin {
            // A child that cannot be written to has ended, which the supervision finds.
            let _ = stdin.write_all(format!("{line}\n").as_bytes());
        }
        let end = self.supervise(&mut child, job, Until::AnsweredOrGone);
        match (self.output.answer(), end) {
            (None, Some(end)) | (_, Some(end @ (End::TimedOut(_) | End::Unkillable))) => {
                self.ended(child, end)
            }
            (answer, _) => {
                self.partner = Some(child);
                let [_, stderr_tail] = self.output.finish()?.tails;
                Ok(Response::Said {
                    line: answer.unwrap_or_default(),
                    stderr_tail,
                })
            }
        }
    }

    fn hang_up(&mut self, job: &Job) -> Reply {
        self.output.begin(job, "")?;
        let Some(mut child) = self.partner.take() else {
            return self.not_started(&io::ErrorKind::NotConnected.into());
        };
        child.stdin = None;
        self.see_out(child, job)
    }

    fn see_out(&mut self, mut child: Child, job: &Job) -> Reply {
        let end = self.supervise(&mut child, job, Until::Gone);
        self.ended(child, end.unwrap_or(End::Unkillable))
    }

    fn not_started(&mut self, cause: &io::Error) -> Reply {
        self.outcome(
            End::NotStarted(cause.to_string()),
            Duration::ZERO,
            Usage::default(),
        )
    }

    fn ended(&mut self, child: Child, end: End) -> Reply {
        let wall = child.tree.ended_at.unwrap_or_else(Instant::now) - child.started;
        let mut usage = child.tree.usage;
        if let Some(observer) = child.observer {
            observer.finish(&mut usage);
        }
        self.outcome(end, wall, usage)
    }

    fn outcome(&mut self, end: End, wall: Duration, usage: Usage) -> Reply {
        let (kept, closed) = (self.output.finish(), self.output.close());
        let kept = closed.and(kept)?;
        let [stdout_tail, stderr_tail] = kept.tails;
        Ok(Response::Ended(Outcome {
            end,
            wall,
            stdout: kept.stdout,
            overflowed: kept.overflowed,
            seen: kept.seen,
            stdout_tail,
            stderr_tail,
            usage,
        }))
    }

    /// How the child ended, or `None` if it has answered and lives on.
    fn supervise(&mut self, child: &mut Child, job: &Job, until: Until) -> Option<End> {
        let deadline = Instant::now() + job.timeout;
        let mut terminate_at = deadline;
        let mut kill_at: Option<Instant> = None;
        let mut timed_out = false;
        // The commands that clean up after gemmprof start without it; every other child dies with it.
        let mut dies_with_gemmprof = self.requests.is_some();
        while child.tree.reap() {
            let now = Instant::now();
            if let Some(ended_at) = child.tree.ended_at {
                terminate_at = terminate_at.min(ended_at + LINGER);
            }
            // The only request that comes while a job runs is the one to stop it.
            while self.take_request().is_some() {
                terminate_at = now;
                kill_at = kill_at.map(|at| at.min(now));
            }
            if dies_with_gemmprof && self.requests.is_none() {
                (dies_with_gemmprof, kill_at) = (false, Some(now));
            }
            match kill_at {
                Some(at) if now >= at + PATIENCE => return Some(End::Unkillable),
                Some(at) if now >= at => child.tree.signal(Signal::KILL),
                Some(_) => {}
                None if until == Until::AnsweredOrGone && self.output.answer().is_some() => {
                    self.drain(&mut child.pipes);
                    return None;
                }
                None if now >= terminate_at => {
                    timed_out = now >= deadline && child.tree.ended_at.is_none();
                    child.tree.signal(Signal::TERM);
                    kill_at = Some(now + GRACE);
                }
                None => {}
            }
            let mut pause = terminate_at.saturating_duration_since(now);
            if kill_at.is_some() || child.observer.is_some() {
                pause = TICK;
            }
            self.wait(&mut child.pipes, pause);
            if let Some(observer) = &mut child.observer {
                observer.sample();
            }
        }
        self.drain(&mut child.pipes);
        if timed_out {
            return Some(End::TimedOut(job.timeout));
        }
        Some(child.tree.end.clone().unwrap_or(End::Unkillable))
    }

    /// What is left fits the pipes' buffers, unless someone still writes to them.
    fn drain(&mut self, pipes: &mut [Option<File>; 2]) {
        for _ in 0..64 {
            if pipes.iter().all(Option::is_none) || !self.wait(pipes, Duration::ZERO) {
                break;
            }
        }
    }

    /// Waits for output, a request or a child's exit, and takes in what came. False if nothing did.
    fn wait(&mut self, pipes: &mut [Option<File>; 2], pause: Duration) -> bool {
        let [stdout, stderr, requests] =
            [&pipes[0], &pipes[1], &self.requests].map(|file| file.as_ref().map(File::as_fd));
        let sources = [stdout, stderr, requests, Some(self.child_exits.as_fd())];
        let mut watched: Vec<_> = sources
            .iter()
            .flatten()
            .map(|fd| PollFd::new(fd, PollFlags::IN))
            .collect();
        let _ = poll(&mut watched, Timespec::try_from(pause).ok().as_ref());
        let mut events = watched.iter().map(|fd| !fd.revents().is_empty());
        let ready = sources.map(|source| source.is_some() && events.next() == Some(true));
        for (stream, pipe) in pipes.iter_mut().enumerate() {
            if ready[stream]
                && pipe
                    .as_mut()
                    .is_some_and(|pipe| !self.output.read(stream, pipe))
            {
                *pipe = None;
            }
        }
        if ready[2] {
            self.receive();
        }
        if ready[3] {
            let _ = self.child_exits.read(&mut [0; 64]);
        }
        ready.contains(&true)
    }
}
