//! One attempt at one item, in its own directory: build, time, profile, record.

use super::{Event, Events, Task, Work, fault, preview, reading};
use crate::client::{self, Launch, Site};
use crate::error::{Error, Result};
use crate::machine::{self, Device, DeviceLock, Watch};
use crate::metrics::Hardware;
use crate::process::{self, Cleanup, Job, Outcome};
use crate::record::{FORMAT, Failure, Halt, ItemResult, Measurement, Status, Step};
use crate::store::Place;
use crate::{files, text};
use std::path::Path;
use std::time::Instant;

/// Of a successful item's output.
const TAIL_KEPT: usize = 400;
/// A process that uses less has spent it on starting, and so did not compete for the processors.
const LEAST_CPU_SECONDS: f64 = 0.06;
/// How often an item is timed again because its own readings show a disturbance.
const MOST_RETIMINGS: usize = 2;

pub struct Attempt<'a> {
    pub result: ItemResult,
    pub(super) work: &'a Work,
    pub(super) task: &'a Task,
    pub(super) device: &'a Device,
    pub(super) place: Place,
    pub(super) events: Events<'a>,
    pub(super) vendor_report: Option<String>,
    /// What it ends the batch with, once it is recorded.
    fault: Option<Error>,
    has_failed: bool,
    processes: usize,
    cpu_seconds: f64,
    began: Instant,
}

/// A device that is ours alone. The clocks are restored before the lock is released.
pub struct Hold {
    _clocks: Option<Cleanup>,
    _lock: DeviceLock,
}

impl Work {
    pub fn hold(&self, task: &Task, slot: usize, events: Events) -> Result<Hold> {
        let device = &task.devices[slot];
        let waiting = |holder: &str| {
            events(Event::Note(format!(
                "waiting for {} ({}), held by {holder}",
                device.id,
                device.name()
            )))
        };
        let lock = DeviceLock::acquire(device, &task.item.subject.name, waiting)?;
        Ok(Hold {
            _clocks: self
                .options
                .pin_clocks
                .then(|| machine::pin_clocks(device))
                .transpose()?,
            _lock: lock,
        })
    }

    pub(super) fn located_job(&self, task: &Task, launch: Launch) -> Result<Job, Failure> {
        let mut job = self.job(task, launch)?;
        if let Some(program) = client::locate(&job) {
            job.argv[0] = files::word(program);
        }
        Ok(job)
    }
}

/// Runs one unprofiled process and reads it.
pub(super) fn measure(
    task: &Task,
    job: &Job,
    launch: Launch,
    earlier: &[Measurement],
) -> Step<(Vec<Measurement>, Outcome)> {
    let outcome = process::run(job)?;
    task.client.judge(&outcome)?;
    Ok((
        task.client.read(&task.item, launch, &outcome, earlier)?,
        outcome,
    ))
}

impl<'a> Attempt<'a> {
    pub fn begin(
        work: &'a Work,
        task: &'a Task,
        slot: usize,
        place: Place,
        number: u32,
        events: Events<'a>,
    ) -> Self {
        let device = &task.devices[slot];
        let result = ItemResult {
            format: FORMAT,
            key: task.item.key.clone(),
            fingerprint: task.fingerprint.clone().unwrap_or_default(),
            name: task.item.subject.name.clone(),
            attempt: number,
            started: chrono::Utc::now(),
            device: device.clone(),
            ..ItemResult::default()
        };
        let (vendor_report, fault, began) = (None, None, Instant::now());
        Self {
            result,
            work,
            task,
            device,
            place,
            events,
            vendor_report,
            fault,
            has_failed: false,
            processes: 0,
            cpu_seconds: 0.0,
            began,
        }
    }

    /// False once the item as a whole has failed; later steps then do nothing.
    pub(super) fn is_alive(&self) -> bool {
        !self.has_failed
    }

