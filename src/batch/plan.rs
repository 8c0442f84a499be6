//! From flags to tasks, with every check that can be made before GPU time is spent.

use super::fingerprint::Fingerprints;
use super::inputs::Selected;
use super::shard::Shard;
use super::{Inputs, Options, Side};
use crate::client::{self, Client, Launch, Setup};
use crate::error::{Error, Result};
use crate::machine::{Device, Machine, Provenance, Vendor};
use crate::process::{Env, Job};
use crate::profiler::{self, Choice, Preset, Tool};
use crate::record::{Experiment, FORMAT, Failure, Plan, PlannedItem};
use crate::store::{self, Directory};
use crate::suite::{Item, Recipe};
use crate::{files, text};
use indexmap::{IndexMap, IndexSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

#[derive(Default, Clone, Copy)]
pub struct Mode<'a> {
    pub profiling: Option<&'a profiler::Options>,
    pub no_timing: bool,
    pub shard: Option<Shard>,
    /// The items are only to be shown or submitted, so tools and devices need not be here.
    pub listing: bool,
}

pub struct Task {
    pub item: Item,
    pub client: Arc<dyn Client>,
    pub tool: Option<Arc<Tool>>,
    pub preset: Preset,
    pub from_config: bool,
    /// Absent if it is not ours to measure.
    pub fingerprint: Option<String>,
    /// Its device in each slot of `--devices`.
    pub devices: Arc<[Device]>,
}

pub struct Work {
    pub name: String,
    pub source: String,
    pub tasks: Vec<Task>,
    pub options: Options,
    pub provenance: Provenance,
    /// What the user should know before the run.
    pub notes: IndexSet<String>,
    pub(super) setup: Setup,
    pub(super) choice: Choice,
    pub(super) multiplexed: bool,
    pub(super) profiler_digest: String,
    no_timing: bool,
    side_name: &'static str,
    recorded_options: serde_json::Value,
    latest_dir: OnceLock<Option<PathBuf>>,
}

/// Opens each client, profiler and device once.
#[derive(Default)]
struct Opened {
    clients: IndexMap<String, Arc<dyn Client>>,
    tools: IndexMap<Vendor, Arc<Tool>>,
    devices: IndexMap<(String, usize), Arc<[Device]>>,
}

impl Task {
    pub fn is_tensile(&self) -> bool {
        matches!(self.item.recipe, Recipe::Tensile(_))
    }
}

impl Options {
    /// `--output_dir`, or under `--resume` what `latest` finds in `--rundir`.
    fn chosen_dir(&self, latest: impl FnOnce(&Path) -> Option<PathBuf>) -> Option<PathBuf> {
        self.output_dir
            .clone()
            .or_else(|| self.resume.then(|| latest(&self.rundir)).flatten())
    }

    /// Opens the chosen directory, or else makes a new one with `label` in its name.
    pub fn open_dir(
        &self,
        latest: impl FnOnce(&Path) -> Option<PathBuf>,
        label: Option<&str>,
    ) -> Result<Directory> {
        match self.chosen_dir(latest) {
            Some(dir) => Directory::open(&dir),
            None => Directory::create_in(&self.rundir, label),
        }
    }
}

