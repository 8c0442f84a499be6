//! Timing on a GPU in rounds: many calls between two events, with the host's cost kept outside them.

use super::{Copies, Readings, Stopwatch, rules};
use crate::Result;
use crate::check::Watch;
use crate::device::{Device, Graph, Queue, SLOTS};
use crate::kernel::Bench;
use crate::operand::Call;
use crate::sets::Sets;
use model::timing::{Method, Mode};
use std::time::Instant;

/// How a round's calls reach the device.
enum Delivery {
    Graph(Box<dyn Graph>),
    /// They cannot be captured, so all are queued while the stream is held.
    Held,
    /// The kernel waits for the device, so the host's cost is a part of every call.
    Direct,
}

pub struct Rounds {
    /// The calls of one round.
    calls: Vec<Call>,
    copies: Copies,
    delivery: Delivery,
    watch: Watch,
    /// Whether each round's answers are judged. Outside `cold`, which pauses anyway, that would ease the load and
    /// raise the clock, so only the last ones are.
    judges_each: bool,
    /// Whether there are answers whose judging has not been queued.
    has_unjudged: bool,
    /// Whether the cache is emptied before each round.
    evicts: bool,
    /// Roughly how long a round takes.
    round_ns: f64,
}

fn queue_of(device: &dyn Device) -> &dyn Queue {
    device.queue().expect("only a GPU is timed with events")
}

fn metered_mhz(device: &dyn Device) -> Option<f64> {
    let clock_mhz = device.meter()?.read()?.sensors.clock_mhz;
    clock_mhz.filter(|&mhz| mhz >= rules::LEAST_AWAKE_MHZ)
}

impl Rounds {
    /// Times one call, and from that chooses how many make a round.
    pub fn new(
        bench: &mut Bench,
        mode: Mode,
        sets: &Sets,
        watch: Watch,
        rivals_calls: Option<usize>,
    ) -> Result<Self> {
        let mut single = Self::of(bench, mode, sets, watch, 1)?;
        let first_ns = single.time(bench, 1)?.median_ns();
        // A short call is timed again, since the first replay of a graph costs more than later ones.
        let call_ns = if rules::GRAPH_ROUND.count(first_ns) > 4 {
            let quickest = single
                .time(bench, 3)?
                .times_ns
                .into_iter()
                .fold(first_ns, f64::min);
            (quickest - rules::EVENTS_NS).max(quickest / 4.0)
        } else {
            first_ns
        };
        let is_captured = matches!(single.delivery, Delivery::Graph(_));
        let budget = if is_captured {
            rules::GRAPH_ROUND
        } else {
            rules::HELD_ROUND
        };
        // A power of two, so that workers nearly always choose alike.
        let mut count: usize = 1 << budget.count(call_ns).ilog2();
        // The events' share of a round, and the sets that it visits, must not set two near kernels apart.
        if let Some(rivals) = rivals_calls
            && (count / 2..=budget.most.min(2 * count)).contains(&rivals)
        {
            count = rivals;
        }
        if mode == Mode::Sustained && is_captured {
            // Nothing is evicted between its rounds, so each must visit every set equally often.
            count = count.next_multiple_of(sets.capacity);
        }
        let mut rounds = if count == 1 {
            single
        } else {
            single.judged(bench)?;
            Self::of(bench, mode, sets, single.watch, count)?
        };
        rounds.round_ns = call_ns * count as f64;
        rounds.evicts |= mode == Mode::Sustained && rounds.copies.calls.len() < sets.capacity;
        Ok(rounds)
    }

    fn of(bench: &mut Bench, mode: Mode, sets: &Sets, watch: Watch, count: usize) -> Result<Self> {
        let queue = queue_of(bench.device);
        let copies = Copies::make(bench, sets, count.min(sets.capacity))?;
        let calls: Vec<Call> = copies.calls.iter().cycle().take(count).cloned().collect();
        let delivery = match bench.kernel.capture(queue, &calls)? {
            Some(graph) => Delivery::Graph(graph),
            None => {
                queue.wait()?;
                let started = Instant::now();
                queue.hold(rules::HOLD)?;
                let launched = calls.iter().try_for_each(|call| bench.kernel.launch(call));
                queue.release();
                launched?;
                if started.elapsed() < rules::HOLD {
                    Delivery::Held
                } else {
                    Delivery::Direct
                }
            }
        };
        Ok(Self {
            calls,
            copies,
            delivery,
            watch,
            judges_each: mode == Mode::Cold,
            has_unjudged: false,
            evicts: mode == Mode::Cold,
            round_ns: f64::NAN,
        })
    }

