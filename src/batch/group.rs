//! Attempts that hold a device together, and share its lock and its readings.

use super::{Attempt, Event, Events, Options, Task};
use crate::client::CpuTime;
use crate::error::{Error, Result};
use crate::machine::{self, Device, DeviceLock, Watch};
use crate::process::Cleanup;
use crate::record::ItemResult;
use crate::store::Place;

/// How often a group is timed again because its own readings show a disturbance.
const MOST_RETIMINGS: usize = 2;

pub struct Group<'a> {
    pub attempts: Vec<Attempt<'a>>,
    slot: usize,
    device: &'a Device,
    is_guarded: bool,
    events: Events<'a>,
    // Fields drop in order, so the clocks are restored before the lock is released.
    _clocks: Option<Cleanup>,
    _lock: DeviceLock,
}

/// An attempt that is on disk.
pub struct Recorded {
    /// The name of its directory.
    pub dir: String,
    pub result: ItemResult,
    /// A fault of the host that it met, which ends the batch.
    pub fault: Option<Error>,
}

impl<'a> Group<'a> {
    /// Waits until the device of `first` in this slot is ours alone.
    pub fn hold(
        first: &'a Task,
        slot: usize,
        options: &Options,
        events: Events<'a>,
    ) -> Result<Self> {
        let device = &first.devices[slot];
        let waiting = |holder: &str| events(Event::Waiting { device, holder });
        let lock = DeviceLock::acquire(device, &first.subject().name, waiting)?;
        let clocks = if options.pin_clocks {
            Some(machine::pin_clocks(device)?)
        } else {
            None
        };
        Ok(Self {
            attempts: Vec::new(),
            slot,
            device,
            is_guarded: !options.no_guard,
            events,
            _clocks: clocks,
            _lock: lock,
        })
    }

    /// Begins attempt `number` at a task, and builds what it needs.
    pub fn join(&mut self, task: &'a Task, place: Place, number: u32) -> Result<()> {
        let mut attempt = Attempt::begin(task, self.slot, place, number, self.events);
        attempt.build()?;
        self.attempts.push(attempt);
        Ok(())
    }

    /// Takes the samples that the attempts want. Each sample of the group has a fresh runner, since launches in one
    /// process share its clocks and its memory, and so are not independent.
    pub fn time(&mut self) -> Result<()> {
        if !self.attempts.iter().any(Attempt::is_to_be_timed) {
            return Ok(());
        }
        self.time_undisturbed(|attempts, used| {
            let task = attempts[0].task;
            for sample in 0..task.samples {
                let mut runner = task.topic.client.start(used);
                for attempt in attempts.iter_mut() {
                    // A build that benchmarks has taken the first sample already.
                    if attempt.samples() <= sample {
                        attempt.time(&mut *runner, None)?;
                    }
                }
            }
            Ok(())
        })
    }

    /// Lets `time` take the attempts' samples, and take them all again, a bounded number of times, if the device was
    /// disturbed meanwhile.
    pub fn time_undisturbed<T>(
        &mut self,
        mut time: impl FnMut(&mut [Attempt<'a>], &CpuTime) -> Result<T>,
    ) -> Result<T> {
        let mut retimings = 0;
        loop {
            let (watch, used) = (Watch::start(self.device), CpuTime::default());
            let timed = time(&mut self.attempts, &used)?;
            let telemetry = watch.finish(used.seconds());
            for attempt in &mut self.attempts {
                attempt.result.telemetry = telemetry.clone();
            }
            let may_repeat = self.is_guarded
                && retimings < MOST_RETIMINGS
                && self.attempts.iter().all(Attempt::is_alive);
            match telemetry.disturbance {
                Some(reason) if may_repeat => {
                    retimings += 1;
                    for attempt in &mut self.attempts {
                        attempt.forget_times();
                        attempt.result.measured_again.push(reason.clone());
                    }
                }
                _ => return Ok(timed),
            }
        }
    }

    pub fn profile(&mut self) -> Result<()> {
        self.attempts
            .iter_mut()
            .try_for_each(super::profiling::profile)
    }

    /// Writes every attempt's files, and then lets the device go.
    pub fn record(mut self) -> Result<Vec<Recorded>> {
        self.attempts.drain(..).map(Attempt::record).collect()
    }
}