    /// The timing processes that count so far.
    pub(super) fn samples(&self) -> usize {
        self.result
            .measurements
            .iter()
            .map(|measurement| measurement.processes.len())
            .max()
            .unwrap_or(0)
    }

    pub(super) fn announce(&self, step: &str) {
        (self.events)(Event::Started {
            name: &self.result.name,
            step,
        });
    }

    pub(super) fn at_site<T>(&self, act: impl FnOnce(&Site) -> T) -> T {
        act(&Site {
            dir: &self.place.dir,
            device: self.device,
            env: &self.work.env(self.task, Some(self.device)),
            note: &|note| (self.events)(Event::Note(note)),
        })
    }

    pub fn build(&mut self) -> Result<()> {
        self.announce("preparing");
        let launch = Launch {
            output: &self.place.dir,
            check: false,
            one_call: false,
            device: None,
        };
        // An item that the client refuses outright needs no build.
        let built = self
            .work
            .job(self.task, launch)
            .map_err(Halt::from)
            .and_then(|_| self.at_site(|site| self.task.client.build(&self.task.item, site)));
        let step = built.and_then(|found| self.merge(found, None));
        self.settle(step)
    }

    /// One more timing process. The first checks the answer.
    pub fn time(&mut self, round: Option<usize>) -> Result<()> {
        if self.has_failed {
            return Ok(());
        }
        self.announce("timing");
        let step = self.run_client().and_then(|found| self.merge(found, round));
        self.settle(step)
    }

    fn run_client(&mut self) -> Step<Vec<Measurement>> {
        let output = self.place.dir.join(format!("timing_{}", self.processes));
        let check = self.processes == 0 && self.task.item.wants_check();
        let launch = Launch {
            output: &output,
            check,
            one_call: false,
            device: Some(self.device),
        };
        let job = Job {
            log: Some(self.place.dir.join("client.log")),
            ..self.work.located_job(self.task, launch)?
        };
        self.processes += 1;
        self.note_command(&job);
        let (found, outcome) = measure(self.task, &job, launch, &self.result.measurements)?;
        let used = (outcome.usage.user_ns + outcome.usage.system_ns) as f64 / 1e9;
        self.cpu_seconds += if used >= LEAST_CPU_SECONDS { used } else { 0.0 };
        self.result.log_tail = text::tail(&outcome.tail(), TAIL_KEPT);
        Ok(found)
    }

    pub(super) fn note_command(&mut self, job: &Job) {
        if self.result.command.is_empty() {
            self.result.command = job.command_line();
        }
    }

    fn merge(&mut self, mut found: Vec<Measurement>, round: Option<usize>) -> Step<()> {
        found
            .iter_mut()
            .flat_map(|measurement| &mut measurement.processes)
            .for_each(|process| process.round = round);
        let known = &mut self.result.measurements;
        if known.is_empty() {
            *known = found;
        } else if known.len() != found.len() {
            return Err(Failure::new(
                Status::Invalid,
                "its processes ran different sets of problems",
            )
            .into());
        } else {
            for (known, new) in known.iter_mut().zip(found) {
                if new.status > known.status {
                    (known.status, known.error) = (new.status, new.error);
                }
                known.checked |= new.checked;
                known.processes.extend(new.processes);
            }
        }
        Ok(())
    }

    /// Lets `time` run the timing processes of attempts that share a device, and run them all again, a bounded number
    /// of times, if the device was disturbed meanwhile.
    pub fn time_undisturbed<T>(
        attempts: &mut [Self],
        mut time: impl FnMut(&mut [Self]) -> Result<T>,
    ) -> Result<T> {
        loop {
            attempts
                .iter_mut()
                .for_each(|attempt| attempt.cpu_seconds = 0.0);
            let watch = Watch::start(attempts[0].device);
            let timed = time(attempts)?;
            let telemetry = watch.finish(attempts.iter().map(|attempt| attempt.cpu_seconds).sum());
            let may_repeat = attempts.iter().all(|attempt| {
                attempt.is_alive()
                    && !attempt.work.options.no_guard
                    && attempt.result.measured_again.len() < MOST_RETIMINGS
            });
            attempts
                .iter_mut()
                .for_each(|attempt| attempt.result.telemetry = telemetry.clone());
            match telemetry.disturbance.filter(|_| may_repeat) {
                None => return Ok(timed),
                reason => attempts
                    .iter_mut()
                    .for_each(|attempt| attempt.forget_times(reason.clone())),
            }
        }
    }

