//! The commands that hold an AMD GPU at its top shader clock.

use super::{address, ask_json};
use crate::machine::clocks::ClockCommands;
use crate::process;
use model::device::Device;
use model::error::{Error, Result};
use model::text;
use model::text::leading_number;

/// The top level of the older cards, for a rocm-smi that will not list its levels.
const TOP_OF_EIGHT_LEVELS: u32 = 7;

/// One line of `rocm-smi --showclkfrq`, such as `GPU[0] : 1: 1700Mhz *`.
struct Level {
    number: u32,
    is_current: bool,
}

/// rocm-smi is deprecated, and absent from some builds. It still comes first on a Radeon, since AMD documents
/// amd-smi's way for Instinct GPUs.
pub fn clock_commands(device: &Device) -> Result<ClockCommands> {
    let mut tools = [amd_smi_commands, rocm_smi_commands];
    if !device
        .arch
        .as_ref()
        .is_some_and(|arch| arch.starts_with("gfx9"))
    {
        tools.reverse();
    }
    let chosen = tools.iter().find_map(|commands| commands(device));
    chosen.ok_or_else(|| {
        Error::machine(
            "--pin_clocks needs amd-smi or rocm-smi on PATH, and must find this device in its list; check that rocminfo \
             and `amd-smi list` or `rocm-smi --showbus` agree, or leave the flag out",
        )
    })
}

/// Performance determinism caps the clock, and keeps the firmware from lowering it to save power.
fn amd_smi_commands(device: &Device) -> Option<ClockCommands> {
    let tool = process::find_tool("amd-smi")?;
    let gpu = address::amd_smi_number(device)?.to_string();
    let command = |verb| text::words([tool.as_str(), verb, "-g", &gpu, "--perf-determinism"]);
    let top_mhz = format!("{:.0}", device.clock_mhz?);
    Some(ClockCommands {
        ways_to_pin: vec![[command("set"), vec![top_mhz]].concat()],
        restore: vec![command("reset")],
    })
}

fn rocm_smi_commands(device: &Device) -> Option<ClockCommands> {
    let tool = process::find_tool("rocm-smi")?;
    let tool = tool.as_str();
    let cards = ask_json("rocm-smi", "--showbus --json")?;
    let card = address::number_of(device, &address::rocm_smi_cards(&cards))?;
    let card = card.to_string();
    let command =
        |flags: &str| text::words([tool, "-d", &card].into_iter().chain(flags.split(' ')));
    let listing = process::ask([tool, "--showclkfrq", "-d", &card]).unwrap_or_default();
    let pin = |level| command(&format!("--setfan 255 --setsclk {level}"));
    Some(ClockCommands {
        ways_to_pin: top_levels(&shader_levels(&listing))
            .into_iter()
            .map(pin)
            .collect(),
        restore: vec![command("--resetclocks"), command("--resetfans")],
    })
}

/// From the slowest to the fastest. The level of deep sleep has no number, and is left out.
fn shader_levels(listing: &str) -> Vec<Level> {
    let level = |line: &str| {
        let mut fields = line.split(':').skip(1).map(str::trim);
        let (number, clock) = (fields.next()?.parse().ok()?, fields.next()?);
        leading_number(clock)?;
        Some(Level {
            number,
            is_current: clock.ends_with('*'),
        })
    };
    let section = listing
        .split("Supported ")
        .find(|section| section.starts_with("sclk"));
    section
        .unwrap_or_default()
        .lines()
        .filter_map(level)
        .collect()
}

/// The numbers that the top level may have, likeliest first. MI200 and MI300 list their present clock as a level
/// between the lowest and the highest, but the driver may not count it.
fn top_levels(levels: &[Level]) -> Vec<u32> {
    match levels {
        [] => vec![TOP_OF_EIGHT_LEVELS],
        [_, middle, top] if middle.is_current => vec![top.number, middle.number],
        [.., top] => vec![top.number],
    }
}
