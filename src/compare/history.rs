//! Many runs as a series of nightly times for each problem, on each device.

use super::{Entry, entry, pairing};
use crate::machine::Device;
use crate::record::{Row, Run, Status, Subject, Time, Timing};
use crate::stats::estimate::{Noise, Rule};
use crate::stats::trend::{self, Trend};
use crate::text;
use rayon::prelude::*;
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

/// Shares equal subjects between nights: a year of copies would not fit in memory.
#[derive(Default)]
pub struct Subjects(Mutex<HashMap<Vec<u8>, Arc<Subject>>>);

/// How times were taken. Times of different conditions are never in one series.
#[derive(Clone)]
struct Conditions {
    device: Device,
    timing: Timing,
}

type Times = Vec<(Arc<Subject>, f64)>;

/// A run, cut down to its times.
pub struct Night {
    pub name: String,
    pub path: PathBuf,
    pub time: Option<Time>,
    pub commit: Option<String>,
    /// What could not be read or used.
    pub flaws: Vec<String>,
    /// Its results that were left out because of the machine's state.
    pub disturbed: usize,
    points: Vec<(Conditions, Times)>,
}

pub struct Series {
    /// As it was last measured.
    pub subject: Arc<Subject>,
    pub device: String,
    /// Positions among the history's nights, and the time on each.
    pub nights: Vec<usize>,
    pub times_ns: Vec<f64>,
    pub trend: Trend,
}

pub struct History {
    /// Oldest first.
    pub nights: Vec<Night>,
    pub series: Vec<Series>,
    pub threshold: f64,
    /// Each set of conditions, and the positions of its series.
    tracks: Vec<(Conditions, Vec<usize>)>,
}

impl Conditions {
    fn of(entry: &Entry) -> Self {
        let row = entry.representative();
        Self {
            device: row.device().clone(),
            timing: row.measurement.timing.clone(),
        }
    }

    fn admit(&self, other: &Self) -> bool {
        self.timing == other.timing && !self.device.differs_from(&other.device)
    }
}

impl Night {
    pub fn of(run: Run, subjects: &Subjects, is_wanted: impl Fn(&Subject) -> bool) -> Self {
        let mut points: Vec<(Conditions, Vec<_>)> = Vec::new();
        for entry in entry::pool(std::slice::from_ref(&run))
            .into_iter()
            .filter(|entry| is_wanted(entry.subject))
        {
            let Some(time) = entry
                .time_ns()
                .filter(|_| entry.timed()[0].disturbance().is_none())
            else {
                continue;
            };
            let conditions = Conditions::of(&entry);
            let group = points
                .iter()
                .position(|(known, _)| known.admit(&conditions))
                .unwrap_or(points.len());
            points.extend((group == points.len()).then(|| (conditions, Vec::new())));
            let key = serde_json::to_vec(entry.subject).expect("keys are strings");
            let mut shared = subjects.0.lock().expect("no holder panics");
            points[group].1.push((
                shared
                    .entry(key)
                    .or_insert_with(|| Arc::new(entry.subject.clone()))
                    .clone(),
                time,
            ));
        }
        let failed = run
            .rows
            .iter()
            .filter(|row| row.status() > Status::Partial)
            .count();
        let mut flaws = run.damage.clone();
        flaws.extend(
            (failed > 0)
                .then(|| format!("{} failed or cannot be read", text::count(failed, "result"))),
        );
        let disturbed = run.rows.iter().filter_map(Row::disturbance).count();
        flaws.extend(
            (disturbed > 0)
                .then(|| format!("{} left out as disturbed", text::count(disturbed, "result"))),
        );
        flaws.extend(run.rows.is_empty().then(|| "it has no results".into()));
        flaws.extend(
            run.time
                .is_none()
                .then(|| "it has no recorded time, so it is placed first".into()),
        );
        Self {
            name: run.name(),
            path: run.path,
            time: run.time,
            commit: run.provenance.commit,
            flaws,
            disturbed,
            points,
        }
    }

