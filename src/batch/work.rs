//! From flags to tasks, with every check that can be made before GPU time is spent.

use super::agenda::Topic;
use super::equipment::Equipment;
use super::fingerprint::{Fingerprints, Makeup};
use super::shard::Shard;
use super::standing::Standing;
use super::{Agenda, Inputs, Options, Side, Task};
use crate::client::{Preparation, Setup};
use crate::error::{Error, Result};
use crate::files;
use crate::machine::{Machine, Provenance, Vendor};
use crate::process::{self, secrets};
use crate::profiler::{self, Choice};
use crate::record::{Experiment, FORMAT, Plan, PlannedItem, Status, Subject, Weight};
use crate::store::{self, Directory};
use indexmap::IndexSet;
use rayon::prelude::*;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// What a command wants done with the items, beyond timing them.
#[derive(Default, Clone, Copy)]
pub struct Intent<'a> {
    pub profiling: Option<&'a profiler::Options>,
    pub no_timing: bool,
    pub share: Share,
    /// Tells the user what is being compiled.
    pub say: Option<fn(&str)>,
}

/// Which of the items this process measures.
#[derive(Default, Clone, Copy)]
pub enum Share {
    #[default]
    All,
    Shard(Shard),
    /// They are submitted to other machines, so tools and devices need not be here.
    Nothing,
}

/// What one invocation is to measure.
pub struct Work {
    pub tasks: Vec<Task>,
    pub options: Options,
    pub side: Side,
    /// What the user should know before the run.
    pub notes: IndexSet<String>,
    /// As it will be stored. It also lists the items that are left to other shards.
    plan: Plan,
    /// The latest run of these inputs. Finding it reads every plan in `--rundir`.
    latest_dir: OnceLock<Option<PathBuf>>,
}

impl Share {
    fn owns(self, topics: &[Topic]) -> Vec<bool> {
        match self {
            Self::All => vec![true; topics.len()],
            Self::Shard(shard) => shard.owns(topics),
            Self::Nothing => vec![false; topics.len()],
        }
    }

    fn shard(self) -> Option<Shard> {
        match self {
            Self::Shard(shard) => Some(shard),
            Self::All | Self::Nothing => None,
        }
    }
}

impl Work {
    pub fn plan(inputs: &Inputs, options: &Options, side: &Side, intent: Intent) -> Result<Self> {
        let machine = Machine::default();
        let is_elsewhere = matches!(intent.share, Share::Nothing);
        let setup = inputs.setup(options, side, is_elsewhere)?;
        let asked = intent.profiling.cloned().unwrap_or_default();
        let choice = Choice::parse(&asked.kernel, &asked.dispatch)?;
        let mut agenda = Agenda::gather(inputs, &setup, &machine, asked.attach_pid)?;
        side.prefer_own_programs(&setup.dir(), &mut agenda.topics);
        options.check()?;

        let mut equipment = Equipment::new(&machine, options, choice);
        let mut fingerprints = Fingerprints::new(&setup, &asked)?;
        let is_timed = !intent.no_timing && asked.attach_pid.is_none();
        let owned = intent.share.owns(&agenda.topics);
        prepare(&agenda.topics, &owned, &mut equipment, options, intent)?;
        let (mut tasks, mut items, mut notes) = (Vec::new(), Vec::new(), IndexSet::new());
        notes.extend(agenda.notes);
        for (topic, is_owned) in agenda.topics.into_iter().zip(owned) {
            notes.extend(topic.admission.notes.iter().cloned());
            let mut planned = PlannedItem {
                key: topic.item.key.clone(),
                fingerprint: None,
                stale: false,
                subject: topic.item.subject.clone(),
                weight: Weight {
                    calls: topic.item.calls,
                    app_time_ns: topic.item.app_time_ns,
                },
            };
            if is_owned {
                let profiling = match intent.profiling {
                    Some(asked) => Some(equipment.profiling(&topic, asked)?),
                    None => None,
                };
                let devices = equipment.devices(&topic)?;
                let samples = match (is_timed, topic.abilities.sweeps) {
                    (true, _) => options.repeats(),
                    // Only a sweep's results name its problems, so it runs unprofiled at least once.
                    (false, true) => 1,
                    (false, false) => 0,
                };
                let makeup = fingerprints.makeup(&topic)?;
                notes.extend(check_depends(&makeup, side)?);
                let fingerprint =
                    fingerprints.of(&topic, &makeup, samples, profiling.as_ref(), options);
                planned.fingerprint = Some(fingerprint.clone());
                tasks.push(Task {
                    timeout: options.client_timeout(topic.abilities),
                    reach: equipment.reach(&topic, &devices[0]),
                    topic,
                    makeup,
                    fingerprint,
                    devices,
                    samples,
                    profiling,
                });
            }
            items.push(planned);
        }
        notes.extend(equipment.placements());

        let plan = Plan {
            format: FORMAT,
            created: chrono::Utc::now(),
            suite: agenda.name,
            source: agenda.source,
            command: secrets::arguments(),
            options: serde_json::json!({
                "inputs": inputs, "measuring": options, "profiling": intent.profiling,
                "shard": intent.share.shard(), "env": side.env,
            }),
            provenance: if is_elsewhere {
                Provenance::default()
            } else {
                provenance(&setup, &tasks, &equipment)?
            },
            experiment: None,
            items,
        };
        Ok(Self {
            tasks,
            options: options.clone(),
            notes,
            plan,
            side: side.clone(),
            latest_dir: OnceLock::new(),
        })
    }

