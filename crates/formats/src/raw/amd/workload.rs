//! CSV files that are whole only with others beside them.

use super::launch::Launch;
use super::{RESIDENT_WAVES, csv, join};
use crate::raw::Keep;
use crate::raw::table::{self, Table};
use model::error::Result;
use model::metrics::Dispatch;
use std::collections::HashMap;
use std::path::Path;
use system::files;

/// rocprof's name for whichever counter a pass accumulates.
const ACCUMULATED: &str = "SQ_ACCUM_PREV_HIRES";

/// A `pmc_perf.csv`, in which rocprof-compute has already joined its passes.
pub fn read_joined(path: &Path, keep: Keep) -> Result<Vec<Dispatch>> {
    let table = Table::open(path)?;
    let is_omniperf_1 = table.column(&["KernelName"]).is_some();
    let is_long = table.column(&["Counter_Name"]).is_some();
    let mut joined = csv::dispatches(table, &[], keep)?;
    if is_long {
        return Ok(join::passes(vec![joined]));
    }
    // The occupancy counter of a wide table lies in a file of its own, row for row.
    let levels = path.with_file_name("SQ_LEVEL_WAVES.csv");
    if !levels.is_file() {
        return Ok(joined);
    }
    let mut renamed = vec![(ACCUMULATED, RESIDENT_WAVES)];
    if is_omniperf_1 {
        renamed.push(("GRBM_GUI_ACTIVE", "level_pass_cycles"));
    }
    let levels = csv::dispatches(Table::open(&levels)?, &[ACCUMULATED], keep)?;
    for (dispatch, level) in joined.iter_mut().zip(levels) {
        for &(theirs, ours) in &renamed {
            if dispatch.kernel == level.kernel
                && let Some(&value) = level.counters.get(theirs)
            {
                dispatch.counters.insert(ours.into(), value);
            }
        }
    }
    Ok(joined)
}

/// One process's file of one pass. The native counter library and old releases keep names or times in other files.
pub fn read_pass(path: &Path, keep: Keep) -> Result<Vec<Dispatch>> {
    let table = Table::open(path)?;
    let is_whole =
        table.column(&csv::KERNEL).is_some() && table.column(&["End_Timestamp"]).is_some();
    let mut traced: HashMap<u64, Dispatch> = HashMap::new();
    if !is_whole {
        traced.extend(
            trace_beside(path)?
                .into_iter()
                .map(|launch| (launch.id, launch)),
        );
    }
    // Counters are joined to their trace launch by launch.
    let keep = if traced.is_empty() { keep } else { Keep::All };
    let mut counted = csv::dispatches(table, &[], keep)?;
    for dispatch in &mut counted {
        if let Some(launch) = traced.remove(&dispatch.id) {
            dispatch.kernel = launch.kernel;
            dispatch.counters.extend(launch.counters);
        }
    }
    counted.retain(|dispatch| !dispatch.kernel.is_empty());
    Ok(counted)
}

/// The PASS of a file named `counters_PASS_PID`.
pub fn pass_of_native_counters(stem: &str) -> Option<&str> {
    let (pass, process) = stem.strip_prefix("counters_")?.rsplit_once('_')?;
    process.parse::<u32>().is_ok().then_some(pass)
}

/// The launches that a file of counters belongs to; none if nothing beside it lists them.
fn trace_beside(counters: &Path) -> Result<Vec<Dispatch>> {
    let stem = table::stem(counters).unwrap_or_default();
    if let Some(prefix) = stem.strip_suffix("counter_collection") {
        let prefix = prefix.trim_end_matches("native_");
        let plain = counters.with_file_name(format!("{prefix}kernel_trace.csv"));
        let places = [plain.with_added_extension("gz"), plain];
        return match places.iter().find(|path| path.is_file()) {
            Some(trace) => csv::dispatches(Table::open(trace)?, &[], Keep::All),
            None => Ok(Vec::new()),
        };
    }
    if pass_of_native_counters(&stem).is_none() {
        return Ok(Vec::new());
    }
    let sibling =
        |kind| counters.with_file_name(files::name(counters).replacen("counters", kind, 1));
    with_symbols(&sibling("dispatch"), &sibling("kernel_symbols"))
}

/// The launches of a table that gives only a number for each kernel, with that kernel's name and registers.
fn with_symbols(launches: &Path, symbols: &Path) -> Result<Vec<Dispatch>> {
    let mut table = Table::open(symbols)?;
    let (number, name) = (table.column(&["kernel_id"]), table.column(&csv::KERNEL));
    let facts = csv::FACTS.map(|names| (names[0], table.column(names)));
    let mut kernels: HashMap<String, Dispatch> = HashMap::new();
    table.for_each(table.header.len(), |row| {
        let mut kernel = Launch::new(0, row.text(name));
        for (fact, column) in facts {
            kernel.note(fact, row.number(column));
        }
        kernels.insert(row.text(number).into(), kernel.finish());
    })?;

    let mut table = Table::open(launches)?;
    let (id, number) = (table.column(&csv::ID), table.column(&["kernel_id"]));
    let mut kernel_of: HashMap<u64, &Dispatch> = HashMap::new();
    table.for_each(table.header.len(), |row| {
        if let (Some(id), Some(kernel)) = (row.number(id), kernels.get(row.text(number))) {
            kernel_of.insert(id as u64, kernel);
        }
    })?;

    let mut dispatches = csv::dispatches(Table::open(launches)?, &[], Keep::All)?;
    for dispatch in &mut dispatches {
        if let Some(&kernel) = kernel_of.get(&dispatch.id) {
            dispatch.kernel = kernel.kernel.clone();
            dispatch.counters.extend(kernel.counters.clone());
        }
    }
    Ok(dispatches)
}
