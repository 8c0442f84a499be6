//! What an AMD profile says of its GPU.

use super::table::{self, Table};
use crate::error::{Error, Result};
use crate::files;
use crate::metrics::Hardware;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

/// gemmprof's own description, for profilers that write none.
pub const DEVICE_FILE: &str = "device.json";
const CEILINGS: [(&str, &str); 10] = [
    ("bandwidth", "hbmbw"),
    ("half", "mfmaf16flops"),
    ("bf16", "mfmabf16flops"),
    ("float", "mfmaf32flops"),
    ("double", "mfmaf64flops"),
    ("int8", "mfmai8ops"),
    ("fp8", "mfmaf8flops"),
    ("bf8", "mfmaf8flops"),
    ("fp6", "mfmaf6flops"),
    ("fp4", "mfmaf4flops"),
];

/// A row's cells by lower-case column name.
struct Cells(HashMap<String, String>);

pub(super) fn read(all: &[PathBuf]) -> Result<Hardware> {
    let find = |suffix: &str| all.iter().find(|path| files::name(path).ends_with(suffix));
    let own = find(DEVICE_FILE).map(|path| {
        serde_json::from_str(&files::read_text(path)?).map_err(|cause| Error::in_file(path, cause))
    });
    let mut hardware: Hardware = own.transpose()?.unwrap_or_default();
    if let Some(path) = find("sysinfo.csv").or(find("agent_info.csv")) {
        let is_gpu = |row: &Cells| row.text(&["agent_type"]).is_none_or(|kind| kind == "GPU");
        hardware = rows(path)?
            .into_iter()
            .find(is_gpu)
            .map(|row| row.hardware())
            .unwrap_or_default()
            .or(hardware);
    }
    if let Some(row) = find("roofline.csv")
        .map(|path| rows(path))
        .transpose()?
        .as_deref()
        .and_then(<[_]>::first)
    {
        hardware.measured = CEILINGS
            .iter()
            .filter_map(|(key, column)| Some(((*key).into(), row.positive(&[column])?)))
            .collect();
    }
    Ok(hardware)
}

fn rows(path: &Path) -> Result<Vec<Cells>> {
    let mut table = Table::open(path)?;
    let names: Vec<_> = table
        .header
        .iter()
        .map(|name| name.to_lowercase())
        .collect();
    let mut rows = Vec::new();
    table.for_each(2, |row| {
        let cells = names
            .iter()
            .enumerate()
            .map(|(column, name)| (name.clone(), row.text(Some(column)).to_owned()));
        rows.push(Cells(cells.collect()));
    })?;
    Ok(rows)
}

impl Cells {
    fn text(&self, names: &[&str]) -> Option<String> {
        names
            .iter()
            .find_map(|name| self.0.get(*name))
            .filter(|text| !text.is_empty())
            .cloned()
    }

    /// The tools write 0 for what they could not find out.
    fn positive(&self, names: &[&str]) -> Option<f64> {
        table::number(&self.text(names)?).filter(|&value| value > 0.0 && value.is_finite())
    }

    fn hardware(&self) -> Hardware {
        let channels = self.positive(&["num_hbm_channels", "num_memory_channels"]);
        let derived = self
            .positive(&["max_mclk"])
            .zip(channels)
            .map(|(mhz, channels)| mhz / 1e3 * 32.0 * channels);
        Hardware {
            model: self.text(&["gpu_model", "product_name", "name"]),
            arch: self.text(&["gpu_arch", "gpu_soc", "name"]),
            units: self.positive(&["cu_per_gpu", "numcu", "cu_count"]),
            dies: self.positive(&["num_xcd", "num_xcc"]),
            waves_per_unit: self.positive(&["max_waves_per_cu", "maxwavespercu"]),
            clock_mhz: self.positive(&["max_sclk", "sclk", "max_engine_clk_fcompute"]),
            bandwidth_gbps: self.positive(&["hbm_bw", "hbmbw"]).or(derived),
            ..Hardware::default()
        }
    }
}