    /// Drops every task but those at these positions, as if the inputs had held no others.
    pub fn keep_only(&mut self, positions: &[usize]) {
        let key_at = |&position: &usize| self.tasks[position].topic.item.key.clone();
        let kept: HashSet<String> = positions.iter().map(key_at).collect();
        self.tasks
            .retain(|task| kept.contains(&task.topic.item.key));
        self.plan.items.retain(|item| kept.contains(&item.key));
    }

    /// The keys of the items that this process measures.
    pub fn keys(&self) -> HashSet<String> {
        self.tasks
            .iter()
            .map(|task| task.topic.item.key.clone())
            .collect()
    }

    /// Whether two of its tasks may be in one group.
    pub fn share_a_worker(&self, a: &Task, b: &Task) -> bool {
        !self.options.isolate && a.shares_worker_with(b)
    }

    pub fn subjects(&self) -> Vec<&Subject> {
        self.tasks.iter().map(Task::subject).collect()
    }

    /// How many devices work side by side.
    pub fn slots(&self) -> usize {
        self.options.devices.len().max(1)
    }

    fn latest_dir(&self, rundir: &Path) -> Option<PathBuf> {
        let find = || store::latest_run(rundir, self.side.name, &self.plan.source);
        self.latest_dir.get_or_init(find).clone()
    }

    /// Where the run would go. Creates nothing.
    pub fn likely_dir(&self) -> PathBuf {
        let commit = self.plan.provenance.short_commit();
        self.options
            .chosen_dir(|rundir| self.latest_dir(rundir))
            .unwrap_or_else(|| Directory::next_name(&self.options.rundir, commit))
    }

    pub fn open_dir(&self) -> Result<Directory> {
        if let Some(cache) = &self.options.tensile_cache {
            files::create_dir(cache)?;
        }
        let commit = self.plan.provenance.short_commit();
        self.options
            .open_dir(|rundir| self.latest_dir(rundir), commit)
    }

    /// Stores the plan, which withdraws the results in the directory that have gone stale.
    pub fn record(&self, directory: &Directory, experiment: Option<Experiment>) -> Result<()> {
        let mut plan = self.plan.clone();
        let keys = self.tasks.iter().map(|task| &task.topic.item.key);
        let standings: HashMap<_, _> = keys
            .zip(Standing::of_each(&self.tasks, directory.absolute())?)
            .collect();
        for item in &mut plan.items {
            item.stale = standings.get(&item.key) == Some(&Standing::Stale);
        }
        // A stop may have cut the search for files short, which is no reason to give up a night's results.
        if process::stopped().is_some() && plan.items.iter().any(|item| item.stale) {
            return Err(Error::Stopped);
        }
        directory.add_plan(&Plan {
            created: chrono::Utc::now(),
            experiment,
            ..plan
        })
    }

    /// For each task, the status of a result in `dir` that `--resume` keeps.
    pub fn already_done(&self, dir: &Path) -> Result<Vec<Option<Status>>> {
        if !self.options.resume {
            return Ok(vec![None; self.tasks.len()]);
        }
        let kept = |standing| match standing {
            Standing::Kept(status) => Some(status),
            Standing::Due | Standing::Stale => None,
        };
        let standings = Standing::of_each(&self.tasks, dir)?;
        Ok(standings.into_iter().map(kept).collect())
    }
}

/// A misspelt entry of `depends` would let a result go stale unnoticed. One build of two may well lack a file, though,
/// which then gets a note.
fn check_depends(makeup: &Makeup, side: &Side) -> Result<Option<String>> {
    let Some(entry) = makeup.footprint.unmatched().first() else {
        return Ok(None);
    };
    if side.has_own_dir() {
        return Ok(Some(format!(
            "the {} has no `{entry}`, which the suite depends on",
            side.name
        )));
    }
    Err(Error::input(format!(
        "the suite depends on `{entry}`, which is neither in the client's directory nor in the suite's; correct it, or \
         say where it is with --build_dir"
    )))
}

/// Lets each client make its items ready, side by side, since a sweep may have many variants to compile.
fn prepare(
    topics: &[Topic],
    owned: &[bool],
    equipment: &mut Equipment,
    options: &Options,
    intent: Intent,
) -> Result<()> {
    let mut wanted = Vec::new();
    for (topic, &is_owned) in topics.iter().zip(owned) {
        if is_owned && topic.abilities.harnessed {
            wanted.push((topic, equipment.devices(topic)?));
        }
    }
    let say = intent.say.unwrap_or(|_| {});
    let prepared: Vec<_> = wanted
        .into_par_iter()
        .map(|(topic, devices)| {
            let how = Preparation {
                devices: &devices,
                is_dry_run: options.dry_run,
                note: &say,
            };
            topic.client.prepare(&topic.item, &how)
        })
        .collect();
    // The error of the first item, whichever thread met its own first.
    prepared.into_iter().collect()
}

fn provenance(setup: &Setup, tasks: &[Task], equipment: &Equipment) -> Result<Provenance> {
    let devices = equipment.all_devices();
    if setup.pin_clocks && devices.iter().any(|device| device.vendor == Vendor::Cpu) {
        return Err(Error::input(
            "--pin_clocks needs a GPU, and this runs on the CPU; leave it out",
        ));
    }
    let home = tasks.iter().find_map(|task| task.topic.client.home());
    let mut provenance = Provenance::gather(&home.unwrap_or_else(|| setup.dir()), devices);
    provenance.env.extend(setup.env.clone());
    for task in tasks {
        if let Some(version) = task.topic.client.version() {
            let client = task.subject().client.clone();
            provenance.tools.insert(client, version.to_owned());
        }
    }
    provenance.tools.extend(equipment.versions());
    Ok(provenance)
}
