//! Timing each call on the CPU with the host's clock.

use super::rules::{self, Budget};
use super::{Readings, Stopwatch};
use crate::Result;
use crate::kernel::{Bench, Call};
use crate::operands::Operands;
use crate::protocol::Load;
use model::timing::{Method, Mode};

pub struct HostClock {
    /// One for each set of operands, beginning with the set whose turn is next.
    calls: Vec<Call>,
    /// Whether the sets are too few to push each other out of the cache.
    evicts: bool,
    /// How many calls make a turn, once that is known.
    turn_calls: Option<usize>,
}

impl HostClock {
    pub fn new(bench: &Bench, load: &Load, operands: &Operands) -> Result<Self> {
        let sets = operands.capacity;
        operands.replicate(bench.device, sets)?;
        Ok(Self {
            calls: (0..sets).map(|set| operands.call(set)).collect(),
            evicts: load.mode == Mode::Cold && sets < rules::sets_to_stay_cold(load, bench.device),
            turn_calls: None,
        })
    }

    fn time(&mut self, bench: &mut Bench, count: usize) -> Result<Readings> {
        let sets = self.calls.len();
        let mut times_ns = Vec::new();
        while times_ns.len() < count {
            let mut next = count - times_ns.len();
            if self.evicts {
                bench.device.evict()?;
                next = next.min(sets);
            }
            times_ns.extend(bench.kernel.time_on_host(&self.calls, next)?);
            self.calls.rotate_left(next % sets);
        }
        Ok(Readings {
            times_ns,
            clocks_mhz: Vec::new(),
            launches: count as u64,
        })
    }

    fn spend(&mut self, bench: &mut Bench, calls: Option<u64>, budget: Budget) -> Result<Readings> {
        if let Some(calls) = calls {
            return self.time(bench, calls as usize);
        }
        let mut readings = self.time(bench, budget.least)?;
        let more = budget.count(readings.median_ns()) - budget.least;
        readings.append(self.time(bench, more)?);
        Ok(readings)
    }
}

impl Stopwatch for HostClock {
    fn method(&self) -> Method {
        Method::HostClock
    }

    fn operand_sets(&self) -> usize {
        self.calls.len()
    }

    fn warm_up(&mut self, bench: &mut Bench, calls: Option<u64>) -> Result<()> {
        self.spend(bench, calls, rules::HOST_WARMUP).map(drop)
    }

    fn read(&mut self, bench: &mut Bench, calls: Option<u64>) -> Result<Readings> {
        self.spend(bench, calls, rules::HOST_SAMPLE)
    }

    fn turn(&mut self, bench: &mut Bench) -> Result<Readings> {
        let warmup = self.time(bench, self.turn_calls.unwrap_or(1))?;
        let calls = rules::HOST_TURN.count(warmup.median_ns());
        self.turn_calls = Some(calls);
        let readings = self.time(bench, calls)?;
        Ok(Readings {
            times_ns: vec![readings.median_ns()],
            ..readings
        })
    }
}
