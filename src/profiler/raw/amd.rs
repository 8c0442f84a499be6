//! The CSV files of rocprof-compute, rocprofv3 and rocprof, wide or long.

use super::table::{self, Row, Table};
use super::{join, open_all};
use crate::error::Result;
use crate::metrics::{Dispatch, Formulas};
use crate::stats;
use indexmap::IndexMap;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

pub(super) const RESIDENT_WAVES: &str = "SQ_LEVEL_WAVES_ACCUM";
const KERNEL: [&str; 2] = ["Kernel_Name", "KernelName"];
/// Each fact of a launch under rocprof-compute's name, then the other tools'.
const FACTS: [&[&str]; 7] = [
    &["Grid_Size", "grd"],
    &["Workgroup_Size", "wgr"],
    &["LDS_Per_Workgroup", "LDS_Block_Size", "lds"],
    &["Scratch_Per_Workitem", "Scratch_Size", "scr"],
    &["Arch_VGPR", "VGPR_Count", "vgpr"],
    &["Accum_VGPR", "Accum_VGPR_Count"],
    &["SGPR", "SGPR_Count"],
];

/// `None` if none of the files is AMD's. The richest kind of file that is there is read.
pub(super) fn read(paths: &[PathBuf]) -> Result<Option<Vec<Dispatch>>> {
    let named = |wanted: &dyn Fn(&str) -> bool| -> Vec<_> {
        paths
            .iter()
            .filter(|path| table::stem(path).is_some_and(|stem| wanted(&stem)))
            .collect()
    };
    if let joined @ [_, ..] = &named(&|stem| stem == "pmc_perf")[..] {
        return Ok(Some(
            joined
                .iter()
                .map(|path| workload(path))
                .collect::<Result<Vec<_>>>()?
                .concat(),
        ));
    }
    let kinds: [&dyn Fn(&str) -> bool; 3] = [
        &|stem| stem.starts_with("results_") && !stem.contains("stats") && !stem.contains("trace"),
        &|stem| stem.ends_with("counter_collection"),
        &|stem| stem.ends_with("kernel_trace"),
    ];
    let of_one_kind = kinds.into_iter().map(named).find(|found| !found.is_empty());
    // What a workload holds beside its joined table is no substitute for it.
    let is_workload = !named(&|stem| stem == "sysinfo").is_empty();
    let others = || paths.iter().filter(|_| !is_workload).collect();
    let tables = open_all(of_one_kind.unwrap_or_else(others))?;
    let (launches, rest): (Vec<_>, Vec<_>) = tables
        .into_iter()
        .partition(|table| table.column(&["Dispatch_ID", "Index"]).is_some());
    if !launches.is_empty() {
        let mut passes: IndexMap<String, Vec<Dispatch>> = IndexMap::new();
        for table in launches {
            passes
                .entry(pass_of(&table.path))
                .or_default()
                .extend(with_trace(table)?);
        }
        return Ok(Some(join::passes(passes.into_values().collect())));
    }
    let is_statistics = |table: &Table| {
        let stem = table::stem(&table.path).unwrap_or_default();
        table.column(&["AverageNs"]).is_some()
            && !["_api_", "domain_", "hip_", "hsa_", "copy_"]
                .iter()
                .any(|api| stem.contains(api))
    };
    let summaries = rest
        .into_iter()
        .filter(is_statistics)
        .map(statistics)
        .collect::<Result<Vec<_>>>()?;
    Ok((!summaries.is_empty()).then(|| summaries.concat()))
}

/// Names the pass that a file belongs to. The files of one pass are its processes.
fn pass_of(path: &Path) -> String {
    let stem = table::stem(path).filter(|stem| stem.starts_with("results_"));
    let is_pass = |name: &String| {
        name.split_once('_').is_some_and(|(kind, number)| {
            ["pmc", "pass"].contains(&kind) && number.parse::<u32>().is_ok()
        })
    };
    stem.or_else(|| path.ancestors().map(crate::files::name).find(is_pass))
        .unwrap_or_default()
}

/// The occupancy counter of a wide workload lies in a file of its own, row for row.
fn workload(path: &Path) -> Result<Vec<Dispatch>> {
    let table = Table::open(path)?;
    let is_version_1 = table.column(&["KernelName"]).is_some();
    let is_long = table.column(&["Counter_Name"]).is_some();
    let mut joined = dispatches(table, &[])?;
    let levels = path.with_file_name("SQ_LEVEL_WAVES.csv");
    if is_long {
        return Ok(join::passes(vec![joined]));
    }
    if levels.is_file() {
        let levels = dispatches(Table::open(&levels)?, &["SQ_ACCUM_PREV_HIRES"])?;
        for (dispatch, level) in joined
            .iter_mut()
            .zip(levels)
            .filter(|(own, level)| own.kernel == level.kernel)
        {
            let renamed = [
                ("SQ_ACCUM_PREV_HIRES", RESIDENT_WAVES),
                ("GRBM_GUI_ACTIVE", "level_pass_cycles"),
            ];
            for (from, to) in renamed.into_iter().take(1 + usize::from(is_version_1)) {
                dispatch.counters.extend(
                    level
                        .counters
                        .get(from)
                        .map(|&value| (to.to_owned(), value)),
                );
            }
        }
    }
    Ok(joined)
}

