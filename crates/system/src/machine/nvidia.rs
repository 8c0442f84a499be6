//! NVIDIA GPUs, through NVML, or `nvidia-smi` where the library cannot be loaded.

use crate::process;
use model::device::{Device, Vendor};
use model::record::Sensors;
use model::text::leading_number;
use nvml_wrapper::Nvml;
use nvml_wrapper::enum_wrappers::device::{Clock, TemperatureSensor};
use std::sync::LazyLock;

/// Hardware slowdown, thermal slowdown and power brake. The ordinary power cap is left out:
/// every large GEMM meets it.
const HARMFUL_THROTTLING: u64 = 0x08 | 0x20 | 0x40 | 0x80;

pub const COUNTER_PERMISSION: &str = "this user may not read the GPU's performance counters; run as root, or load \
    the nvidia module with NVreg_RestrictProfilingToAdminUsers=0, or time only with `gemmprof run`";

static NVML: LazyLock<Option<Nvml>> = LazyLock::new(|| Nvml::init().ok());

pub(super) fn devices() -> Vec<Device> {
    let Some(nvml) = &*NVML else {
        return devices_from_smi();
    };
    let describe = |index: u32| {
        let gpu = nvml.device_by_index(index).ok()?;
        let capability = gpu.cuda_compute_capability().ok();
        let memory = gpu
            .max_clock_info(Clock::Memory)
            .ok()
            .zip(gpu.memory_bus_width().ok());
        let cores_per_unit = capability.as_ref().map(|c| {
            if (c.major, c.minor) <= (8, 0) {
                64.0
            } else {
                128.0
            }
        });
        Some(Device {
            vendor: Vendor::Nvidia,
            model: gpu.name().ok(),
            arch: capability.map(|c| format!("sm_{}{}", c.major, c.minor)),
            id: gpu.uuid().ok()?,
            index: index as usize,
            units: gpu
                .num_cores()
                .ok()
                .zip(cores_per_unit)
                .map(|(cores, each)| f64::from(cores) / each),
            clock_mhz: gpu.max_clock_info(Clock::SM).ok().map(f64::from),
            // Two transfers a clock, eight bits a byte.
            bandwidth_gbps: memory.map(|(mhz, bits)| f64::from(mhz) * f64::from(bits) / 4e3),
            ..Device::default()
        })
    };
    (0..nvml.device_count().unwrap_or(0))
        .filter_map(describe)
        .collect()
}

fn smi(query: &str, device: Option<&Device>) -> Vec<Vec<String>> {
    let Some(tool) = process::which("nvidia-smi") else {
        return Vec::new();
    };
    let mut argv = vec![
        crate::files::word(tool),
        query.into(),
        "--format=csv".into(),
    ];
    argv.extend(device.map(|device| format!("--id={}", device.id)));
    let table = process::ask(argv).unwrap_or_default();
    table
        .lines()
        .skip(1)
        .map(|line| model::text::words(line.split(", ")))
        .collect()
}

fn devices_from_smi() -> Vec<Device> {
    let describe = |row: &Vec<String>| {
        let [index, uuid, name, capability] = row.as_slice() else {
            return None;
        };
        Some(Device {
            vendor: Vendor::Nvidia,
            model: Some(name.clone()),
            arch: Some(format!("sm_{}", capability.replace('.', ""))),
            id: uuid.clone(),
            index: index.parse().ok()?,
            ..Device::default()
        })
    };
    smi("--query-gpu=index,uuid,name,compute_cap", None)
        .iter()
        .filter_map(describe)
        .collect()
}

pub(super) fn read(device: &Device) -> Option<Sensors> {
    let Some(nvml) = &*NVML else {
        return read_from_smi(device);
    };
    let gpu = nvml.device_by_index(device.index as u32).ok()?;
    Some(Sensors {
        clock_mhz: gpu.clock_info(Clock::SM).ok().map(f64::from),
        memory_clock_mhz: gpu.clock_info(Clock::Memory).ok().map(f64::from),
        temperature_c: gpu.temperature(TemperatureSensor::Gpu).ok().map(f64::from),
        power_w: gpu
            .power_usage()
            .ok()
            .map(|milliwatts| f64::from(milliwatts) / 1e3),
        busy_pct: gpu
            .utilization_rates()
            .ok()
            .map(|rates| f64::from(rates.gpu)),
        throttled: gpu
            .current_throttle_reasons()
            .ok()
            .map(|reasons| reasons.bits() & HARMFUL_THROTTLING != 0),
        other_processes: gpu
            .running_compute_processes()
            .ok()
            .map(|processes| processes.len()),
        load: None,
    })
}

fn read_from_smi(device: &Device) -> Option<Sensors> {
    let query = "--query-gpu=clocks.sm,clocks.mem,temperature.gpu,power.draw,utilization.gpu,clocks_throttle_reasons.active";
    let row = smi(query, Some(device)).pop()?;
    let number = |column: usize| leading_number(row.get(column)?);
    let reasons = row
        .get(5)
        .and_then(|hex| u64::from_str_radix(hex.trim_start_matches("0x"), 16).ok());
    Some(Sensors {
        clock_mhz: number(0),
        memory_clock_mhz: number(1),
        temperature_c: number(2),
        power_w: number(3),
        busy_pct: number(4),
        throttled: reasons.map(|bits| bits & HARMFUL_THROTTLING != 0),
        other_processes: Some(smi("--query-compute-apps=pid", Some(device)).len()),
        load: None,
    })
}

pub(super) fn driver_version() -> Option<String> {
    NVML.as_ref()?.sys_driver_version().ok()
}

/// Whether the driver keeps its performance counters from this user.
pub fn counters_are_restricted() -> bool {
    let parameters = std::fs::read_to_string("/proc/driver/nvidia/params").unwrap_or_default();
    parameters.contains("RmProfilingAdminOnly: 1") && !rustix::process::geteuid().is_root()
}
