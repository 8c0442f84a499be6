//! `doctor`.

use super::exit::Exit;
use super::output::{self, formats};
use crate::batch::{Inputs, Options, Side};
use crate::client::{self, Setup};
use crate::error::Result;
use crate::machine::{self, Device, Machine, Vendor};
use crate::report::page::{Cell, Line, Page, Section, Tone};
use crate::report::{Format, Listing};
use crate::{files, process, profiler, text};
use serde_json::json;
use std::path::PathBuf;

/// Show what this machine has, what is missing, and how to get it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  gemmprof doctor --tensile_repo ~/Tensile")]
pub struct Doctor {
    /// rocRoller's build directory [default: as rrperf finds it]
    #[arg(long, value_name = "DIR")]
    build_dir: Option<PathBuf>,
    /// Tensile's checkout
    #[arg(long, value_name = "DIR", default_value = "/home/tensile")]
    tensile_repo: PathBuf,
    /// How the findings are printed
    #[arg(long, default_value = "table", value_parser = formats("table json md"), ignore_case = true)]
    format: Format,
}

/// What was found, or the cure.
type Check = (&'static str, Result<String, String>);

impl Doctor {
    pub fn run(&self) -> Result<Exit> {
        let machine = Machine::default();
        let inputs = Inputs {
            build_dir: self.build_dir.clone(),
            tensile_repo: self.tensile_repo.clone(),
            ..Inputs::default()
        };
        let setup = inputs.setup(&Options::default(), &Side::default(), true)?;
        let devices: Vec<Device> = [Vendor::Nvidia, Vendor::Amd, Vendor::Cpu]
            .into_iter()
            .flat_map(|vendor| machine.visible(vendor))
            .collect();
        let groups = [
            ("Devices", hardware(&devices)),
            ("Counters", counters(&devices)),
            ("Profilers", profilers()),
            ("Clients and tools", clients(&setup, &machine)),
        ];
        let line = |(name, finding): &Check| {
            let (state, detail) = finding
                .as_ref()
                .map_or_else(|cure| ("missing", cure), |found| ("ok", found));
            Line::new([name, state, detail].map(Cell::of))
        };
        let sections = groups
            .iter()
            .map(|(title, checks)| {
                Section::table(
                    title,
                    ["what", "state", "found, or the cure"],
                    checks.iter().map(line),
                )
            })
            .collect();
        let checks = groups.iter().flat_map(|(_, checks)| checks);
        let describe = |(name, finding): &Check| {
            let (found, cure) = (finding.as_ref().ok(), finding.as_ref().err());
            json!({"name": name, "ok": finding.is_ok(), "found": found, "cure": cure})
        };
        let checks: Vec<_> = checks.map(describe).collect();
        let headline =
            "Only what your suites use needs to be there; `profile --dry_run` checks exactly that."
                .into();
        let page = Page::new(
            "gemmprof: doctor",
            headline,
            Tone::Plain,
            vec![("gemmprof", Some(crate::VERSION.into()))],
            sections,
        );
        output::show(
            &Listing(page, json!({"devices": devices, "checks": checks})),
            self.format,
        )?;
        Ok(Exit::Success)
    }
}

fn hardware(devices: &[Device]) -> Vec<Check> {
    let kinds = [
        (
            "NVIDIA GPU",
            Vendor::Nvidia,
            "none is visible; check nvidia-smi and CUDA_VISIBLE_DEVICES",
        ),
        (
            "AMD GPU",
            Vendor::Amd,
            "none is visible; check that rocminfo is on PATH and lists one, and HIP_VISIBLE_DEVICES",
        ),
        ("CPU", Vendor::Cpu, ""),
    ];
    let checks = kinds.into_iter().flat_map(|(label, vendor, cure)| {
        let describe = |(number, device): (usize, &Device)| {
            let facts = device
                .arch
                .clone()
                .into_iter()
                .chain(device.units.map(|units| format!("{units} compute units")));
            (
                label,
                Ok(format!(
                    "{number}: {} ({})",
                    device.name(),
                    facts.collect::<Vec<_>>().join(", ")
                )),
            )
        };
        let found: Vec<Check> = devices
            .iter()
            .filter(|device| device.vendor == vendor)
            .enumerate()
            .map(describe)
            .collect();
        if found.is_empty() {
            vec![(label, Err(cure.into()))]
        } else {
            found
        }
    });
    checks.collect()
}

fn counters(devices: &[Device]) -> Vec<Check> {
    let allowed = |is_allowed: bool, cure: &str| {
        if is_allowed {
            Ok("allowed".to_owned())
        } else {
            Err(cure.to_owned())
        }
    };
    let has = |vendor| devices.iter().any(|device| device.vendor == vendor);
    let driver = std::path::Path::new("/dev/kfd");
    let can_open = rustix::fs::access(
        driver,
        rustix::fs::Access::READ_OK | rustix::fs::Access::WRITE_OK,
    )
    .is_ok();
    let checks = [
        has(Vendor::Nvidia).then(|| {
            (
                "NVIDIA counters",
                allowed(
                    !machine::counters_are_restricted(),
                    machine::COUNTER_PERMISSION,
                ),
            )
        }),
        (has(Vendor::Amd) || driver.exists()).then(|| {
            (
                "AMD counters",
                allowed(
                    can_open,
                    "/dev/kfd cannot be opened; join the render and video groups",
                ),
            )
        }),
        Some((
            "CPU counters",
            allowed(
                process::Usage::can_count(),
                "set kernel.perf_event_paranoid to 2 or less; a virtual machine may have none",
            ),
        )),
    ];
    checks.into_iter().flatten().collect()
}

fn profilers() -> Vec<Check> {
    let check = |kind: &'static profiler::Kind| {
        let opened = kind.open(&profiler::Options::default());
        let found = opened.map(|tool| {
            tool.profiler
                .version()
                .map_or("available".into(), |version| format!("version {version}"))
        });
        (kind.name, found.map_err(|error| error.to_string()))
    };
    profiler::kinds().map(check).collect()
}