/// The native counter library and old releases leave names or times to the kernel trace beside their file.
fn with_trace(table: Table) -> Result<Vec<Dispatch>> {
    let stem = table::stem(&table.path).unwrap_or_default();
    let prefix = stem
        .strip_suffix("counter_collection")
        .map(|prefix| prefix.trim_end_matches("native_"));
    let is_whole = table.column(&KERNEL).is_some() && table.column(&["End_Timestamp"]).is_some();
    let trace = prefix.filter(|_| !is_whole).map(|prefix| {
        table
            .path
            .with_file_name(format!("{prefix}kernel_trace.csv"))
    });
    let mut counted = dispatches(table, &[])?;
    if let Some(trace) = trace
        .into_iter()
        .flat_map(|path| [path.with_added_extension("gz"), path])
        .find(|path| path.is_file())
    {
        let traced = dispatches(Table::open(&trace)?, &[])?;
        let mut traced: HashMap<_, _> = traced
            .into_iter()
            .map(|dispatch| (dispatch.id, dispatch))
            .collect();
        for dispatch in &mut counted {
            let Some(launch) = traced.remove(&dispatch.id) else {
                continue;
            };
            dispatch.kernel = launch.kernel;
            dispatch.counters.extend(launch.counters);
        }
    }
    counted.retain(|dispatch| !dispatch.kernel.is_empty());
    Ok(counted)
}

fn dispatches(mut table: Table, also: &[&str]) -> Result<Vec<Dispatch>> {
    let column = |names: &[&str]| table.column(names);
    let (id, kernel, process) = (
        column(&["Dispatch_ID", "Index"]),
        column(&KERNEL),
        column(&["Process_Id", "pid"]),
    );
    let (start, end) = (
        column(&["Start_Timestamp", "BeginNs"]),
        column(&["End_Timestamp", "EndNs"]),
    );
    let (name, value) = (column(&["Counter_Name"]), column(&["Counter_Value"]));
    let factors = |names: &[&str]| match column(names) {
        Some(whole) => vec![whole],
        None => ["X", "Y", "Z"]
            .iter()
            .filter_map(|axis| column(&[&format!("{}_{axis}", names[0])]))
            .collect(),
    };
    let mut wanted: Vec<(String, Vec<usize>)> = FACTS
        .iter()
        .map(|names| (names[0].into(), factors(names)))
        .collect();
    let is_counter = |name: &str| {
        (Formulas::reads(name) && name.contains('_') && name.starts_with(char::is_uppercase))
            || also.contains(&name)
    };
    let counters = table
        .header
        .iter()
        .enumerate()
        .filter(|(_, name)| is_counter(name));
    wanted.extend(counters.map(|(column, name)| (name.clone(), vec![column])));
    wanted.retain(|(_, columns)| !columns.is_empty());
    let grid = factors(FACTS[0]).first().copied();
    // The native library has a row for each instance of a counter; elsewhere a repeat is another pass's reading.
    let sums_instances = kernel.is_none();
    let mut found: IndexMap<String, (Dispatch, Vec<f64>)> = IndexMap::new();
    table.for_each(table.header.len(), |row| {
        let Some(number) = row.number(id) else { return };
        let key = match name {
            Some(_) => [id, process, grid, kernel]
                .map(|column| row.text(column))
                .join("/"),
            None => found.len().to_string(),
        };
        let (dispatch, durations) = found.entry(key).or_insert_with(|| {
            let product = |columns: &[usize]| {
                columns
                    .iter()
                    .map(|&column| row.number(Some(column)))
                    .product::<Option<f64>>()
            };
            let counters = wanted
                .iter()
                .filter_map(|(name, columns)| Some((name.clone(), product(columns)?)));
            (
                Dispatch {
                    id: number as u64,
                    kernel: row.text(kernel).into(),
                    counters: counters.collect(),
                },
                Vec::new(),
            )
        });
        durations.extend(duration(row, start, end));
        if let Some(value) = row.number(value).filter(|_| is_counter(row.text(name))) {
            let sum = dispatch.counters.entry(row.text(name).into());
            sum.and_modify(|sum| *sum += if sums_instances { value } else { 0.0 })
                .or_insert(value);
        }
    })?;
    let finish = |(mut dispatch, durations): (Dispatch, Vec<f64>)| {
        dispatch
            .counters
            .extend(stats::median(&durations).map(|median| ("duration".to_owned(), median)));
        dispatch
    };
    let mut dispatches: Vec<_> = found.into_values().map(finish).collect();
    dispatches.sort_by_key(|dispatch| dispatch.id);
    Ok(dispatches)
}

/// Timestamps pass 2^53, so they are subtracted as integers where they are integers.
fn duration(row: Row, start: Option<usize>, end: Option<usize>) -> Option<f64> {
    let exact = |column| row.text(column).parse::<i64>().ok();
    let whole = exact(end)
        .zip(exact(start))
        .map(|(end, start)| end.saturating_sub(start) as f64);
    whole
        .or_else(|| Some(row.number(end)? - row.number(start)?))
        .filter(|&ns| ns > 0.0)
}

fn statistics(mut table: Table) -> Result<Vec<Dispatch>> {
    let [name, calls, average] = ["Name", "Calls", "AverageNs"].map(|name| table.column(&[name]));
    let mut kernels = Vec::new();
    table.for_each(table.header.len(), |row| {
        let values = [
            ("duration", row.number(average).filter(|&ns| ns > 0.0)),
            (Dispatch::CALLS, row.number(calls)),
        ];
        let counters = values
            .into_iter()
            .filter_map(|(name, value)| Some((name.to_owned(), value?)))
            .collect();
        kernels.push(Dispatch {
            id: kernels.len() as u64,
            kernel: row.text(name).into(),
            counters,
        });
    })?;
    Ok(kernels)
}