    /// Queues a round between the events, and the stamps, numbered `slot` and `slot + 1`.
    fn queue_round(&mut self, bench: &mut Bench, slot: usize) -> Result<()> {
        let queue = queue_of(bench.device);
        // Fetching the last round's answers may have let the device run dry, and the host must get ahead of it again.
        let is_behind = self.judges_each && self.watch.is_on() && bench.kernel.needs_delivery();
        if matches!(
            (&self.delivery, is_behind),
            (Delivery::Held, _) | (Delivery::Graph(_), true)
        ) {
            queue.hold(rules::HOLD)?;
        }
        if self.evicts {
            bench.device.evict()?;
        }
        queue.stamp(slot)?;
        queue.record(slot)?;
        match &self.delivery {
            Delivery::Graph(graph) => graph.replay()?,
            Delivery::Held | Delivery::Direct => {
                for call in &self.calls {
                    bench.kernel.launch(call)?;
                }
            }
        }
        queue.record(slot + 1)?;
        queue.stamp(slot + 1)?;
        queue.release();
        self.has_unjudged = !self.judges_each;
        if self.judges_each {
            self.watch.queue(bench, &self.copies.calls)?;
        }
        Ok(())
    }

    fn time(&mut self, bench: &mut Bench, rounds: usize) -> Result<Readings> {
        let queue = queue_of(bench.device);
        let mut readings = Readings::default();
        while readings.times_ns.len() < rounds {
            let count = (rounds - readings.times_ns.len()).min(SLOTS / 2);
            let slots = (0..2 * count).step_by(2);
            for slot in slots.clone() {
                self.queue_round(bench, slot)?;
            }
            // The firmware's figure lags, and falls once the device is idle, so the higher of two is taken.
            let while_busy = metered_mhz(bench.device);
            queue.wait()?;
            let metered = while_busy.into_iter().chain(metered_mhz(bench.device));
            readings.clocks_mhz.extend(metered.reduce(f64::max));
            for slot in slots {
                let round_ns = queue.elapsed_ns(slot, slot + 1)?;
                readings.times_ns.push(round_ns / self.calls.len() as f64);
                readings.clocks_mhz.extend(queue.clock_mhz(slot, slot + 1));
                readings.launches += self.calls.len() as u64;
            }
        }
        Ok(readings)
    }

    fn rounds_for(&self, calls: u64) -> usize {
        (calls as usize).div_ceil(self.calls.len())
    }
}

impl Stopwatch for Rounds {
    fn method(&self) -> Method {
        match self.delivery {
            Delivery::Graph(_) => Method::Graph,
            Delivery::Held => Method::HeldEvents,
            Delivery::Direct => Method::QueuedEvents,
        }
    }

    fn copies(&self) -> &Copies {
        &self.copies
    }

    fn judged(&mut self, bench: &mut Bench) -> Result<u64> {
        if std::mem::take(&mut self.has_unjudged) {
            self.watch.queue(bench, &self.copies.calls)?;
        }
        self.watch.conclude(bench, &self.copies.calls)?;
        Ok(self.watch.judged)
    }

    fn calls_a_round(&self) -> usize {
        self.calls.len()
    }

    /// Does not wait, so that the timed rounds are queued while the device is still busy.
    fn warm_up(&mut self, bench: &mut Bench, calls: Option<u64>) -> Result<()> {
        let rounds = calls.map_or(1, |calls| self.rounds_for(calls));
        (0..rounds).try_for_each(|_| self.queue_round(bench, 0))
    }

    fn read(&mut self, bench: &mut Bench, calls: Option<u64>) -> Result<Readings> {
        let rounds = match calls {
            Some(calls) => self.rounds_for(calls),
            None => rules::GPU_SAMPLE.count(self.round_ns),
        };
        self.time(bench, rounds)
    }

    fn turn(&mut self, bench: &mut Bench) -> Result<Readings> {
        self.warm_up(bench, None)?;
        self.time(bench, 1)
    }
}
