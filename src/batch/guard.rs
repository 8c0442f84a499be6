//! The control problem: one item, repeated through a long run, that shows when the device itself has changed.

use super::attempt::measure;
use super::{Events, Task, Work};
use crate::client::Launch;
use crate::error::Result;
use crate::process::Scratch;
use crate::record::{Control, Halt, ItemResult, Status};
use crate::stats::estimate::assumed_noise;
use crate::store::Directory;
use std::time::Instant;

/// Watches one slot of `--devices`.
pub(super) struct Guard<'a> {
    work: &'a Work,
    slot: usize,
    /// The first item that succeeded, and its time.
    control: Option<(&'a Task, f64)>,
    last_check: Instant,
    has_checked: bool,
    /// Tasks and their directories: those that a control has vouched for, and those measured since.
    vouched: Vec<(usize, String)>,
    recent: Vec<(usize, String)>,
}

impl<'a> Guard<'a> {
    pub fn new(work: &'a Work, slot: usize) -> Self {
        Self {
            work,
            slot,
            control: None,
            last_check: Instant::now(),
            has_checked: false,
            vouched: Vec::new(),
            recent: Vec::new(),
        }
    }

    pub fn observe(&mut self, position: usize, dir: String, result: &ItemResult) {
        let task = &self.work.tasks[position];
        let time = result
            .measurements
            .first()
            .and_then(|measurement| measurement.trusted_time_ns());
        let Some(time) =
            time.filter(|_| !self.work.options.no_guard && result.status <= Status::Partial)
        else {
            return;
        };
        match self.control {
            None if !task.is_tensile() && result.telemetry.disturbance.is_none() => {
                (self.control, self.last_check) = (Some((task, time)), Instant::now());
                self.vouched.push((position, dir));
            }
            Some((control, _)) if control.devices[self.slot].id == result.device.id => {
                self.recent.push((position, dir))
            }
            _ => {}
        }
    }

    /// Repeats the control if it is due. Returns the tasks whose times it casts doubt on.
    pub fn check(
        &mut self,
        is_last: bool,
        directory: &Directory,
        events: Events,
    ) -> Result<Vec<usize>> {
        let is_due = self.last_check.elapsed() >= self.work.options.control_interval
            || (is_last && self.has_checked);
        let Some((task, reference)) = self.control.filter(|_| is_due && !self.recent.is_empty())
        else {
            return Ok(Vec::new());
        };
        let has_moved = |ratio: &Option<f64>| {
            ratio.is_none_or(|ratio| ratio.ln().abs() > assumed_noise(reference))
        };
        let hold = self.work.hold(task, self.slot, events)?;
        let mut ratio = self.time(task)?.map(|time| time / reference);
        if has_moved(&ratio) {
            // One odd process is only noise.
            ratio = self.time(task)?.map(|time| time / reference);
        }
        drop(hold);
        let mut doubted = Vec::new();
        match ratio {
            _ if !has_moved(&ratio) => self.vouched.append(&mut self.recent),
            // It was the start that was slow, so the new level is the one to keep.
            Some(faster @ ..1.0) => {
                self.control = Some((task, reference * faster));
                doubted = [
                    std::mem::take(&mut self.vouched),
                    std::mem::take(&mut self.recent),
                ]
                .concat();
            }
            _ => doubted.append(&mut self.recent),
        }
        let (positions, disturbed) = doubted.into_iter().unzip();
        let device = task.devices[self.slot].id.clone();
        let control = Control {
            at: chrono::Utc::now(),
            name: task.item.subject.name.clone(),
            device,
            ratio,
            disturbed,
        };
        directory.add_control(&control)?;
        if !control.disturbed.is_empty() {
            events(super::Event::Note(format!(
                "{}, so {} marked as disturbed",
                control.describe(),
                crate::text::count(control.disturbed.len(), "item")
            )));
        }
        (self.last_check, self.has_checked) = (Instant::now(), true);
        Ok(positions)
    }

    fn time(&self, task: &Task) -> Result<Option<f64>> {
        let scratch = Scratch::new("control")?;
        let output = scratch.path().join("control");
        let launch = Launch {
            output: &output,
            check: false,
            one_call: false,
            device: Some(&task.devices[self.slot]),
        };
        let step = self
            .work
            .located_job(task, launch)
            .map_err(Halt::from)
            .and_then(|job| measure(task, &job, launch, &[]));
        match Halt::settle(step)? {
            Ok((found, _)) => Ok(found
                .first()
                .and_then(|measurement| measurement.trusted_time_ns())),
            Err(failure) => super::host_fault(&failure).map_or(Ok(None), Err),
        }
    }
}