fn clients(setup: &Setup, machine: &Machine) -> Vec<Check> {
    let builtin = client::default_kind().open(
        &Setup {
            listing: false,
            ..setup.clone()
        },
        machine,
    );
    let builtin = builtin.map(|client| client.version().unwrap_or("runs on the CPU").to_owned());
    let build = setup.rocroller_build().ok_or(
        "give rocRoller's build directory with --build_dir or ROCROLLER_BUILD_DIR, or run inside the checkout"
            .to_owned(),
    );
    let rocroller = build.and_then(|dir| {
        let mut programs = crate::rrperf::Dialect::PROGRAMS
            .iter()
            .map(|program| dir.join(program));
        programs
            .find(|program| process::is_executable(program))
            .map(files::word)
            .ok_or(format!(
                "{} has no GEMM client; build the target all_clients",
                dir.display()
            ))
    });
    let tensile = setup.tensile.installation.try_out().map(|program| {
        format!(
            "{} at {}",
            program.display(),
            text::clip(&setup.tensile.installation.revision(), 13)
        )
    });
    let on_path = |name, use_: &str| {
        (
            name,
            process::which(name)
                .map(files::word)
                .ok_or(format!("install it, {use_}")),
        )
    };
    vec![
        (
            "built-in client",
            builtin.map_err(|error| error.to_string()),
        ),
        ("rocRoller build", rocroller),
        ("Tensile", tensile.map_err(|error| error.to_string())),
        (
            "hipblaslt-bench",
            client::find_bench(&setup.dir()).ok_or(
                "install hipBLASLt's clients, or give their directory with --build_dir".into(),
            ),
        ),
        (
            "hipcc",
            client::find_compiler().map_err(|error| error.to_string()),
        ),
        on_path("python3", "to read a rocRoller checkout's suites"),
        on_path("git", "to record commits and to bisect"),
        on_path("sbatch", "for --slurm"),
    ]
}
