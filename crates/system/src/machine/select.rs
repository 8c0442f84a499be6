//! Which devices a run may use, given `--devices` and the `*_VISIBLE_DEVICES` variables.

use super::{amd, cpu, nvidia};
use model::device::{Device, Vendor};
use model::error::{Error, Result};
use model::text;
use std::sync::OnceLock;

const CUDA: &str = "CUDA_VISIBLE_DEVICES";
const HIP: &str = "HIP_VISIBLE_DEVICES";
const ROCR: &str = "ROCR_VISIBLE_DEVICES";

/// Asks each vendor's tools at most once.
#[derive(Default)]
pub struct Machine {
    nvidia: OnceLock<Vec<Device>>,
    amd: OnceLock<Vec<Device>>,
}

impl Machine {
    /// The identified devices that a child could use, in the child's numbering.
    pub fn visible(&self, vendor: Vendor) -> Vec<Device> {
        match vendor {
            Vendor::Nvidia => {
                let mut devices = restrict(self.nvidia.get_or_init(nvidia::devices).clone(), CUDA);
                // By UUID, because CUDA and the driver may number devices differently.
                for device in &mut devices {
                    device.placement = [(CUDA.into(), device.id.clone())].into();
                }
                devices
            }
            Vendor::Amd => {
                // HIP chooses among the devices that ROCr leaves.
                let mut devices = restrict(self.amd.get_or_init(amd::devices).clone(), ROCR);
                for (position, device) in devices.iter_mut().enumerate() {
                    device.placement = [(HIP.into(), position.to_string())].into();
                }
                restrict(devices, hip_variable())
            }
            Vendor::Cpu => vec![cpu::device()],
            Vendor::Unknown => Vec::new(),
        }
    }

    /// Whether a child would find an NVIDIA GPU. A MIG slice counts, though it is not among the identified devices.
    pub fn has_cuda(&self) -> bool {
        let is_slice = std::env::var(CUDA).is_ok_and(|devices| devices.starts_with("MIG-"));
        is_slice || !self.visible(Vendor::Nvidia).is_empty()
    }

    /// The kind of device that a program of unknown kind is taken to use.
    pub fn main_vendor(&self) -> Vendor {
        [Vendor::Nvidia, Vendor::Amd]
            .into_iter()
            .find(|&vendor| !self.visible(vendor).is_empty())
            .unwrap_or(Vendor::Cpu)
    }

    /// The visible device with this number. If none can be identified, the number is taken on trust.
    pub fn device(&self, vendor: Vendor, number: usize) -> Result<Device> {
        let mut visible = self.visible(vendor);
        if visible.is_empty() {
            return unidentified(number);
        }
        if number >= visible.len() {
            return Err(not_visible(number, visible.len()));
        }
        Ok(visible.swap_remove(number))
    }
}

fn hip_variable() -> &'static str {
    if std::env::var_os(HIP).is_some() {
        HIP
    } else {
        CUDA
    }
}

fn entries(variable: &str) -> Option<Vec<String>> {
    let list = std::env::var(variable).ok()?;
    Some(text::words(list.split(',').map(str::trim).take_while(
        |entry| !entry.is_empty() && !entry.starts_with('-'),
    )))
}

/// As the runtimes do, stops at the first entry that names no device.
fn restrict(devices: Vec<Device>, variable: &str) -> Vec<Device> {
    let Some(entries) = entries(variable) else {
        return devices;
    };
    let find = |entry: &String| match entry.parse::<usize>() {
        Ok(position) => devices.get(position).cloned(),
        Err(_) => devices
            .iter()
            .find(|device| device.id.starts_with(entry.as_str()))
            .cloned(),
    };
    entries.iter().map_while(find).collect()
}

fn unidentified(number: usize) -> Result<Device> {
    let look_up = |variable: &str, entry: String| match (entries(variable), entry.parse::<usize>())
    {
        (Some(entries), Ok(position)) => entries
            .get(position)
            .cloned()
            .ok_or_else(|| not_visible(number, entries.len())),
        _ => Ok(entry),
    };
    let entry = look_up(hip_variable(), number.to_string())?;
    let physical = look_up(ROCR, entry.clone())?;
    Ok(Device {
        id: format!("gpu-{physical}"),
        index: physical.parse().unwrap_or(number),
        placement: [(CUDA.into(), entry.clone()), (HIP.into(), entry)].into(),
        ..Device::default()
    })
}

fn not_visible(number: usize, visible: usize) -> Error {
    Error::machine(format!(
        "there is no device {number}: {} visible. --devices counts from 0 among those that {CUDA}, {HIP} and {ROCR} leave",
        text::count(visible, "device")
    ))
}
