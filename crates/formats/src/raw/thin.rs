//! Keeps a very large profile small in memory: later launches of one kernel and size become their mean.

use indexmap::IndexMap;
use model::metrics::Dispatch;
use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

/// A reader may still add to this many of its latest launches.
const OPEN_LAUNCHES: usize = 1000;

/// Which launches a profile holds one by one.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Keep {
    #[default]
    All,
    /// This many of each kernel. For each size of its others there is one dispatch that stands for them all.
    First(usize),
}

#[derive(Default)]
pub(super) struct Thinner {
    keep: Keep,
    /// By the hash of the reader's key.
    kept: IndexMap<u64, Dispatch>,
    kept_of_kernel: HashMap<String, usize>,
    /// By the hash of their shape.
    means: IndexMap<u64, Mean>,
    /// Where passes follow one another in a file, a launch comes up in each, and must be counted once.
    averaged: HashSet<u64>,
}

#[derive(Default)]
struct Mean {
    last_id: u64,
    kernel: String,
    launches: f64,
    counters: HashMap<String, Total>,
}

#[derive(Default)]
struct Total {
    sum: f64,
    readings: f64,
}

impl Thinner {
    pub fn new(keep: Keep) -> Self {
        Self {
            keep,
            ..Self::default()
        }
    }

    /// Takes the older launches off a reader that has too many.
    pub fn relieve<K: Hash, T>(
        &mut self,
        open: &mut IndexMap<K, T>,
        close: impl Fn(T) -> Dispatch,
    ) {
        if let Keep::First(most) = self.keep
            && open.len() >= 2 * OPEN_LAUNCHES
        {
            for (key, launch) in open.drain(..OPEN_LAUNCHES) {
                self.take(hash(key), close(launch), most);
            }
        }
    }

    /// All the dispatches, with those that stand for many at the end, in the order of their last launches.
    pub fn finish<K: Hash, T>(
        &mut self,
        open: &mut IndexMap<K, T>,
        close: impl Fn(T) -> Dispatch,
    ) -> Vec<Dispatch> {
        let Keep::First(most) = self.keep else {
            return open.drain(..).map(|(_, launch)| close(launch)).collect();
        };
        for (key, launch) in open.drain(..) {
            self.take(hash(key), close(launch), most);
        }
        self.means.sort_by_key(|_, mean| mean.last_id);
        let kept = self.kept.drain(..).map(|(_, dispatch)| dispatch);
        kept.chain(self.means.drain(..).map(|(_, mean)| mean.finish()))
            .collect()
    }

    fn take(&mut self, key: u64, dispatch: Dispatch, most: usize) {
        if let Some(earlier) = self.kept.get_mut(&key) {
            for (name, value) in dispatch.counters {
                earlier.counters.entry(name).or_insert(value);
            }
            return;
        }
        let kept = self
            .kept_of_kernel
            .entry(dispatch.kernel.clone())
            .or_default();
        if *kept < most {
            *kept += 1;
            self.kept.insert(key, dispatch);
            return;
        }
        let mean = self.means.entry(hash(dispatch.shape())).or_default();
        if self.averaged.insert(key) {
            mean.launches += dispatch.calls();
        }
        (mean.last_id, mean.kernel) = (dispatch.id, dispatch.kernel);
        for (name, value) in dispatch.counters {
            let total = mean.counters.entry(name).or_default();
            total.sum += value;
            total.readings += 1.0;
        }
    }
}

impl Mean {
    fn finish(self) -> Dispatch {
        let totals = self.counters.into_iter();
        let mut counters: HashMap<_, _> = totals
            .map(|(name, total)| (name, total.sum / total.readings))
            .collect();
        counters.insert(Dispatch::CALLS.into(), self.launches);
        Dispatch {
            id: self.last_id,
            kernel: self.kernel,
            counters,
        }
    }
}

fn hash(key: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(key)
}
