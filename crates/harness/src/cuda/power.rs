//! The board's mean power, from NVML's counter of energy.

use crate::Result;
use crate::device::Work;
use cudarc::driver::CudaContext;
use cudarc::driver::sys::CUdevice_attribute::{
    CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID,
    CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID,
};
use nvml_wrapper::Nvml;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

const BETWEEN_READINGS: Duration = Duration::from_millis(2);

/// The moment at which the counter was seen to move, which it does only about ten times a second.
struct Update {
    time: Instant,
    millijoules: u64,
}

/// Does the work, and returns the watts meanwhile; `None` where NVML or the board does not give them.
pub fn during(context: &CudaContext, work: Work) -> Result<Option<f64>> {
    // NVML numbers the devices in its own way, but knows them by their place on the bus.
    let bus = format!(
        "{:08x}:{:02x}:{:02x}.0",
        context.attribute(CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID)?,
        context.attribute(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID)?,
        context.attribute(CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID)?
    );
    let is_done = AtomicBool::new(false);
    // On another thread, because a reading takes long enough to let the device run dry.
    std::thread::scope(|scope| {
        let meter = scope.spawn(|| watts_until(&bus, &is_done));
        let worked = work();
        is_done.store(true, Ordering::Relaxed);
        worked.map(|()| meter.join().expect("it does not panic"))
    })
}

fn watts_until(bus: &str, is_done: &AtomicBool) -> Option<f64> {
    let nvml = Nvml::init().ok()?;
    let board = nvml.device_by_pci_bus_id(bus).ok()?;
    let mut latest = board.total_energy_consumption().ok()?;
    let mut updates = Vec::new();
    while !is_done.load(Ordering::Relaxed) {
        let millijoules = board.total_energy_consumption().ok()?;
        if millijoules > latest {
            let time = Instant::now();
            updates.push(Update { time, millijoules });
            latest = millijoules;
        }
        std::thread::sleep(BETWEEN_READINGS);
    }
    let [first, .., last] = updates.as_slice() else {
        return None;
    };
    let joules = (last.millijoules - first.millijoules) as f64 / 1e3;
    Some(joules / (last.time - first.time).as_secs_f64())
}
