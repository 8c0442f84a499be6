//! Tensile's `run.sh`, which benchmarks every solution on every size of a group.

use super::{Admission, Client, Kind, Order, Program, Setup, Site, Stretch};
use formats::suite::{Item, Recipe};
use formats::tensile::{
    self, Build, Builder, Launch, NOTABLE_LINES, Placement, Ready, Request, Results, Script,
    Selection, Transcript,
};
use model::abilities;
use model::device::{Device, Vendor};
use model::error::{Error, Result};
use model::metrics::Dispatch;
use model::record::{Failure, Measurement, Status, Step};
use model::text;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock};
use system::files;
use system::machine::Machine;
use system::process::{Capture, End, Job, Outcome};

pub(super) const KIND: Kind = Kind {
    abilities: &abilities::TENSILE,
    open,
};

const SETTINGS: &str = "ClientParameters.ini";
/// The first process's results. `run.sh` overwrites its own copy every time.
const FIRST_RESULTS: &str = "00_Final.csv";
/// Stands for a group's directory in commands that are shown before there is a build.
const UNBUILT_GROUP: &str = "$BUILD/1_BenchmarkProblems/GROUP";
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
    build: Build,
    /// A build of the last item's group alone, where the whole config's stopped before it.
    own_build: Option<Build>,
    /// The items that have had it, and the script of the last.
    served: Vec<String>,
    script: Option<Script>,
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

fn parse(dir: &Path, csv: &Path) -> Result<Results> {
    let read = |path: &Path| files::read_text_within(path, MAX_RESULT_BYTES);
    Ok(Results::parse(&read(&dir.join(SETTINGS))?, &read(csv)?))
}

/// Moves the results out of the tree, so that a run which writes none cannot pass for this one.
fn take_results(script: &Script, dir: &Path, name: &str) -> Step<Results> {
    let (settings, results) = (script.settings(), script.results());
    for file in [&settings, &results] {
        if !file.is_file() {
            let message = format!("Tensile's client left no {}", files::name(file));
            return Err(Failure::new(Status::Failed, message).into());
        }
    }
    let mut kept = dir.join(FIRST_RESULTS);
    if kept.exists() {
        kept = dir.join(name);
    }
    std::fs::copy(&settings, dir.join(SETTINGS))
        .map_err(|cause| Error::cannot_write(dir, cause))?;
    files::move_tree(&results, &kept)?;
    let _ = std::fs::remove_file(&results);
    parse(dir, &kept).map_err(|error| Failure::new(Status::Invalid, error.to_string()).into())
}

fn unbuilt_script() -> Script {
    Script::of_group(Path::new(UNBUILT_GROUP))
}

fn launch(dispatch: &Dispatch) -> Launch<'_> {
    let size = |name| dispatch.counters.get(name).map(|&size| size as u64);
    let sizes = size("Grid_Size").zip(size("Workgroup_Size"));
    Launch {
        kernel: &dispatch.kernel,
        workgroups: sizes.and_then(|(grid, workgroup)| grid.checked_div(workgroup)),
    }
}