impl Work {
    pub fn plan(inputs: &Inputs, options: &Options, side: &Side, mode: Mode) -> Result<Self> {
        let machine = Machine::default();
        let setup = inputs.setup(options, side, mode.listing)?;
        let profiling = mode.profiling.cloned().unwrap_or_default();
        let choice = Choice::parse(&profiling.kernel, &profiling.dispatch)?;
        let Selected { suite, configs } = inputs.select(&setup, &machine, profiling.attach_pid)?;
        if options.devices.iter().collect::<IndexSet<_>>().len() < options.devices.len() {
            return Err(Error::input(
                "--devices names a device twice; name each once",
            ));
        }
        let owned = mode.shard.map_or_else(
            || vec![true; suite.items.len()],
            |shard| shard.owns(&suite.items),
        );
        let counter_files = [&profiling.counters, &profiling.extra_counters]
            .into_iter()
            .flatten();
        let counter_files = counter_files
            .map(|path| files::read_text(path))
            .collect::<Result<Vec<_>>>()?;
        let mut work = Self {
            name: suite.name,
            source: suite.source,
            tasks: Vec::with_capacity(suite.items.len()),
            options: options.clone(),
            provenance: Provenance::default(),
            notes: IndexSet::new(),
            choice,
            multiplexed: profiling.iteration_multiplexing.is_some(),
            profiler_digest: text::digest_of(&(
                profiler::Options {
                    profiler: None,
                    preset: None,
                    ..profiling.clone()
                },
                counter_files,
            )),
            no_timing: mode.no_timing || profiling.attach_pid.is_some(),
            recorded_options: serde_json::json!({
                "inputs": inputs, "measuring": options, "profiling": mode.profiling, "shard": mode.shard, "env": side.env,
            }),
            side_name: side.name,
            latest_dir: OnceLock::new(),
            setup,
        };
        let (mut opened, mut fingerprints) = (Opened::default(), Fingerprints::default());
        for (position, (mut item, owned)) in suite.items.into_iter().zip(owned).enumerate() {
            let client = opened.client(&item.subject.client, &work.setup, &machine)?;
            client.admit(&mut item)?;
            let from_config = position < configs;
            let preset = profiling.preset.unwrap_or(if from_config {
                Preset::Full
            } else {
                Preset::Gemm
            });
            let mut task = Task {
                item,
                client,
                tool: None,
                preset,
                from_config,
                fingerprint: None,
                devices: Arc::new([]),
            };
            if owned && !mode.listing {
                task.tool = mode
                    .profiling
                    .map(|profiling| opened.tool(profiling, task.client.vendor()))
                    .transpose()?;
                task.devices = opened.devices(&task, options, &machine)?;
                task.fingerprint = Some(fingerprints.of(&work, &task)?);
            }
            work.note_config(&task);
            work.tasks.push(task);
        }
        if !mode.listing {
            work.describe_machine(&opened)?;
        }
        Ok(work)
    }

    fn note_config(&mut self, task: &Task) {
        let Recipe::Tensile(selection) = &task.item.recipe else {
            return;
        };
        self.notes.extend(selection.notes.iter().cloned());
        if selection.pins_clocks() && !self.options.pin_clocks {
            self.notes.insert(format!(
                "{} sets PinClocks; it runs with pinning off, unless you add --pin_clocks",
                selection.config.display()
            ));
        }
    }

    fn describe_machine(&mut self, opened: &Opened) -> Result<()> {
        let all = opened.devices.values().flat_map(|devices| devices.iter());
        let devices: IndexMap<_, _> = all.map(|device| (&device.id, device.clone())).collect();
        if self.options.pin_clocks && devices.values().any(|device| device.vendor == Vendor::Cpu) {
            return Err(Error::input(
                "--pin_clocks needs a GPU, and this runs on the CPU; leave it out",
            ));
        }
        let rocroller = self
            .setup
            .rocroller_build()
            .filter(|_| opened.clients.contains_key("rocroller"));
        self.provenance = Provenance::gather(
            &rocroller.unwrap_or_else(|| self.setup.dir()),
            devices.into_values().collect(),
        );
        self.provenance.env.extend(self.setup.env.clone());
        let clients = opened
            .clients
            .iter()
            .map(|(name, client)| (name.clone(), client.version().map(str::to_owned)));
        let tools: IndexMap<_, _> = opened
            .tools
            .values()
            .map(|tool| (tool.kind.name, tool))
            .collect();
        let tools = tools
            .into_iter()
            .map(|(name, tool)| (name.to_owned(), tool.profiler.version()));
        self.provenance.tools.extend(
            clients
                .chain(tools)
                .filter_map(|(name, version)| Some((name, version?))),
        );
        for ((client, _), devices) in &opened.devices {
            let how = match (client.as_str(), devices[0].vendor) {
                ("builtin", Vendor::Cpu) => " on the CPU:",
                ("builtin", _) => " with cuBLAS on",
                _ => " on",
            };
            let names: Vec<_> = devices.iter().map(Device::name).collect();
            self.notes.insert(format!(
                "the {client} client runs{how} {}",
                names.join(", ")
            ));
        }
        Ok(())
    }

    /// The side's variables, then the item's, then those that select the device. The later win.
    pub(super) fn env(&self, task: &Task, device: Option<&Device>) -> Env {
        let layers = [&self.setup.env, &task.item.env]
            .into_iter()
            .chain(device.map(|device| &device.placement));
        layers.flat_map(Env::clone).collect()
    }

