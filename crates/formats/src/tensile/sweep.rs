//! Ties a profile's dispatches to the sizes and solutions of a sweep.
//!
//! The client gives each solution a *turn* on each size, sizes outermost, and launches one kernel on one grid throughout
//! a turn. So a turn has ended wherever the kernel or the grid changes. Where neither does, as between sizes that differ
//! only in K, the launches can be shared out only if every turn has the same number.

use super::names;
use super::results::{Results, Row};
use model::record::Measurement;
use std::collections::HashSet;
use std::ops::Range;

/// Settings of the client under which some turns get more launches than others.
const MIN_FLOPS: &str = "min-flops-per-sync";
const SKIP_SLOW: &str = "skip-slow-solution-ratio";
const UNSURE: &str = "its dispatches cannot be told from another size's or solution's, since they have the same kernel \
    and grid and their numbers may differ; profile without MinFlopsPerSync and SkipSlowSolutionRatio";

/// One dispatch of a profile.
#[derive(Clone, Copy)]
pub struct Launch<'a> {
    pub kernel: &'a str,
    pub workgroups: Option<u64>,
}

/// Where one size's dispatches lie in a profile.
#[derive(Clone)]
pub struct Placement {
    /// Those of its fastest solution.
    pub winner: Range<usize>,
    pub all: Range<usize>,
}

#[derive(Clone)]
struct Turn<'a> {
    size: Option<usize>,
    solution: &'a str,
    /// Its kernel's name, as far as the solution's tells.
    kernel: String,
    /// How many tiles cover D, where the problem is a GEMM and the solution's name gives its tile.
    tiles: Option<u64>,
    passed: bool,
}

/// A dispatch of a solution's own kernel, rather than of a fill, a check or a reduction.
struct Main<'a> {
    position: usize,
    launch: Launch<'a>,
}

struct Sweep<'a> {
    launches: &'a [Launch<'a>],
    mains: Vec<Main<'a>>,
    stems: HashSet<String>,
    counts_may_differ: bool,
}

impl Results {
    /// A placement for each size, or why it has none. `script` is the `run.sh`, which may override the ini.
    pub fn place(
        &self,
        launches: &[Launch],
        winners: &[Measurement],
        script: &str,
    ) -> Vec<Result<Placement, String>> {
        if self.solutions.len() == 1 && self.rows.len() == 1 && winners.len() == 1 {
            let all = 0..launches.len();
            let winner = all.clone();
            return vec![Ok(Placement { winner, all })];
        }
        let sweep = Sweep::new(self, launches, script);
        let every_turn = self.turns(launches);
        let mut passed = every_turn.clone();
        passed.retain(|turn| turn.passed);
        let without_failures = sweep.place(&passed, winners);
        if passed.len() == every_turn.len() {
            return without_failures;
        }
        // The results do not say whether a solution that has no time was launched, so both are tried.
        let with_failures = sweep.place(&every_turn, winners);
        let agree = |both: (Result<Placement, String>, Result<Placement, String>)| match both {
            (Ok(one), Ok(other)) if one.winner != other.winner => {
                Err("its dispatches cannot be told from those of a solution that failed".to_owned())
            }
            (Ok(placement), _) | (_, Ok(placement)) => Ok(placement),
            (Err(reason), Err(_)) => Err(reason),
        };
        without_failures
            .into_iter()
            .zip(with_failures)
            .map(agree)
            .collect()
    }

    fn turns(&self, launches: &[Launch]) -> Vec<Turn<'_>> {
        let launched: HashSet<&str> = launches.iter().map(|launch| launch.kernel).collect();
        let kernel_of = |solution: &String| match launched.get(solution.as_str()) {
            Some(_) => solution.clone(),
            None => names::stem(solution),
        };
        let kernels: Vec<String> = self.solutions.iter().map(kernel_of).collect();
        let mut turns = Vec::new();
        for row in &self.rows {
            for (at, solution) in self.solutions.iter().enumerate() {
                turns.push(Turn {
                    size: row.size,
                    solution,
                    kernel: kernels[at].clone(),
                    tiles: self.tiles(row, solution),
                    passed: row.rates[at].is_some(),
                });
            }
        }
        // A merged CSV has each size once, however often the sweep was repeated.
        let mut repeats = 1;
        if self.ini.is_on("csv-merge-same-problems") {
            repeats = self.ini.number("num-benchmarks").unwrap_or(1.0) as usize;
        }
        let count = turns.len() * repeats.clamp(1, launches.len().max(1));
        turns.into_iter().cycle().take(count).collect()
    }

    fn tiles(&self, row: &Row, solution: &str) -> Option<u64> {
        let (problem, tile) = (self.ini.shape(&row.extents)?, names::tile(solution)?);
        let one_batch = problem
            .m
            .div_ceil(tile.m)
            .checked_mul(problem.n.div_ceil(tile.n))?;
        one_batch.checked_mul(problem.batch)
    }
}

