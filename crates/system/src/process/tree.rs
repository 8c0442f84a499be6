//! A child and all its descendants. The warden adopts orphans and runs one job at a time, so
//! everything below it belongs to that job, whatever session or group it has moved to.

use super::job::End;
use super::usage::Usage;
use rustix::process::{Pid, Signal, kill_process};
use std::time::Instant;

pub(super) struct Tree {
    child: i32,
    pub end: Option<End>,
    pub ended_at: Option<Instant>,
    pub usage: Usage,
}

pub(super) struct Process {
    pub pid: i32,
    pub parent: i32,
    pub group: i32,
    pub threads: u64,
    /// In ticks since the machine started.
    pub born: u64,
}

impl Tree {
    pub fn new(child: u32) -> Self {
        Self {
            child: child as i32,
            end: None,
            ended_at: None,
            usage: Usage::default(),
        }
    }

    /// Collects the dead. True while any process is left.
    pub fn reap(&mut self) -> bool {
        loop {
            let mut status = 0;
            // SAFETY: zero is a valid rusage, and both pointers outlive the call.
            let (pid, used) = unsafe {
                let mut used: libc::rusage = std::mem::zeroed();
                (libc::wait4(-1, &mut status, libc::WNOHANG, &mut used), used)
            };
            if pid <= 0 {
                return pid == 0;
            }
            self.usage.add(&used);
            if pid == self.child {
                self.ended_at = Some(Instant::now());
                let exited = libc::WIFEXITED(status);
                self.end = Some(if exited {
                    End::Exited(libc::WEXITSTATUS(status))
                } else {
                    End::Signalled(libc::WTERMSIG(status))
                });
            }
        }
    }

    pub fn signal(&self, signal: Signal) {
        for pid in descendants()
            .iter()
            .filter_map(|process| Pid::from_raw(process.pid))
        {
            let _ = kill_process(pid, signal);
        }
    }
}

pub(super) fn all() -> impl Iterator<Item = Process> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| Process::of(entry.file_name().to_str()?.parse().ok()?))
}

pub(super) fn descendants() -> Vec<Process> {
    let mut others: Vec<_> = all().collect();
    let mut found = Vec::new();
    let mut parents = vec![std::process::id() as i32];
    while let Some(parent) = parents.pop() {
        for child in others.extract_if(.., |process| process.parent == parent) {
            parents.push(child.pid);
            found.push(child);
        }
    }
    found
}

impl Process {
    pub fn of(pid: i32) -> Option<Self> {
        let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // The name, in brackets, may hold anything; the state comes after it.
        let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().collect();
        Some(Self {
            pid,
            parent: fields.get(1)?.parse().ok()?,
            group: fields.get(2)?.parse().ok()?,
            threads: fields.get(17)?.parse().ok()?,
            born: fields.get(19)?.parse().ok()?,
        })
    }
}
