//! rocprofv3's `--output-format json`.

use super::Recording;
use super::agent::{Agent, Handle};
use super::launch::{self, AGPRS, GRID, LDS, Launch, SCRATCH, SGPRS, VGPRS, WORKGROUP};
use model::error::{Error, Result};
use serde::Deserialize;
use std::collections::{BTreeMap, HashMap};
use std::io::{BufReader, Read};
use std::path::Path;
use system::files;

const ROOT_KEY: &str = "rocprofiler-sdk-tool";

#[derive(Deserialize)]
struct Document {
    #[serde(rename = "rocprofiler-sdk-tool")]
    processes: Vec<Process>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Process {
    agents: Vec<Agent>,
    counters: Vec<Counter>,
    kernel_symbols: Vec<Symbol>,
    buffer_records: Traced,
    callback_records: Counted,
}

#[derive(Deserialize)]
struct Counter {
    id: Handle,
    name: String,
}

#[derive(Deserialize)]
struct Symbol {
    kernel_id: u64,
    #[serde(default)]
    kernel_name: String,
    formatted_kernel_name: Option<String>,
    arch_vgpr_count: Option<f64>,
    accum_vgpr_count: Option<f64>,
    sgpr_count: Option<f64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Traced {
    kernel_dispatch: Vec<Record>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Counted {
    counter_collection: Vec<Collection>,
}

#[derive(Deserialize)]
struct Collection {
    dispatch_data: Record,
    /// One for each instance of each counter.
    records: Vec<Reading>,
}

#[derive(Deserialize)]
struct Reading {
    counter_id: Handle,
    value: f64,
}

#[derive(Deserialize)]
struct Record {
    start_timestamp: Option<u64>,
    end_timestamp: Option<u64>,
    dispatch_info: Info,
}

#[derive(Deserialize)]
struct Info {
    dispatch_id: u64,
    kernel_id: u64,
    agent_id: Handle,
    grid_size: Extent,
    workgroup_size: Extent,
    group_segment_size: Option<f64>,
    private_segment_size: Option<f64>,
}

#[derive(Deserialize)]
struct Extent {
    x: f64,
    y: f64,
    z: f64,
}

/// By its usual name, or by its first key if it is a JSON file or `is_given` by the user.
pub fn is_results(path: &Path, is_given: bool) -> bool {
    let name = files::name(path);
    let name = name.trim_end_matches(".gz");
    if name.ends_with("_results.json") {
        return true;
    }
    let mut start = Vec::new();
    (is_given || name.ends_with(".json"))
        && files::open(path).is_ok_and(|file| file.take(100).read_to_end(&mut start).is_ok())
        && String::from_utf8_lossy(&start).contains(ROOT_KEY)
}

pub fn read(path: &Path) -> Result<Recording> {
    let file = files::open(path)?;
    let document: Document = serde_json::from_reader(BufReader::new(file)).map_err(|cause| {
        let cure = "if it was cut, profile again";
        Error::in_file(path, format!("is not rocprofv3's JSON: {cause}; {cure}"))
    })?;
    let mut whole = Recording::default();
    for process in document.processes {
        let part = process.recording();
        whole.dispatches.extend(part.dispatches);
        whole.gpu = whole.gpu.or(part.gpu);
    }
    Ok(whole)
}

impl Process {
    fn recording(self) -> Recording {
        let symbols: HashMap<u64, &Symbol> = self
            .kernel_symbols
            .iter()
            .map(|symbol| (symbol.kernel_id, symbol))
            .collect();
        let wanted: HashMap<Handle, &str> = self
            .counters
            .iter()
            .filter(|counter| launch::is_wanted_counter(&counter.name))
            .map(|counter| (counter.id, counter.name.as_str()))
            .collect();
        let traced = &self.buffer_records.kernel_dispatch;
        let counted = &self.callback_records.counter_collection;
        let mut launches: BTreeMap<u64, Launch> = BTreeMap::new();
        for Collection {
            dispatch_data,
            records,
        } in counted
        {
            let launch = launches
                .entry(dispatch_data.dispatch_info.dispatch_id)
                .or_insert_with(|| dispatch_data.launch(&symbols));
            for reading in records {
                if let Some(name) = wanted.get(&reading.counter_id) {
                    launch.add_instance(name, reading.value);
                }
            }
        }
        for record in traced {
            let id = record.dispatch_info.dispatch_id;
            match launches.get_mut(&id) {
                Some(launch) => launch.time(record.duration()),
                // The trace also lists the launches that a filter kept from being counted.
                None if counted.is_empty() => drop(launches.insert(id, record.launch(&symbols))),
                None => {}
            }
        }
        let first = counted.first().map(|collection| &collection.dispatch_data);
        let agent_id = first
            .or(traced.first())
            .map(|record| record.dispatch_info.agent_id);
        let mut agents = self.agents.into_iter();
        Recording {
            dispatches: launches.into_values().map(Launch::finish).collect(),
            gpu: agents
                .find(|agent| Some(agent.id) == agent_id)
                .map(Into::into),
            ..Recording::default()
        }
    }
}

impl Record {
    fn launch(&self, symbols: &HashMap<u64, &Symbol>) -> Launch {
        let info = &self.dispatch_info;
        let mut launch = match symbols.get(&info.kernel_id) {
            Some(symbol) => symbol.launch(info.dispatch_id),
            None => Launch::new(info.dispatch_id, &format!("kernel {}", info.kernel_id)),
        };
        launch.note(GRID, Some(info.grid_size.volume()));
        launch.note(WORKGROUP, Some(info.workgroup_size.volume()));
        launch.note(LDS, info.group_segment_size);
        launch.note(SCRATCH, info.private_segment_size);
        launch.time(self.duration());
        launch
    }

    fn duration(&self) -> Option<f64> {
        Some(self.end_timestamp?.checked_sub(self.start_timestamp?)? as f64)
    }
}

impl Symbol {
    fn launch(&self, id: u64) -> Launch {
        let name = self.formatted_kernel_name.as_ref();
        let mut launch = Launch::new(id, name.unwrap_or(&self.kernel_name));
        launch.note(VGPRS, self.arch_vgpr_count);
        launch.note(AGPRS, self.accum_vgpr_count);
        launch.note(SGPRS, self.sgpr_count);
        launch
    }
}

impl Extent {
    fn volume(&self) -> f64 {
        self.x * self.y * self.z
    }
}
