//! Timing each call on the CPU with the host's clock.

use super::rules::{self, Budget};
use super::{Copies, Readings, Stopwatch};
use crate::Result;
use crate::check::Watch;
use crate::kernel::Bench;
use crate::protocol::Load;
use crate::sets::Sets;
use model::timing::{Method, Mode};

pub struct HostClock {
    /// Beginning with the one whose turn is next.
    copies: Copies,
    watch: Watch,
    /// Whether the sets are too few to push each other out of the cache.
    evicts: bool,
    /// How many calls make a turn, once that is known.
    turn_calls: Option<usize>,
}

impl HostClock {
    pub fn new(bench: &mut Bench, load: &Load, sets: &Sets, watch: Watch) -> Result<Self> {
        Ok(Self {
            copies: Copies::make(bench, sets, sets.capacity)?,
            watch,
            evicts: load.mode == Mode::Cold
                && sets.capacity < rules::sets_to_stay_cold(load, bench.device),
            turn_calls: None,
        })
    }

    fn time(&mut self, bench: &mut Bench, count: usize) -> Result<Readings> {
        let sets = self.copies.calls.len();
        let mut times_ns = Vec::new();
        while times_ns.len() < count {
            let mut next = count - times_ns.len();
            if self.evicts {
                bench.device.evict()?;
                next = next.min(sets);
            }
            times_ns.extend(
                self.watch
                    .time_on_host(bench.kernel, &self.copies.calls, next)?,
            );
            self.copies.calls.rotate_left(next % sets);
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

    fn copies(&self) -> &Copies {
        &self.copies
    }

    fn judged(&mut self, _: &mut Bench) -> Result<u64> {
        Ok(self.watch.judged)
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
