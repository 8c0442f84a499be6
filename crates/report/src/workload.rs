//! Where an application's GEMM time goes, and where some of it is to be had.

use super::accuracy;
use super::page::{Cell, Line, Section, Tone, percent};
use crate::compare::{Cost, Workload};
use model::text;
use serde_json::{Value, json};

/// The summary names the fewest problems that make up this share of the total.
const BULK: f64 = 0.7;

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
    let total_ns = workload.total_ns();
    let lines = workload.costs.iter().map(|cost| line(cost, total_ns));
    Section::table("Where the time goes", COLUMNS, lines)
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
    let total_ns = workload.total_ns();
    let (mut count, mut bulk_ns) = (0, 0.0);
    for cost in &workload.costs {
        if bulk_ns >= BULK * total_ns {
            break;
        }
        (count, bulk_ns) = (count + 1, bulk_ns + cost.total_ns());
    }
    let mut sentences = vec![format!(
        "All calls take {} on {}, {} of it in {} of {}.",
        text::duration(total_ns),
        workload.client,
        percent(bulk_ns / total_ns),
        count,
        text::count(workload.costs.len(), "problem"),
    )];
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
                "{how} would save {}.",
                percent(saved_ns / total_ns)
            ));
        }
    }
    if let Some([ours, theirs]) = workload.beside_application() {
        let (time, change) = (text::duration(theirs), text::change(ours / theirs));
        sentences.push(format!(
            "The application took {time}, and we measure {change}."
        ));
    }
    if workload.has_gap() {
        sentences.push("That is a gap: check the device, the library and --timing.".into());
    }
    sentences.join(" ")
}

/// Each client's total, for the head of the page.
pub(super) fn totals(workload: &Workload) -> String {
    let totals = workload.totals.iter().map(|(client, total)| {
        let time = text::duration(total.total_time_ns);
        match total.left_out {
            0 => format!("{client} {time}"),
            count => format!("{client} {time} without {}", text::count(count, "problem")),
        }
    });
    Vec::from_iter(totals).join(", ")
}

pub(super) fn json(workload: &Workload) -> Value {
    let problems = workload.costs.iter().map(|cost| {
        json!({
            "name": cost.row.name(),
            "calls": cost.calls,
            "time_ns": cost.time_ns,
            "checked": cost.row.measurement.checked,
            "share": cost.total_ns() / workload.total_ns(),
            "best_client": cost.best.unwrap_or(cost.row).client(),
            "saving_at_best_ns": cost.saving_at_best_ns(),
            "saving_at_roofline_ns": cost.saving_at_roofline_ns(),
            "app_time_ns": cost.row.weight.app_time_ns,
            "gap": cost.has_gap(),
        })
    });
    json!({
        "client": workload.client,
        "clients": workload.totals,
        "app_total_ns": workload.beside_application().map(|[_, theirs]| theirs),
        "gap": workload.has_gap(),
        "problems": problems.collect::<Value>(),
    })
}
