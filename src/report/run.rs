//! A run for people.

use super::chart::{self, Point, Roof};
use super::guidepost;
use super::page::{Cell, Detail, Line, Page, Section, Tone, percent};
use crate::compare::Guideposts;
use crate::record::{Measurement, Row, Run, Status};
use crate::text;
use indexmap::IndexMap;

const MOST_ROOFS: usize = 6;

pub(super) fn page(run: &Run) -> Page {
    let (mut failed, settled): (Vec<&Row>, Vec<&Row>) =
        run.rows.iter().partition(|row| !row.status().is_settled());
    failed.sort_by_key(|row| std::cmp::Reverse(row.status()));
    let disturbed = run
        .rows
        .iter()
        .filter_map(|row| Some(Line::new([row.name(), row.disturbance()?].map(Cell::of))));
    let mut sections = vec![
        Section::table(
            "Failures",
            ["problem", "status", "time", "directory", "what went wrong"],
            failed.iter().map(|row| failure(row)),
        )
        .urgent(),
        Section::table(
            "Damaged files",
            ["file"],
            run.damage
                .iter()
                .map(|damage| Line::new([Cell::of(damage)])),
        ),
        Section::table(
            "Disturbed",
            ["problem", "why its time is not to be trusted"],
            disturbed,
        ),
    ];
    let has_warning = sections[1..].iter().any(|section| !section.rows.is_empty());
    sections.extend(
        Guideposts::of(run.rows.iter())
            .iter()
            .flat_map(guidepost::sections),
    );
    let columns = [
        "problem",
        "status",
        "time",
        "TFLOP/s",
        "roofline",
        "bound",
        "directory",
        "note",
    ];
    sections.push(Section::table(
        "Results",
        columns,
        settled.iter().map(|row| result(row)),
    ));
    sections.extend(figures(run));
    let counts: Vec<_> = run
        .counts()
        .iter()
        .rev()
        .map(|(status, count)| format!("{count} {}", status.name()))
        .collect();
    let (opening, tone) = match () {
        () if !failed.is_empty() => ("FAILED. ", Tone::Bad),
        () if !run.succeeded() => ("FAILED: nothing was measured. ", Tone::Bad),
        () => (
            "",
            if has_warning {
                Tone::Warning
            } else {
                Tone::Good
            },
        ),
    };
    let doubt = match run.rows.iter().filter_map(Row::disturbance).count() {
        0 => String::new(),
        count => format!(" {count} disturbed."),
    };
    let headline = format!(
        "{opening}{}: {}.{doubt}",
        text::count(run.rows.len(), "problem"),
        counts.join(", ")
    );
    let tools: Vec<_> = run
        .provenance
        .tools
        .iter()
        .filter(|(tool, _)| *tool != "linux")
        .map(|(tool, version)| format!("{tool} {}", text::clip(version, 40)))
        .collect();
    let facts = vec![
        ("Device", Some(run.device_names().join(", "))),
        ("Commit", commit(run)),
        (
            "Started",
            run.time
                .map(|time| time.format("%Y-%m-%d %H:%M UTC").to_string()),
        ),
        ("Host", run.provenance.host.clone()),
        ("Tools", Some(tools.join(", "))),
    ];
    Page::new(
        format!("gemmprof: {}", text::clip(&run.suite, 120)),
        headline,
        tone,
        facts,
        sections,
    )
}

pub(super) fn commit(run: &Run) -> Option<String> {
    Some(format!(
        "{}{}",
        run.provenance.short_commit()?,
        if run.provenance.dirty == Some(true) {
            " (dirty)"
        } else {
            ""
        }
    ))
}

fn failure(row: &Row) -> Line {
    let cells = [
        Cell::of(row.name()),
        Cell::of(row.status().name()),
        Cell::number(row.measurement.time_ns(), text::duration),
        Cell::maybe(row.dir.as_ref()),
        Cell::maybe(row.measurement.error.as_ref()),
    ];
    Line {
        cells: cells.into(),
        tone: Tone::Bad,
        details: details(row),
    }
}

