//! Timing once the clock has settled under the problem's own load.

use super::{Readings, Stopwatch, rules};
use crate::Result;
use crate::kernel::Bench;
use std::time::{Duration, Instant};

/// The calls are made in stretches of this length, each of which gives one reading.
const STRETCH_NS: f64 = 25e6;

pub struct Steady {
    pub readings: Readings,
    pub watts: Option<f64>,
}

/// Times at least `launches` calls, where that is given.
pub fn sample(
    stopwatch: &mut dyn Stopwatch,
    bench: &mut Bench,
    launches: Option<u64>,
) -> Result<Steady> {
    let device = bench.device;
    let call_ns = stopwatch.read(bench, Some(1))?.median_ns();
    let stretch_calls = (STRETCH_NS / call_ns.max(100.0)).ceil() as u64;
    let mut run = |time: Duration, launches: u64| -> Result<Readings> {
        let started = Instant::now();
        let mut all = Readings::default();
        while started.elapsed() < time || all.launches < launches {
            let stretch = stopwatch.read(bench, Some(stretch_calls))?;
            all.append(Readings {
                times_ns: vec![stretch.median_ns()],
                ..stretch
            });
        }
        Ok(all)
    };

    let mut previous_ns = run(rules::SETTLING_WINDOW, 1)?.median_ns();
    for _ in 1..rules::MOST_SETTLING_WINDOWS {
        let window_ns = run(rules::SETTLING_WINDOW, 1)?.median_ns();
        if (window_ns / previous_ns - 1.0).abs() < rules::SETTLED_WITHIN {
            break;
        }
        previous_ns = window_ns;
    }
    let mut readings = Readings::default();
    let watts = device.power_during(&mut || {
        readings = run(rules::SUSTAINED_SAMPLE, launches.unwrap_or(1))?;
        Ok(())
    })?;
    Ok(Steady { readings, watts })
}
