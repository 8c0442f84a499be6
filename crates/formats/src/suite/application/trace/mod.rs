//! A trace of PyTorch's profiler: its GEMMs, how often each ran, and how long it took on the device.

mod arguments;
mod documents;
mod event;
mod operator;
mod timeline;

use super::tally::{Tally, plain_item};
use super::{Application, Unread, compute_in_tf32};
use crate::suite::MAX_ITEMS;
use crate::suite::item::Item;
use arguments::Arguments;
use documents::Part;
use event::{Category, Event};
use indexmap::IndexMap;
use model::error::Mistake;
use model::problem::{DataType, Problem};
use model::text;
use serde::Deserialize;
use std::io::Read;
use timeline::{DeviceTime, Operator, Timeline};

/// GEMM operators, kernels and launches together. Each is held in about 50 bytes.
const MAX_KEPT_EVENTS: usize = 40_000_000;
const NO_SHAPES: &str = "no recorded shapes";

/// `start` is the first part of a file.
pub(in crate::suite) fn is_trace(start: &str) -> bool {
    match start.trim_start().as_bytes().first() {
        Some(b'{') => start.contains("\"traceEvents\"") || start.contains("\"deviceProperties\""),
        Some(b'[') => {
            start.contains("\"ph\"") && start.trim_start()[1..].trim_start().starts_with('{')
        }
        _ => false,
    }
}

#[derive(Default)]
struct Reader {
    /// Each different problem, or reason for there being none, under a text that identifies it.
    shapes: IndexMap<String, Result<Problem, Unread>>,
    /// Of the trace that is being read. Each numbers its own operators and launches.
    timeline: Timeline,
    /// How many traces have ended. The next two fields hold what was in them.
    traces: usize,
    operators: Vec<Operator>,
    device: DeviceTime,
    lacks_strides: bool,
}

/// All the calls of one problem.
#[derive(Default)]
struct Calls {
    count: u64,
    /// Those whose kernels the trace has; a call that was captured into a graph has none.
    timed: u64,
    /// Those whose kernels the profiler lost the time of.
    without_time: usize,
    microseconds: f64,
}

pub(in crate::suite) fn read(file: impl Read, client: &str) -> Result<Application, Mistake> {
    let mut reader = Reader::default();
    documents::read(file, |part| match part {
        Part::Event(event, text) => reader.take(&event, text),
        Part::EndOfTrace => {
            reader.end_trace();
            Ok(())
        }
    })?;
    let device = &reader.device;

    let mut tally = Tally::default();
    let (mut read_us, mut without_time) = (0.0, 0);
    for ((shape, used_tf32), calls) in count(&reader.operators) {
        match reader.shapes[shape].clone() {
            Ok(mut problem) => {
                if used_tf32 && problem.type_a == DataType::Float {
                    compute_in_tf32(&mut problem);
                }
                read_us += calls.microseconds;
                without_time += calls.without_time;
                let item = Item {
                    app_time_ns: calls.mean_ns(),
                    ..plain_item(problem, client, Some(calls.count))
                };
                tally.add(item, 1)?;
            }
            Err(why) => tally.unread(why, calls.count, 1)?,
        }
    }
    tally.note(describe(device, read_us));
    if reader.traces > 1 {
        tally.note(format!(
            "it holds {} traces, whose calls are added up",
            reader.traces
        ));
    }
    if without_time > 0 {
        let calls = text::count(without_time, "call");
        tally.note(format!(
            "the kernels of {calls} have no time, so the mean is that of the other calls"
        ));
    }
    if reader.lacks_strides {
        tally.note("it records no strides, so no operand is taken as transposed; PyTorch 2.4 and later record them");
    }
    tally.finish(if reader.shapes.contains_key(NO_SHAPES) {
        "record it again with torch.profiler.profile(record_shapes=True)"
    } else if device.in_graphs > 0.0 {
        "replays of CUDA graphs have no shapes, so record a step without graphs (in vLLM, enforce_eager=True), with record_shapes=True"
    } else {
        "record the CPU's activity too, with record_shapes=True, around code that calls mm, bmm or a linear layer"
    })
}

