//! Tensile's `run.sh`, which benchmarks every solution on every size of a group.

use super::{Admission, Client, Kind, Order, Program, Setup, Site, Stretch};
use crate::abilities::{Abilities, Needs};
use crate::error::{Error, Result};
use crate::machine::{Device, Machine, Vendor};
use crate::process::{Capture, End, Job, Outcome};
use crate::record::{Failure, Halt, Measurement, Status, Step};
use crate::suite::{Item, Recipe};
use crate::tensile::{Build, Builder, NOTABLE_LINES, Results, Selection};
use crate::{files, text};
use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock};

pub(super) const KIND: Kind = Kind {
    abilities: Abilities {
        needs: Needs::Config,
        sweeps: true,
        ..Abilities::plain("tensile")
    },
    open,
};

const SETTINGS: &str = "ClientParameters.ini";
/// The first process's results. `run.sh` overwrites its own copy every time.
const FIRST_RESULTS: &str = "00_Final.csv";
/// Stands for the script in commands that are shown before there is a build.
const UNBUILT_SCRIPT: &str = "$BUILD/1_BenchmarkProblems/GROUP/00_Final/build/run.sh";
const MAX_RESULT_BYTES: u64 = 512 << 20;

struct Tensile {
    builder: Builder,
    pin_clocks: bool,
    revision: OnceLock<String>,
    /// The latest build on each device, which serves all groups of its config.
    builds: Mutex<HashMap<String, Built>>,
}

struct Built {
    config: PathBuf,
    build: Result<Build, Failure>,
    /// The items that have had it, and the script of the last.
    served: Vec<String>,
    script: PathBuf,
}

fn open(setup: &Setup, _: &Machine) -> Result<Box<dyn Client>> {
    Ok(Box::new(Tensile {
        builder: setup.tensile.clone(),
        pin_clocks: setup.pin_clocks,
        revision: OnceLock::new(),
        builds: Mutex::default(),
    }))
}

fn selection(item: &Item) -> &Selection {
    let Recipe::Tensile(selection) = &item.recipe else {
        unreachable!("only configs come to this client")
    };
    selection
}

fn group_dir(script: &Path) -> &Path {
    script.ancestors().nth(3).unwrap_or(script)
}

fn results_file(script: &Path) -> PathBuf {
    group_dir(script).join("Data/00_Final.csv")
}

fn parse(dir: &Path, csv: &Path) -> Result<Results> {
    let read = |path: &Path| files::read_text_within(path, MAX_RESULT_BYTES);
    Ok(Results::parse(&read(&dir.join(SETTINGS))?, &read(csv)?))
}

/// Moves the results out of the tree, so that a run which writes none cannot pass for this one.
fn take_results(script: &Path, dir: &Path, name: &str) -> Step<Results> {
    let settings = group_dir(script).join("00_Final/source").join(SETTINGS);
    let results = results_file(script);
    let kept = dir.join(if dir.join(FIRST_RESULTS).exists() {
        name
    } else {
        FIRST_RESULTS
    });
    if let Some(lacking) = [&settings, &results]
        .into_iter()
        .find(|file| !file.is_file())
    {
        return Err(Failure::new(
            Status::Failed,
            format!("Tensile's client left no {}", files::name(lacking)),
        )
        .into());
    }
    std::fs::copy(&settings, dir.join(SETTINGS))
        .map_err(|cause| Error::cannot_write(dir, cause))?;
    files::move_tree(&results, &kept)?;
    let _ = std::fs::remove_file(&results);
    parse(dir, &kept).map_err(|error| Failure::new(Status::Invalid, error.to_string()).into())
}

impl Tensile {
    fn builds(&self) -> MutexGuard<'_, HashMap<String, Built>> {
        self.builds.lock().expect("no holder panics")
    }

    fn script(&self, device: &Device) -> PathBuf {
        match self.builds().get(&device.id) {
            Some(built) => built.script.clone(),
            None => UNBUILT_SCRIPT.into(),
        }
    }

    fn revision(&self) -> &str {
        self.revision.get_or_init(|| self.builder.revision())
    }
}

fn run_script(item: &Item, script: &Path) -> Result<Job, Failure> {
    if let Some(refusal) = &selection(item).refusal {
        return Err(Failure::new(Status::Failed, refusal));
    }
    Ok(Job {
        argv: vec![files::word(script)],
        dir: script.parent().map(Path::to_owned),
        capture: Capture::Matches(NOTABLE_LINES.into()),
        ..Job::default()
    })
}

impl Client for Tensile {
    fn vendor(&self) -> Vendor {
        Vendor::Amd
    }

