//! What an AMD profile says of its GPU, held against arithmetic and against the device that gemmprof found.

use crate::raw::mixture::Part;
use crate::raw::table::{self, Table};
use model::error::{Error, Result};
use model::metrics::Hardware;
use model::text;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use system::files;

/// gemmprof's own description of the device that it locked.
pub const DEVICE_FILE: &str = "device.json";
const AGENTS: &str = "agent_info.csv";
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

const SHADER_ENGINES_PER_DIE: f64 = 4.0;
const L2_CHANNELS_PER_DIE: f64 = 16.0;
/// A GPU with this many dies has one memory channel for each L2 channel. The others have more.
const DIES_OF_A_WHOLE_GPU: f64 = 8.0;

/// A row's cells by lower-case column name.
struct Cells(HashMap<String, String>);

/// The GPU of the profile at `given`. `recorded` is the one that the file of dispatches itself names, if it does.
pub fn read(given: &Path, all: &[PathBuf], recorded: Option<Hardware>) -> Result<Hardware> {
    let find = |suffix: &str| all.iter().find(|path| files::name(path).ends_with(suffix));
    let agents = nearest(given, all, |path| files::name(path).ends_with(AGENTS));
    let stated = match (find("sysinfo.csv"), recorded, agents) {
        (Some(sysinfo), ..) => rows(sysinfo)?.first().map(Cells::checked_hardware),
        (None, Some(gpu), _) => Some(gpu),
        (None, None, Some(agents)) => agent_that_ran(agents, all)?,
        (None, None, None) => None,
    };
    let mut hardware = stated.unwrap_or_default();
    if let Some(path) = find(DEVICE_FILE) {
        let locked = serde_json::from_str(&files::read_text(path)?);
        hardware = reconcile(
            hardware,
            locked.map_err(|cause| Error::in_file(path, cause))?,
        );
    }
    if let Some(path) = find("roofline.csv")
        && let Some(row) = rows(path)?.first()
    {
        hardware.measured = CEILINGS
            .iter()
            .filter_map(|(key, column)| Some(((*key).into(), row.positive(&[column])?)))
            .collect();
    }
    Ok(hardware)
}

/// The workloads among these files. rocprof-compute writes one `sysinfo.csv` for each.
pub fn workloads(all: &[PathBuf]) -> Result<Vec<Part<'_>>> {
    described_in(all, "sysinfo.csv", |path| {
        Ok(rows(path)?.first().map(Cells::hardware))
    })
}

/// The processes among these files. rocprofv3 writes one list of agents for each, in each pass.
pub fn processes(all: &[PathBuf]) -> Result<Vec<Part<'_>>> {
    described_in(all, AGENTS, |path| agent_that_ran(path, all))
}

fn described_in<'a>(
    all: &'a [PathBuf],
    suffix: &str,
    gpu: impl Fn(&Path) -> Result<Option<Hardware>>,
) -> Result<Vec<Part<'a>>> {
    let mut parts = Vec::new();
    for path in all
        .iter()
        .filter(|path| files::name(path).ends_with(suffix))
    {
        parts.extend(gpu(path)?.map(|gpu| Part { path, gpu }));
    }
    Ok(parts)
}

/// A profiler describes the machine's first GPU, which need not be like the one that the program ran on.
fn reconcile(stated: Hardware, mut locked: Hardware) -> Hardware {
    if !stated.is_unlike(&locked) {
        return stated.or(locked);
    }
    let correction =
        "the profiler described another GPU than the one that ran, so that description is not used";
    locked.corrections.push(correction.into());
    locked
}

/// The file lists all the machine's CPUs and GPUs. Where the GPUs differ, the dispatches say which one ran.
fn agent_that_ran(agents: &Path, all: &[PathBuf]) -> Result<Option<Hardware>> {
    let mut gpus = rows(agents)?;
    gpus.retain(|row| row.text(&["agent_type"]).is_none_or(|kind| kind == "GPU"));
    let Some(first) = gpus.first().map(Cells::hardware) else {
        return Ok(None);
    };
    if !gpus.iter().any(|gpu| gpu.hardware().is_unlike(&first)) {
        return Ok(Some(first));
    }
    let is_dispatches = |path: &Path| {
        table::stem(path).is_some_and(|stem| {
            stem.contains("counter_collection") || stem.ends_with("kernel_trace")
        })
    };
    let Some(dispatches) = nearest(agents, all, is_dispatches) else {
        return Ok(None);
    };
    let mut table = Table::open(dispatches)?;
    let (column, mut node) = (table.column(&["Agent_Id"]), None);
    table.for_each(1, |row| {
        node.get_or_insert_with(|| row.text(column).trim_start_matches("Agent ").to_owned());
    })?;
    let ran = gpus
        .iter()
        .find(|gpu| gpu.text(&["logical_node_id", "node_id"]) == node);
    Ok(ran.map(Cells::hardware))
}

/// The first of the wanted files whose path begins most like `to`. One process's files differ only in their endings.
fn nearest<'a>(
    to: &Path,
    all: &'a [PathBuf],
    is_wanted: impl Fn(&Path) -> bool,
) -> Option<&'a PathBuf> {
    let word = |path: &Path| files::word(files::absolute(path));
    let own = word(to);
    let shared_length = |path: &Path| text::common_start(own.bytes(), word(path).bytes());
    all.iter()
        .filter(|path| is_wanted(path))
        .min_by_key(|path| Reverse(shared_length(path)))
}

fn most_units_per_die(arch: &str) -> Option<f64> {
    match arch {
        "gfx940" | "gfx941" | "gfx942" => Some(38.0),
        "gfx950" => Some(32.0),
        _ => None,
    }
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

    /// rocprof-compute gives a chip that it does not know one die, and with it one die's share of the bandwidth.
    fn checked_hardware(&self) -> Hardware {
        let mut hardware = self.hardware();
        let most = hardware.arch.as_deref().and_then(most_units_per_die);
        let (Some(stated), Some(units), Some(most)) = (hardware.dies, hardware.units, most) else {
            return hardware;
        };
        let least = (units / most).ceil();
        if stated >= least {
            return hardware;
        }
        let engines = self.positive(&["se_per_gpu"]).unwrap_or(0.0);
        let dies = least.max((engines / SHADER_ENGINES_PER_DIE).floor());
        hardware.dies = Some(dies);
        let channels = self.positive(&["num_hbm_channels", "num_memory_channels", "total_l2_chan"]);
        if channels.is_none_or(|channels| channels <= stated * L2_CHANNELS_PER_DIE) {
            hardware.bandwidth_gbps = match hardware.bandwidth_gbps {
                Some(share) if dies == DIES_OF_A_WHOLE_GPU => Some(share * dies / stated),
                _ => None,
            };
        }
        hardware.corrections.push(format!(
            "sysinfo.csv puts {units} units on {stated} XCD, which cannot be; {dies} XCDs are used"
        ));
        hardware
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
