//! A run directory, ours or rrperf's, as everything that reads one sees it.

use super::{Experiment, ItemResult, Measurement, Status, Time};
use crate::machine::{Device, Provenance};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

#[derive(Debug, Clone, Default)]
pub struct Run {
    pub path: PathBuf,
    pub suite: String,
    pub time: Option<Time>,
    pub provenance: Provenance,
    pub experiment: Option<Experiment>,
    /// The latest attempt at each planned problem.
    pub rows: Vec<Row>,
    /// Files that could not be read.
    pub damage: Vec<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Row {
    /// `data_00`; in rrperf's directories, `gemm-000000`. Absent if the item never finished.
    pub dir: Option<String>,
    /// The item's own record, without its measurements.
    pub item: Arc<ItemResult>,
    pub measurement: Measurement,
}

impl Row {
    pub fn name(&self) -> &str {
        &self.measurement.subject.name
    }

    pub fn status(&self) -> Status {
        self.measurement.status
    }

    pub fn device(&self) -> &Device {
        &self.item.device
    }

    pub fn disturbance(&self) -> Option<&str> {
        self.item.telemetry.disturbance.as_deref()
    }
}

impl Run {
    /// The names of the devices that its rows were measured on.
    pub fn device_names(&self) -> Vec<&str> {
        let names = self
            .rows
            .iter()
            .filter(|row| row.dir.is_some())
            .map(|row| row.device().name());
        names
            .collect::<indexmap::IndexSet<_>>()
            .into_iter()
            .collect()
    }

    pub fn name(&self) -> String {
        crate::files::name(&crate::files::absolute(&self.path))
    }

    pub fn counts(&self) -> BTreeMap<Status, usize> {
        let mut counts = BTreeMap::new();
        self.rows
            .iter()
            .for_each(|row| *counts.entry(row.status()).or_default() += 1);
        counts
    }

    pub fn succeeded(&self) -> bool {
        Status::all_succeeded(self.rows.iter().map(Row::status))
    }
}