impl Tensile {
    fn builds(&self) -> MutexGuard<'_, HashMap<String, Built>> {
        self.builds.lock().expect("no holder panics")
    }

    fn script(&self, device: &Device) -> Script {
        let builds = self.builds();
        let built = builds
            .get(&device.id)
            .and_then(|built| built.script.clone());
        built.unwrap_or_else(unbuilt_script)
    }

    fn revision(&self) -> &str {
        self.revision
            .get_or_init(|| self.builder.installation.revision())
    }

    /// Builds the item's group, unless the build for the item before it holds this group too.
    fn prepare(&self, item: &Item, site: &Site) -> Step<Ready> {
        let log = site.dir.join("build.log");
        let build = |selection: &Selection| {
            self.builder.build(&Request {
                selection,
                device: site.device,
                env: site.env,
                log: &log,
                note: site.note,
            })
        };
        let mut selection = selection(item).clone();
        // An item that comes again is being retried, and so gets a new build.
        let serves =
            |built: &Built| built.config == selection.config && !built.served.contains(&item.key);
        let shared = self.builds().remove(&site.device.id).filter(serves);
        let mut built = match shared {
            Some(built) => {
                files::write(&log, "Built with the group before this one\n")?;
                built
            }
            None => Built {
                config: selection.config.clone(),
                build: build(&selection)?,
                own_build: None,
                served: Vec::new(),
                script: None,
            },
        };
        built.served.push(item.key.clone());
        built.own_build = None;
        if built.build.stopped_before(&selection) {
            (site.note)("Tensile refused an earlier group, so this one is built alone".into());
            selection.alone = true;
            built.own_build = Some(build(&selection)?);
        }
        let ready = built
            .own_build
            .as_mut()
            .unwrap_or(&mut built.build)
            .group(&selection);
        built.script = ready.as_ref().ok().map(|ready| ready.script.clone());
        self.builds().insert(site.device.id.clone(), built);
        Ok(ready?)
    }
}

fn run_script(item: &Item, script: &Script) -> Result<Job, Failure> {
    if let Some(refusal) = &selection(item).refusal {
        return Err(Failure::new(Status::Failed, refusal));
    }
    let path = script.path();
    Ok(Job {
        argv: vec![files::word(&path)],
        dir: path.parent().map(Path::to_owned),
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
        run_script(order.item, &unbuilt_script())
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
        self.builder.installation.program()?;
        let mut sources = selection.sources()?;
        sources.extend(self.builder.settings()?);
        Ok(text::digest_of(&(
            sources,
            &selection.group,
            self.revision(),
        )))
    }

    fn build(&self, item: &Item, site: &Site) -> Step<Vec<Measurement>> {
        let Ready { script, benchmark } = self.prepare(item, site)?;
        let Some(said) = benchmark else {
            let _ = std::fs::remove_file(script.results()); // Left by an earlier profile.
            return Ok(Vec::new());
        };
        let results = take_results(&script, site.dir, FIRST_RESULTS)?;
        let mut found = results.measurements(&item.subject, Transcript(&said), &[])?;
        tensile::add_compiled_figures(&script.settings(), &mut found);
        Ok(found)
    }

    fn repeat(&self, item: &Item) -> Option<String> {
        let line = text::shell_join(self.build_command(item)).replace("'$BUILD'", r#""$PWD""#);
        Some(format!(r#"cd "$(mktemp -d)" && {line}"#))
    }
}

impl Program for Tensile {
    fn command(&self, order: Order, site: &Site) -> Result<Job, Failure> {
        run_script(order.item, &self.script(site.device))
    }

    fn judge(&self, _: Order, outcome: &Outcome) -> Step<()> {
        // The status counts wrong answers, and the results are whole; from 128 up it is a signal's.
        if matches!(outcome.end, End::Exited(1..128))
            && Transcript(&outcome.stdout).has_wrong_answers()
        {
            return Ok(());
        }
        Ok(outcome.check("Tensile's run.sh")?)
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
        let mut found =
            results.measurements(&order.item.subject, Transcript(&outcome.stdout), earlier)?;
        if earlier.is_empty() {
            tensile::add_compiled_figures(&self.script(site.device).settings(), &mut found);
        }
        Ok(found)
    }

    fn stretches(
        &self,
        site: &Site,
        dispatches: &[Dispatch],
        found: &[Measurement],
    ) -> Vec<Result<Stretch, String>> {
        let results = match parse(site.dir, &site.dir.join(FIRST_RESULTS)) {
            Ok(results) => results,
            Err(error) => return vec![Err(error.to_string()); found.len()],
        };
        let launches: Vec<_> = dispatches.iter().map(launch).collect();
        let placements = results.place(&launches, found, &self.script(site.device).text());
        let stretch = |Placement { winner, all }| Stretch { winner, all };
        placements
            .into_iter()
            .map(|placed| placed.map(stretch))
            .collect()
    }
}
