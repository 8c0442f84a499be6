//! A time that the device could not have reached is no result.

use super::{ItemResult, Measurement, Status};
use crate::device::Device;
use crate::metrics::Hardware;
use crate::problem::DataType;
use crate::{stats, text};

/// Structured sparsity doubles the rate of the matrix units.
const SPARSITY: f64 = 2.0;
/// A card may boost above the clock that it states.
const BOOST: f64 = 1.5;

/// How many devices the measured program could have used.
#[derive(Debug, Clone, Copy)]
pub enum Reach {
    Devices(usize),
    /// It is not known, and is taken to be eight, which is as many as the usual node holds.
    WholeNode,
}

impl ItemResult {
    /// Marks as `invalid` each measurement that is faster than the device's fastest units allow. A device whose peaks
    /// are not known proves nothing.
    pub fn reject_impossible(&mut self, reach: Reach) {
        for found in &mut self.measurements {
            if let Some(error) = impossibility(found, &self.device, reach) {
                (found.status, found.error) = (Status::Invalid, Some(error));
                self.status = self.status.max(Status::Invalid);
            }
        }
    }
}

impl Measurement {
    /// Whether it is faster than the device's peak for its type, though not so fast as to be impossible.
    pub fn beats_its_peak(&self) -> bool {
        let peak = self.peaks.as_ref().and_then(|peaks| peaks.gflops);
        match (self.trusted_time_ns(), &self.subject.problem, peak) {
            (Some(time_ns), Some(problem), Some(peak)) => problem.flops() / time_ns > peak * BOOST,
            _ => false,
        }
    }
}

fn impossibility(found: &Measurement, device: &Device, reach: Reach) -> Option<String> {
    found.trusted_time_ns()?;
    let problem = found.subject.problem.as_ref()?;
    let time_ns = stats::least(&found.medians());
    let gflops = problem.flops() / time_ns;
    let own_peak = found.peaks.as_ref().and_then(|peaks| peaks.gflops);
    // With an alpha of 0 a library may leave out the product.
    if own_peak >= Some(gflops) || problem.alpha == Some(0.0) || device.arch.is_none() {
        return None;
    }
    // The program may compute in a narrower type than it was asked to.
    let hardware = Hardware::from(device);
    let fastest = DataType::all()
        .filter_map(|kind| hardware.peaks(Some(kind)).gflops)
        .reduce(f64::max)?;
    let devices = match reach {
        Reach::Devices(count) => count as f64,
        Reach::WholeNode => 8.0,
    };
    if gflops <= fastest * SPARSITY * BOOST * devices {
        return None;
    }
    Some(format!(
        "{} would be {} TFLOP/s, and the fastest units of {} reach {}; check the time's unit, and that the timer \
         waits for the kernel",
        text::duration(time_ns),
        text::number(gflops / 1e3),
        device.name(),
        text::number(fastest / 1e3),
    ))
}
