//! An item with everything that is needed to measure it on this machine.

use super::agenda::Topic;
use super::{Event, Events};
use crate::client::{Launches, Site};
use crate::machine::Device;
use crate::process::Job;
use crate::profiler::{Choice, Preset, Target, Tool};
use crate::record::Subject;
use crate::store::Place;
use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

static UNFILTERED: LazyLock<Choice> = LazyLock::new(Choice::default);

pub struct Task {
    pub topic: Topic,
    /// What must be unchanged for `--resume` to keep its result.
    pub fingerprint: String,
    /// Its device in each slot of `--devices`.
    pub devices: Arc<[Device]>,
    /// How many processes time it.
    pub samples: usize,
    /// The limit on each of them.
    pub timeout: Duration,
    pub profiling: Option<Profiling>,
}

/// How a task is profiled.
pub struct Profiling {
    pub tool: Arc<Tool>,
    pub preset: Preset,
    /// Which dispatches are the GEMM.
    pub choice: Arc<Choice>,
    pub launches: Launches,
    pub timeout: Duration,
}

impl Task {
    pub fn subject(&self) -> &Subject {
        &self.topic.item.subject
    }

    /// Calls `act` with the site of this task in `dir`, on the device of `slot`.
    pub(super) fn at_site<T>(
        &self,
        dir: &Path,
        slot: usize,
        events: Events,
        act: impl FnOnce(&Site) -> T,
    ) -> T {
        let device = &self.devices[slot];
        let mut env = self.topic.env.clone();
        env.extend(device.placement.clone());
        act(&Site {
            dir,
            device,
            env: &env,
            timeout: self.timeout,
            note: &|note| events(Event::Building(&note)),
        })
    }

    /// The profile of `job` in this place.
    pub(super) fn target<'a>(
        &'a self,
        profiling: &'a Profiling,
        job: Job,
        place: &Place,
        slot: usize,
    ) -> Target<'a> {
        Target {
            job,
            dir: place.profile(),
            device: &self.devices[slot],
            preset: profiling.preset,
            // A sweep's dispatches are tied to its sizes by counting, so all are needed.
            choice: if self.topic.abilities.sweeps {
                &UNFILTERED
            } else {
                &profiling.choice
            },
            marked: self.is_marked(profiling),
            tries_marks: false,
            log: place.dir.join("profiler.log"),
            timeout: profiling.timeout,
        }
    }

    /// Whether the profiler sees only the call that the client marks.
    pub(super) fn is_marked(&self, profiling: &Profiling) -> bool {
        profiling.launches == Launches::OneCall
            && self.topic.client.program().marks_its_call()
            && profiling.tool.profiler.follows_marks()
    }
}
