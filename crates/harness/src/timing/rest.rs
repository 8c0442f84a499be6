//! Waiting until a GPU has recovered from heavy work, which lowers its clock for some time afterwards.

use super::rules;
use crate::Result;
use crate::device::Device;
use std::time::{Duration, Instant};

/// How long the clock is watched for one reading.
const GLANCE: Duration = Duration::from_micros(100);
const BETWEEN_GLANCES: Duration = Duration::from_millis(2);

pub struct Rest {
    /// The idle clock of the rested device, if it can measure its clock.
    rested_mhz: Option<f64>,
}

impl Rest {
    /// A worker takes long enough to start for the device to have rested.
    pub fn new(device: &dyn Device) -> Result<Self> {
        Ok(Self {
            rested_mhz: idle_mhz(device)?,
        })
    }

    pub fn until_cool(&mut self, device: &dyn Device) -> Result<()> {
        let Some(rested) = self.rested_mhz else {
            return until_unthrottled(device);
        };
        let started = Instant::now();
        while let Some(now) = idle_mhz(device)? {
            if now > rules::NEW_LEVEL_SHARE * rested || started.elapsed() > rules::LONGEST_REST {
                self.rested_mhz = Some(now);
                break;
            }
            if now >= rules::RESTED_SHARE * rested {
                break;
            }
            std::thread::sleep(BETWEEN_GLANCES);
        }
        Ok(())
    }
}

/// Rests a GPU for a while, and for longer if its firmware was still throttling it meanwhile.
fn until_unthrottled(device: &dyn Device) -> Result<()> {
    let Some(queue) = device.queue() else {
        return Ok(());
    };
    queue.wait()?;
    let throttled = || {
        let counters = device.meter()?.read()?.throttling?;
        Some((counters.by_power, counters.by_heat))
    };
    let started = Instant::now();
    loop {
        let before = throttled();
        std::thread::sleep(rules::BLIND_REST);
        if throttled() == before || started.elapsed() >= rules::LONGEST_REST {
            return Ok(());
        }
    }
}

fn idle_mhz(device: &dyn Device) -> Result<Option<f64>> {
    let Some(queue) = device.queue() else {
        return Ok(None);
    };
    queue.stamp(0)?;
    queue.hold(GLANCE)?;
    queue.stamp(1)?;
    queue.wait()?;
    Ok(queue.clock_mhz(0, 1))
}
