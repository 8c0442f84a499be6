//! One attempt at one item, in its own directory: its result as it grows, and its files at the end.

use super::group::Recorded;
use super::{Event, Events, Stage, Task, fault, preview, reading};
use crate::client::{Purpose, Runner, Site};
use crate::error::{Error, Result};
use crate::machine::Device;
use crate::metrics::Hardware;
use crate::process::{Job, secrets};
use crate::record::{FORMAT, Failure, Halt, ItemResult, Measurement, Status, Step};
use crate::store::Place;
use crate::{files, text};
use std::time::Instant;

/// How much of a successful item's output is kept in its result.
const TAIL_KEPT: usize = 400;

pub struct Attempt<'a> {
    pub result: ItemResult,
    pub task: &'a Task,
    pub(super) slot: usize,
    pub(super) place: Place,
    pub(super) vendor_report: Option<String>,
    events: Events<'a>,
    health: Health,
    /// How many samples it has begun, those that were thrown away included.
    begun: usize,
    began: Instant,
}

enum Health {
    Alive,
    /// The item as a whole has failed, and later steps do nothing.
    Failed,
    /// It has failed through the host's fault, which ends the batch once the item is recorded.
    HostFailed(Error),
}

impl<'a> Attempt<'a> {
    pub(super) fn begin(
        task: &'a Task,
        slot: usize,
        place: Place,
        number: u32,
        events: Events<'a>,
    ) -> Self {
        Self {
            result: ItemResult {
                format: FORMAT,
                key: task.topic.item.key.clone(),
                fingerprint: task.fingerprint.clone(),
                name: task.subject().name.clone(),
                attempt: number,
                started: chrono::Utc::now(),
                device: task.devices[slot].clone(),
                ..ItemResult::default()
            },
            task,
            slot,
            place,
            vendor_report: None,
            events,
            health: Health::Alive,
            begun: 0,
            began: Instant::now(),
        }
    }

    pub fn is_alive(&self) -> bool {
        matches!(self.health, Health::Alive)
    }

    pub(super) fn is_to_be_timed(&self) -> bool {
        self.is_alive() && self.task.samples > 0
    }

