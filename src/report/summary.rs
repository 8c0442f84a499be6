//! A run for programs: `summary.json`, `summary.csv` and `junit.xml`.

use super::junit::{self, Check, Outcome};
use super::{Report, guidepost, run, sheet};
use crate::compare::Guideposts;
use crate::machine::Provenance;
use crate::metrics::{Bound, Metrics, vocabulary};
use crate::problem::{Fields, Problem};
use crate::record::{FORMAT, Row, Run, Status, Time, Timing};
use serde::Serialize;
use std::collections::BTreeMap;

#[derive(Serialize)]
struct Summary<'a> {
    format: u32,
    suite: &'a str,
    time: Option<Time>,
    succeeded: bool,
    counts: BTreeMap<Status, usize>,
    provenance: &'a Provenance,
    damage: &'a [String],
    items: Vec<Item<'a>>,
    guideposts: serde_json::Value,
}

#[derive(Serialize)]
struct Item<'a> {
    dir: Option<&'a str>,
    name: &'a str,
    status: Status,
    client: &'a str,
    problem: Option<&'a Problem>,
    fields: &'a Fields,
    time_ns: Option<f64>,
    tflops: Option<f64>,
    roofline_share: Option<f64>,
    process_medians_ns: Vec<f64>,
    timing: &'a Timing,
    checked: bool,
    device: Option<&'a str>,
    profiler: Option<&'a str>,
    kernels: &'a [String],
    #[serde(flatten)]
    profile: &'a Metrics,
    bound: Option<Bound>,
    reading: Option<&'a str>,
    attempts: u32,
    disturbed: bool,
    disturbance: Option<&'a str>,
    error: Option<&'a str>,
    error_tail: Option<&'a str>,
}

impl<'a> From<&'a Row> for Item<'a> {
    fn from(row: &'a Row) -> Self {
        let found = &row.measurement;
        Self {
            dir: row.dir.as_deref(),
            name: row.name(),
            status: found.status,
            client: &found.subject.client,
            problem: found.subject.problem.as_ref(),
            fields: &found.subject.fields,
            time_ns: found.time_ns(),
            tflops: found.tflops(),
            roofline_share: found.roofline_share(),
            process_medians_ns: found.medians(),
            timing: &found.timing,
            checked: found.checked,
            device: row.dir.as_ref().map(|_| row.device().name()),
            profiler: row.item.profiler.as_deref(),
            kernels: &found.kernels,
            profile: &found.profile,
            bound: found.reading.as_ref().and_then(|reading| reading.bound),
            reading: found.reading.as_ref().map(|reading| reading.text.as_str()),
            attempts: row.item.attempt,
            disturbed: row.disturbance().is_some(),
            disturbance: row.disturbance(),
            error: found.error.as_deref(),
            error_tail: (!found.status.is_settled()).then_some(&row.item.log_tail),
        }
    }
}

impl Report for Run {
    fn page(&self) -> super::page::Page {
        run::page(self)
    }

    fn json(&self) -> String {
        super::json(&Summary {
            format: FORMAT,
            suite: &self.suite,
            time: self.time,
            succeeded: self.succeeded(),
            counts: self.counts(),
            provenance: &self.provenance,
            damage: &self.damage,
            items: self.rows.iter().map(Item::from).collect(),
            guideposts: guidepost::json(Guideposts::of(self.rows.iter()).as_ref()),
        })
    }

    fn csv(&self) -> String {
        let header = ["dir", "name", "status", "client"]
            .into_iter()
            .chain(sheet::PROBLEM_COLUMNS);
        let header = header.chain([
            "time_ns",
            "tflops",
            "roofline_share",
            "device",
            "bound",
            "kernels",
            "disturbance",
            "error",
        ]);
        let row = |item: Item| {
            let texts = |cells: &[Option<&str>]| {
                cells
                    .iter()
                    .map(|cell| sheet::text(cell.unwrap_or_default()))
                    .collect::<Vec<_>>()
            };
            let mut cells = texts(&[
                item.dir,
                Some(item.name),
                Some(item.status.name()),
                Some(item.client),
            ]);
            cells.extend(sheet::problem(item.problem));
            cells.extend([item.time_ns, item.tflops, item.roofline_share].map(sheet::number));
            cells.extend(texts(&[
                item.device,
                item.bound.map(Bound::name),
                Some(&item.kernels.join(" + ")),
                item.disturbance,
                item.error,
            ]));
            cells.extend(
                vocabulary::all().map(|metric| sheet::number(item.profile.get(metric.key))),
            );
            cells
        };
        sheet::write(
            header.chain(vocabulary::all().map(|metric| metric.key)),
            self.rows.iter().map(Item::from).map(row),
        )
    }

    fn junit(&self) -> String {
        let checks = self.rows.iter().map(|row| {
            let item = Item::from(row);
            let outcome = match item.status {
                Status::Ok => Outcome::Passed,
                Status::Unsupported => Outcome::Skipped,
                _ => Outcome::Failed,
            };
            let message = item
                .error
                .map(str::to_owned)
                .or(item.time_ns.map(crate::text::duration))
                .unwrap_or_default();
            Check {
                name: item.name,
                class: item.client,
                outcome,
                kind: item.status.name(),
                message,
                log: &row.item.log_tail,
                seconds: row.item.seconds,
            }
        });
        let is_empty = self
            .rows
            .iter()
            .all(|row| row.status() == Status::Unsupported);
        let nothing = is_empty.then(|| Check {
            name: "something was measured",
            class: "run",
            kind: "empty",
            message: "no item is ok".into(),
            ..Check::default()
        });
        junit::document(&self.suite, checks.chain(nothing))
    }
}
