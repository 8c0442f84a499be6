//! The warden's side: runs one job at a time, and leaves nothing of it alive.

use super::job::{End, Job, Outcome, Reply, Request};
use super::output::Output;
use super::tree::Tree;
use super::usage::Observer;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::Signal;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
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
    };
    let mut on_exit = Vec::new();
    while let Some(request) = warden.next_request() {
        match request {
            Request::Run(job) => {
                let mut line = serde_json::to_vec(&warden.run(&job))?;
                line.push(b'\n');
                let _ = io::stdout().write_all(&line);
            }
            Request::OnExit(commands) => on_exit = commands,
            Request::Stop => {}
        }
    }
    for argv in on_exit {
        let _ = warden.run(&Job::new(argv, Duration::from_secs(600)));
    }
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
        self.output.begin(job)?;
        let mut observer = job.observe.then(Observer::start);
        let started = Instant::now();
        let (end, wall, mut usage) = match spawn(job) {
            Ok((mut tree, pipes)) => {
                let end = self.supervise(job, &mut tree, pipes, observer.as_mut());
                (
                    end,
                    tree.ended_at.unwrap_or_else(Instant::now) - started,
                    tree.usage,
                )
            }
            Err(cause) => (
                End::NotStarted(cause.to_string()),
                Duration::ZERO,
                Default::default(),
            ),
        };
        if let Some(observer) = observer {
            observer.finish(&mut usage);
        }
        let kept = self.output.finish()?;
        let [stdout_tail, stderr_tail] = kept.tails;
        Ok(Outcome {
            end,
            wall,
            stdout: kept.stdout,
            overflowed: kept.overflowed,
            stdout_tail,
            stderr_tail,
            usage,
        })
    }

    fn supervise(
        &mut self,
        job: &Job,
        tree: &mut Tree,
        mut pipes: [Option<File>; 2],
        mut observer: Option<&mut Observer>,
    ) -> End {
        let deadline = Instant::now() + job.timeout;
        let mut terminate_at = deadline;
        let mut kill_at = None;
        let mut timed_out = false;
        loop {
            let busy = kill_at.is_some() || observer.is_some();
            let pause = if busy {
                TICK
            } else {
                terminate_at.saturating_duration_since(Instant::now())
            };
            let was_linked = self.requests.is_some();
            self.wait(&mut pipes, pause);
            if !tree.reap() {
                break;
            }
            let now = Instant::now();
            if let Some(ended_at) = tree.ended_at {
                terminate_at = terminate_at.min(ended_at + LINGER);
            }
            while self.take_request().is_some() {
                terminate_at = now;
                kill_at = kill_at.map(|at: Instant| at.min(now));
            }
            if was_linked && self.requests.is_none() {
                kill_at = Some(now);
            }
            match kill_at {
                Some(at) if now >= at + PATIENCE => return End::Unkillable,
                Some(at) if now >= at => tree.signal(Signal::KILL),
                None if now >= terminate_at => {
                    timed_out = now >= deadline && tree.ended_at.is_none();
                    tree.signal(Signal::TERM);
                    kill_at = Some(now + GRACE);
                }
                _ => {}
            }
            if let Some(observer) = observer.as_deref_mut() {
                observer.sample();
            }
        }
        // What is left fits the pipes' buffers, unless a stranger was handed a pipe and still writes.
        for _ in 0..64 {
            if pipes.iter().all(Option::is_none) || !self.wait(&mut pipes, Duration::ZERO) {
                break;
            }
        }
        if timed_out {
            End::TimedOut(job.timeout)
        } else {
            tree.end.take().unwrap_or(End::Unkillable)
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

fn spawn(job: &Job) -> io::Result<(Tree, [Option<File>; 2])> {
    let (program, arguments) = job
        .argv
        .split_first()
        .ok_or_else(|| io::Error::other("the command is empty"))?;
    let mut command = Command::new(program);
    command.args(arguments).envs(&job.env).process_group(0);
    if let Some(dir) = &job.dir {
        command.current_dir(dir);
    }
    let child = command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let tree = Tree::new(child.id());
    let pipes = [
        child.stdout.map(OwnedFd::from),
        child.stderr.map(OwnedFd::from),
    ];
    Ok((tree, pipes.map(|pipe| pipe.map(File::from))))
}
