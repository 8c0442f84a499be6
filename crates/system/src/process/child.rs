//! A child that the warden has started.

use super::job::Job;
use super::lifeline::Lifeline;
use super::tree::Tree;
use super::usage::Observer;
use model::secrets::reveal;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{ChildStdin, Command, Stdio};
use std::time::Instant;

pub(super) struct Child {
    pub tree: Tree,
    /// Open while the child can be talked to.
    pub stdin: Option<ChildStdin>,
    /// Its stdout and its stderr, each until its end.
    pub pipes: [Option<File>; 2],
    pub started: Instant,
    pub observer: Option<Observer>,
    _lifeline: Lifeline,
}

impl Child {
    pub fn spawn(job: &Job, stdin: Stdio) -> io::Result<Self> {
        let Some((program, arguments)) = job.argv.split_first() else {
            return Err(io::Error::other("the command is empty"));
        };
        let mut command = Command::new(program);
        command.args(arguments.iter().map(|word| reveal(word)));
        command.envs(job.env.iter().map(|(name, value)| (name, reveal(value))));
        command.process_group(0);
        command
            .stdin(stdin)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        if let Some(dir) = &job.dir {
            command.current_dir(dir);
        }
        let lifeline = Lifeline::new()?;
        let observer = job.observe.then(Observer::start);
        let started = Instant::now();
        let child = command.spawn()?;
        // A sandbox may lack this last resort, which is no reason to refuse the job.
        let _ = lifeline.tie_to(child.id());
        let tree = Tree::new(child.id());
        let pipes = [
            child.stdout.map(OwnedFd::from),
            child.stderr.map(OwnedFd::from),
        ];
        Ok(Self {
            tree,
            stdin: child.stdin,
            pipes: pipes.map(|pipe| pipe.map(File::from)),
            started,
            observer,
            _lifeline: lifeline,
        })
    }
}
