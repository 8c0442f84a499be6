//! Nsight Compute's CSV: the raw page, with a column for each metric, or the details page, with a row for each.

use super::table::Table;
use super::{Profile, open_all};
use crate::error::Result;
use crate::metrics::{Dispatch, Formulas, Hardware};
use indexmap::IndexMap;
use std::path::PathBuf;

/// Labels of the details page, and the one metric that has another name here.
const RENAMED: [(&str, &str); 12] = [
    ("gpu__time_duration.sum", "duration"),
    ("Duration", "duration"),
    (
        "Achieved Occupancy",
        "sm__warps_active.avg.pct_of_peak_sustained_active",
    ),
    (
        "Executed Ipc Active",
        "sm__inst_executed.avg.per_cycle_active",
    ),
    ("L1/TEX Hit Rate", "l1tex__t_sector_hit_rate.pct"),
    ("L2 Hit Rate", "lts__t_sector_hit_rate.pct"),
    ("Registers Per Thread", "launch__registers_per_thread"),
    (
        "Static Shared Memory Per Block",
        "launch__shared_mem_per_block_static",
    ),
    (
        "Dynamic Shared Memory Per Block",
        "launch__shared_mem_per_block_dynamic",
    ),
    (
        "Driver Shared Memory Per Block",
        "launch__shared_mem_per_block_driver",
    ),
    ("Grid Size", "launch__grid_size"),
    ("# SMs", "device__attribute_multiprocessor_count"),
];

pub(super) const MODEL: &str = "device__attribute_display_name";
const ATTRIBUTES: [&str; 4] = [
    "device__attribute_multiprocessor_count",
    "device__attribute_clock_rate",
    "device__attribute_memory_clock_rate",
    "device__attribute_global_memory_bus_width",
];

/// `None` if none of the files is ncu's.
pub(super) fn read(paths: &[PathBuf]) -> Result<Option<Profile>> {
    let mut tables = open_all(paths)?;
    tables.retain(|table| table.column(&["Kernel Name"]).is_some());
    if tables
        .iter()
        .any(|table| table.column(&["Metric Name"]).is_none())
    {
        // The details page repeats the raw one.
        tables.retain(|table| table.column(&["Metric Name"]).is_none());
    }
    let mut whole: Option<Profile> = None;
    for table in tables {
        let part = read_table(table)?;
        match &mut whole {
            Some(whole) => whole.dispatches.extend(part.dispatches),
            None => whole = Some(part),
        }
    }
    Ok(whole)
}

pub(super) fn counter(label: &str) -> Option<&str> {
    let name = RENAMED
        .iter()
        .find(|(known, _)| *known == label)
        .map_or(label, |(_, name)| name);
    (Formulas::reads(name) || ATTRIBUTES.contains(&name)).then_some(name)
}

/// To nanoseconds and bytes. ncu's prefixes are decimal.
pub(super) fn scale(unit: &str) -> f64 {
    match unit.split('/').next().unwrap_or_default() {
        "us" | "usecond" => 1e3,
        "ms" | "msecond" => 1e6,
        "s" | "second" => 1e9,
        unit => match (unit.chars().next(), unit.get(1..)) {
            (Some(prefix), Some("byte" | "cycle" | "inst" | "")) => "KMGT"
                .find(prefix)
                .map_or(1.0, |power| 1e3_f64.powi(power as i32 + 1)),
            _ => 1.0,
        },
    }
}

fn read_table(mut table: Table) -> Result<Profile> {
    let [id, kernel, capability, model, name, unit, value] = [
        "ID",
        "Kernel Name",
        "CC",
        MODEL,
        "Metric Name",
        "Metric Unit",
        "Metric Value",
    ]
    .map(|name| table.column(&[name]));
    let columns = table
        .header
        .iter()
        .enumerate()
        .filter(|(_, label)| name.is_none() && label.contains("__"));
    let mut columns: Vec<_> = columns
        .filter_map(|(column, label)| Some((counter(label)?.to_owned(), Some(column), 1.0)))
        .collect();
    let mut found: IndexMap<u64, Dispatch> = IndexMap::new();
    let (mut device, mut generation) = (None, None);
    table.for_each(
        value.map_or(table.header.len(), |column| column + 1),
        |row| {
            let Some(id) = row.number(id).map(|id| id as u64) else {
                let units = columns
                    .iter_mut()
                    .filter(|(_, column, _)| !row.text(*column).is_empty());
                return units.for_each(|(_, column, factor)| *factor = scale(row.text(*column)));
            };
            let dispatch = found.entry(id).or_insert_with(|| Dispatch {
                id,
                kernel: row.text(kernel).into(),
                ..Dispatch::default()
            });
            let own =
                counter(row.text(name)).map(|name| (name.to_owned(), value, scale(row.text(unit))));
            for (name, column, factor) in columns.iter().chain(&own) {
                dispatch.counters.extend(
                    row.number(*column)
                        .map(|value| (name.clone(), value * factor)),
                );
            }
            device = Some(row.text(model).to_owned()).filter(|model| !model.is_empty());
            generation = row.number(capability);
        },
    )?;
    Ok(profile(found.into_values().collect(), device, generation))
}

pub(super) fn profile(
    dispatches: Vec<Dispatch>,
    model: Option<String>,
    capability: Option<f64>,
) -> Profile {
    let [units, clock_khz, memory_khz, bus_bits] =
        ATTRIBUTES.map(|name| dispatches.first()?.counters.get(name).copied());
    let hardware = Hardware {
        model,
        arch: Some(capability.map_or("sm".into(), |number| format!("sm_{:.0}", number * 10.0))),
        units,
        clock_mhz: clock_khz.map(|khz| khz / 1e3),
        // Two transfers a clock, eight bits a byte.
        bandwidth_gbps: memory_khz
            .zip(bus_bits)
            .map(|(khz, bits)| 2.0 * khz * bits / 8e6),
        ..Hardware::default()
    };
    Profile {
        dispatches,
        hardware,
        passes: Vec::new(),
    }
}

/// The metrics that describe the device. The raw page always has them; the details page, only if asked.
pub fn device_metrics() -> impl Iterator<Item = &'static str> {
    ATTRIBUTES.into_iter().chain([MODEL])
}
