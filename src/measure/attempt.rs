//! One attempt at one item, in its own directory: its result as it grows, and its files at the end.

use super::group::Recorded;
use super::{Event, Events, Stage, fault, reading};
use crate::client::{Purpose, Runner, Sample, Site};
use crate::footprint::Snapshot;
use crate::plan::Task;
use crate::preview;
use model::device::Device;
use model::error::Result;
use model::metrics::Hardware;
use model::record::{FORMAT, Failure, Halt, ItemResult, Measurement, Status, Step};
use model::secrets;
use model::text;
use std::time::Instant;
use store::Place;
use system::files;
use system::process::Job;

/// How much of a successful item's output is kept in its result.
const TAIL_KEPT: usize = 400;

pub struct Attempt<'a> {
    pub result: ItemResult,
    pub task: &'a Task,
    pub(super) slot: usize,
    pub(super) place: Place,
    pub(super) vendor_report: Option<String>,
    events: Events<'a>,
    /// The item as a whole has failed, and later steps do nothing.
    has_failed: bool,
    /// How many samples it has begun, those that were thrown away included.
    begun: usize,
    began: Instant,
    /// Its files, as they were when it began.
    snapshot: Snapshot<'a>,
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
                key: task.admitted.item.key.clone(),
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
            has_failed: false,
            begun: 0,
            began: Instant::now(),
            snapshot: task.makeup.footprint.snapshot(),
        }
    }

    pub fn is_alive(&self) -> bool {
        !self.has_failed
    }

    pub(super) fn is_to_be_timed(&self) -> bool {
        self.is_alive() && self.task.samples > 0
    }

    /// Whether it is to be profiled, and has not been.
    pub(super) fn awaits_profile(&self) -> bool {
        let found = &self.result.measurements;
        let is_worth_explaining =
            found.is_empty() || found.iter().any(|own| own.status == Status::Ok);
        self.task.profiling.is_some()
            && self.result.profiler.is_none()
            && self.is_alive()
            && is_worth_explaining
    }

    /// Whether nothing that its task asks for is left to do.
    pub fn is_finished(&self) -> bool {
        self.has_failed || (self.samples() >= self.task.samples && !self.awaits_profile())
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
        let note = |note: String| (self.events)(Event::Building(&note));
        self.task.at_site(&self.place.dir, self.slot, &note, act)
    }

    /// The client as one command, which writes its results to `output` in the item's directory.
    pub(super) fn job(&self, purpose: Purpose, output: &str) -> Result<Job, Failure> {
        let (admitted, output) = (&self.task.admitted, self.place.dir.join(output));
        self.at_site(|site| {
            admitted
                .client
                .program()
                .job(admitted.order(purpose, &output), site)
        })
    }

    pub(super) fn build(&mut self) -> Result<()> {
        self.announce(Stage::Preparing);
        let step = self.run_builder().and_then(|found| self.merge(found, None));
        self.settle(step)
    }

    fn run_builder(&self) -> Step<Vec<Measurement>> {
        let admitted = &self.task.admitted;
        // An item that the client refuses outright needs no build.
        admitted.show(Purpose::Time, &self.place.dir)?;
        match admitted.client.builder() {
            Some(builder) => self.at_site(|site| builder.build(&admitted.item, site)),
            None => Ok(Vec::new()),
        }
    }

    /// Takes one more sample, in this round of an `ab` run if it is one.
    pub fn time(&mut self, runner: &mut dyn Runner, round: Option<usize>) -> Result<()> {
        if self.has_failed {
            return Ok(());
        }
        let output = self.place.dir.join(self.next_output());
        let sample = self.begin_sample().and_then(|purpose| {
            let order = self.task.admitted.order(purpose, &output);
            self.at_site(|site| runner.measure(order, site, &self.result.measurements))
        });
        self.add_sample(sample, round)
    }

    /// Takes a sample unless it has this many. A build that benchmarks has taken the first already.
    pub(super) fn time_up_to(&mut self, samples: usize, runner: &mut dyn Runner) -> Result<()> {
        if self.samples() < samples {
            self.time(runner, None)?;
        }
        Ok(())
    }

    fn next_output(&self) -> String {
        format!("timing_{}", self.begun)
    }

    /// What the next sample is for. The first checks the answer.
    pub(super) fn begin_sample(&mut self) -> Step<Purpose> {
        self.announce(Stage::Timing);
        let mut purpose = Purpose::Time;
        if self.begun == 0 {
            purpose = Purpose::first_for(&self.task.admitted.item);
            self.result.command = self.job(purpose, &self.next_output())?.command_line();
        }
        self.begun += 1;
        Ok(purpose)
    }

    pub(super) fn add_sample(&mut self, sample: Step<Sample>, round: Option<usize>) -> Result<()> {
        let step = sample.and_then(|sample| {
            self.result.log_tail = text::tail(&sample.tail, TAIL_KEPT);
            self.snapshot.add_loaded(sample.files);
            self.merge(sample.measurements, round)
        });
        self.settle(step)
    }

    fn merge(&mut self, mut found: Vec<Measurement>, round: Option<usize>) -> Step<()> {
        for new in &mut found {
            // A client that took the item has honoured the mode that it asks for.
            new.timing.mode = new.timing.mode.or(self.task.admitted.item.timing);
            for process in &mut new.processes {
                process.round = round;
            }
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

    /// Takes in the item's own failure. An error ends the batch, as a failure that is the host's fault does.
    pub(super) fn settle(&mut self, step: Step<()>) -> Result<()> {
        let Err(mut failure) = Halt::settle(step)? else {
            return Ok(());
        };
        // It may quote what the client printed.
        failure.message = secrets::hidden(&failure.message);
        self.fail(&failure);
        fault::host_fault(&failure).map_or(Ok(()), Err)
    }

    fn fail(&mut self, failure: &Failure) {
        self.has_failed = true;
        self.result.log_tail = failure.tail.clone();
        let measurements = &mut self.result.measurements;
        if measurements.is_empty() {
            measurements.push(Measurement::failed(self.task.subject().clone(), failure));
            return;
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
    }

    /// Writes the item's files, `result.json` last.
    pub(super) fn record(mut self, index: usize) -> Result<Recorded> {
        let hardware = Hardware::from(self.device());
        for measurement in &mut self.result.measurements {
            if let (None, Some(problem)) = (&measurement.peaks, &measurement.subject.problem) {
                let peaks = hardware.peaks(Some(problem.multiplied()));
                measurement.peaks = peaks.gflops.is_some().then_some(peaks);
            }
        }
        self.result.reject_impossible(self.task.reach);
        let statuses = self.result.measurements.iter().map(|own| own.status);
        self.result.status = statuses.max().unwrap_or_default();
        self.result.files = self.snapshot.files();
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
        Ok(Recorded { index, dir, result })
    }

    /// Runs the item again without touching what it left.
    fn repeat_line(&self) -> Option<String> {
        let admitted = &self.task.admitted;
        let builder = admitted.client.builder();
        if let Some(line) = builder.and_then(|builder| builder.repeat(&admitted.item)) {
            return Some(line);
        }
        let job = self
            .job(Purpose::first_for(&admitted.item), "repeated")
            .ok()?;
        // A process that was attached to has no command.
        (!job.argv.is_empty()).then(|| preview::shell_line(&job))
    }
}
