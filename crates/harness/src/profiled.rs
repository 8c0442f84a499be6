//! The calls that are timed, for a profiler.

use super::Result;
use super::device::Repeatable;
use super::kernel::Bench;
use super::operand::Call;
use super::protocol::Load;
use model::timing::Mode;

pub struct Profiled<'a> {
    pub bench: Bench<'a>,
    /// Each problem, and its call on operands that hold the timed inputs. The kernel has taken on the last.
    pub problems: Vec<(Load, Call)>,
}

impl Repeatable for Profiled<'_> {
    fn calls(&self) -> usize {
        self.problems.len()
    }

    fn prepare(&mut self, number: usize) -> Result<()> {
        let (load, call) = &self.problems[number];
        if self.problems.len() > 1 {
            self.bench.kernel.accept(load, &Call::of(&load.problem)?)?;
            self.bench.prepare(call)?;
            // The other problems have pushed its code out of the instruction caches, where a timed call finds it.
            self.bench.kernel.launch(call)?;
        }
        match load.mode {
            Mode::Cold | Mode::Sustained => self.bench.device.evict(),
            // The cache settles into its steady state only after a few calls.
            Mode::Warm | Mode::Queued => (0..3).try_for_each(|_| self.launch(number)),
        }
    }

    fn launch(&mut self, number: usize) -> Result<()> {
        self.bench.kernel.launch(&self.problems[number].1)
    }
}