    fn admit(&self, item: &mut Item) -> Result<Admission> {
        let selection = selection(item);
        let mut admission = Admission {
            notes: selection.notes.clone(),
            device: selection.device,
            listed_as: None,
        };
        if selection.pins_clocks() && !self.pin_clocks {
            admission.notes.push(format!(
                "{} sets PinClocks; it runs with pinning off, unless you add --pin_clocks",
                selection.config.display()
            ));
        }
        if !selection.entry_argv.is_empty() {
            admission.listed_as = Some(selection.entry_argv.clone());
        }
        Ok(admission)
    }

    fn show(&self, order: Order) -> Result<Job, Failure> {
        run_script(order.item, Path::new(UNBUILT_SCRIPT))
    }

    fn program(&self) -> &dyn Program {
        self
    }

    fn builder(&self) -> Option<&dyn super::Build> {
        Some(self)
    }

    fn version(&self) -> Option<&str> {
        self.revision.get().map(String::as_str)
    }
}

impl super::Build for Tensile {
    fn build_command(&self, item: &Item) -> Vec<String> {
        self.builder.command(selection(item), Path::new("$BUILD"))
    }

    fn sources(&self, item: &Item) -> Result<String> {
        let selection = selection(item);
        if let Some(refusal) = &selection.refusal {
            return Ok(refusal.clone());
        }
        self.builder.program()?;
        Ok(text::digest_of(&(
            selection.sources()?,
            &selection.group,
            self.revision(),
        )))
    }

    fn build(&self, item: &Item, site: &Site) -> Step<Vec<Measurement>> {
        let selection = selection(item);
        let log = site.dir.join("build.log");
        // An item that comes again is being retried, and so gets a new build.
        let serves =
            |built: &Built| built.config == selection.config && !built.served.contains(&item.key);
        let shared = self.builds().remove(&site.device.id).filter(serves);
        let mut built = match shared {
            Some(built) => {
                files::write(&log, "Built with the group before this one\n").map(|()| built)?
            }
            None => Built {
                config: selection.config.clone(),
                build: Halt::settle(self.builder.build(
                    selection,
                    site.device,
                    site.env,
                    &log,
                    site.note,
                ))?,
                served: Vec::new(),
                script: PathBuf::new(),
            },
        };
        built.served.push(item.key.clone());
        let chosen = built
            .build
            .as_ref()
            .map_err(Failure::clone)
            .and_then(|build| {
                let script = selection
                    .choose(&build.scripts)
                    .map_err(|message| Failure::new(Status::Failed, message))?;
                Ok((script.clone(), build.benchmark.clone()))
            });
        built.script = chosen
            .as_ref()
            .map(|(script, _)| script.clone())
            .unwrap_or_default();
        self.builds().insert(site.device.id.clone(), built);
        match chosen? {
            (script, Some(notable)) => Ok(take_results(&script, site.dir, FIRST_RESULTS)?
                .measurements(&item.subject, &notable, &[])?),
            (script, None) => {
                let _ = std::fs::remove_file(results_file(&script)); // Left by an earlier profile.
                Ok(Vec::new())
            }
        }
    }

    fn repeat(&self, item: &Item) -> Option<String> {
        let line = text::shell_join(self.build_command(item));
        Some(line.replace("'$BUILD'", r#""$(mktemp -d)""#))
    }
}

impl Program for Tensile {
    fn command(&self, order: Order, site: &Site) -> Result<Job, Failure> {
        run_script(order.item, &self.script(site.device))
    }

    fn judge(&self, _: Order, outcome: &Outcome) -> Step<()> {
        // The status counts wrong answers, and the results are whole; from 128 up it is a signal's.
        if matches!(outcome.end, End::Exited(1..128)) && outcome.stdout.contains("FAILED") {
            return Ok(());
        }
        Ok(Failure::check("Tensile's run.sh", outcome)?)
    }

    fn read(
        &self,
        order: Order,
        site: &Site,
        outcome: &Outcome,
        earlier: &[Measurement],
    ) -> Step<Vec<Measurement>> {
        let name = files::name(&order.output.with_extension("csv"));
        let results = take_results(&self.script(site.device), site.dir, &name)?;
        Ok(results.measurements(&order.item.subject, &outcome.stdout, earlier)?)
    }

    fn stretches(
        &self,
        site: &Site,
        kernels: &[&str],
        found: &[Measurement],
    ) -> Vec<Result<Stretch, String>> {
        let results =
            parse(site.dir, &site.dir.join(FIRST_RESULTS)).map_err(|error| error.to_string());
        let placed = match results.and_then(|results| results.stretches(kernels, found)) {
            Ok(placed) => placed,
            Err(reason) => return vec![Err(reason); found.len()],
        };
        let stretch = |ranges: Option<[Range<usize>; 2]>| match ranges {
            Some([winner, all]) => Ok(Stretch { winner, all }),
            None => Err("its winner did not run".to_owned()),
        };
        placed.into_iter().map(stretch).collect()
    }
}