impl<'a> Sweep<'a> {
    fn new(results: &Results, launches: &'a [Launch<'a>], script: &str) -> Self {
        let is_main = |kernel: &str| {
            kernel.contains("_MT") || results.solutions.iter().any(|own| own == kernel)
        };
        let mains = (launches.iter().enumerate())
            .filter(|(_, launch)| is_main(launch.kernel))
            .map(|(position, &launch)| Main { position, launch });
        let setting = |key| results.ini.number(key).unwrap_or(0.0);
        Self {
            launches,
            mains: mains.collect(),
            stems: results
                .solutions
                .iter()
                .map(|name| names::stem(name))
                .collect(),
            counts_may_differ: results
                .rows
                .iter()
                .any(|row| row.flops < setting(MIN_FLOPS))
                || setting(SKIP_SLOW) > 0.0
                || script.contains(MIN_FLOPS)
                || script.contains(SKIP_SLOW),
        }
    }

    fn place(&self, turns: &[Turn], winners: &[Measurement]) -> Vec<Result<Placement, String>> {
        let Some(shares) = self.share_out(turns) else {
            let reason = format!(
                "{} GEMM dispatches cannot be tied to {} runs of a solution on a size",
                self.mains.len(),
                turns.len()
            );
            return vec![Err(reason); winners.len()];
        };
        let placement = |(size, winner): (usize, &Measurement)| {
            let is_its = |turn: &Turn| turn.size == Some(size);
            let first = turns.iter().position(is_its).unwrap_or(turns.len());
            let end = first
                + turns[first..]
                    .iter()
                    .take_while(|turn| is_its(turn))
                    .count();
            let is_winner = |&at: &usize| {
                winner
                    .kernels
                    .first()
                    .is_some_and(|name| name == turns[at].solution)
            };
            let own = (first..end)
                .find(is_winner)
                .ok_or("its winner did not run")?;
            let winner = self.span(shares[own].ok_or(UNSURE)?);
            let known: Vec<_> = shares[first..end].iter().flatten().collect();
            let all = self.span(known[0]).start..self.span(known[known.len() - 1]).end;
            Ok(Placement { winner, all })
        };
        winners.iter().enumerate().map(placement).collect()
    }

    /// Each turn's launches, where they are certain. `None` if the kernels did not come in the order of these turns.
    fn share_out(&self, turns: &[Turn]) -> Option<Vec<Option<&[Main<'a>]>>> {
        let launched: Vec<_> = self
            .mains
            .chunk_by(|a, b| a.launch.kernel == b.launch.kernel)
            .collect();
        let expected: Vec<_> = turns.chunk_by(|a, b| a.kernel == b.kernel).collect();
        let pairs = || launched.iter().copied().zip(expected.iter().copied());
        if launched.is_empty()
            || launched.len() != expected.len()
            || !pairs().all(|(mains, turns)| self.could_be(mains[0].launch.kernel, &turns[0]))
        {
            return None;
        }
        let each = self.mains.len() / turns.len();
        let is_even = !self.counts_may_differ
            && pairs().all(|(mains, turns)| mains.len() == each * turns.len())
            && self.mains.chunks(each).all(has_one_grid);
        if is_even {
            return Some(self.mains.chunks(each).map(Some).collect());
        }
        Some(
            pairs()
                .flat_map(|(mains, turns)| share_by_grid(mains, turns))
                .collect(),
        )
    }

    /// Under a scheme of names that we do not know, the tile must still agree.
    fn could_be(&self, kernel: &str, turn: &Turn) -> bool {
        let stem = names::stem(kernel);
        if self.stems.contains(&stem) {
            return stem == names::stem(turn.solution);
        }
        names::tile(kernel) == names::tile(turn.solution)
    }

    /// The dispatches around these: the helpers before the first, and the reductions after the last.
    fn span(&self, mains: &[Main]) -> Range<usize> {
        let past_reductions = |position: usize| {
            let after = self.launches[position + 1..].iter();
            position
                + 1
                + after
                    .take_while(|launch| launch.kernel.contains("Post"))
                    .count()
        };
        let earlier = self
            .mains
            .partition_point(|main| main.position < mains[0].position);
        let start = match self.mains[..earlier].last() {
            Some(previous) => past_reductions(previous.position),
            None => 0,
        };
        start..past_reductions(mains[mains.len() - 1].position)
    }
}

fn has_one_grid(mains: &[Main]) -> bool {
    let grid = mains[0].launch.workgroups;
    mains.iter().all(|main| main.launch.workgroups == grid)
}

/// Shares the launches of one kernel among its consecutive turns, by where the grid changes.
fn share_by_grid<'m, 'a>(mains: &'m [Main<'a>], turns: &[Turn]) -> Vec<Option<&'m [Main<'a>]>> {
    if turns.len() == 1 && has_one_grid(mains) {
        return vec![Some(mains)];
    }
    let launched: Vec<_> = mains
        .chunk_by(|a, b| a.launch.workgroups == b.launch.workgroups)
        .collect();
    let expected: Vec<_> = turns
        .chunk_by(|a, b| a.workgroups() == b.workgroups())
        .collect();
    if launched.len() != expected.len() {
        return vec![None; turns.len()];
    }
    let mut shares = Vec::new();
    for (mains, turns) in launched.into_iter().zip(expected) {
        match turns {
            [turn] if turn.fits(mains[0].launch) => shares.push(Some(mains)),
            _ => shares.extend(turns.iter().map(|_| None)),
        }
    }
    shares
}

impl Turn<'_> {
    fn workgroups(&self) -> Option<u64> {
        self.tiles?.checked_mul(names::split_k(self.solution))
    }

    /// A name leaves out a split of K that all the solutions share, so any multiple of the tiles will do.
    fn fits(&self, launch: Launch) -> bool {
        match (self.tiles, launch.workgroups) {
            _ if names::is_persistent(self.solution) => true,
            (Some(tiles), Some(workgroups)) => workgroups.is_multiple_of(tiles),
            _ => false,
        }
    }
}
