//! Runs with given times, for the unit tests.

use model::problem::Problem;
use model::record::{Measurement, Process, Row, Run, Status, Subject, Timing};
use std::sync::Arc;

/// A checked result for the GEMM of this M, with one process for each time.
pub(super) fn row(client: &str, m: u64, times_us: &[f64]) -> Row {
    let process = |time_us: &f64| Process::new(&[time_us * 1e3]).unwrap();
    Row {
        dir: Some(format!("data_{m}")),
        measurement: Measurement {
            subject: Subject {
                name: format!("m{m}"),
                client: client.into(),
                problem: Some(Problem::new(m, 64, 64)),
                ..Subject::default()
            },
            status: Status::Ok,
            timing: Timing::new("reported", None),
            processes: times_us.iter().map(process).collect(),
            checked: true,
            ..Measurement::default()
        },
        ..Row::default()
    }
}

/// Three processes that agree to a tenth of a percent.
pub(super) fn steady(client: &str, m: u64, time_us: f64) -> Row {
    row(client, m, &[0.999, 1.0, 1.001].map(|share| share * time_us))
}

pub(super) fn ended(client: &str, m: u64, status: Status) -> Row {
    let mut row = row(client, m, &[]);
    row.measurement.status = status;
    row
}

pub(super) fn run(rows: impl IntoIterator<Item = Row>) -> Run {
    Run {
        rows: Vec::from_iter(rows),
        ..Run::default()
    }
}

/// Small changes to a row.
pub(super) trait Vary {
    fn with(self, field: &str, value: &str) -> Self;
    fn called(self, calls: u64) -> Self;
    fn unchecked(self) -> Self;
    fn off_by(self, error_multiple: f64) -> Self;
    fn disturbed(self) -> Self;
    fn on(self, model: &str) -> Self;
}

impl Vary for Row {
    fn with(mut self, field: &str, value: &str) -> Self {
        let fields = &mut self.measurement.subject.fields;
        fields.insert(field.into(), value.into());
        self
    }

    fn called(mut self, calls: u64) -> Self {
        self.weight.calls = Some(calls);
        self
    }

    fn unchecked(mut self) -> Self {
        self.measurement.checked = false;
        self
    }

    fn off_by(mut self, error_multiple: f64) -> Self {
        self.measurement.error_multiple = Some(error_multiple);
        self
    }

    fn disturbed(mut self) -> Self {
        Arc::make_mut(&mut self.item).telemetry.disturbance = Some("throttled".into());
        self
    }

    fn on(mut self, model: &str) -> Self {
        Arc::make_mut(&mut self.item).device.model = Some(model.into());
        self
    }
}
