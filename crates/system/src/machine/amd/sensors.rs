//! An AMD GPU's clocks, temperature and power, from libamd_smi, amd-smi, rocm-smi or sysfs, whichever answers first.

use super::{DRIVER, Meter, address, ask_json};
use crate::files;
use model::device::Device;
use model::pci::Address;
use model::record::Sensors;
use model::text::leading_number;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

pub fn read(device: &Device) -> Option<Sensors> {
    let reading = from_library(device)
        .or_else(|| from_amd_smi(device))
        .or_else(|| from_rocm_smi(device))
        .or_else(|| from_sysfs(device))?;
    Some(Sensors {
        other_processes: processes_with_queues(device),
        ..reading
    })
}

/// Where the firmware counts its throttling, a reading says whether heat has caused any since the last one.
fn from_library(device: &Device) -> Option<Sensors> {
    static BY_HEAT: Mutex<BTreeMap<String, u64>> = Mutex::new(BTreeMap::new());
    let mut metered = Meter::of(device.address?)?.read()?;
    if let Some(now) = metered.throttling {
        let before = BY_HEAT
            .lock()
            .expect("no holder panics")
            .insert(device.id.clone(), now.by_heat);
        metered.sensors.throttled = Some(before.is_some_and(|before| before != now.by_heat));
    }
    Some(metered.sensors)
}

fn from_amd_smi(device: &Device) -> Option<Sensors> {
    let number = address::amd_smi_number(device)?;
    let question = format!("metric -g {number} --power --clock --temperature --usage --json");
    let reply = ask_json("amd-smi", &question)?;
    let gpu = address::gpus_in(&reply)
        .iter()
        .find(|gpu| gpu["gpu"] == number)?;
    let value = |path: &str| gpu.pointer(path)?["value"].as_f64();
    Some(Sensors {
        clock_mhz: value("/clock/gfx_0/clk"),
        memory_clock_mhz: value("/clock/mem_0/clk"),
        temperature_c: value("/temperature/hotspot"),
        power_w: value("/power/socket_power"),
        busy_pct: value("/usage/gfx_activity"),
        throttled: match gpu["power"]["throttle_status"].as_str() {
            Some("THROTTLED") => Some(true),
            Some("UNTHROTTLED") => Some(false),
            _ => None,
        },
        ..Sensors::default()
    })
}

fn from_rocm_smi(device: &Device) -> Option<Sensors> {
    let question = "--showbus --showclocks --showpower --showtemp --showuse --json";
    let reply = ask_json("rocm-smi", question)?;
    let number = address::number_of(device, &address::rocm_smi_cards(&reply))?;
    let card = reply[format!("card{number}")].as_object()?;
    let value = |part: &str| {
        card.iter()
            .filter(|(key, _)| key.contains(part))
            .find_map(|(_, value)| leading_number(value.as_str()?))
    };
    Some(Sensors {
        clock_mhz: value("sclk clock speed"),
        memory_clock_mhz: value("mclk clock speed"),
        temperature_c: value("Sensor junction").or_else(|| value("Sensor edge")),
        power_w: value("Package Power (W)"),
        busy_pct: value("GPU use"),
        ..Sensors::default()
    })
}

fn number_in(file: &Path) -> Option<f64> {
    leading_number(&std::fs::read_to_string(file).ok()?)
}

fn from_sysfs(device: &Device) -> Option<Sensors> {
    let own = device.address?;
    let is_its = |card: &PathBuf| {
        Address::parse(&files::name(card)).is_some_and(|theirs| own.shares_a_gpu_with(theirs))
    };
    let cards = files::entries(Path::new("/sys/bus/pci/drivers/amdgpu")).ok()?;
    let card = cards.into_iter().find(is_its)?;
    let sensors = files::entries(&card.join("hwmon")).ok()?.pop()?;
    let value = |file: &str, per_unit: f64| Some(number_in(&sensors.join(file))? / per_unit);
    Some(Sensors {
        clock_mhz: value("freq1_input", 1e6),
        memory_clock_mhz: value("freq2_input", 1e6),
        temperature_c: value("temp2_input", 1e3).or_else(|| value("temp1_input", 1e3)),
        power_w: value("power1_input", 1e6).or_else(|| value("power1_average", 1e6)),
        busy_pct: number_in(&card.join("gpu_busy_percent")),
        ..Sensors::default()
    })
}

fn processes_with_queues(device: &Device) -> Option<usize> {
    let driver = Path::new(DRIVER);
    let gpu = number_in(&driver.join(format!("topology/nodes/{}/gpu_id", device.node?)))?;
    let uses_gpu = |process: &&PathBuf| {
        // A process may end while it is looked at.
        let queues = files::entries(&process.join("queues")).unwrap_or_default();
        queues
            .iter()
            .any(|queue| number_in(&queue.join("gpuid")) == Some(gpu))
    };
    Some(
        files::entries(&driver.join("proc"))
            .ok()?
            .iter()
            .filter(uses_gpu)
            .count(),
    )
}
