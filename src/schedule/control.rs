//! The control problem: one item, repeated between the groups of a long run, that shows when the device itself has
//! changed.

use crate::client::{self, CpuTime, Purpose};
use crate::measure::Recorded;
use crate::measure::{Event, Events, Group};
use crate::plan::{Task, Work};
use model::error::Result;
use model::record::{Control, Halt, Measurement, Status};
use model::stats::estimate::assumed_noise;
use std::time::Instant;
use store::Directory;
use system::process::Scratch;

/// Watches one slot of `--devices`.
pub(super) struct Guard<'a> {
    work: &'a Work,
    slot: usize,
    events: Events<'a>,
    reference: Option<Reference<'a>>,
    last_check: Instant,
    has_checked: bool,
    /// The items that a control has vouched for.
    vouched: Vec<Measured>,
    /// The items measured since the last control.
    recent: Vec<Measured>,
}

/// The first item that succeeded, and the time that it should keep.
#[derive(Clone, Copy)]
struct Reference<'a> {
    task: &'a Task,
    time_ns: f64,
}

struct Measured {
    position: usize,
    dir: String,
}

impl<'a> Guard<'a> {
    pub fn new(work: &'a Work, slot: usize, events: Events<'a>) -> Self {
        Self {
            work,
            slot,
            events,
            reference: None,
            last_check: Instant::now(),
            has_checked: false,
            vouched: Vec::new(),
            recent: Vec::new(),
        }
    }

    /// Takes note of the result of the task at `position`.
    pub fn observe(&mut self, position: usize, Recorded { dir, result, .. }: Recorded) {
        if self.work.options.no_guard || result.status > Status::Partial {
            return;
        }
        let Some(time_ns) = first_time(&result.measurements) else {
            return;
        };
        let task = &self.work.tasks[position];
        match self.reference {
            None if !task.admitted.abilities.sweeps && result.telemetry.disturbance.is_none() => {
                self.reference = Some(Reference { task, time_ns });
                self.last_check = Instant::now();
                self.vouched.push(Measured { position, dir });
            }
            Some(reference) if reference.task.devices[self.slot].id == result.device.id => {
                self.recent.push(Measured { position, dir });
            }
            _ => {}
        }
    }

    /// Repeats the control if it is due. Returns the positions of the tasks whose times it casts doubt on.
    pub fn check(&mut self, is_last: bool, directory: &Directory) -> Result<Vec<usize>> {
        let is_due = self.last_check.elapsed() >= self.work.options.control_interval
            || (is_last && self.has_checked);
        let Some(reference) = self.reference else {
            return Ok(Vec::new());
        };
        if !is_due || self.recent.is_empty() {
            return Ok(Vec::new());
        }
        let ratio = self.ratio(reference)?;
        let doubted = self.doubted(reference, ratio);
        let control = Control {
            at: chrono::Utc::now(),
            name: reference.task.subject().name.clone(),
            device: reference.task.devices[self.slot].id.clone(),
            ratio,
            disturbed: doubted.iter().map(|item| item.dir.clone()).collect(),
        };
        directory.add_control(&control)?;
        if !doubted.is_empty() {
            (self.events)(Event::ControlMoved(&control));
        }
        (self.last_check, self.has_checked) = (Instant::now(), true);
        Ok(doubted.iter().map(|item| item.position).collect())
    }

    /// The control's time now over its time at first; absent if it no longer runs.
    fn ratio(&self, reference: Reference) -> Result<Option<f64>> {
        let _hold = Group::hold(reference.task, self.slot, &self.work.options, self.events)?;
        let mut ratio = None;
        // One odd time is only noise, so it gets a second try. A crash is no noise.
        for _ in 0..2 {
            ratio = self
                .time(reference.task)?
                .map(|time| time / reference.time_ns);
            if ratio.is_none() || reference.holds_at(ratio) {
                break;
            }
        }
        Ok(ratio)
    }

    fn doubted(&mut self, reference: Reference<'a>, ratio: Option<f64>) -> Vec<Measured> {
        let mut doubted = Vec::new();
        match ratio {
            _ if reference.holds_at(ratio) => self.vouched.append(&mut self.recent),
            // It was the start that was slow, so the new level is the one to keep.
            Some(faster @ ..1.0) => {
                let time_ns = reference.time_ns * faster;
                self.reference = Some(Reference {
                    time_ns,
                    ..reference
                });
                doubted.append(&mut self.vouched);
                doubted.append(&mut self.recent);
            }
            _ => doubted.append(&mut self.recent),
        }
        doubted
    }

    fn time(&self, task: &Task) -> Result<Option<f64>> {
        let scratch = Scratch::new("control")?;
        let output = scratch.path().join("control");
        let order = task.admitted.order(Purpose::Time, &output);
        let used = CpuTime::default();
        let mut runner = client::start(&*task.admitted.client, &task.admitted.item, &used);
        let step = task.at_site(scratch.path(), self.slot, &drop, |site| {
            runner.measure(order, site, &[])
        });
        match Halt::settle(step)? {
            Ok(sample) => Ok(first_time(&sample.measurements)),
            Err(failure) => crate::measure::host_fault(&failure).map_or(Ok(None), Err),
        }
    }
}

impl Reference<'_> {
    fn holds_at(self, ratio: Option<f64>) -> bool {
        ratio.is_some_and(|ratio| ratio.ln().abs() <= assumed_noise(self.time_ns))
    }
}

fn first_time(measurements: &[Measurement]) -> Option<f64> {
    measurements.first()?.trusted_time_ns()
}
