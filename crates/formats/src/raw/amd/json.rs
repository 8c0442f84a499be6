//! rocprofv3's `--output-format json`.

use super::Recording;
use super::agent::{Agent, Handle};
use super::launch::{self, AGPRS, DURATION, GRID, LDS, Launch, SCRATCH, SGPRS, VGPRS, WORKGROUP};
use crate::json_stream::{self, JsonStream};
use crate::raw::thin::{Keep, Thinner};
use indexmap::IndexMap;
use model::error::{Mistake, Result};
use model::metrics::Dispatch;
use serde::Deserialize;
use std::collections::HashMap;
use std::io::Read;
use std::path::Path;
use system::files;

const ROOT_KEY: &str = "rocprofiler-sdk-tool";

/// What one process recorded. Its lists may come in any order, so until all have been read, a launch knows its kernel
/// and its counters by their numbers.
struct Process {
    agents: Vec<Agent>,
    /// The names of those that some metric needs, by number.
    counters: HashMap<String, String>,
    symbols: HashMap<String, Symbol>,
    counted: Launches,
    traced: Launches,
}

/// One list of launches.
struct Launches {
    open: IndexMap<u64, Launch>,
    thinner: Thinner,
    /// The GPU of the first.
    agent: Option<Handle>,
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
    let start = || files::start(files::open(path).ok(), 100);
    let has_key = || String::from_utf8_lossy(&start()).contains(ROOT_KEY);
    name.ends_with("_results.json") || ((is_given || name.ends_with(".json")) && has_key())
}

/// Files that were joined are read as the processes of one.
pub fn read(path: &Path, keep: Keep) -> Result<Recording> {
    let stream = JsonStream::new(files::open(path)?, "profile");
    read_documents(stream, keep).map_err(|mistake| {
        let message = format!("is not rocprofv3's JSON: {}", mistake.message);
        Mistake::new(mistake.line, message).in_file(path)
    })
}

fn read_documents(mut stream: JsonStream<impl Read>, keep: Keep) -> json_stream::Result<Recording> {
    let mut whole = Recording::default();
    loop {
        let mut has_root = false;
        stream.object(|stream, key| {
            if key != ROOT_KEY {
                return stream.skip_value();
            }
            has_root = true;
            stream.array(|stream| {
                let part = Process::read(stream, keep)?.recording();
                whole.dispatches.extend(part.dispatches);
                whole.gpu = whole.gpu.take().or(part.gpu);
                Ok(())
            })
        })?;
        if !has_root {
            return Err(stream.mistake(format!("it has no `{ROOT_KEY}`")));
        }
        if stream.next_byte()?.is_none() {
            return Ok(whole);
        }
    }
}

impl Process {
    fn read(stream: &mut JsonStream<impl Read>, keep: Keep) -> json_stream::Result<Self> {
        let mut process = Self {
            agents: Vec::new(),
            counters: HashMap::new(),
            symbols: HashMap::new(),
            counted: Launches::new(keep),
            traced: Launches::new(keep),
        };
        stream.object(|stream, key| match key {
            "agents" => stream.for_each(|agent| process.agents.push(agent)),
            "counters" => stream.for_each(|Counter { id, name }| {
                if launch::is_wanted_counter(&name) {
                    process.counters.insert(id.to_string(), name);
                }
            }),
            "kernel_symbols" => stream.for_each(|symbol: Symbol| {
                process.symbols.insert(unnamed(symbol.kernel_id), symbol);
            }),
            "callback_records" => stream.object(|stream, key| match key {
                "counter_collection" => stream.for_each(|collection: Collection| {
                    let launch = process.counted.add(&collection.dispatch_data);
                    for Reading { counter_id, value } in collection.records {
                        launch.add_instance(&counter_id.to_string(), value);
                    }
                }),
                _ => stream.skip_value(),
            }),
            "buffer_records" => stream.object(|stream, key| match key {
                "kernel_dispatch" => stream.for_each(|record| {
                    process.traced.add(&record);
                }),
                _ => stream.skip_value(),
            }),
            _ => stream.skip_value(),
        })?;
        Ok(process)
    }

    fn recording(mut self) -> Recording {
        let (mut dispatches, traced) = (self.counted.finish(), self.traced.finish());
        // The trace also lists the launches that a filter kept from being counted.
        if dispatches.is_empty() {
            dispatches = traced;
        } else {
            add_times(&mut dispatches, &traced);
        }
        dispatches.iter_mut().for_each(|one| self.name(one));
        let ran = self.counted.agent.or(self.traced.agent);
        let gpu = self.agents.into_iter().find(|agent| Some(agent.id) == ran);
        Recording {
            dispatches,
            gpu: gpu.map(Into::into),
            ..Recording::default()
        }
    }

    fn name(&self, dispatch: &mut Dispatch) {
        let is_number = |key: &str| key.starts_with(|c: char| c.is_ascii_digit());
        for (key, value) in std::mem::take(&mut dispatch.counters) {
            let name = match self.counters.get(&key) {
                Some(name) => name.clone(),
                None if is_number(&key) => continue,
                None => key,
            };
            *dispatch.counters.entry(name).or_default() += value;
        }
        let Some(symbol) = self.symbols.get(&dispatch.kernel) else {
            return;
        };
        let name = symbol.formatted_kernel_name.as_ref();
        dispatch.kernel = name.unwrap_or(&symbol.kernel_name).clone();
        for (fact, count) in [
            (VGPRS, symbol.arch_vgpr_count),
            (AGPRS, symbol.accum_vgpr_count),
            (SGPRS, symbol.sgpr_count),
        ] {
            let known = count.map(|count| (fact.into(), count));
            dispatch.counters.extend(known);
        }
    }
}

/// What a kernel is called until its symbol is known.
fn unnamed(kernel_id: u64) -> String {
    format!("kernel {kernel_id}")
}

/// Older releases time a launch only in the trace.
fn add_times(counted: &mut [Dispatch], traced: &[Dispatch]) {
    let traced: HashMap<u64, &Dispatch> = traced.iter().map(|one| (one.id, one)).collect();
    for dispatch in counted {
        if let Some(same) = traced.get(&dispatch.id)
            && let Some(&time) = same.counters.get(DURATION)
        {
            dispatch.counters.entry(DURATION.into()).or_insert(time);
        }
    }
}

impl Launches {
    fn new(keep: Keep) -> Self {
        Self {
            open: IndexMap::new(),
            thinner: Thinner::new(keep),
            agent: None,
        }
    }

    fn add(&mut self, record: &Record) -> &mut Launch {
        self.thinner.relieve(&mut self.open, Launch::finish);
        let info = &record.dispatch_info;
        self.agent.get_or_insert(info.agent_id);
        let entry = self.open.entry(info.dispatch_id);
        entry.or_insert_with(|| record.launch())
    }

    fn finish(&mut self) -> Vec<Dispatch> {
        self.open.sort_keys();
        self.thinner.finish(&mut self.open, Launch::finish)
    }
}

impl Record {
    fn launch(&self) -> Launch {
        let info = &self.dispatch_info;
        let mut launch = Launch::new(info.dispatch_id, &unnamed(info.kernel_id));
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

impl Extent {
    fn volume(&self) -> f64 {
        self.x * self.y * self.z
    }
}
