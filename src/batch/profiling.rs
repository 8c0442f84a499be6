//! An attempt's profile, and the metrics of each of its problems.

use super::{Attempt, Task, Work};
use crate::client::{Launch, Stretch};
use crate::error::Result;
use crate::machine::Device;
use crate::metrics::{Dispatch, Hardware, Metrics, Reading};
use crate::process::Job;
use crate::profiler::raw::{self, Profile};
use crate::profiler::{self, Choice, Collected, Session, Target, Tool, Yield};
use crate::record::{Failure, Halt, Measurement, Status, Step};
use crate::store::Place;
use std::sync::LazyLock;

static UNFILTERED: LazyLock<Choice> = LazyLock::new(Choice::default);

impl Work {
    /// Launch numbers, multiplexing and traces all need the program's usual launches.
    pub(super) fn wants_one_call(&self, task: &Task) -> bool {
        self.choice.is_default()
            && !self.multiplexed
            && task
                .tool
                .as_ref()
                .is_some_and(|tool| tool.kind.yields == Yield::Dispatches)
    }

    pub(super) fn target<'a>(
        &'a self,
        task: &Task,
        job: Job,
        place: &Place,
        device: &'a Device,
    ) -> Target<'a> {
        Target {
            job,
            dir: place.profile(),
            device,
            preset: task.preset,
            // Tensile's dispatches are tied to sizes by counting, so all are needed.
            choice: if task.is_tensile() {
                &UNFILTERED
            } else {
                &self.choice
            },
            marked: self.is_marked(task),
            log: place.dir.join("profiler.log"),
            timeout: self.options.timeout_for(true, task.is_tensile()),
        }
    }

    fn is_marked(&self, task: &Task) -> bool {
        self.wants_one_call(task)
            && task.client.marks_its_call()
            && task
                .tool
                .as_ref()
                .is_some_and(|tool| tool.profiler.follows_marks())
    }
}

