//! The host's processors as a device.

use model::device::{Device, Vendor};
use model::record::Sensors;
use std::fs::{File, read_to_string};
use std::io::{BufRead, BufReader};

pub(super) fn device() -> Device {
    let info = read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = info.lines().find_map(|line| {
        Some(
            line.strip_prefix("model name")?
                .split_once(':')?
                .1
                .trim()
                .to_owned(),
        )
    });
    Device {
        vendor: Vendor::Cpu,
        model,
        arch: Some(std::env::consts::ARCH.into()),
        id: "cpu".into(),
        ..Device::default()
    }
}

pub(super) fn read() -> Option<Sensors> {
    // The kernel keeps load in units of 1/65536.
    let load = rustix::system::sysinfo().loads[0] as f64 / 65536.0;
    Some(Sensors {
        load: Some((load * 100.0).round() / 100.0),
        ..Sensors::default()
    })
}

/// Seconds that all processors together have spent since boot.
#[derive(Clone, Copy)]
pub(super) struct Clock {
    pub busy: f64,
    pub total: f64,
}

pub(super) fn clock() -> Option<Clock> {
    let mut lines = BufReader::new(File::open("/proc/stat").ok()?).lines();
    let ticks: Vec<f64> = (lines.next()?.ok()?)
        .split_whitespace()
        .skip(1)
        .take(8)
        .filter_map(|n| n.parse().ok())
        .collect();
    let second = rustix::param::clock_ticks_per_second() as f64;
    let (total, idle) = (ticks.iter().sum::<f64>(), ticks.get(3)? + ticks.get(4)?);
    Some(Clock {
        busy: (total - idle) / second,
        total: total / second,
    })
}
