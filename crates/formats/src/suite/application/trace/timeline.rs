//! Finds the GEMM operator that each kernel ran for.

use super::event::{Event, Name};
use std::collections::HashMap;

/// A process and a thread, by the bits of their numbers.
type Thread = (u64, u64);

pub(super) struct Operator {
    thread: Thread,
    start: f64,
    end: f64,
    id: Option<u64>,
    /// What it computed, as a position in the reader's list.
    pub shape: usize,
    /// The time of its kernels, if it had any.
    pub device_us: Option<f64>,
    /// One of its kernels has no time, so that of the others is not the call's.
    pub lacks_a_time: bool,
    pub used_tf32: bool,
}

struct Launch {
    correlation: u64,
    thread: Thread,
    time: f64,
    is_graph: bool,
}

struct Kernel {
    operator: Option<u64>,
    correlation: Option<u64>,
    microseconds: f64,
    lacks_time: bool,
    name: Name,
}

/// Events may come in any order, so they are joined only when all are there.
#[derive(Default)]
pub(super) struct Timeline {
    operators: Vec<Operator>,
    launches: Vec<Launch>,
    kernels: Vec<Kernel>,
}

/// The device's time, in microseconds.
#[derive(Default)]
pub(super) struct DeviceTime {
    pub all: f64,
    /// In replays of graphs, which record no operators.
    pub in_graphs: f64,
    /// In other kernels that are named like GEMMs, and ran for no operator that is read.
    pub in_other_gemms: f64,
}

fn thread(event: &Event) -> Thread {
    (event.pid.0.to_bits(), event.tid.0.to_bits())
}

impl Timeline {
    pub fn len(&self) -> usize {
        self.operators.len() + self.launches.len() + self.kernels.len()
    }

    pub fn add_operator(&mut self, event: &Event, shape: usize) {
        self.operators.push(Operator {
            thread: thread(event),
            start: event.ts.0,
            end: event.ts.0 + event.dur.0,
            id: event
                .args
                .and_then(|links| links.operator)
                .filter(|&id| id != 0),
            shape,
            device_us: None,
            lacks_a_time: false,
            used_tf32: false,
        });
    }

    pub fn add_launch(&mut self, event: &Event) {
        if let Some(correlation) = event.args.and_then(|links| links.correlation) {
            self.launches.push(Launch {
                correlation,
                thread: thread(event),
                time: event.ts.0,
                is_graph: event.name.0.launches_graph,
            });
        }
    }

    pub fn add_kernel(&mut self, event: &Event) {
        let links = event.args.unwrap_or_default();
        self.kernels.push(Kernel {
            operator: links.operator,
            correlation: links.correlation,
            microseconds: event.dur.0.max(0.0),
            // Old traces count whole microseconds, so a small helper may really take 0.
            lacks_time: event.dur.0 <= 0.0 && (event.ts.0 <= 0.0 || event.name.0.is_gemm_kernel),
            name: event.name.0,
        });
    }

    /// The operators that no other encloses, in the order of time and with the time of their kernels.
    /// The time of all kernels is added to `time`.
    pub fn join(mut self, time: &mut DeviceTime) -> Vec<Operator> {
        let by_id = self.keep_outermost();
        self.launches
            .sort_unstable_by_key(|launch| launch.correlation);
        for kernel in &self.kernels {
            let launch = kernel.correlation.and_then(|wanted| {
                let found = self
                    .launches
                    .binary_search_by_key(&wanted, |launch| launch.correlation);
                Some(&self.launches[found.ok()?])
            });
            let named = kernel.operator.and_then(|id| by_id.get(&id).copied());
            time.all += kernel.microseconds;
            if let Some(position) = named.or_else(|| enclosing(&self.operators, launch?)) {
                let operator = &mut self.operators[position];
                *operator.device_us.get_or_insert(0.0) += kernel.microseconds;
                operator.lacks_a_time |= kernel.lacks_time;
                operator.used_tf32 |= kernel.name.uses_tf32;
            } else if launch.is_some_and(|launch| launch.is_graph) {
                time.in_graphs += kernel.microseconds;
            } else if kernel.name.is_gemm_kernel {
                time.in_other_gemms += kernel.microseconds;
            }
        }
        self.operators.sort_by(|a, b| a.start.total_cmp(&b.start));
        self.operators
    }

    /// Sorts the operators by thread and time, and drops those within another: on the CPU a scaled or
    /// grouped product calls `mm`. Returns, for the id of each, the position of the one that stands for it.
    fn keep_outermost(&mut self) -> HashMap<u64, usize> {
        self.operators.sort_unstable_by(|a, b| {
            let longer_first = b.end.total_cmp(&a.end);
            a.thread
                .cmp(&b.thread)
                .then(a.start.total_cmp(&b.start))
                .then(longer_first)
        });
        let mut by_id = HashMap::new();
        let mut kept = 0;
        for position in 0..self.operators.len() {
            let operator = &self.operators[position];
            let id = operator.id;
            // Times are rounded, so it is the middle of an operator that must lie within the other.
            let middle = operator.start.midpoint(operator.end);
            let encloses = |outer: &Operator| outer.thread == operator.thread && middle < outer.end;
            if !self.operators[..kept].last().is_some_and(encloses) {
                self.operators.swap(kept, position);
                kept += 1;
            }
            if let Some(id) = id {
                by_id.insert(id, kept - 1);
            }
        }
        self.operators.truncate(kept);
        by_id
    }
}

/// The operator during which a launch was made. `operators` are sorted by thread and time.
fn enclosing(operators: &[Operator], launch: &Launch) -> Option<usize> {
    let started = operators.partition_point(|operator| {
        (operator.thread, operator.start) <= (launch.thread, launch.time)
    });
    let latest = started.checked_sub(1)?;
    let operator = &operators[latest];
    (operator.thread == launch.thread && launch.time < operator.end).then_some(latest)
}
