//! One row of counters for each launch, from passes that each saw some of them.

use super::launch::{DURATION, GRID};
use super::marks;
use indexmap::IndexMap;
use model::metrics::Dispatch;
use model::stats;
use std::collections::HashMap;

/// What launches must share to be taken for runs of the same work.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Shape {
    kernel: String,
    grid: Option<u64>,
}

/// The same launch in every pass: the one of its shape that has so many before it.
#[derive(PartialEq, Eq, Hash)]
struct Occurrence {
    /// How many of a worker's markers came before it. The count of launches starts again at each, since an
    /// autotuner's trials differ from pass to pass.
    markers: usize,
    shape: Shape,
    earlier: usize,
}

struct Joined {
    dispatch: Dispatch,
    /// One from each pass.
    durations: Vec<f64>,
}

impl Shape {
    fn of(dispatch: &Dispatch) -> Self {
        Self {
            kernel: dispatch.kernel.clone(),
            grid: dispatch.counters.get(GRID).map(|&size| size as u64),
        }
    }
}

/// The fullest pass says which launches there were, and in what order. They are numbered from 0.
pub fn passes(mut passes: Vec<Vec<Dispatch>>) -> Vec<Dispatch> {
    passes.sort_by_key(|pass| std::cmp::Reverse(pass.len()));
    let mut joined: IndexMap<Occurrence, Joined> = IndexMap::new();
    for (position, mut pass) in passes.into_iter().enumerate() {
        fill_rotated_counters(&mut pass);
        let mut seen: HashMap<Shape, usize> = HashMap::new();
        let mut markers = 0;
        for dispatch in pass {
            if marks::is_marker(&dispatch) {
                markers += 1;
                seen.clear();
            }
            let shape = Shape::of(&dispatch);
            let count = seen.entry(shape.clone()).or_default();
            let occurrence = Occurrence {
                markers,
                shape,
                earlier: *count,
            };
            *count += 1;
            if position == 0 {
                joined.insert(occurrence, Joined::new(dispatch));
            } else if let Some(launch) = joined.get_mut(&occurrence) {
                launch.add(dispatch);
            }
        }
    }
    let numbered = joined.into_values().zip(0..);
    numbered.map(|(launch, id)| launch.finish(id)).collect()
}

impl Joined {
    fn new(dispatch: Dispatch) -> Self {
        Self {
            durations: Vec::from_iter(dispatch.counters.get(DURATION).copied()),
            dispatch,
        }
    }

    fn add(&mut self, other_pass: Dispatch) {
        self.durations.extend(other_pass.counters.get(DURATION));
        for (name, value) in other_pass.counters {
            self.dispatch.counters.entry(name).or_insert(value);
        }
    }

    fn finish(mut self, id: u64) -> Dispatch {
        if let Some(median) = stats::median(&self.durations) {
            self.dispatch.counters.insert(DURATION.into(), median);
        }
        Dispatch {
            id,
            ..self.dispatch
        }
    }
}

/// Under iteration multiplexing each launch has one group of counters. It gets the rest as the mean of its shape.
fn fill_rotated_counters(pass: &mut [Dispatch]) {
    let mut alike: HashMap<Shape, Vec<&mut Dispatch>> = HashMap::new();
    for dispatch in pass {
        alike.entry(Shape::of(dispatch)).or_default().push(dispatch);
    }
    for launches in alike.into_values() {
        let mut readings: HashMap<&str, Vec<f64>> = HashMap::new();
        for (name, &value) in launches.iter().flat_map(|launch| &launch.counters) {
            readings.entry(name).or_default().push(value);
        }
        readings.remove(DURATION);
        readings.remove(Dispatch::CALLS);
        readings.retain(|_, values| values.len() < launches.len());
        let means: Vec<_> = readings
            .into_iter()
            .map(|(name, values)| (name.to_owned(), stats::mean(&values)))
            .collect();
        for launch in launches {
            for (name, mean) in &means {
                launch.counters.entry(name.clone()).or_insert(*mean);
            }
        }
    }
}