impl Attempt<'_> {
    pub fn profile(&mut self) -> Result<()> {
        let statuses = || {
            self.result
                .measurements
                .iter()
                .map(|measurement| measurement.status)
        };
        let is_timed = !self.result.measurements.is_empty();
        let is_worthwhile =
            self.is_alive() && (!is_timed || statuses().any(|status| status == Status::Ok));
        let Some(tool) = self.task.tool.as_deref().filter(|_| is_worthwhile) else {
            return Ok(());
        };
        self.announce("profiling");
        self.result.profiler = Some(tool.kind.name.into());
        // Without a wrapper the exit status may be the profiler's own, and so accuses the client of nothing.
        let is_wrong =
            |failure: &Failure| failure.status == Status::Incorrect && tool.kind.needs_wrapper;
        let step = self
            .take_profile(tool, is_timed)
            .map_err(|halt| match halt {
                Halt::Item(failure)
                    if !self.result.measurements.is_empty() && !is_wrong(&failure) =>
                {
                    Failure {
                        status: Status::Partial,
                        message: format!("while profiling, {}", failure.message),
                        ..failure
                    }
                    .into()
                }
                other => other,
            });
        self.settle(step)
    }

    fn take_profile(&mut self, tool: &Tool, is_timed: bool) -> Step<()> {
        let (work, task, output) = (self.work, self.task, self.place.dir.join("profiled"));
        let check = !is_timed && task.item.wants_check();
        let launch = Launch {
            output: &output,
            check,
            one_call: work.wants_one_call(task),
            device: Some(self.device),
        };
        let job = work.located_job(task, launch)?;
        self.note_command(&job);
        let session = Session::new(tool, work.target(task, job, &self.place, self.device))?;
        let collected = session.collect(&|outcome| task.client.judge(outcome));
        let step = collected.and_then(|collected| match tool.kind.yields {
            Yield::Dispatches => self.read_dispatches(tool, &session, &collected),
            Yield::Usage => self.read_usage(launch, &collected),
            Yield::Files => {
                let text = format!(
                    "gemmprof reads no metrics from {}; its files are in {}.",
                    tool.kind.name,
                    crate::files::name(&collected.dir)
                );
                self.profiled().iter_mut().for_each(|measurement| {
                    measurement.reading = Some(Reading {
                        bound: None,
                        text: text.clone(),
                    })
                });
                Ok(())
            }
        });
        session.close()?;
        step
    }

    /// The measurements that a profile describes. Under `--no_timing` this is where the one is made.
    fn profiled(&mut self) -> &mut Vec<Measurement> {
        if self.result.measurements.is_empty() {
            self.result.measurements.push(Measurement {
                subject: self.task.item.subject.clone(),
                status: Status::Ok,
                ..Measurement::default()
            });
        }
        &mut self.result.measurements
    }

    fn read_usage(&mut self, launch: Launch, collected: &Collected) -> Step<()> {
        let observed = self.task.client.read(
            &self.task.item,
            launch,
            &collected.outcome,
            &self.result.measurements,
        )?;
        for (measurement, observed) in self.profiled().iter_mut().zip(observed) {
            let metrics = profiler::host_metrics(
                collected,
                measurement.subject.problem.as_ref(),
                observed.time_ns(),
            )?;
            measurement.checked |= observed.checked;
            measurement.profile.absorb(metrics);
        }
        Ok(())
    }

    fn read_dispatches(
        &mut self,
        tool: &Tool,
        session: &Session,
        collected: &Collected,
    ) -> Step<()> {
        self.announce("analysing");
        let unreadable = |error: crate::error::Error| {
            Failure::new(Status::Failed, error.to_string()).with_tail(&collected.outcome)
        };
        let mut profile = raw::read(&collected.dir).map_err(unreadable)?;
        profile.hardware = std::mem::take(&mut profile.hardware).or(Hardware::from(self.device));
        let calls = self.calls(tool, &profile);
        let mut ids = Vec::new();
        for (measurement, call) in self
            .profiled()
            .iter_mut()
            .zip(calls)
            .filter(|(measurement, _)| measurement.status == Status::Ok)
        {
            ids.extend(
                call.iter()
                    .flatten()
                    .flatten()
                    .map(|&position| profile.dispatches[position].id),
            );
            let gap = call
                .and_then(|call| describe(measurement, &profile, &call, &collected.lost_passes));
            if let Err(reason) = gap {
                (measurement.status, measurement.error) = (Status::Partial, Some(reason));
            }
        }
        ids.sort_unstable();
        ids.dedup();
        self.vendor_report = session.report(&ids)?;
        Ok(())
    }

    /// For each measurement: for each kernel of its call, the positions of its dispatches.
    fn calls(&self, tool: &Tool, profile: &Profile) -> Vec<Result<Vec<Vec<usize>>, String>> {
        let (choice, dispatches) = (&self.work.choice, &profile.dispatches);
        if self.work.is_marked(self.task) {
            return vec![Ok((0..dispatches.len())
                .map(|position| vec![position])
                .collect())];
        }
        let accepted = choice.accepted(
            dispatches,
            tool.profiler.filters_launches() && !self.task.is_tensile(),
        );
        let kernels: Vec<&str> = dispatches
            .iter()
            .map(|dispatch| dispatch.kernel.as_str())
            .collect();
        let stretches = self.at_site(|site| {
            self.task
                .client
                .stretches(site, &kernels, &self.result.measurements)
        });
        let call_in = |stretch: Stretch| {
            let range = &stretch[usize::from(!choice.is_default())];
            let [start, end] = [range.start, range.end]
                .map(|bound| accepted.partition_point(|&position| position < bound));
            match choice.call(dispatches, accepted[start..end].to_vec()) {
                call if !call.is_empty() => Ok(call),
                _ => {
                    let names: Vec<_> = profiler::by_kernel(dispatches, range.clone())
                        .into_keys()
                        .take(5)
                        .map(|name| crate::text::clip(name, 60))
                        .collect();
                    let wanted = if choice.is_default() {
                        "GEMM; choose a kernel with --kernel"
                    } else {
                        "dispatch that --kernel and --dispatch accept"
                    };
                    Err(format!(
                        "the profile holds no {wanted}. It has {}",
                        names.join(", ")
                    ))
                }
            }
        };
        let whole = || vec![Ok([0..dispatches.len(), 0..dispatches.len()])];
        stretches
            .unwrap_or_else(whole)
            .into_iter()
            .map(|stretch| stretch.and_then(call_in))
            .collect()
    }
}

/// Fills in a measurement from its call. The error says what the profile lacks.
fn describe(
    measurement: &mut Measurement,
    profile: &Profile,
    call: &[Vec<usize>],
    lost_passes: &[String],
) -> Result<(), String> {
    let mut launches: Vec<Vec<&Dispatch>> = call
        .iter()
        .map(|kernel| kernel.iter().map(|&at| &profile.dispatches[at]).collect())
        .collect();
    launches.sort_by(|a, b| b[0].duration().total_cmp(&a[0].duration()));
    let metrics = Metrics::of_call(
        &launches
            .iter()
            .map(|kernel| Metrics::mean(kernel, &profile.hardware))
            .collect::<Vec<_>>(),
    );
    let problem = measurement.subject.problem.as_ref();
    measurement.reading = Some(Reading::of(&metrics, problem, &profile.hardware));
    measurement.peaks = Some(
        profile
            .hardware
            .peaks(problem.map(|problem| &problem.type_a)),
    )
    .filter(|peaks| !peaks.sources.is_empty());
    measurement.kernels = launches
        .iter()
        .map(|kernel| kernel[0].kernel.clone())
        .collect();
    measurement.profile.absorb(metrics);
    let absent = launches
        .iter()
        .flatten()
        .flat_map(|dispatch| profile.missing_passes(dispatch));
    let missing: std::collections::BTreeSet<&str> = absent
        .chain(lost_passes.iter().map(String::as_str))
        .collect();
    if missing.is_empty() {
        Ok(())
    } else {
        Err(format!(
            "the profile lacks the counters of pass {}",
            Vec::from_iter(missing).join(", ")
        ))
    }
}
