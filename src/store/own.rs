//! Reads one of our run directories: the latest attempt at each planned item.

use crate::error::{Error, Result};
use crate::files;
use crate::problem::Problem;
use crate::record::{
    Control, FORMAT, Failure, ItemResult, Measurement, Plan, PlannedItem, Row, Run, Status, Subject,
};
use indexmap::IndexMap;
use rayon::prelude::*;
use serde::de::DeserializeOwned;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(super) const RESULT: &str = "result.json";
const MAX_RECORD_BYTES: u64 = 1 << 30;

/// A damaged file costs only itself, and is named inside. A file from a later release stops everything.
fn read<T: DeserializeOwned>(path: &Path, format: impl Fn(&T) -> u32) -> Result<Result<T, String>> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        format: u32,
    }
    let name = || {
        format!(
            "{}/{}",
            path.parent().map(files::name).unwrap_or_default(),
            files::name(path)
        )
    };
    let Ok(text) = files::read_text_within(path, MAX_RECORD_BYTES) else {
        return Ok(Err(format!("{} cannot be read", name())));
    };
    let parsed = serde_json::from_str::<T>(&text);
    let stated = parsed
        .as_ref()
        .map(format)
        .ok()
        .or_else(|| Some(serde_json::from_str::<Versioned>(&text).ok()?.format));
    match stated {
        Some(newer) if newer > FORMAT => Err(Error::in_file(
            path,
            format!("has format {newer}, and this gemmprof reads up to {FORMAT}; upgrade gemmprof"),
        )),
        Some(0) => Ok(Err(format!("{} is damaged: it states no format", name()))),
        _ => Ok(parsed.map_err(|cause| format!("{} is damaged: {cause}", name()))),
    }
}

fn records(dir: &Path) -> Vec<PathBuf> {
    files::list(dir)
        .into_iter()
        .filter(|path| {
            path.extension()
                .is_some_and(|extension| extension == "json")
        })
        .collect()
}

fn whole<T>(read: Vec<Result<T, String>>, damage: &mut Vec<String>) -> Vec<T> {
    read.into_iter()
        .filter_map(|record| record.map_err(|cause| damage.push(cause)).ok())
        .collect()
}

fn plans(run: &Path, damage: &mut Vec<String>) -> Result<Vec<Plan>> {
    let read = records(&run.join("plans"))
        .into_iter()
        .map(|path| read(&path, |plan: &Plan| plan.format));
    let mut plans = whole(read.collect::<Result<_>>()?, damage);
    plans.sort_by_key(|plan| plan.created);
    Ok(plans)
}

/// Every finished attempt with its directory's name, oldest first.
pub fn results(run: &Path, damage: &mut Vec<String>) -> Result<Vec<(String, ItemResult)>> {
    let read_one = |dir: PathBuf| {
        let (name, path) = (files::name(&dir), dir.join(RESULT));
        let finished = name.starts_with("data_") && path.exists();
        finished.then(|| {
            Ok(read(&path, |result: &ItemResult| result.format)?.map(|result| (name, result)))
        })
    };
    let mut results = whole(
        files::list(run)
            .into_par_iter()
            .filter_map(read_one)
            .collect::<Result<_>>()?,
        damage,
    );
    results.sort_by_key(|(_, result)| result.started);
    Ok(results)
}

/// The newest directory under `parent` whose run, at `inner` within it, was planned from these inputs.
pub fn latest_run(parent: &Path, inner: &str, source: &str) -> Option<PathBuf> {
    let started = |run: PathBuf| {
        let plans = plans(&run.join(inner), &mut Vec::new()).ok()?;
        Some((
            plans.iter().find(|plan| plan.source == source)?.created,
            run,
        ))
    };
    files::list(parent)
        .into_iter()
        .filter_map(started)
        .max()
        .map(|(_, run)| run)
}

