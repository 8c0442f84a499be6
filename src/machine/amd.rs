//! AMD GPUs, through `rocminfo`, `amd-smi`, `rocm-smi` and sysfs.

use super::telemetry::{Reading, leading_number};
use super::{Device, Vendor};
use crate::{files, process};
use serde_json::Value;
use std::path::Path;

pub(super) fn devices() -> Vec<Device> {
    // All of them, so that a device keeps its number whatever this user can see.
    let ask = |tool: String| process::ask(["/usr/bin/env", "-u", "ROCR_VISIBLE_DEVICES", &tool]);
    process::find_tool("rocminfo")
        .and_then(ask)
        .map(|text| parse_rocminfo(&text))
        .unwrap_or_default()
}

/// The GPU agents; the CPUs, which come first, are left out.
fn parse_rocminfo(text: &str) -> Vec<Device> {
    let gpus = text
        .split("\nAgent ")
        .filter(|agent| field(agent, "Device Type") == Some("GPU"));
    let describe = |(index, agent)| {
        let number = |key| {
            field(agent, key)
                .and_then(leading_number)
                .filter(|&value| value > 0.0)
        };
        let pci_address = number("BDFID")
            .map(|id| id as u32)
            .map(|id| format!("{:02x}:{:02x}.{}", id >> 8, id >> 3 & 31, id & 7));
        let uuid = field(agent, "Uuid").filter(|uuid| !uuid.ends_with("-XX"));
        Device {
            vendor: Vendor::Amd,
            model: field(agent, "Marketing Name").map(str::to_owned),
            arch: field(agent, "Name").map(str::to_owned),
            chip: number("Chip ID").map(|id| format!("{:#x}", id as u32)),
            id: uuid
                .map(str::to_owned)
                .or(pci_address.clone())
                .unwrap_or(format!("gpu-{index}")),
            index,
            units: number("Compute Unit"),
            clock_mhz: number("Max Clock Freq. (MHz)"),
            waves_per_unit: number("Max Waves Per CU"),
            pci_address,
            node: field(agent, "Node").map(str::to_owned),
            ..Device::default()
        }
    };
    gpus.enumerate().map(describe).collect()
}

fn field<'a>(agent: &'a str, key: &str) -> Option<&'a str> {
    let value = agent
        .lines()
        .find_map(|line| line.trim_start().strip_prefix(key)?.strip_prefix(':'))?;
    Some(value.trim()).filter(|value| !value.is_empty())
}

pub(super) fn read(device: &Device) -> Option<Reading> {
    let reading = from_amd_smi(device)
        .or_else(|| from_rocm_smi(device))
        .or_else(|| from_sysfs(device))?;
    Some(Reading {
        other_processes: processes_with_queues(device),
        ..reading
    })
}

fn ask_json(tool: &str, arguments: &str) -> Option<Value> {
    let tool = process::find_tool(tool)?;
    serde_json::from_str(&process::ask(
        [tool.as_str()].into_iter().chain(arguments.split(' ')),
    )?)
    .ok()
}

fn from_amd_smi(device: &Device) -> Option<Reading> {
    let reply = ask_json(
        "amd-smi",
        "metric --power --clock --temperature --usage --json",
    )?;
    let gpu = reply
        .get("gpu_data")
        .unwrap_or(&reply)
        .as_array()?
        .iter()
        .find(|gpu| gpu["gpu"] == device.index)?;
    let value = |path: &str| gpu.pointer(path)?["value"].as_f64();
    let throttling = gpu
        .pointer("/power/throttle_status")
        .and_then(Value::as_str)
        .filter(|status| *status != "N/A");
    Some(Reading {
        clock_mhz: value("/clock/gfx_0/clk"),
        memory_clock_mhz: value("/clock/mem_0/clk"),
        temperature_c: value("/temperature/hotspot"),
        power_w: value("/power/socket_power"),
        busy_pct: value("/usage/gfx_activity"),
        throttled: throttling.map(|status| status == "THROTTLED"),
        ..Reading::default()
    })
}

fn from_rocm_smi(device: &Device) -> Option<Reading> {
    let reply = ask_json(
        "rocm-smi",
        "--showclocks --showpower --showtemp --showuse --json",
    )?;
    let card = reply.get(format!("card{}", device.index))?.as_object()?;
    let value = |part: &str| {
        card.iter()
            .filter(|(key, _)| key.contains(part))
            .find_map(|(_, value)| leading_number(value.as_str()?))
    };
    Some(Reading {
        clock_mhz: value("sclk clock speed"),
        memory_clock_mhz: value("mclk clock speed"),
        temperature_c: value("Sensor junction").or_else(|| value("Sensor edge")),
        power_w: value("Package Power (W)"),
        busy_pct: value("GPU use"),
        ..Reading::default()
    })
}

fn number_in(file: &Path) -> Option<f64> {
    leading_number(&std::fs::read_to_string(file).ok()?)
}

fn from_sysfs(device: &Device) -> Option<Reading> {
    let address = device.pci_address.as_ref()?;
    let card = files::list(Path::new("/sys/bus/pci/drivers/amdgpu"))
        .into_iter()
        .find(|card| files::name(card).ends_with(address))?;
    let sensors = files::list(&card.join("hwmon")).pop()?;
    let value = |file: &str, per_unit: f64| Some(number_in(&sensors.join(file))? / per_unit);
    Some(Reading {
        clock_mhz: value("freq1_input", 1e6),
        memory_clock_mhz: value("freq2_input", 1e6),
        temperature_c: value("temp2_input", 1e3).or_else(|| value("temp1_input", 1e3)),
        power_w: value("power1_input", 1e6).or_else(|| value("power1_average", 1e6)),
        busy_pct: number_in(&card.join("gpu_busy_percent")),
        ..Reading::default()
    })
}

fn processes_with_queues(device: &Device) -> Option<usize> {
    let driver = Path::new("/sys/class/kfd/kfd");
    let gpu = number_in(
        &driver
            .join("topology/nodes")
            .join(device.node.as_ref()?)
            .join("gpu_id"),
    )?;
    let uses_gpu = |process: &&std::path::PathBuf| {
        files::list(&process.join("queues"))
            .iter()
            .any(|queue| number_in(&queue.join("gpuid")) == Some(gpu))
    };
    Some(
        files::list(&driver.join("proc"))
            .iter()
            .filter(uses_gpu)
            .count(),
    )
}

pub(super) fn rocm_version() -> Option<String> {
    Some(
        std::fs::read_to_string(process::rocm_root().join(".info/version"))
            .ok()?
            .trim()
            .to_owned(),
    )
}
