//! The runs of a self-test: which this machine allows, and the taking of one.

use super::checks;
use crate::client::{self, Setup};
use crate::kernel_file::Template;
use crate::profiler;
use formats::tensile::Flavour;
use harness::Platform;
use model::device::{Device, Vendor};
use model::error::Result;
use model::record::Row;
use model::text;
use std::path::Path;
use std::time::Duration;
use system::files;
use system::machine::Machine;
use system::process::{self, Job};

/// Long enough on a GPU to dwarf a launch, and short enough to be checked on the CPU.
const GPU_SIZE: u64 = 2048;
const CPU_SIZE: u64 = 256;
/// The name of a trial's suite or config.
const INPUT: &str = "self_test.yaml";
const CLASSIC_CONFIG: &str = include_str!("../../../tensile_configs/hgemm_squares.yaml");
const LITE_CONFIG: &str = include_str!("../../../tensile_configs/lite/hgemm_squares.yaml");
/// The limit on a whole trial, Tensile's build included.
const TRIAL_TIMEOUT: Duration = Duration::from_secs(900);
const PROCESS_TIMEOUT_SECONDS: &str = "120";

/// One client, under one profiler or none.
#[derive(Clone)]
pub struct Trial {
    pub client: &'static str,
    /// What sets it apart from its client's first trial.
    variant: Option<String>,
    pub profiler: Option<&'static str>,
    pub device: Device,
    /// The name and text of each file that it reads.
    files: Vec<(&'static str, String)>,
    /// The flags that choose the client and its input.
    flags: Vec<String>,
}

/// The profilers that give metrics on this kind of device.
fn profilers_for(vendor: Vendor) -> &'static [&'static str] {
    match vendor {
        Vendor::Amd => &[
            "rocprof-compute",
            "omniperf",
            "rocprofv3",
            "rocprofiler-sdk",
            "rocprof",
        ],
        Vendor::Nvidia => &["ncu", "cupti"],
        Vendor::Cpu | Vendor::Unknown => &["host"],
    }
}

/// The vendor's own text takes longer than all the rest, and `doctor` checks for it apart.
fn profiler_options() -> profiler::Options {
    profiler::Options {
        no_vendor_report: true,
        ..profiler::Options::default()
    }
}

/// On each kind of device: its first client under every profiler, and its other clients under the first.
pub fn all(setup: &Setup, machine: &Machine) -> Vec<Trial> {
    let mut trials = Vec::new();
    for vendor in [Vendor::Nvidia, Vendor::Amd, Vendor::Cpu] {
        let Some(device) = machine.visible(vendor).into_iter().next() else {
            continue;
        };
        let is_usable = |name: &&str| {
            profiler::called(name).is_some_and(|kind| {
                kind.supports(device.arch.as_deref()) && kind.open(&profiler_options()).is_ok()
            })
        };
        let profilers: Vec<_> = profilers_for(vendor)
            .iter()
            .copied()
            .filter(is_usable)
            .collect();
        for (position, client) in clients_on(&device, setup).into_iter().enumerate() {
            let under = |profiler| Trial {
                profiler,
                ..client.clone()
            };
            trials.push(under(profilers.first().copied()));
            if position == 0 {
                trials.extend(profilers.iter().skip(1).map(|&name| under(Some(name))));
            }
        }
    }
    trials
}

fn clients_on(device: &Device, setup: &Setup) -> Vec<Trial> {
    let has = |compiler| process::find_tool(compiler).is_some();
    let mut clients = Vec::new();
    match device.vendor {
        Vendor::Nvidia => {
            clients
                .push(Trial::of_suite("builtin", device, "type: half").with("--backend", "cuda"));
            if has("nvcc") {
                clients.push(Trial::of_template(Template::Cuda, device));
            }
        }
        Vendor::Cpu | Vendor::Unknown => {
            clients
                .push(Trial::of_suite("builtin", device, "type: float").with("--backend", "cpu"));
            if has("cc") {
                clients.push(Trial::of_template(Template::C, device));
            }
        }
        Vendor::Amd => {
            if client::library_version(setup, Platform::Hip).is_ok() {
                clients.push(
                    Trial::of_suite("builtin", device, "type: half").with("--backend", "hip"),
                );
                clients.extend(scaled_on(device));
            }
            if client::find_bench(&setup.dir()).is_some() {
                let bench = Trial::of_suite("hipblaslt", device, "type: half");
                clients.push(bench.with("--build_dir", &files::word(setup.dir())));
            }
            if let (Ok(_), Some(build)) = (checks::rocroller_client(setup), setup.rocroller_build())
            {
                let fields = "type: float, mac_m: 64, mac_n: 64, mac_k: 64";
                clients.push(
                    Trial::of_suite("rocroller", device, fields)
                        .with("--build_dir", &files::word(build)),
                );
            }
            if has("hipcc") && Path::new(checks::AMD_DRIVER).exists() {
                clients.push(Trial::of_template(Template::Hip, device));
            }
            clients.extend(tensile_on(device, setup));
        }
    }
    clients
}

