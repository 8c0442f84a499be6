//! A board's mean power, from its counter of energy.

use crate::Result;
use crate::device::Work;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

const BETWEEN_READINGS: Duration = Duration::from_millis(2);

/// The moment at which the counter was seen to move, which it may do only about ten times a second.
struct Update {
    time: Instant,
    joules: f64,
}

/// Does the work, and returns the watts meanwhile; `None` where `read_joules` gives none.
pub fn during(work: Work, read_joules: impl Fn() -> Option<f64> + Send) -> Result<Option<f64>> {
    let is_done = &AtomicBool::new(false);
    // On another thread, because a reading takes long enough to let the device run dry.
    std::thread::scope(|scope| {
        let meter = scope.spawn(move || watts_until(read_joules, is_done));
        let worked = work();
        is_done.store(true, Ordering::Relaxed);
        worked.map(|()| meter.join().expect("it does not panic"))
    })
}

fn watts_until(read_joules: impl Fn() -> Option<f64>, is_done: &AtomicBool) -> Option<f64> {
    let mut latest = read_joules()?;
    let mut updates = Vec::new();
    while !is_done.load(Ordering::Relaxed) {
        let joules = read_joules()?;
        if joules > latest {
            let time = Instant::now();
            updates.push(Update { time, joules });
            latest = joules;
        }
        std::thread::sleep(BETWEEN_READINGS);
    }
    let [first, .., last] = updates.as_slice() else {
        return None;
    };
    Some((last.joules - first.joules) / (last.time - first.time).as_secs_f64())
}
