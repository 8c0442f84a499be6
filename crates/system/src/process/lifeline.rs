//! Has the kernel kill a job when its warden dies. gemmprof kills what a dead warden leaves, but one blow may take both.
//!
//! Each child inherits the reading end of a pipe that only the warden can write to, and that signals the job's process
//! group when it closes. `PR_SET_PDEATHSIG` would reach only the child itself, and needs a `fork`, which adds a fifth to
//! the cost of a short item.

use std::ffi::c_int;
use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::AsRawFd;

/// Linux's command that chooses the signal of `O_ASYNC`.
const F_SETSIG: c_int = 10;

pub(super) struct Lifeline {
    inherited: PipeReader,
    _held: PipeWriter,
}

impl Lifeline {
    /// For the next child that is started.
    pub fn new() -> io::Result<Self> {
        let (inherited, _held) = io::pipe()?;
        let lifeline = Self { inherited, _held };
        lifeline.set(libc::F_SETFD, 0)?;
        Ok(lifeline)
    }

    /// From now on, dropping it kills the group.
    pub fn tie_to(&self, group: u32) -> io::Result<()> {
        self.set(libc::F_SETOWN, -group.cast_signed())?;
        self.set(F_SETSIG, libc::SIGKILL)?;
        self.set(libc::F_SETFL, libc::O_ASYNC)
    }

    fn set(&self, command: c_int, value: c_int) -> io::Result<()> {
        // SAFETY: the descriptor is open, and each of these commands takes a number.
        match unsafe { libc::fcntl(self.inherited.as_raw_fd(), command, value) } {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(()),
        }
    }
}
