//! The rocm-smi commands that hold an AMD GPU at its top shader clock.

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

pub fn clock_commands(tool: &str, device: &Device) -> Result<ClockCommands> {
    let cards = ask_json("rocm-smi", "--showbus --json").unwrap_or_default();
    let Some(card) = address::number_of(device, &address::rocm_smi_cards(&cards)) else {
        return Err(Error::machine(
            "--pin_clocks cannot tell which of rocm-smi's cards this device is; check that rocminfo and \
             `rocm-smi --showbus` both list it, or leave the flag out",
        ));
    };
    let card = card.to_string();
    let command =
        |flags: &str| text::words([tool, "-d", &card].into_iter().chain(flags.split(' ')));
    let listing = process::ask([tool, "--showclkfrq", "-d", &card]).unwrap_or_default();
    let pin = |level| command(&format!("--setfan 255 --setsclk {level}"));
    Ok(ClockCommands {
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
