//! Where an application's GEMM time goes, and where some of it is to be had.

use super::accuracy;
use super::page::{Cell, Line, Section, Tone, percent};
use crate::compare::{Cost, Coverage, Total, Workload, bulk};
use indexmap::IndexMap;
use model::text;
use serde::Serialize;
use serde_json::{Value, json};

const COLUMNS: [&str; 10] = [
    "problem",
    "share",
    "calls",
    "one call",
    "error",
    "all calls",
    "saved at best",
    "saved at roofline",
    "in the application",
    "note",
];

pub(super) fn section(workload: &Workload) -> Section {
    let total = workload.total();
    let mut columns = COLUMNS;
    if !total.coverage.is_whole() {
        columns[1] = "share of these";
    }
    let lines = workload
        .costs
        .iter()
        .map(|cost| line(cost, total.measured_ns));
    Section::table("Where the time goes", columns, lines)
        .introduced(summary(workload))
        .with_remarks("note")
}

fn line(cost: &Cost, total_ns: f64) -> Line {
    let mut notes = Vec::new();
    if let Some(best) = cost.best {
        let is_other_client = best.client() != cost.row.client();
        let winner = if is_other_client {
            best.client()
        } else {
            best.name()
        };
        notes.push(match best.measurement.checked {
            true => format!("the best is {winner}"),
            false => format!("{winner} is faster, but {}", accuracy::UNCHECKED),
        });
    }
    if let Some(ratio) = cost.over_application()
        && cost.has_gap()
    {
        notes.push(format!(
            "gap: our time is {} against the application's",
            text::change(ratio)
        ));
    }
    let cells = [
        Cell::of(cost.row.name_without_client()),
        Cell::share(Some(cost.total_ns() / total_ns)),
        Cell::calls(Some(cost.calls)),
        Cell::number(Some(cost.time_ns), text::duration),
        accuracy::cell(&cost.row.measurement),
        Cell::number(Some(cost.total_ns()), text::duration),
        Cell::number(cost.saving_at_best_ns(), text::duration),
        Cell::number(cost.saving_at_roofline_ns(), text::duration),
        Cell::number(cost.row.weight.app_time_ns, text::duration),
        Cell::of(notes.join("; ")),
    ];
    Line::new(cells).toned(if cost.has_gap() {
        Tone::Warning
    } else {
        Tone::Plain
    })
}

fn summary(workload: &Workload) -> String {
    let (total, client) = (workload.total(), workload.client);
    let (total_ns, time) = (total.measured_ns, time_of(&total));
    let (opening, of_these) = if total.coverage.is_whole() {
        let (count, share) = bulk(&Vec::from_iter(workload.costs.iter().map(Cost::total_ns)));
        let part = format!("{} of it in {count} of {}", percent(share), total.coverage);
        (format!("All calls take {time} on {client}, {part}."), "")
    } else {
        let part = format!("{client} has a time for {}", total.coverage);
        (
            format!("There is no total: {part}. Those take {time}."),
            " of that",
        )
    };
    let mut sentences = vec![opening];
    let saving =
        |of: fn(&Cost) -> Option<f64>| workload.costs.iter().filter_map(of).reduce(|a, b| a + b);
    let savings = [
        (
            "Taking the best for each problem",
            saving(|cost| cost.saving_at_best_ns()),
        ),
        (
            "Reaching the roofline",
            saving(|cost| cost.saving_at_roofline_ns()),
        ),
    ];
    for (how, saved) in savings {
        if let Some(saved_ns) = saved {
            sentences.push(format!(
                "{how} would save {}{of_these}.",
                percent(saved_ns / total_ns)
            ));
        }
    }
    if let Some([ours, theirs]) = workload.beside_application() {
        let (time, change) = (text::duration(theirs), text::change(ours / theirs));
        let scope = if workload.application_total_ns().is_some() {
            ""
        } else {
            " for the problems that have both times"
        };
        sentences.push(format!(
            "The application took {time}{scope}, and we measure {change}."
        ));
    }
    if workload.has_gap() {
        sentences.push("That is a gap: check the device, the library and --timing.".into());
    }
    sentences.join(" ")
}

fn time_of(total: &Total) -> String {
    let time = text::duration(total.measured_ns);
    accuracy::mark(&time, total.unchecked, total.coverage.problems)
}

/// Each client's total and what it covers, for the head of the page.
pub(super) fn totals(workload: &Workload) -> String {
    let describe = |(client, total): (&&str, &Total)| match (total.coverage, time_of(total)) {
        (Coverage { problems: 0, .. }, _) => format!("{client} has no time for any"),
        (part, time) if !part.is_whole() => format!("{client} has no total, but {time} for {part}"),
        (all, time) => format!("{client} {time} for {all}"),
    };
    Vec::from_iter(workload.totals.iter().map(describe)).join("; ")
}

#[derive(Serialize)]
struct TotalJson {
    total_time_ns: Option<f64>,
    /// Of the problems that it covers.
    measured_time_ns: f64,
    #[serde(flatten)]
    coverage: Coverage,
    checked: bool,
}

impl From<&Total> for TotalJson {
    fn from(total: &Total) -> Self {
        Self {
            total_time_ns: total.whole_ns(),
            measured_time_ns: total.measured_ns,
            coverage: total.coverage,
            checked: total.unchecked == 0,
        }
    }
}

pub(super) fn json(workload: &Workload) -> Value {
    let problems = workload.costs.iter().map(|cost| {
        json!({
            "name": cost.row.name(),
            "calls": cost.calls,
            "time_ns": cost.time_ns,
            "checked": cost.row.measurement.checked,
            "share": workload.total().whole_ns().map(|total_ns| cost.total_ns() / total_ns),
            "best_client": cost.best.unwrap_or(cost.row).client(),
            "saving_at_best_ns": cost.saving_at_best_ns(),
            "saving_at_roofline_ns": cost.saving_at_roofline_ns(),
            "app_time_ns": cost.row.weight.app_time_ns,
            "gap": cost.has_gap(),
        })
    });
    let totals = workload.totals.iter();
    let totals = totals.map(|(client, total)| (client, TotalJson::from(total)));
    json!({
        "client": workload.client,
        "clients": totals.collect::<IndexMap<_, _>>(),
        "app_total_ns": workload.application_total_ns(),
        "gap": workload.has_gap(),
        "problems": problems.collect::<Value>(),
    })
}
