//! The roofline and the throughput of a run, as figures.

use super::accuracy::UNCHECKED;
use super::chart::{self, Point, Roof};
use super::page::Section;
use indexmap::IndexMap;
use model::record::{Run, Status};
use model::text;

const MOST_ROOFS: usize = 6;

pub(super) fn of(run: &Run) -> [Section; 2] {
    // By their heights, which types with the same peak share.
    let mut roofs: IndexMap<String, Roof> = IndexMap::new();
    let (mut by_intensity, mut by_size) = (Vec::new(), Vec::new());
    let has_several_clients = run.has_several_clients();
    for row in run
        .rows
        .iter()
        .filter(|row| row.status() <= Status::Partial)
    {
        let found = &row.measurement;
        let (Some(problem), Some(tflops)) = (&found.subject.problem, found.tflops()) else {
            continue;
        };
        let kind = problem.multiplied().name();
        let client = has_several_clients.then(|| row.client());
        let series = [client, Some(kind), (!found.checked).then_some(UNCHECKED)];
        let series = Vec::from_iter(series.into_iter().flatten()).join(" ");
        let point = |x| Point {
            series: series.clone(),
            name: row.name(),
            at: [x, tflops],
        };
        by_intensity.extend(problem.bytes().map(|bytes| point(problem.flops() / bytes)));
        by_size.push(point(problem.flops()));
        if let Some(peaks) = &found.peaks
            && let Some(gflops) = peaks.gflops
            && gflops > 0.0
        {
            let tflops = gflops / 1e3;
            let roof = roofs.entry(text::number(tflops)).or_insert_with(|| Roof {
                label: kind.into(),
                gbps: peaks.gbps.filter(|&gbps| gbps > 0.0),
                tflops,
            });
            if !roof.label.split(", ").any(|known| known == kind) {
                roof.label += &format!(", {kind}");
            }
        }
    }
    let roofs: Vec<_> = roofs.into_values().take(MOST_ROOFS).collect();
    let intro = if roofs.is_empty() {
        "This device's peaks are not known, so no roof is drawn."
    } else {
        "Unprofiled speed under the device's peaks."
    };
    [
        Section::figure(
            "Roofline",
            chart::scatter("FLOP for each byte of the operands", by_intensity, &roofs),
        )
        .introduced(intro),
        Section::figure(
            "Throughput against size",
            chart::scatter("FLOP in the problem", by_size, &[]),
        )
        .introduced("Unprofiled speed."),
    ]
}
