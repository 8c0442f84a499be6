//! A rocpd database, rocprofv3's default output. It is read through its views, which outlast changes to its tables.

use super::Recording;
use super::agent::Agent;
use super::launch::{self, AGPRS, GRID, LDS, Launch, SCRATCH, SGPRS, VGPRS, WORKGROUP};
use crate::raw::thin::{Keep, Thinner};
use indexmap::map::Entry;
use indexmap::{IndexMap, IndexSet};
use model::error::{Error, Result};
use model::metrics::Hardware;
use rusqlite::limits::Limit;
use rusqlite::{Connection, ErrorCode, OpenFlags, Row, ffi};
use rustix::time::{ClockId, clock_gettime};
use std::fs::File;
use std::path::Path;
use std::time::Duration;
use system::files;

/// A row for each launch and counter, summed over the counter's instances.
const COUNTED: &str = "counters_collection";
/// In its place from schema 4: a row for each instance.
const INSTANCES: &str = "kernel_pmc_events";
/// A row for each launch.
const TRACED: &str = "kernels";
const AGENTS: &str = "rocpd_info_agent";

/// A view is a program, which may never end. So reading has a limit on the processor's time, which grows with the database.
const LEAST_TIME: Duration = Duration::from_secs(3);
const TIME_PER_MIB: Duration = Duration::from_secs(3);
/// Nor may a view give far more than its tables hold. A row counts as `ROW_BYTES`, and a new launch as its name too.
const MOST_GROWTH: u64 = 200;
const ROW_BYTES: u64 = 500;
const MAX_VALUE_BYTES: i32 = 4 << 20;

/// Each fact, and the ways in which the views give it. In schema 4 `grid_size` counts workgroups, so it comes last.
const FACTS: [(&str, &[&str]); 7] = [
    (GRID, &["grid_x*grid_y*grid_z", "grid_size"]),
    (
        WORKGROUP,
        &["workgroup_size", "workgroup_x*workgroup_y*workgroup_z"],
    ),
    (LDS, &["lds_block_size", "lds_size"]),
    (SCRATCH, &["scratch_size"]),
    (VGPRS, &["arch_vgpr_count", "vgpr_count"]),
    (AGPRS, &["accum_vgpr_count"]),
    (SGPRS, &["sgpr_count"]),
];
/// The other values that a query selects, each under a name of ours.
const IDENTITY: [(&str, &[&str]); 8] = [
    ("session", &["guid"]),
    ("process", &["pid"]),
    ("dispatch", &["dispatch_id"]),
    ("agent", &["agent_abs_index", "agent_absolute_index"]),
    ("kernel", &["kernel_name", "name"]),
    ("nanoseconds", &["duration", "end-start"]),
    ("counter", &["counter_name", "pmc_name"]),
    ("reading", &["pmc_value", "value"]),
];

/// By its usual name, or by its views if it is a `.db` file or `is_given` by the user. The old rocprof leaves a `.db` too.
pub fn is_database(path: &Path, is_given: bool) -> bool {
    let name = files::name(path);
    let has_views = |database: Connection| {
        [COUNTED, INSTANCES, TRACED]
            .iter()
            .any(|view| columns(&database, view).is_ok_and(|all| all.contains("dispatch_id")))
    };
    name.ends_with("_results.db")
        || ((is_given || name.ends_with(".db")) && open(path).is_ok_and(has_views))
}

pub fn is_sqlite(path: &Path) -> bool {
    files::start(File::open(path).ok(), 16) == b"SQLite format 3\0"
}

pub fn read(path: &Path, keep: Keep) -> Result<Recording> {
    let read = open(path).and_then(|database| recording(&database, keep));
    read.map_err(|cause| match cause.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => {
            Error::cannot_write(&std::env::temp_dir(), std::io::ErrorKind::StorageFull.into())
        }
        Some(ErrorCode::OperationInterrupted | ErrorCode::TooBig) => Error::in_file(
            path,
            "its views take more time or memory than a profile of its size can need; give the database as rocprofv3 \
             wrote it, or profile with `--output-format csv`",
        ),
        _ => Error::in_file(
            path,
            format!("is not a rocpd database: {cause}; if it was cut, profile again"),
        ),
    })
}

fn open(path: &Path) -> rusqlite::Result<Connection> {
    let mut database = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    database.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)?;
    let mebibytes = size(&database)? as f64 / f64::from(1 << 20);
    let deadline = thread_time() + LEAST_TIME + TIME_PER_MIB.mul_f64(mebibytes);
    database.progress_handler(500, Some(move || thread_time() > deadline))?;
    Ok(database)
}

/// Unlike the time of day, it does not run while a busy machine keeps us waiting.
fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime)
        .try_into()
        .unwrap_or_default()
}

