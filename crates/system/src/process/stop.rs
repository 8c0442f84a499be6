//! The process-wide reasons to stop: a signal, or the end of the time budget.

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

static FIRST_SIGNAL: AtomicI32 = AtomicI32::new(0);
static SIGNALS: AtomicUsize = AtomicUsize::new(0);
static DEADLINE: OnceLock<Instant> = OnceLock::new();

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    Signal(i32),
    Budget,
}

/// From now on SIGINT, SIGTERM and SIGHUP ask for an orderly stop.
pub fn catch_signals() {
    // SAFETY: the handler does nothing. It turns a limit on file sizes from a death into a write error.
    let _ = unsafe { signal_hook::low_level::register(libc::SIGXFSZ, || {}) };
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        if signal == SIGHUP && is_ignored(signal) {
            continue; // Started under nohup.
        }
        let note = move || {
            let _ = FIRST_SIGNAL.compare_exchange(0, signal, SeqCst, SeqCst);
            SIGNALS.fetch_add(1, SeqCst);
        };
        // SAFETY: the handler only touches atomics.
        let _ = unsafe { signal_hook::low_level::register(signal, note) };
    }
}

fn is_ignored(signal: i32) -> bool {
    // SAFETY: with no new action, sigaction only fills in the zeroed struct.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

pub fn set_budget(budget: Duration) {
    let _ = DEADLINE.set(Instant::now() + budget);
}

pub fn time_left() -> Option<Duration> {
    DEADLINE
        .get()
        .map(|deadline| deadline.saturating_duration_since(Instant::now()))
}

pub fn stopped() -> Option<Stop> {
    match FIRST_SIGNAL.load(SeqCst) {
        0 => (time_left() == Some(Duration::ZERO)).then_some(Stop::Budget),
        signal => Some(Stop::Signal(signal)),
    }
}

/// 0 to go on, 1 to stop in good order, 2 to kill at once.
pub(super) fn urgency() -> usize {
    SIGNALS
        .load(SeqCst)
        .max(usize::from(stopped().is_some()))
        .min(2)
}