    pub(super) fn device(&self) -> &'a Device {
        &self.task.devices[self.slot]
    }

    /// The samples that count so far.
    pub(super) fn samples(&self) -> usize {
        let measurements = self.result.measurements.iter();
        let counts = measurements.map(|measurement| measurement.processes.len());
        counts.max().unwrap_or(0)
    }

    pub(super) fn announce(&self, stage: Stage) {
        let name = &self.result.name;
        (self.events)(Event::Started { name, stage });
    }

    pub(super) fn at_site<T>(&self, act: impl FnOnce(&Site) -> T) -> T {
        self.task
            .at_site(&self.place.dir, self.slot, self.events, act)
    }

    /// The client as one command, which writes its results to `output` in the item's directory.
    pub(super) fn job(&self, purpose: Purpose, output: &str) -> Result<Job, Failure> {
        let (topic, output) = (&self.task.topic, self.place.dir.join(output));
        self.at_site(|site| {
            topic
                .client
                .program()
                .job(topic.order(purpose, &output), site)
        })
    }

    pub(super) fn build(&mut self) -> Result<()> {
        self.announce(Stage::Preparing);
        let step = self.run_builder().and_then(|found| self.merge(found, None));
        self.settle(step)
    }

    fn run_builder(&self) -> Step<Vec<Measurement>> {
        let topic = &self.task.topic;
        // An item that the client refuses outright needs no build.
        topic.show(Purpose::Time, &self.place.dir)?;
        match topic.client.builder() {
            Some(builder) => self.at_site(|site| builder.build(&topic.item, site)),
            None => Ok(Vec::new()),
        }
    }

    /// Takes one more sample, in this round of an `ab` run if it is one. The first checks the answer.
    pub fn time(&mut self, runner: &mut dyn Runner, round: Option<usize>) -> Result<()> {
        if !self.is_alive() {
            return Ok(());
        }
        self.announce(Stage::Timing);
        let step = self
            .sample(runner)
            .and_then(|found| self.merge(found, round));
        self.settle(step)
    }

    fn sample(&mut self, runner: &mut dyn Runner) -> Step<Vec<Measurement>> {
        let topic = &self.task.topic;
        let output = format!("timing_{}", self.begun);
        let mut purpose = Purpose::Time;
        if self.begun == 0 {
            purpose = Purpose::first_for(&topic.item);
            self.result.command = self.job(purpose, &output)?.command_line();
        }
        self.begun += 1;
        let output = self.place.dir.join(output);
        let order = topic.order(purpose, &output);
        let sample = self.at_site(|site| runner.measure(order, site, &self.result.measurements))?;
        self.result.log_tail = text::tail(&sample.tail, TAIL_KEPT);
        Ok(sample.measurements)
    }

    fn merge(&mut self, mut found: Vec<Measurement>, round: Option<usize>) -> Step<()> {
        for process in found.iter_mut().flat_map(|new| &mut new.processes) {
            process.round = round;
        }
        let known = &mut self.result.measurements;
        if known.is_empty() {
            *known = found;
            return Ok(());
        }
        if known.len() != found.len() {
            let message = "its processes ran different sets of problems";
            return Err(Failure::new(Status::Invalid, message).into());
        }
        for (known, new) in known.iter_mut().zip(found) {
            if new.status > known.status {
                (known.status, known.error) = (new.status, new.error);
            }
            known.checked |= new.checked;
            known.processes.extend(new.processes);
        }
        Ok(())
    }

    pub fn forget_times(&mut self) {
        for measurement in &mut self.result.measurements {
            measurement.processes.clear();
        }
    }

    /// Takes in the item's own failure, and passes on an error that ends the batch.
    pub(super) fn settle(&mut self, step: Step<()>) -> Result<()> {
        let Err(mut failure) = Halt::settle(step)? else {
            return Ok(());
        };
        // It may quote what the client printed.
        failure.message = secrets::hidden(&failure.message);
        self.health = fault::host_fault(&failure).map_or(Health::Failed, Health::HostFailed);
        self.result.log_tail = failure.tail.clone();
        let measurements = &mut self.result.measurements;
        if measurements.is_empty() {
            measurements.push(Measurement::failed(self.task.subject().clone(), &failure));
            return Ok(());
        }
        let status = match failure.status {
            // What ran once is not unsupported.
            Status::Unsupported => Status::Failed,
            status => status,
        };
        for measurement in measurements.iter_mut().filter(|own| own.status < status) {
            (measurement.status, measurement.error) = (status, Some(failure.message.clone()));
            if status != Status::Partial {
                measurement.processes.clear();
            }
        }
        Ok(())
    }

    /// Writes the item's files, `result.json` last.
    pub(super) fn record(mut self) -> Result<Recorded> {
        let hardware = Hardware::from(self.device());
        for measurement in &mut self.result.measurements {
            if let (None, Some(problem)) = (&measurement.peaks, &measurement.subject.problem) {
                let peaks = hardware.peaks(Some(&problem.type_a));
                measurement.peaks = peaks.gflops.is_some().then_some(peaks);
            }
        }
        let statuses = self.result.measurements.iter().map(|own| own.status);
        self.result.status = statuses.max().unwrap_or_default();
        self.result.seconds = self.began.elapsed().as_secs_f64();
        if let Some(line) = self.repeat_line() {
            let script = format!("#!/bin/sh\n{line}\n");
            files::write_new(&self.place.dir.join("repeat.sh"), &script, 0o777)?;
        }
        let dir = self.place.name();
        let analysis = reading::text(&dir, &self.result, self.vendor_report.as_deref());
        files::write_new(&self.place.analysis(), &analysis, 0o666)?;
        self.place.finish(&self.result)?;
        let result = self.result;
        (self.events)(Event::Finished {
            dir: &dir,
            result: &result,
        });
        let fault = match self.health {
            Health::HostFailed(fault) => Some(fault),
            Health::Alive | Health::Failed => None,
        };
        Ok(Recorded { dir, result, fault })
    }

    /// Runs the item again without touching what it left.
    fn repeat_line(&self) -> Option<String> {
        let topic = &self.task.topic;
        let builder = topic.client.builder();
        if let Some(line) = builder.and_then(|builder| builder.repeat(&topic.item)) {
            return Some(line);
        }
        let job = self.job(Purpose::first_for(&topic.item), "repeated").ok()?;
        // A process that was attached to has no command.
        (!job.argv.is_empty()).then(|| preview::shell_line(&job))
    }
}
