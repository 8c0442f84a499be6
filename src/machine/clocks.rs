//! `--pin_clocks`: the only code that changes a device's settings.

use super::{Device, Vendor};
use crate::error::{Error, Result};
use crate::process::{self, Cleanup};
use crate::text;

/// The clocks are restored when the result is dropped, or gemmprof dies.
pub fn pin_clocks(device: &Device) -> Result<Cleanup> {
    let index = device.index.to_string();
    let (name, which, pin, restore): (_, _, &str, &[&str]) = match device.vendor {
        Vendor::Nvidia => (
            "nvidia-smi",
            ["-i", &device.id],
            "--lock-gpu-clocks=tdp,tdp",
            &["--reset-gpu-clocks"],
        ),
        Vendor::Amd | Vendor::Unknown => (
            "rocm-smi",
            ["-d", &index],
            "--setfan 255 --setsclk 7",
            &["--resetclocks", "--resetfans"],
        ),
        Vendor::Cpu => {
            return Err(Error::input(
                "--pin_clocks needs a GPU, and this runs on the CPU; leave it out",
            ));
        }
    };
    let tool = process::find_tool(name)
        .ok_or_else(|| Error::machine(format!("--pin_clocks needs {name}; put it on PATH")))?;
    let command = |flags: &str| {
        text::words(
            [tool.as_str()]
                .into_iter()
                .chain(which)
                .chain(flags.split(' ')),
        )
    };
    // Registered first: a command that fails may still have changed something.
    let cleanup = Cleanup::new(restore.iter().map(|flags| command(flags)).collect())?;
    let outcome = process::run(&process::question(command(pin)))?;
    if !outcome.succeeded() {
        return Err(Error::machine(format!(
            "{name} {} when pinning the clocks; that needs root\n{}",
            outcome.end,
            outcome.tail()
        )));
    }
    Ok(cleanup)
}