/// hipBLASLt's scales and epilogue, and the reading of power, on a GPU that has FP8.
fn scaled_on(device: &Device) -> Option<Trial> {
    let kind = match device.arch.as_deref()? {
        "gfx942" => "fp8_fnuz",
        "gfx950" | "gfx1200" | "gfx1201" => "fp8",
        _ => return None,
    };
    let fields = format!(
        "type_A: {kind}, type_B: {kind}, type_C: bf16, type_D: bf16, trans_A: T, trans_B: N, scale_A: tensor, \
         scale_B: tensor, bias: bf16, timing: sustained"
    );
    Some(Trial {
        variant: Some(format!("{kind}, sustained")),
        ..Trial::of_suite("builtin", device, &fields).with("--backend", "hip")
    })
}

/// Only with a client that is already built, since building one takes many minutes.
fn tensile_on(device: &Device, setup: &Setup) -> Option<Trial> {
    let (client, repo) = (
        setup.tensile.client.as_ref()?,
        &setup.tensile.installation.repo,
    );
    let config = match Flavour::of_repo(repo) {
        Some(Flavour::Lite | Flavour::NewLite) => LITE_CONFIG,
        Some(Flavour::Classic) | None => CLASSIC_CONFIG,
    };
    let trial = Trial {
        client: "tensile",
        variant: None,
        profiler: None,
        device: device.clone(),
        files: vec![(INPUT, config.into())],
        flags: text::words(["--config", INPUT]),
    };
    let trial = trial.with("--tensile_repo", &files::word(repo));
    Some(trial.with("--tensile_client", &files::word(client)))
}

impl Trial {
    fn of_suite(client: &'static str, device: &Device, fields: &str) -> Self {
        let size = match device.vendor {
            Vendor::Amd | Vendor::Nvidia => GPU_SIZE,
            Vendor::Cpu | Vendor::Unknown => CPU_SIZE,
        };
        let suite = format!(
            "problems: [{{M: {size}, N: {size}, K: {size}, alpha: 1, beta: 0, {fields}}}]\n"
        );
        Self {
            client,
            variant: None,
            profiler: None,
            device: device.clone(),
            files: vec![(INPUT, suite)],
            flags: text::words(["--client", client, "--suite", INPUT]),
        }
    }

    /// The kernel that `gemmprof init` writes.
    fn of_template(template: Template, device: &Device) -> Self {
        let kernel = template.files().remove(0);
        let mut trial = Self::of_suite(kernel.name, device, "type: float");
        trial.files.push((kernel.name, kernel.text));
        trial
    }

    fn with(mut self, flag: &str, value: &str) -> Self {
        self.flags.extend(text::words([flag, value]));
        self
    }

    pub fn name(&self) -> String {
        let mut name = self.client.to_owned();
        name.extend(self.variant.iter().map(|variant| format!(" ({variant})")));
        name.extend(self.profiler.map(|profiler| format!(" under {profiler}")));
        name
    }

    /// The legacy rocprof gives only times and resources.
    pub fn collects_counters(&self) -> bool {
        self.profiler.is_some_and(|name| name != "rocprof")
    }

    /// Runs it as a user would, in `dir`. The inner error is what gemmprof said if it measured nothing.
    pub fn take(&self, dir: &Path) -> Result<Result<Row, String>> {
        files::create_dir(dir)?;
        for (name, text) in &self.files {
            files::write(&dir.join(name), text)?;
        }
        let output = dir.join("run");
        let mut argv = vec![process::own_program()?];
        match self.profiler {
            None => argv.push("run".into()),
            Some(name) => {
                argv.extend(text::words([
                    "profile",
                    "--profiler",
                    name,
                    "--preset",
                    "gemm",
                    "--no_vendor_report",
                ]));
                if matches!(name, "rocprof-compute" | "omniperf") {
                    argv.push("--profiler_arg=--no-roof".into());
                }
            }
        }
        argv.extend(text::words([
            "--repeats",
            "1",
            "--no_guard",
            "--timeout",
            PROCESS_TIMEOUT_SECONDS,
        ]));
        argv.extend(["--output_dir".into(), files::word(&output)]);
        argv.extend(self.flags.iter().cloned());
        let outcome = process::run(&Job {
            dir: Some(dir.into()),
            ..Job::new(argv, TRIAL_TIMEOUT)
        })?;
        let rows = store::load(&output).map(|run| run.rows).unwrap_or_default();
        let measured = rows.into_iter().find(|row| row.dir.is_some());
        Ok(measured
            .ok_or_else(|| format!("gemmprof {}: {}", outcome.end, outcome.stderr_tail.trim())))
    }
}
