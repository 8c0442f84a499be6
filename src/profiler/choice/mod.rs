//! Which dispatches are the GEMM: one warm call by default, or what `--kernel` and `--dispatch` say.

mod call;
mod evidence;
mod names;
mod sequence;

pub use call::Call;
pub use evidence::Evidence;

use evidence::Field;
use indexmap::IndexMap;
use model::error::{Error, Result};
use model::metrics::{Dispatch, Shape};
use regex::Regex;
use std::collections::BTreeSet;

/// Profilers expand a range into a set.
const MOST_LAUNCHES: usize = 10_000;

#[derive(Default)]
pub struct Choice {
    kernels: Vec<Regex>,
    /// Launch numbers of each kernel, from 1.
    pub launches: BTreeSet<usize>,
}

impl Choice {
    pub fn parse(kernels: &[String], launches: &[String]) -> Result<Self> {
        let compile = |source: &String| {
            Regex::new(source).map_err(|cause| Error::input(format!("--kernel {source}: {cause}")))
        };
        let mut choice = Self {
            kernels: kernels.iter().map(compile).collect::<Result<_>>()?,
            ..Self::default()
        };
        for written in launches {
            let (first, last) = written.split_once([':', '-']).unwrap_or((written, written));
            match (first.trim().parse::<usize>(), last.trim().parse::<usize>()) {
                (Ok(first @ 1..), Ok(last)) if first <= last && last - first < MOST_LAUNCHES => {
                    choice.launches.extend(first..=last)
                }
                _ => {
                    let cure = format!(
                        "give a launch number from 1, or a range of at most {MOST_LAUNCHES} such as 4:7"
                    );
                    return Err(Error::input(format!("--dispatch {written}: {cure}")));
                }
            }
        }
        Ok(choice)
    }

    pub fn is_default(&self) -> bool {
        self.kernels.is_empty() && self.launches.is_empty()
    }

    /// The patterns as one, if there are any.
    pub fn pattern(&self) -> Option<String> {
        (!self.kernels.is_empty()).then(|| {
            self.kernels
                .iter()
                .map(Regex::as_str)
                .collect::<Vec<_>>()
                .join("|")
        })
    }

    /// The launch numbers as runs, both ends included.
    pub fn ranges(&self) -> Vec<(usize, usize)> {
        let numbers = Vec::from_iter(self.launches.iter().copied());
        numbers
            .chunk_by(|a, b| a + 1 == *b)
            .map(|run| (run[0], run[run.len() - 1]))
            .collect()
    }

    pub fn accepts(&self, kernel: &str) -> bool {
        self.kernels.is_empty() || self.kernels.iter().any(|pattern| pattern.is_match(kernel))
    }

    /// The positions of every dispatch that the filters accept.
    ///
    /// `asked` says that the profiler was given the launch numbers. It may have ignored them, so they
    /// count as honoured only for a kernel with exactly that many rows.
    pub fn accepted(&self, dispatches: &[Dispatch], asked: bool) -> Vec<usize> {
        let mut accepted = Vec::new();
        for (kernel, mut positions) in by_kernel(dispatches, 0..dispatches.len()) {
            let was_honoured = asked && positions.len() == self.launches.len();
            if !self.launches.is_empty() && !was_honoured {
                positions = self
                    .launches
                    .iter()
                    .filter_map(|number| positions.get(number - 1).copied())
                    .collect();
            }
            if self.accepts(kernel) {
                accepted.extend(positions);
            }
        }
        accepted.sort_unstable();
        accepted
    }

    /// The call among these positions, which are in order.
    pub fn call(&self, dispatches: &[Dispatch], among: &[usize], evidence: Evidence) -> Call {
        let field = Field::new(dispatches, among, evidence);
        let mut call = if self.kernels.is_empty() {
            field.likeliest_call()
        } else {
            field.one_of_each_kernel()
        };
        if !self.launches.is_empty() {
            // Each kernel of the call stands for all its launches that were asked for.
            let mut kernels = by_kernel(dispatches, among.iter().copied());
            kernels.retain(|kernel, _| call.positions().any(|at| dispatches[at].kernel == *kernel));
            call.kernels = kernels.into_values().collect();
        }
        call
    }
}

pub fn by_kernel(
    dispatches: &[Dispatch],
    positions: impl IntoIterator<Item = usize>,
) -> IndexMap<&str, Vec<usize>> {
    let mut kernels: IndexMap<&str, Vec<usize>> = IndexMap::new();
    for position in positions {
        kernels
            .entry(&dispatches[position].kernel)
            .or_default()
            .push(position);
    }
    kernels
}

fn by_shape(
    dispatches: &[Dispatch],
    positions: impl IntoIterator<Item = usize>,
) -> IndexMap<Shape<'_>, Vec<usize>> {
    let mut shapes: IndexMap<Shape, Vec<usize>> = IndexMap::new();
    for position in positions {
        shapes
            .entry(dispatches[position].shape())
            .or_default()
            .push(position);
    }
    shapes
}

/// The launches that it makes sense to average: those of one shape, or of one fill, copy or check at any size.
pub fn alike(dispatches: &[Dispatch], positions: Vec<usize>) -> Vec<Vec<usize>> {
    let mut groups = Vec::new();
    for (kernel, positions) in by_kernel(dispatches, positions) {
        if names::is_helper(kernel) {
            groups.push(positions);
        } else {
            groups.extend(by_shape(dispatches, positions).into_values());
        }
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(kernels: &str, patterns: &[&str], launches: &[&str], asked: bool) -> Vec<Vec<usize>> {
        let dispatch = |name: &str| {
            let ns = if name.contains("fill") || name == "softmax" {
                900.0
            } else {
                10.0 * name.len() as f64
            };
            Dispatch {
                id: 0,
                kernel: name.into(),
                counters: [("duration".into(), ns)].into(),
            }
        };
        let dispatches: Vec<_> = kernels.split(' ').map(dispatch).collect();
        let choice =
            Choice::parse(&model::text::words(patterns), &model::text::words(launches)).unwrap();
        let accepted = choice.accepted(&dispatches, asked);
        choice
            .call(&dispatches, &accepted, Evidence::of(&Default::default()))
            .kernels
    }

    #[test]
    fn the_default_is_the_last_whole_call() {
        let call = |kernels| chosen(kernels, &[], &[], false).concat();
        assert_eq!(call("fill nvjet splitKreduce nvjet splitKreduce"), [3, 4]);
        assert_eq!(
            call("__amd_rocclr_fillBuffer my_kernel my_kernel __amd_rocclr_copyBuffer"),
            [2]
        );
        assert_eq!(
            call("pack my_kernel sum pack my_kernel sum once"),
            [3, 4, 5]
        );
        assert_eq!(
            call("softmax prefill_gemm once prefill_gemm reference_gemm"),
            [3]
        );
        assert_eq!(call("fill nvjet splitKreduce"), [1, 2]);
        assert!(call("fill __amd_rocclr_copyBuffer").is_empty());
    }

    #[test]
    fn launches_count_from_one_whether_or_not_the_profiler_filtered() {
        assert_eq!(chosen("fill a a a a", &[], &["2:3"], true), [[2, 3]]);
        assert_eq!(chosen("a a", &[], &["2:3"], true), [[0, 1]]);
        assert_eq!(chosen("a a", &[], &["2:3"], false), [[1]]);
        assert_eq!(chosen("fill fill a", &["^fi"], &[], false), [[1]]);
        assert!(chosen("a a a", &[], &["7"], true).is_empty());
    }
}
