//! One row of counters for each launch, from passes that each saw some of them.

use crate::metrics::Dispatch;
use crate::stats;
use indexmap::IndexMap;
use std::collections::HashMap;

type Shape = (String, Option<u64>);

fn shape(dispatch: &Dispatch) -> Shape {
    (
        dispatch.kernel.clone(),
        dispatch.counters.get("Grid_Size").map(|&size| size as u64),
    )
}

/// Joins on kernel, grid and occurrence. The fullest pass gives the order; launches are numbered from 0.
pub(super) fn passes(mut passes: Vec<Vec<Dispatch>>) -> Vec<Dispatch> {
    passes.sort_by_key(|pass| std::cmp::Reverse(pass.len()));
    let mut joined: IndexMap<(Shape, usize), (Dispatch, Vec<f64>)> = IndexMap::new();
    for (position, mut pass) in passes.into_iter().enumerate() {
        fill_rotated_counters(&mut pass);
        let mut seen: HashMap<Shape, usize> = HashMap::new();
        for dispatch in pass {
            let key = (
                shape(&dispatch),
                *seen
                    .entry(shape(&dispatch))
                    .and_modify(|count| *count += 1)
                    .or_default(),
            );
            let duration = dispatch.counters.get("duration").copied();
            match joined.get_mut(&key) {
                Some((first, durations)) => {
                    durations.extend(duration);
                    for (name, value) in dispatch.counters {
                        first.counters.entry(name).or_insert(value);
                    }
                }
                None if position == 0 => {
                    drop(joined.insert(key, (dispatch, Vec::from_iter(duration))))
                }
                None => {}
            }
        }
    }
    let finish = |(id, (mut dispatch, durations)): (usize, (Dispatch, Vec<f64>))| {
        dispatch
            .counters
            .extend(stats::median(&durations).map(|median| ("duration".to_owned(), median)));
        Dispatch {
            id: id as u64,
            ..dispatch
        }
    };
    joined.into_values().enumerate().map(finish).collect()
}

/// Under iteration multiplexing each launch has one group of counters, and borrows the rest from its like.
fn fill_rotated_counters(pass: &mut [Dispatch]) {
    let mut alike: HashMap<Shape, Vec<&mut Dispatch>> = HashMap::new();
    pass.iter_mut()
        .for_each(|dispatch| alike.entry(shape(dispatch)).or_default().push(dispatch));
    for launches in alike.into_values() {
        let mut readings: HashMap<&str, Vec<f64>> = HashMap::new();
        for (name, &value) in launches.iter().flat_map(|launch| &launch.counters) {
            readings.entry(name).or_default().push(value);
        }
        readings.retain(|name, values| *name != "duration" && values.len() < launches.len());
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