    /// The client's command with every declared variable; its program is not yet looked up.
    pub fn job(&self, task: &Task, launch: Launch) -> Result<Job, Failure> {
        let mut job = task.client.command(&task.item, launch)?;
        job.env.extend(self.env(task, launch.device));
        job.timeout = self.options.timeout_for(false, task.is_tensile());
        Ok(job)
    }

    /// Tensile's results name its problems, so its client runs unprofiled at least once.
    pub(super) fn timing_processes(&self, task: &Task) -> usize {
        if self.no_timing {
            usize::from(task.is_tensile())
        } else {
            self.options.repeats()
        }
    }

    pub fn slots(&self) -> usize {
        self.options.devices.len().max(1)
    }

    /// The latest run of these inputs. Finding it reads every plan in `rundir`.
    fn latest_dir(&self, rundir: &Path) -> Option<PathBuf> {
        self.latest_dir
            .get_or_init(|| store::latest_run(rundir, self.side_name, &self.source))
            .clone()
    }

    /// Where the run would go. Creates nothing.
    pub fn likely_dir(&self) -> PathBuf {
        self.options
            .chosen_dir(|rundir| self.latest_dir(rundir))
            .unwrap_or_else(|| {
                Directory::next_name(&self.options.rundir, self.provenance.short_commit())
            })
    }

    pub fn open_dir(&self) -> Result<Directory> {
        self.options
            .tensile_cache
            .iter()
            .try_for_each(|cache| files::create_dir(cache))?;
        self.options.open_dir(
            |rundir| self.latest_dir(rundir),
            self.provenance.short_commit(),
        )
    }

    pub fn record(&self, directory: &Directory, experiment: Option<Experiment>) -> Result<()> {
        let planned = |task: &Task| PlannedItem {
            key: task.item.key.clone(),
            fingerprint: task.fingerprint.clone(),
            subject: task.item.subject.clone(),
        };
        directory.add_plan(&Plan {
            format: FORMAT,
            created: chrono::Utc::now(),
            suite: self.name.clone(),
            source: self.source.clone(),
            command: std::env::args_os().map(files::word).collect(),
            options: self.recorded_options.clone(),
            provenance: self.provenance.clone(),
            experiment,
            items: self.tasks.iter().map(planned).collect(),
        })
    }
}

impl Opened {
    fn client(&mut self, name: &str, setup: &Setup, machine: &Machine) -> Result<Arc<dyn Client>> {
        if !self.clients.contains_key(name) {
            self.clients
                .insert(name.into(), client::open(name, setup, machine)?.into());
        }
        Ok(self.clients[name].clone())
    }

    fn tool(&mut self, options: &profiler::Options, vendor: Vendor) -> Result<Arc<Tool>> {
        if !self.tools.contains_key(&vendor) {
            let kind = profiler::choose(options, vendor);
            let shared = self
                .tools
                .values()
                .find(|tool| tool.kind.name == kind.name)
                .cloned();
            let tool = shared
                .map_or_else(|| kind.open(options).map(Arc::new), Ok)
                .map_err(|error| match error {
                    Error::Machine(cause) => {
                        Error::machine(format!("{cause}\n`gemmprof run` times with no profiler"))
                    }
                    other => other,
                })?;
            tool.profiler.check_permission()?;
            self.tools.insert(vendor, tool);
        }
        Ok(self.tools[&vendor].clone())
    }

    fn devices(
        &mut self,
        task: &Task,
        options: &Options,
        machine: &Machine,
    ) -> Result<Arc<[Device]>> {
        let client = &task.item.subject.client;
        let own = if let Recipe::Tensile(selection) = &task.item.recipe {
            selection.device
        } else {
            0
        };
        let key = (client.clone(), own);
        if !self.devices.contains_key(&key) {
            let is_chosen = !options.devices.is_empty();
            let vendor = match task.client.vendor() {
                // Whoever gives a command --devices has GPUs, even if we cannot identify them.
                Vendor::Cpu if is_chosen && client != "builtin" => Vendor::Unknown,
                vendor => vendor,
            };
            let find = |&number: &usize| {
                let mut device = machine.device(vendor, number)?;
                // A program that was not placed keeps every device that it could see before.
                device
                    .placement
                    .retain(|_, _| is_chosen || own != 0 || client == "builtin");
                Ok(device)
            };
            let numbers = if is_chosen {
                &options.devices[..]
            } else {
                &[own]
            };
            self.devices.insert(
                key.clone(),
                numbers.iter().map(find).collect::<Result<_>>()?,
            );
        }
        Ok(self.devices[&key].clone())
    }
}