/// In bytes, with what its write-ahead log holds.
fn size(database: &Connection) -> rusqlite::Result<u64> {
    let number = |name| database.pragma_query_value(None, name, |row| row.get::<_, u32>(0));
    Ok(u64::from(number("page_count")?) * u64::from(number("page_size")?))
}

/// None if there is no such view.
fn columns(database: &Connection, view: &str) -> rusqlite::Result<IndexSet<String>> {
    let mut query = database.prepare("SELECT lower(name) FROM pragma_table_info(?1)")?;
    query.query_map([view], |row| row.get(0))?.collect()
}

/// The trace also lists the launches that a filter kept from being counted, so it is read only if none was.
fn recording(database: &Connection, keep: Keep) -> rusqlite::Result<Recording> {
    for view in [COUNTED, INSTANCES] {
        let counted = read_view(database, view, keep)?;
        if !counted.dispatches.is_empty() {
            return Ok(counted);
        }
    }
    read_view(database, TRACED, keep)
}

fn read_view(database: &Connection, view: &str, keep: Keep) -> rusqlite::Result<Recording> {
    let present = columns(database, view)?;
    if !present.contains("dispatch_id") {
        return Ok(Recording::default());
    }
    let (mut given, most) = (0, (size(database)? + (1 << 20)) * MOST_GROWTH);
    let mut query = database.prepare(&select(view, &present))?;
    let mut rows = query.query([])?;
    // A merged database holds several processes, each of which numbers its launches from 1.
    let mut processes: IndexSet<(Option<String>, Option<i64>)> = IndexSet::new();
    let mut launches: IndexMap<(usize, i64), Launch> = IndexMap::new();
    let mut thinner = Thinner::new(keep);
    let mut agent: Option<i64> = None;
    while let Some(row) = rows.next()? {
        thinner.relieve(&mut launches, Launch::finish);
        let (process, _) = processes.insert_full((row.get("session")?, row.get("process")?));
        let id: i64 = row.get("dispatch")?;
        let launch = match launches.entry((process, id)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let kernel: String = row.get("kernel")?;
                given += kernel.len() as u64;
                place.insert(new_launch(row, id, &kernel)?)
            }
        };
        given += ROW_BYTES;
        if given > most {
            let too_big = ffi::Error::new(ffi::SQLITE_TOOBIG);
            return Err(rusqlite::Error::SqliteFailure(too_big, None));
        }
        let counter: Option<String> = row.get("counter")?;
        if let Some(name) = counter.filter(|name| launch::is_wanted_counter(name)) {
            launch.note(&name, row.get("reading")?);
        }
        agent = agent.or(row.get("agent")?);
    }
    launches.sort_keys();
    Ok(Recording {
        dispatches: thinner.finish(&mut launches, Launch::finish),
        gpu: gpu(database, agent).ok(),
        ..Recording::default()
    })
}

/// Selects each value in the first way that this view allows, and NULL for one that it lacks.
fn select(view: &str, present: &IndexSet<String>) -> String {
    let is_possible = |way: &&str| way.split(['*', '-']).all(|column| present.contains(column));
    let values: Vec<String> = IDENTITY
        .iter()
        .chain(&FACTS)
        .map(|(name, ways)| {
            let way = ways.iter().copied().find(is_possible).unwrap_or("NULL");
            match (view, *name) {
                (INSTANCES, "reading") => format!("sum({way}) AS {name}"),
                _ => format!("{way} AS {name}"),
            }
        })
        .collect();
    let grouping = match view {
        INSTANCES => "GROUP BY session, process, dispatch, counter",
        _ => "",
    };
    format!("SELECT {} FROM {view} {grouping}", values.join(", "))
}

fn new_launch(row: &Row, id: i64, kernel: &str) -> rusqlite::Result<Launch> {
    let mut launch = Launch::new(id.unsigned_abs(), kernel);
    for (fact, _) in FACTS {
        launch.note(fact, row.get(fact)?);
    }
    launch.time(row.get("nanoseconds")?);
    Ok(launch)
}

/// The agent with this index, or else the first GPU. All but its names are in a column of JSON.
fn gpu(database: &Connection, index: Option<i64>) -> rusqlite::Result<Hardware> {
    let query = format!(
        "SELECT name, product_name, extdata FROM {AGENTS} WHERE type = 'GPU' ORDER BY absolute_index = ?1 DESC"
    );
    database.query_row(&query, [index], |row| {
        let text = |column: usize| row.get::<_, String>(column).unwrap_or_default();
        let mut agent: Agent = serde_json::from_str(&text(2)).unwrap_or_default();
        (agent.name, agent.product_name) = (text(0), text(1));
        Ok(agent.into())
    })
}
