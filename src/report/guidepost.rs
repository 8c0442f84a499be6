//! One GEMM on several clients: a row of speeds, and their metrics side by side.

use super::page::{Cell, Line, Section, percent};
use crate::compare::Guideposts;
use crate::metrics::vocabulary;
use crate::record::Row;
use crate::text;
use serde_json::{Value, json};

const MOST_WITH_METRICS: usize = 10;
const MOST_UNMATCHED: usize = 50;

pub(super) fn sections(guideposts: &Guideposts) -> [Section; 2] {
    let titles = |first: &[&str]| {
        text::words(
            first
                .iter()
                .copied()
                .chain(guideposts.columns.iter().map(String::as_str)),
        )
    };
    let matched = guideposts
        .gemms
        .iter()
        .filter(|gemm| gemm.is_matched())
        .count();
    let speeds = guideposts
        .gemms
        .iter()
        .take(matched + MOST_UNMATCHED)
        .map(|gemm| {
            let cell = |best: &Option<(&Row, f64)>| {
                let Some((row, time)) = *best else {
                    return Cell::of("no match");
                };
                let shares = [
                    (gemm.share_of_best(time), "best"),
                    (row.measurement.roofline_share(), "roofline"),
                ];
                let shares: String = shares
                    .iter()
                    .filter_map(|(share, of)| Some(format!(", {} of {of}", percent((*share)?))))
                    .collect();
                Cell::number(Some(gemm.problem.tflops(time)), |tflops| {
                    format!("{} TFLOP/s{shares}", text::number(tflops))
                })
            };
            Line::new(
                [Cell::of(gemm.problem.label())]
                    .into_iter()
                    .chain(gemm.best.iter().map(cell)),
            )
        });
    let metrics = guideposts.gemms[..matched.min(MOST_WITH_METRICS)]
        .iter()
        .flat_map(|gemm| {
            vocabulary::all().filter_map(|metric| {
                let values: Vec<_> = gemm
                    .best
                    .iter()
                    .map(|best| best.and_then(|(row, _)| row.measurement.profile.get(metric.key)))
                    .collect();
                let cells = values
                    .iter()
                    .map(|&value| Cell::number(value, |value| metric.show(value)));
                let labels = [Cell::of(gemm.problem.label()), Cell::of(metric.label)];
                values
                    .iter()
                    .any(Option::is_some)
                    .then(|| Line::new(labels.into_iter().chain(cells)))
            })
        });
    let cut = if matched > MOST_WITH_METRICS {
        format!("Of the first {MOST_WITH_METRICS} GEMMs; the JSON has all.")
    } else {
        String::new()
    };
    [
        Section::table("Guideposts", titles(&["GEMM"]), speeds).introduced(format!(
            "{matched} of {} ran on more than one client, with equal sizes, types and transposes.",
            text::count(guideposts.gemms.len(), "GEMM")
        )),
        Section::table("Guidepost metrics", titles(&["GEMM", "metric"]), metrics).introduced(cut),
    ]
}

/// Only the GEMMs that several clients ran.
pub(super) fn json(guideposts: Option<&Guideposts>) -> Value {
    let gemms = guideposts.iter().flat_map(|all| {
        all.gemms
            .iter()
            .filter(|gemm| gemm.is_matched())
            .map(|gemm| (&all.columns, gemm))
    });
    let describe = gemms.map(|(columns, gemm)| {
        let entries = columns.iter().zip(&gemm.best).filter_map(|(column, best)| {
            let (row, time) = (*best)?;
            Some(json!({
                "client": column, "name": row.name(), "time_ns": time, "tflops": gemm.problem.tflops(time),
                "share_of_best": gemm.share_of_best(time), "roofline_share": row.measurement.roofline_share(),
                "metrics": row.measurement.profile.values,
            }))
        });
        json!({"problem": gemm.problem, "entries": entries.collect::<Value>()})
    });
    describe.collect()
}