/// Every planned item, less those that a later plan of the same inputs has in an edited form.
fn planned(plans: &[Plan]) -> (IndexMap<&str, PlannedItem>, HashSet<&str>) {
    let mut items: IndexMap<&str, PlannedItem> = IndexMap::new();
    let mut slots: HashMap<_, &str> = HashMap::new();
    let mut replaced = HashSet::new();
    for plan in plans {
        for item in &plan.items {
            let Subject {
                name,
                client,
                problem,
                ..
            } = &item.subject;
            let slot = (
                &plan.source,
                client,
                name,
                problem.as_ref().map(Problem::identity),
            );
            replaced.extend(slots.insert(slot, &item.key));
            let fingerprint = item
                .fingerprint
                .clone()
                .or_else(|| items.get(item.key.as_str())?.fingerprint.clone());
            items.insert(
                &item.key,
                PlannedItem {
                    fingerprint,
                    ..item.clone()
                },
            );
        }
        plan.items
            .iter()
            .for_each(|item| _ = replaced.remove(item.key.as_str()));
    }
    items.retain(|key, _| !replaced.contains(key));
    (items, replaced)
}

pub(super) fn load(path: &Path) -> Result<Run> {
    let mut damage = Vec::new();
    let plans = plans(path, &mut damage)?;
    let has_lost_its_plan = plans.is_empty() && !damage.is_empty();
    let (planned, replaced) = planned(&plans);
    let controls = records(&path.join("controls"))
        .into_iter()
        .map(|path| read(&path, |_: &Control| FORMAT));
    let controls = whole(controls.collect::<Result<_>>()?, &mut damage);
    let tainted: HashMap<&String, &Control> = controls
        .iter()
        .flat_map(|control| control.disturbed.iter().map(move |dir| (dir, control)))
        .collect();
    let mut latest: IndexMap<String, Option<(String, ItemResult)>> = planned
        .keys()
        .map(|key| ((*key).to_owned(), None))
        .collect();
    let results = results(path, &mut damage)?;
    let first_result = results.first().map(|(_, result)| result.started);
    for (dir, mut result) in results {
        let wanted = planned
            .get(result.key.as_str())
            .and_then(|item| item.fingerprint.as_ref());
        if wanted.is_none_or(|wanted| *wanted == result.fingerprint)
            && !replaced.contains(result.key.as_str())
        {
            let moved = tainted.get(&dir).map(|control| control.describe());
            result.telemetry.disturbance = result.telemetry.disturbance.or(moved);
            latest.insert(result.key.clone(), Some((dir, result)));
        }
    }
    let rows_of = |(key, found): (String, Option<(String, ItemResult)>)| -> Vec<Row> {
        let Some((dir, mut result)) = found else {
            let missing = Failure::new(Status::Missing, "it was planned, but never finished");
            return vec![Row {
                measurement: Measurement::failed(planned[key.as_str()].subject.clone(), &missing),
                ..Row::default()
            }];
        };
        let measurements = std::mem::take(&mut result.measurements);
        let item = Arc::new(result);
        measurements
            .into_iter()
            .map(|measurement| Row {
                dir: Some(dir.clone()),
                item: item.clone(),
                measurement,
            })
            .collect()
    };
    let unknown = Failure::new(
        Status::Missing,
        "the plan is damaged, so what else was planned is not known",
    );
    let unknown = has_lost_its_plan.then(|| Row {
        measurement: Measurement::failed(Subject::anything(), &unknown),
        ..Row::default()
    });
    let rows = latest
        .into_iter()
        .flat_map(rows_of)
        .chain(unknown)
        .collect();
    let last = plans.last();
    let suites: indexmap::IndexSet<_> = plans.iter().map(|plan| plan.suite.as_str()).collect();
    // A resumed run keeps its date; a directory that was reused for another commit takes the new one.
    let began = plans
        .iter()
        .find(|plan| Some(&plan.provenance.commit) == last.map(|last| &last.provenance.commit));
    Ok(Run {
        path: path.into(),
        suite: Vec::from_iter(suites).join("+"),
        time: began.map(|plan| plan.created).or(first_result),
        provenance: last.map(|plan| plan.provenance.clone()).unwrap_or_default(),
        experiment: last.and_then(|plan| plan.experiment.clone()),
        rows,
        damage,
    })
}
