//! Timing on a GPU with an event between one launch and the next, the host's cost included.

use super::{Readings, Stopwatch, gpu, rules};
use crate::Result;
use crate::device::SLOTS;
use crate::kernel::Call;
use crate::session::Bench;
use model::timing::Method;

pub struct Queued {
    call: Call,
}

impl Queued {
    pub fn new(call: Call) -> Self {
        Self { call }
    }
}

impl Stopwatch for Queued {
    fn method(&self) -> Method {
        Method::QueuedEvents
    }

    fn operand_sets(&self) -> usize {
        1
    }

    fn warm_up(&mut self, bench: &mut Bench, calls: Option<u64>) -> Result<()> {
        let calls = calls.unwrap_or(rules::QUEUED_WARMUP);
        (0..calls).try_for_each(|_| bench.kernel.launch(&self.call))
    }

    fn read(&mut self, bench: &mut Bench, calls: Option<u64>) -> Result<Readings> {
        let queue = gpu::queue_of(bench.device);
        let launches = calls.unwrap_or(rules::QUEUED_LAUNCHES);
        let mut times_ns = Vec::new();
        while times_ns.len() < launches as usize {
            let count = (launches as usize - times_ns.len()).min(SLOTS - 1);
            // Nothing waits until the end, so the GPU always has the next launch queued.
            queue.record(0)?;
            for event in 1..=count {
                bench.kernel.launch(&self.call)?;
                queue.record(event)?;
            }
            queue.wait()?;
            for event in 0..count {
                times_ns.push(queue.elapsed_ns(event, event + 1)?.round());
            }
        }
        Ok(Readings {
            times_ns,
            clocks_mhz: Vec::new(),
            launches,
        })
    }

    fn turn(&mut self, bench: &mut Bench) -> Result<Readings> {
        let warmup = self.read(bench, Some(1))?;
        let calls = rules::HELD_ROUND.count(warmup.median_ns());
        let readings = self.read(bench, Some(calls as u64))?;
        Ok(Readings {
            times_ns: vec![readings.median_ns()],
            ..readings
        })
    }
}