impl Reader {
    fn take(&mut self, event: &Event, text: &[u8]) -> Result<(), String> {
        match (event.cat.0, event.name.0.operator) {
            (Category::Operator, Some(kind)) => {
                let shape = self.shape(kind, text)?;
                self.timeline.add_operator(event, shape);
            }
            (Category::Runtime, _) => self.timeline.add_launch(event),
            (Category::Device, _) => self.timeline.add_kernel(event),
            _ => {}
        }
        let kept = self.operators.len() + self.timeline.len();
        if self.shapes.len() > MAX_ITEMS || kept > MAX_KEPT_EVENTS {
            return Err(format!(
                "more than the limit of {MAX_ITEMS} different GEMMs or {MAX_KEPT_EVENTS} kernels and launches; record fewer steps"
            ));
        }
        Ok(())
    }

    fn end_trace(&mut self) {
        let operators = std::mem::take(&mut self.timeline).join(&mut self.device);
        self.operators.extend(operators);
        self.traces += 1;
    }

    /// The position in `shapes` of what this operator computed.
    fn shape(&mut self, kind: operator::Kind, text: &[u8]) -> Result<usize, String> {
        #[derive(Deserialize)]
        struct WithArguments {
            args: Option<Arguments>,
        }
        let event: WithArguments = serde_json::from_slice(text).map_err(|cause| {
            format!("the arguments of the operator that ends here cannot be read: {cause}")
        })?;
        let problem = match event.args.filter(Arguments::are_recorded) {
            Some(arguments) => {
                self.lacks_strides |= !arguments.have_strides();
                kind.problem(&arguments)
            }
            None => Err(Unread::LeftOut(NO_SHAPES.into())),
        };
        let identity = match &problem {
            Ok(problem) => problem.identity(),
            Err(Unread::LeftOut(why) | Unread::Damaged(why)) => why.clone(),
        };
        Ok(self.shapes.insert_full(identity, problem).0)
    }
}

impl Calls {
    /// To the nanosecond, which is as finely as a trace is written.
    fn mean_ns(&self) -> Option<f64> {
        let mean = (self.microseconds * 1e3 / self.timed as f64).round();
        (mean.is_finite() && mean > 0.0).then_some(mean)
    }
}

/// By shape, and by whether the kernels used TF32, which the arguments do not show.
fn count(operators: &[Operator]) -> IndexMap<(usize, bool), Calls> {
    let mut counted: IndexMap<_, Calls> = IndexMap::new();
    for operator in operators {
        let calls = counted
            .entry((operator.shape, operator.used_tf32))
            .or_default();
        calls.count += 1;
        match operator.device_us {
            Some(microseconds) if microseconds > 0.0 && !operator.lacks_a_time => {
                calls.timed += 1;
                calls.microseconds += microseconds;
            }
            Some(_) => calls.without_time += 1,
            None => {}
        }
    }
    counted
}

fn describe(device: &DeviceTime, read_us: f64) -> String {
    if device.all == 0.0 {
        return "it has no GPU kernels, so the application's own times are not known".into();
    }
    let share = |microseconds: f64| {
        let percent = 100.0 * microseconds / device.all;
        format!("{} ({percent:.0}%)", text::duration(microseconds * 1e3))
    };
    let mut parts = vec![format!(
        "of {} of device time, {} was in these GEMMs and {} was not",
        text::duration(device.all * 1e3),
        share(read_us),
        share((device.all - read_us).max(0.0))
    )];
    if device.in_graphs > 0.0 {
        parts.push(format!(
            "{} was in graph replays, which have no shapes",
            share(device.in_graphs)
        ));
    }
    if device.in_other_gemms > 0.0 {
        let time = share(device.in_other_gemms);
        parts.push(format!(
            "{time} was in kernels that are named like GEMMs but ran for no operator that is read"
        ));
    }
    parts.join("; ")
}