    /// Throws the times away, and records why.
    pub fn forget_times(&mut self, reason: Option<String>) {
        self.result
            .measurements
            .iter_mut()
            .for_each(|measurement| measurement.processes.clear());
        self.result.measured_again.extend(reason);
    }

    pub(super) fn settle(&mut self, step: Step<()>) -> Result<()> {
        let Err(failure) = Halt::settle(step)? else {
            return Ok(());
        };
        self.fault = self.fault.take().or_else(|| fault::host_fault(&failure));
        self.has_failed = true;
        self.result.log_tail = failure.tail.clone();
        if self.result.measurements.is_empty() {
            self.result.measurements.push(Measurement::failed(
                self.task.item.subject.clone(),
                &failure,
            ));
            return Ok(());
        }
        // What ran once is not unsupported.
        let status = if failure.status == Status::Unsupported {
            Status::Failed
        } else {
            failure.status
        };
        for measurement in self
            .result
            .measurements
            .iter_mut()
            .filter(|measurement| measurement.status < status)
        {
            (measurement.status, measurement.error) = (status, Some(failure.message.clone()));
            if status != Status::Partial {
                measurement.processes.clear();
            }
        }
        Ok(())
    }

    /// Writes the item's files. A fault of the host comes back beside the result.
    pub fn record(mut self) -> Result<(ItemResult, Option<Error>)> {
        let hardware = Hardware::from(self.device);
        for measurement in self
            .result
            .measurements
            .iter_mut()
            .filter(|measurement| measurement.peaks.is_none())
        {
            let peaks = measurement
                .subject
                .problem
                .as_ref()
                .map(|problem| hardware.peaks(Some(&problem.type_a)));
            measurement.peaks = peaks.filter(|peaks| peaks.gflops.is_some());
        }
        self.result.status = self
            .result
            .measurements
            .iter()
            .map(|measurement| measurement.status)
            .max()
            .unwrap_or_default();
        self.result.seconds = self.began.elapsed().as_secs_f64();
        if let Some(script) = self.repeat_script() {
            files::write_new(&self.place.dir.join("repeat.sh"), &script, 0o777)?;
        }
        let analysis = reading::text(
            &self.place.name(),
            &self.result,
            self.vendor_report.as_deref(),
        );
        files::write_new(&self.place.analysis(), &analysis, 0o666)?;
        self.place.finish(&self.result)?;
        (self.events)(Event::Finished {
            dir: &self.place.name(),
            result: &self.result,
        });
        Ok((self.result, self.fault))
    }

    /// Runs the item again without touching what it left.
    fn repeat_script(&self) -> Option<String> {
        let (task, output) = (self.task, self.place.dir.join("repeated"));
        let launch = Launch {
            output: Path::new(&output),
            check: task.item.wants_check(),
            one_call: false,
            device: Some(self.device),
        };
        let line = match task
            .client
            .build_command(&task.item)
            .filter(|_| task.is_tensile())
        {
            Some(build) => text::shell_join(build).replace("'$BUILD'", r#""$(mktemp -d)""#),
            None => preview::shell_line(
                &self
                    .work
                    .located_job(task, launch)
                    .ok()
                    .filter(|job| !job.argv.is_empty())?,
            ),
        };
        Some(format!("#!/bin/sh\n{line}\n"))
    }
}