fn result(row: &Row) -> Line {
    let found = &row.measurement;
    let retried = (row.item.attempt > 1).then(|| format!("attempt {}", row.item.attempt));
    let cells = [
        Cell::of(row.name()),
        Cell::of(row.status().name()),
        Cell::number(found.time_ns(), text::duration),
        Cell::number(found.tflops(), text::number),
        Cell::number(found.roofline_share(), percent),
        Cell::maybe(
            found
                .reading
                .as_ref()
                .and_then(|reading| Some(reading.bound?.name())),
        ),
        Cell::maybe(row.dir.as_ref()),
        Cell::maybe(found.error.as_ref().or(retried.as_ref())),
    ];
    let tone = if row.disturbance().is_some() {
        Tone::Warning
    } else {
        Tone::Plain
    };
    Line {
        cells: cells.into(),
        tone,
        details: details(row),
    }
}

pub(super) fn launches(label: &'static str, found: &[&Measurement]) -> Option<Detail> {
    let processes: Vec<_> = found.iter().flat_map(|found| &found.processes).collect();
    let medians: Vec<_> = processes
        .iter()
        .map(|process| text::duration(process.median_ns))
        .collect();
    let total: usize = processes.iter().map(|process| process.launches).sum();
    let times: Vec<f64> = processes
        .iter()
        .flat_map(|process| &process.launches_ns)
        .copied()
        .collect();
    let starts = processes.iter().scan(0, |start, process| {
        Some(std::mem::replace(start, *start + process.launches_ns.len()))
    });
    let breaks: Vec<usize> = starts
        .skip(1)
        .filter(|_| times.len() > 2 * processes.len() && processes.len() <= 8)
        .collect();
    let detail = Detail::prose(
        label,
        format!(
            "{total} in {}, with medians {}",
            text::count(processes.len(), "process"),
            medians.join(", ")
        ),
    )?;
    (total > 0).then(|| Detail {
        svg: (times.len() > processes.len()).then(|| chart::sparkline(&times, &breaks, 180.0)),
        ..detail
    })
}

fn details(row: &Row) -> Vec<Detail> {
    let found = &row.measurement;
    let script = row
        .dir
        .as_ref()
        .filter(|dir| dir.starts_with("data_") && !row.item.command.is_empty());
    let details = [
        found
            .reading
            .as_ref()
            .and_then(|reading| Detail::prose("Reading", &reading.text)),
        launches("Launches", &[found]),
        Detail::metrics("Metrics", &found.profile),
        Detail::verbatim(
            "Repeat",
            script
                .map(|dir| format!("sh {dir}/repeat.sh\n"))
                .unwrap_or_default()
                + &row.item.command,
        ),
        Detail::log(&row.item.log_tail),
        Detail::prose("Absent", found.profile.gaps().join("; ")),
        found
            .peaks
            .as_ref()
            .and_then(|peaks| Detail::prose("Peaks", peaks.sources.join("; "))),
        Detail::verbatim("Kernels", found.kernels.join("\n")),
    ];
    details.into_iter().flatten().collect()
}

fn figures(run: &Run) -> [Section; 2] {
    let mut roofs: IndexMap<String, Roof> = IndexMap::new();
    let (mut by_intensity, mut by_size) = (Vec::new(), Vec::new());
    let has_one_client = run
        .rows
        .windows(2)
        .all(|pair| pair[0].measurement.subject.client == pair[1].measurement.subject.client);
    for row in run
        .rows
        .iter()
        .filter(|row| row.status() <= Status::Partial)
    {
        let found = &row.measurement;
        let Some((problem, tflops)) = found.subject.problem.as_ref().zip(found.tflops()) else {
            continue;
        };
        let series = if has_one_client {
            problem.type_a.to_string()
        } else {
            format!("{} {}", found.subject.client, problem.type_a)
        };
        let point = |x| Point {
            series: series.clone(),
            name: row.name(),
            at: [x, tflops],
        };
        by_intensity.extend(problem.bytes().map(|bytes| point(problem.flops() / bytes)));
        by_size.push(point(problem.flops()));
        if let Some((peaks, gflops)) = found
            .peaks
            .as_ref()
            .and_then(|peaks| Some((peaks, peaks.gflops?)))
        {
            let (tflops, kind) = (gflops / 1e3, problem.type_a.name());
            let roof = roofs.entry(text::number(tflops)).or_insert_with(|| Roof {
                label: String::new(),
                gbps: peaks.gbps,
                tflops,
            });
            if !roof.label.split(", ").any(|known| known == kind) {
                roof.label += &format!("{}{kind}", if roof.label.is_empty() { "" } else { ", " });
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
