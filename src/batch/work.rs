//! What one invocation is to measure, and how that stands to the run directory.

use super::standing::Standing;
use super::{Options, Side, Task};
use crate::error::{Error, Result};
use crate::record::{Experiment, Plan, Status, Subject};
use crate::store::{self, Directory};
use crate::{files, process};
use indexmap::IndexSet;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

pub struct Work {
    pub tasks: Vec<Task>,
    pub options: Options,
    pub side: Side,
    /// What the user should know before the run.
    pub notes: IndexSet<String>,
    /// As it will be stored. It also lists the items that are left to other shards.
    pub(super) plan: Plan,
    /// The latest run of these inputs. Finding it reads every plan in `--rundir`.
    pub(super) latest_dir: OnceLock<Option<PathBuf>>,
}

impl Work {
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
