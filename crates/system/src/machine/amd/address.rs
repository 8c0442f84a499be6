//! Finding a GPU among those that amd-smi or rocm-smi lists. Each numbers them in its own order, which is not HIP's.

use super::{DRIVER, ask_json};
use model::device::Device;
use model::pci::Address;
use serde_json::Value;
use std::sync::LazyLock;

/// A GPU as one of the tools lists it.
pub(super) struct Listed {
    pub number: u64,
    pub address: Option<Address>,
    /// Its node in the kernel driver's topology.
    pub node: Option<u64>,
}

/// Asked once, since amd-smi is slow to start.
static AMD_SMI_GPUS: LazyLock<Vec<Listed>> = LazyLock::new(|| {
    let listed = |gpu: &Value| {
        Some(Listed {
            number: gpu["gpu"].as_u64()?,
            address: gpu["bdf"].as_str().and_then(Address::parse),
            node: gpu["node_id"].as_u64(),
        })
    };
    let reply = ask_json("amd-smi", "list --json").unwrap_or_default();
    gpus_in(&reply).iter().filter_map(listed).collect()
});

/// From rocminfo's `BDFID` and `Node`.
pub(super) fn of_agent(id: u32, node: Option<u64>) -> Address {
    Address {
        domain: node.and_then(domain_of_node),
        bus: id >> 8,
        slot: (id >> 3) & 31,
        function: id & 7,
    }
}

fn domain_of_node(node: u64) -> Option<u32> {
    let properties =
        std::fs::read_to_string(format!("{DRIVER}/topology/nodes/{node}/properties")).ok()?;
    let mut lines = properties.lines();
    lines.find_map(|line| line.strip_prefix("domain ")?.parse().ok())
}

/// The tool's number for the device. `None` where that would be a guess.
pub(super) fn number_of(device: &Device, listed: &[Listed]) -> Option<u64> {
    if let [only] = listed
        && (device.address.is_none() || only.address.is_none())
    {
        return Some(only.number);
    }
    let own = device.address?;
    let is_candidate = |gpu: &&Listed| {
        gpu.address
            .is_some_and(|theirs| own.shares_a_gpu_with(theirs))
    };
    let candidates: Vec<&Listed> = listed.iter().filter(is_candidate).collect();
    if let Some(same_node) = candidates
        .iter()
        .find(|gpu| gpu.node.is_some() && gpu.node == device.node)
    {
        return Some(same_node.number);
    }
    // Partitions share their GPU's sensors and clocks, and only the first reports them all.
    let first = candidates.first()?;
    let domain = |gpu: &Listed| gpu.address?.domain;
    let is_one_gpu = candidates.iter().all(|gpu| domain(gpu) == domain(first));
    is_one_gpu.then_some(first.number)
}

pub(super) fn amd_smi_number(device: &Device) -> Option<u64> {
    number_of(device, &AMD_SMI_GPUS)
}

/// From version 26 amd-smi puts its list under a key.
pub(super) fn gpus_in(reply: &Value) -> &[Value] {
    let list = reply.get("gpu_data").unwrap_or(reply);
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The cards in an answer of `rocm-smi --showbus --json`.
pub(super) fn rocm_smi_cards(reply: &Value) -> Vec<Listed> {
    let card = |(name, facts): (&String, &Value)| {
        Some(Listed {
            number: name.strip_prefix("card")?.parse().ok()?,
            address: facts["PCI Bus"].as_str().and_then(Address::parse),
            node: None,
        })
    };
    reply
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(card)
        .collect()
}
