//! One CSV file of rocprof-compute, rocprofv3 or rocprof.
//!
//! A *wide* table has a row for each launch and a column for each counter. A *long* one has a row for each launch and
//! counter.

use super::launch::{self, AGPRS, DURATION, GRID, LDS, Launch, SCRATCH, SGPRS, VGPRS, WORKGROUP};
use crate::raw::table::{self, Row, Table};
use crate::raw::thin::{Keep, Thinner};
use indexmap::{IndexMap, IndexSet};
use model::error::Result;
use model::metrics::Dispatch;

pub const ID: [&str; 2] = ["Dispatch_ID", "Index"];
pub const KERNEL: [&str; 2] = ["Kernel_Name", "KernelName"];
/// Each fact of a launch under rocprof-compute's name, then the other tools'.
pub const FACTS: [&[&str]; 7] = [
    &[GRID, "grd"],
    &[WORKGROUP, "wgr"],
    &[LDS, "LDS_Block_Size", "Group_Segment_Size", "lds"],
    &[SCRATCH, "Scratch_Size", "Private_Segment_Size", "scr"],
    &[VGPRS, "VGPR_Count", "vgpr"],
    &[AGPRS, "Accum_VGPR_Count"],
    &[SGPRS, "SGPR_Count"],
];
/// Files of statistics with these in their names describe the host's calls and copies.
const NOT_KERNELS: [&str; 5] = ["_api_", "domain_", "hip_", "hsa_", "copy_"];

/// Where a table keeps what is read.
struct Columns {
    id: Option<usize>,
    kernel: Option<usize>,
    /// Together they tell processes apart, on different hosts too.
    process: [Option<usize>; 2],
    grid: Option<usize>,
    start: Option<usize>,
    end: Option<usize>,
    counter_name: Option<usize>,
    counter_value: Option<usize>,
    values: Vec<Product>,
}

/// A value that has a column of its own, or one for each of three dimensions.
struct Product {
    name: String,
    factors: Vec<usize>,
}

pub fn lists_launches(table: &Table) -> bool {
    table.column(&ID).is_some()
}

pub fn lists_kernel_statistics(table: &Table) -> bool {
    let stem = table::stem(&table.path).unwrap_or_default();
    table.column(&["AverageNs"]).is_some() && !NOT_KERNELS.iter().any(|part| stem.contains(part))
}

/// In the order of launch, one process after another. `also` names counters to keep that no formula reads.
pub fn dispatches(mut table: Table, also: &[&str], keep: Keep) -> Result<Vec<Dispatch>> {
    let is_wanted = |name: &str| launch::is_wanted_counter(name) || also.contains(&name);
    let columns = Columns::of(&table, is_wanted);
    let is_long = columns.counter_name.is_some();
    // Only the native counter library leaves out the kernel, and it has a row for each instance of a counter.
    let has_instances = columns.kernel.is_none();
    let mut processes: IndexSet<String> = IndexSet::new();
    let mut launches: IndexMap<(usize, String), Launch> = IndexMap::new();
    let mut thinner = Thinner::new(keep);
    table.for_each(table.header.len(), |row| {
        thinner.relieve(&mut launches, Launch::finish);
        let Some(id) = row.number(columns.id) else {
            return;
        };
        let join = |columns: &[Option<usize>]| {
            let cells: Vec<_> = columns.iter().map(|&column| row.text(column)).collect();
            cells.join("/")
        };
        let key = if is_long {
            let (process, _) = processes.insert_full(join(&columns.process));
            (process, join(&[columns.id, columns.grid, columns.kernel]))
        } else {
            (0, row.line.to_string())
        };
        let launch = launches
            .entry(key)
            .or_insert_with(|| columns.launch(row, id as u64));
        launch.time(columns.duration(row));
        let name = row.text(columns.counter_name);
        match row.number(columns.counter_value) {
            Some(value) if is_wanted(name) && has_instances => launch.add_instance(name, value),
            Some(value) if is_wanted(name) => launch.note(name, Some(value)),
            _ => {}
        }
    })?;
    launches.sort_by_cached_key(|(process, _), launch| (*process, launch.id()));
    Ok(thinner.finish(&mut launches, Launch::finish))
}

/// Each row stands for all the launches of one kernel.
pub fn statistics(mut table: Table) -> Result<Vec<Dispatch>> {
    let [name, calls, average] = ["Name", "Calls", "AverageNs"].map(|name| table.column(&[name]));
    let mut kernels = Vec::new();
    table.for_each(table.header.len(), |row| {
        let mut launch = Launch::new(kernels.len() as u64, row.text(name));
        launch.note(DURATION, row.number(average).filter(|&ns| ns > 0.0));
        launch.note(Dispatch::CALLS, row.number(calls));
        kernels.push(launch.finish());
    })?;
    Ok(kernels)
}

impl Columns {
    fn of(table: &Table, is_wanted: impl Fn(&str) -> bool) -> Self {
        let factors = |names: &[&str]| match table.column(names) {
            Some(whole) => vec![whole],
            None => ["X", "Y", "Z"]
                .iter()
                .filter_map(|axis| table.column(&[&format!("{}_{axis}", names[0])]))
                .collect(),
        };
        let mut values: Vec<_> = FACTS
            .iter()
            .map(|names| Product {
                name: names[0].into(),
                factors: factors(names),
            })
            .filter(|fact| !fact.factors.is_empty())
            .collect();
        for (column, name) in table.header.iter().enumerate() {
            if is_wanted(name) {
                values.push(Product {
                    name: name.clone(),
                    factors: vec![column],
                });
            }
        }
        Self {
            id: table.column(&ID),
            kernel: table.column(&KERNEL),
            process: [
                table.column(&["Process_Id", "pid"]),
                // rocprof-compute's own long tables have one for each pass, which is no other process.
                table.column(&["Process_Id"]).and(table.column(&["Guid"])),
            ],
            grid: factors(FACTS[0]).first().copied(),
            start: table.column(&["Start_Timestamp", "BeginNs"]),
            end: table.column(&["End_Timestamp", "EndNs"]),
            counter_name: table.column(&["Counter_Name"]),
            counter_value: table.column(&["Counter_Value"]),
            values,
        }
    }

    fn launch(&self, row: Row, id: u64) -> Launch {
        let mut launch = Launch::new(id, row.text(self.kernel));
        for Product { name, factors } in &self.values {
            let cells = factors.iter().map(|&column| row.number(Some(column)));
            launch.note(name, cells.product());
        }
        launch
    }

    /// Timestamps pass 2^53, so they are subtracted as integers where they are integers.
    fn duration(&self, row: Row) -> Option<f64> {
        let exact = |column| row.text(column).parse::<i64>().ok();
        match (exact(self.end), exact(self.start)) {
            (Some(end), Some(start)) => Some(end.saturating_sub(start) as f64),
            _ => Some(row.number(self.end)? - row.number(self.start)?),
        }
    }
}
