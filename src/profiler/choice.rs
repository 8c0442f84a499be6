//! Which dispatches are the GEMM: one warm call by default, or what `--kernel` and `--dispatch` say.

use crate::error::{Error, Result};
use crate::metrics::Dispatch;
use indexmap::IndexMap;
use regex::Regex;
use std::collections::BTreeSet;
use std::sync::LazyLock;

/// Profilers expand a range into a set.
const MOST_LAUNCHES: usize = 10_000;

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a fixed pattern")
}

static HELPER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"__amd_rocclr|FillFunctor|^[^<(]*?(^|[^A-Za-z])(?i-u:fill|init|memset|memcpy|flush|rand|distribution|verif|check|compare|validat|reference)",
    )
});
static GEMM: LazyLock<Regex> =
    LazyLock::new(|| pattern("(?i-u)gemm|gemv|matmul|cijk_|nvjet|cutlass|xmma|mfma|wmma"));
static FOLLOWER: LazyLock<Regex> =
    LazyLock::new(|| pattern("(?i-u)reduc|postgsu|_post|fixup|epilogue_kernel"));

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
            if self.kernels.is_empty()
                || self.kernels.iter().any(|pattern| pattern.is_match(kernel))
            {
                accepted.extend(positions);
            }
        }
        accepted.sort_unstable();
        accepted
    }

    /// For each kernel of the call, the launches whose mean stands for it.
    pub fn call(&self, dispatches: &[Dispatch], among: Vec<usize>) -> Vec<Vec<usize>> {
        if self.kernels.is_empty() {
            let call = last_call(dispatches, &among);
            if self.launches.is_empty() {
                return call.into_iter().map(|position| vec![position]).collect();
            }
            let in_call = |position: &usize| {
                call.iter()
                    .any(|&own| dispatches[own].kernel == dispatches[*position].kernel)
            };
            return by_kernel(dispatches, among.into_iter().filter(in_call))
                .into_values()
                .collect();
        }
        let warm = |mut positions: Vec<usize>| {
            positions.split_off(if self.launches.is_empty() {
                positions.len() - 1
            } else {
                0
            })
        };
        by_kernel(dispatches, among)
            .into_values()
            .map(warm)
            .collect()
    }
}

pub fn by_kernel(
    dispatches: &[Dispatch],
    positions: impl IntoIterator<Item = usize>,
) -> IndexMap<&str, Vec<usize>> {
    let mut kernels: IndexMap<&str, Vec<usize>> = IndexMap::new();
    positions.into_iter().for_each(|position| {
        kernels
            .entry(&dispatches[position].kernel)
            .or_default()
            .push(position)
    });
    kernels
}

/// Fills, copies and checks, which can take longer than the GEMM.
fn is_helper(kernel: &str) -> bool {
    !kernel.starts_with("Cijk") && HELPER.is_match(kernel)
}

/// The last launch of the main kernel, with the kernels that come with it every time.
fn last_call(dispatches: &[Dispatch], among: &[usize]) -> Vec<usize> {
    let mut kernels = by_kernel(dispatches, among.iter().copied());
    kernels.retain(|kernel, _| !is_helper(kernel));
    let rank = |(kernel, positions): (&&str, &Vec<usize>)| {
        let total: f64 = positions
            .iter()
            .map(|&at| dispatches[at].duration() * dispatches[at].calls())
            .sum();
        (
            GEMM.is_match(kernel),
            !FOLLOWER.is_match(kernel),
            total as u64,
            positions.len(),
        )
    };
    let Some((main, _)) = kernels.iter().max_by_key(|kernel| rank(*kernel)) else {
        return Vec::new();
    };
    let work: Vec<usize> = among
        .iter()
        .copied()
        .filter(|&at| kernels.contains_key(&*dispatches[at].kernel))
        .collect();
    let names: Vec<&str> = work
        .iter()
        .map(|&at| dispatches[at].kernel.as_str())
        .collect();
    let mut gaps = names.rsplit(|name| name == main);
    let after = gaps.next().unwrap_or_default();
    let (between, before) = match (gaps.next(), gaps.next()) {
        (Some(between), Some(before)) => (between, before),
        _ => (&[][..], &[][..]),
    };
    let recurring = between
        .iter()
        .zip(after)
        .take_while(|(a, b)| a == b)
        .count();
    let following = recurring.max(
        after
            .iter()
            .take_while(|name| FOLLOWER.is_match(name))
            .count(),
    );
    let leading = between[recurring..]
        .iter()
        .rev()
        .zip(before.iter().rev())
        .take_while(|(a, b)| a == b)
        .count();
    let last = names.len() - after.len() - 1;
    work[last - leading..=last + following].to_vec()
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
            Choice::parse(&crate::text::words(patterns), &crate::text::words(launches)).unwrap();
        choice.call(&dispatches, choice.accepted(&dispatches, asked))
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