    pub fn unreadable(path: PathBuf, reason: String) -> Self {
        Self {
            name: crate::files::name(&path),
            path,
            time: None,
            commit: None,
            flaws: vec![reason],
            disturbed: 0,
            points: Vec::new(),
        }
    }
}

impl History {
    pub fn new(mut nights: Vec<Night>, threshold: f64) -> Self {
        nights.sort_by(|a, b| (a.time, &a.path).cmp(&(b.time, &b.path)));
        let mut history = Self {
            nights: Vec::new(),
            series: Vec::new(),
            threshold,
            tracks: Vec::new(),
        };
        for (position, night) in nights.iter_mut().enumerate() {
            std::mem::take(&mut night.points)
                .into_iter()
                .for_each(|(conditions, points)| history.add(position, conditions, points));
        }
        let rule = Rule {
            threshold,
            tests: history.series.len(),
        };
        history
            .series
            .par_iter_mut()
            .for_each(|series| series.trend = trend::find(&series.times_ns, rule));
        Self { nights, ..history }
    }

    /// An unidentified device fits any track, so it joins one only if there is no choice.
    fn track(&self, conditions: &Conditions) -> Option<usize> {
        let fitting: Vec<_> = (0..self.tracks.len())
            .filter(|&track| self.tracks[track].0.admit(conditions))
            .collect();
        let same_name = fitting
            .iter()
            .find(|&&track| self.tracks[track].0.device.name() == conditions.device.name());
        same_name
            .or(fitting.first().filter(|_| fitting.len() == 1))
            .copied()
    }

    fn subjects_of(&self, track: usize) -> Vec<&Subject> {
        self.tracks[track]
            .1
            .iter()
            .map(|&series| &*self.series[series].subject)
            .collect()
    }

    fn add(&mut self, night: usize, conditions: Conditions, points: Times) {
        let track = self.track(&conditions).unwrap_or(self.tracks.len());
        match self.tracks.get_mut(track) {
            Some((known, _)) => known.device.learn_from(&conditions.device),
            None => self.tracks.push((conditions, Vec::new())),
        }
        let new: Vec<&Subject> = points.iter().map(|(subject, _)| &**subject).collect();
        let known: HashMap<usize, usize> = pairing::pair(&new, &self.subjects_of(track))
            .into_iter()
            .collect();
        let (conditions, members) = &mut self.tracks[track];
        for (position, (subject, time)) in points.into_iter().enumerate() {
            let member = known
                .get(&position)
                .map_or(self.series.len(), |&member| members[member]);
            if member == self.series.len() {
                members.push(member);
                self.series.push(Series {
                    subject: subject.clone(),
                    device: String::new(),
                    nights: Vec::new(),
                    times_ns: Vec::new(),
                    trend: Trend::default(),
                });
            }
            let series = &mut self.series[member];
            conditions.device.name().clone_into(&mut series.device);
            series.subject = subject;
            series.nights.push(night);
            series.times_ns.push(time);
        }
    }

    /// For each entry, the deviation of one night, where enough nights have it.
    pub(super) fn noise_of(&self, entries: &[&Entry]) -> Vec<Option<Noise>> {
        let mut noise = vec![None; entries.len()];
        let tracks: Vec<_> = entries
            .iter()
            .map(|entry| self.track(&Conditions::of(entry)))
            .collect();
        for (track, (_, members)) in self.tracks.iter().enumerate() {
            let own: Vec<usize> = (0..entries.len())
                .filter(|&position| tracks[position] == Some(track))
                .collect();
            let subjects: Vec<_> = own
                .iter()
                .map(|&position| entries[position].subject)
                .collect();
            for (asked, member) in pairing::pair(&subjects, &self.subjects_of(track)) {
                noise[own[asked]] = self.series[members[member]].trend.noise;
            }
        }
        noise
    }
}
