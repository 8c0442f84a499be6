//! The metrics of each kernel in a profile.

use super::page::{Cell, Line, Page, Section, Tone};
use super::{Report, sheet};
use crate::metrics::{Bound, Metrics, vocabulary};
use crate::text;
use serde::Serialize;

#[derive(Serialize)]
pub struct Analysis {
    pub device: Option<String>,
    pub kernels: Vec<Kernel>,
    pub warnings: Vec<String>,
}

#[derive(Serialize, Default)]
pub struct Kernel {
    pub name: String,
    /// Its item's directory, in a run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dir: Option<String>,
    pub dispatches: u64,
    /// Whether it is part of the GEMM call.
    pub in_call: bool,
    #[serde(flatten)]
    pub metrics: Metrics,
    pub bound: Option<Bound>,
    pub reading: Option<String>,
    pub peaks: Vec<String>,
}

impl Report for Analysis {
    fn page(&self) -> Page {
        let section = |kernel: &Kernel| {
            let values = kernel
                .metrics
                .shown()
                .map(|(label, value)| Line::new([label, &value].map(Cell::of)));
            let notes = [("peak", &kernel.peaks), ("absent", &kernel.metrics.gaps())];
            let notes: Vec<_> = notes
                .iter()
                .flat_map(|(label, notes)| {
                    notes
                        .iter()
                        .map(|note| Line::new([label, note.as_str()].map(Cell::of)))
                })
                .collect();
            let place = kernel
                .dir
                .as_ref()
                .map(|dir| format!("{dir}: "))
                .unwrap_or_default();
            let title = format!(
                "{place}{} ({} dispatched)",
                text::clip(&kernel.name, 120),
                kernel.dispatches
            );
            Section::table(
                &title,
                ["metric", "mean for each dispatch"],
                values.chain(notes),
            )
            .introduced(kernel.reading.clone().unwrap_or_default())
        };
        let warnings = Section::table(
            "Warnings",
            ["warning"],
            self.warnings
                .iter()
                .map(|warning| Line::new([Cell::of(warning)])),
        );
        let sections = self.kernels.iter().map(section).chain([warnings]).collect();
        let headline = format!(
            "{}; those of the GEMM call come first.",
            text::count(self.kernels.len(), "kernel")
        );
        Page::new(
            "gemmprof: analysis",
            headline,
            Tone::Plain,
            vec![("Device", self.device.clone())],
            sections,
        )
    }

    fn json(&self) -> String {
        super::json(self)
    }

    fn csv(&self) -> String {
        let row = |kernel: &Kernel| {
            let start = [
                sheet::text(kernel.dir.as_deref().unwrap_or_default()),
                sheet::text(&kernel.name),
                kernel.dispatches.to_string(),
            ];
            start
                .into_iter()
                .chain(
                    vocabulary::all().map(|metric| sheet::number(kernel.metrics.get(metric.key))),
                )
                .collect()
        };
        sheet::write(
            ["dir", "name", "dispatches"]
                .into_iter()
                .chain(vocabulary::all().map(|metric| metric.key)),
            self.kernels.iter().map(row),
        )
    }
}
