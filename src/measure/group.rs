//! Attempts that hold a device together, and share its lock and its readings.

use super::pool::WorkerPool;
use super::{Attempt, Event, Events, profiling};
use crate::client::{self, CpuTime, Worker};
use crate::plan::{Options, Task};
use model::device::Device;
use model::error::Result;
use model::record::ItemResult;
use store::Place;
use system::machine::{self, DeviceLock, Watch};
use system::process::Cleanup;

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

/// The right to make one attempt at a task.
pub struct Ticket<'a> {
    pub task: &'a Task,
    pub place: Place,
    /// Counts the task's attempts, from 1.
    pub number: u32,
}

/// An attempt that is on disk.
pub struct Recorded {
    /// Where it stood in its group.
    pub index: usize,
    /// The name of its directory.
    pub dir: String,
    pub result: ItemResult,
}

/// Gives the next waiting task, if it can share a worker with the one that it is shown.
pub type More<'m, 'a> = &'m mut dyn FnMut(&Task) -> Result<Option<Ticket<'a>>>;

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

    /// Begins an attempt, and builds what it needs.
    pub fn join(
        &mut self,
        Ticket {
            task,
            place,
            number,
        }: Ticket<'a>,
    ) -> Result<&mut Attempt<'a>> {
        let attempt =
            self.attempts
                .push_mut(Attempt::begin(task, self.slot, place, number, self.events));
        attempt.build()?;
        Ok(attempt)
    }

    /// Times and profiles the attempt that has joined, and as many `more` as fit.
    pub fn measure(&mut self, more: More<'_, 'a>) -> Result<()> {
        let used = CpuTime::default();
        let mut kept = None;
        if self.attempts[0].is_to_be_timed() {
            kept = self.time_undisturbed(&used, |group| group.take_samples(&used, more))?;
        } else if self.attempts[0].is_alive() {
            while self.grow(&WorkerPool::new(&used), more)? {}
        }
        profiling::profile(self.attempts.iter_mut().collect(), kept)
    }

    /// Each sample of the group has a fresh runner, since launches in one process share its clocks and its memory,
    /// and so are not independent. The first sample shows how long the items take, so the group grows during it.
    ///
    /// Returns the last sample's worker if it is to collect the counters. That spares a start, and an autotuned kernel
    /// is then profiled in the form that was timed.
    fn take_samples<'u>(
        &mut self,
        used: &'u CpuTime,
        more: More<'_, 'a>,
    ) -> Result<Option<Worker<'u>>>
    where
        'a: 'u,
    {
        let task = self.attempts[0].task;
        let may_grow = self.attempts.len() == 1;
        let mut pool = WorkerPool::new(used);
        for sample in 0..task.samples {
            let Some(leader) = self.attempts.iter().find(|attempt| attempt.is_alive()) else {
                break;
            };
            let Some(harness) = task.harness() else {
                let mut runner = client::start(&*task.admitted.client, &task.admitted.item, used);
                self.attempts[0].time_up_to(sample + 1, &mut *runner)?;
                continue;
            };
            let ready = pool
                .next_set(&[leader], task.samples - sample)
                .and_then(|mut set| set.pop());
            let mut worker = ready.unwrap_or_else(|| Worker::new(harness, used));
            let mut next = 0;
            while next < self.attempts.len()
                || (sample == 0 && may_grow && self.grow(&pool, more)?)
            {
                self.attempts[next].time_up_to(sample + 1, &mut worker)?;
                next += 1;
            }
            if sample + 1 == task.samples && task.is_counted_by_its_worker() {
                return Ok(Some(worker));
            }
        }
        Ok(None)
    }

    /// False if no other task joined.
    fn grow(&mut self, pool: &WorkerPool, more: More<'_, 'a>) -> Result<bool> {
        let task = self.attempts[0].task;
        let passes = task.samples + usize::from(task.profiling.is_some());
        if !pool.has_room(self.attempts.len(), passes) {
            return Ok(false);
        }
        match more(task)? {
            Some(ticket) => self.join(ticket).map(|_| true),
            None => Ok(false),
        }
    }

    /// Lets `time` take the attempts' samples, and take them all again, a bounded number of times, if the device was
    /// disturbed meanwhile. `time` may leave one worker alive and idle, which is passed on and is no disturbance.
    pub fn time_undisturbed<'u>(
        &mut self,
        used: &CpuTime,
        mut time: impl FnMut(&mut Self) -> Result<Option<Worker<'u>>>,
    ) -> Result<Option<Worker<'u>>> {
        let mut retimings = 0;
        loop {
            let watch = Watch::start(self.device);
            let timed = time(self);
            let left_alive = usize::from(matches!(timed, Ok(Some(_))));
            let telemetry = watch.finish(used.take_seconds(), left_alive);
            for attempt in &mut self.attempts {
                attempt.result.telemetry = telemetry.clone();
            }
            let may_repeat = timed.is_ok()
                && self.is_guarded
                && retimings < MOST_RETIMINGS
                && self.attempts.iter().any(Attempt::is_alive);
            let (Some(reason), true) = (telemetry.disturbance, may_repeat) else {
                return timed;
            };
            retimings += 1;
            for attempt in self
                .attempts
                .iter_mut()
                .filter(|attempt| attempt.is_alive())
            {
                attempt.forget_times();
                attempt.result.measured_again.push(reason.clone());
            }
        }
    }

    /// Profiles the attempts whose indices are `wanted`.
    pub fn profile(&mut self, wanted: impl Fn(usize) -> bool) -> Result<()> {
        let all = self.attempts.iter_mut().enumerate();
        profiling::profile(
            all.filter(|(index, _)| wanted(*index))
                .map(|(_, attempt)| attempt)
                .collect(),
            None,
        )
    }

    /// Writes the files of the attempts that are to be kept, and then lets the device go.
    pub fn record(mut self, keep: impl Fn(&Attempt) -> bool) -> Result<Vec<Recorded>> {
        let mut kept: Vec<_> = self.attempts.drain(..).enumerate().collect();
        kept.retain(|(_, attempt)| keep(attempt));
        (self.events)(Event::Measured(kept.len()));
        kept.into_iter()
            .map(|(index, attempt)| attempt.record(index))
            .collect()
    }
}
