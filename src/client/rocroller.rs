//! rocRoller's GEMM and code-generation clients.

use super::{Admission, Client, Kind, Order, Program, Setup, Site, unsupported};
use formats::rrperf::{self, Dialect, Request};
use formats::suite::{Item, Recipe};
use model::abilities;
use model::device::Vendor;
use model::error::{Error, Result};
use model::problem::{DataType, Fields, Problem};
use model::record::{Failure, Measurement, Status, Step};
use std::path::PathBuf;
use system::files;
use system::machine::Machine;
use system::process::{self, End, Job, Outcome};

pub(super) const KIND: Kind = Kind {
    abilities: &abilities::ROCROLLER,
    open,
};

/// rrperf sets these for every run.
const AUDITS: [&str; 2] = [
    "ROCROLLER_ENFORCE_GRAPH_CONSTRAINTS",
    "ROCROLLER_AUDIT_CONTROL_TRACERS",
];
/// A profile of more launches than this is shortened.
const MOST_PROFILED_LAUNCHES: u64 = 100;

struct Rocroller {
    dir: PathBuf,
    program: &'static str,
    help: String,
    dialect: Dialect,
}

fn open(setup: &Setup, _: &Machine) -> Result<Box<dyn Client>> {
    let dir = match setup.rocroller_build() {
        Some(dir) => dir,
        None if setup.listing => setup.dir(),
        None => {
            let cure =
                "give it with --build_dir or ROCROLLER_BUILD_DIR, or run inside the checkout";
            return Err(Error::machine(format!(
                "rocRoller's build directory was not found; {cure}"
            )));
        }
    };
    let built = Dialect::PROGRAMS
        .into_iter()
        .find(|program| process::is_executable(&dir.join(program)));
    let ask = |program| {
        let question = process::question([&files::word(dir.join(program)), "--help"]);
        process::run(&Job {
            dir: Some(dir.clone()),
            env: setup.env.clone(),
            ..question
        })
    };
    let help = built
        .map(ask)
        .transpose()?
        .filter(Outcome::succeeded)
        .map(|outcome| outcome.stdout)
        .unwrap_or_default();
    let program = built.unwrap_or(Dialect::PROGRAMS[1]);
    Ok(Box::new(Rocroller {
        dialect: Dialect::detect(program, &help),
        dir,
        program,
        help,
    }))
}

impl Rocroller {
    /// The command without its output, or the field that this build does not take.
    fn argv(&self, item: &Item) -> Result<Vec<String>, String> {
        let mut argv = match &item.recipe {
            Recipe::Argv(argv) => return Ok(argv.clone()),
            _ => vec![self.program.to_owned()],
        };
        let problem = item.subject.problem.as_ref();
        let mut given: Fields = problem.map(Problem::fields).unwrap_or_default();
        let scales = rrperf::scaling(&given);
        given.retain(|name, _| name != "batch" && !name.starts_with("scale"));
        for (name, value) in scales {
            given.insert(name, rrperf::spell(&value).to_owned());
        }
        for scalar in ["alpha", "beta"] {
            // As Python spells it.
            given
                .entry(scalar.into())
                .and_modify(|value| *value += if value.contains('.') { "" } else { ".0" });
        }
        if let Recipe::Options(options) = &item.recipe {
            given.extend(options.clone());
        }
        if let Some(problem) = problem {
            given.extend(rrperf::fields_for_extras(problem)?);
        }
        argv.extend(self.dialect.arguments(&given, &self.help)?);
        Ok(argv)
    }

    fn skip_check(&self, argv: &mut Vec<String>, request: &Request) {
        if request.get("noCheck").is_some() {
            set(argv, "--noCheck", "True");
        } else if !request.is_codegen()
            && let Some(flag) = Dialect::no_check_flag(&self.help)
        {
            argv.push(flag.to_owned());
        }
    }
}

/// Cuts a long run down to the few launches that a profiler needs.
fn shorten(argv: &mut Vec<String>, request: &Request) {
    let count = |name| request.count(name).unwrap_or(1);
    let in_round = count("numInner").saturating_add(count("numWarmUp"));
    if count("numOuter").saturating_mul(in_round) > MOST_PROFILED_LAUNCHES {
        set(argv, "--num_warmup", "2");
        set(argv, "--num_outer", "1");
        set(argv, "--num_inner", "2");
    }
}

/// Why the client cannot run an item whose command is ours to form.
fn refusal(item: &Item) -> Option<String> {
    use DataType::{Bf8Fnuz, Double, Fp8Fnuz, Int4, Int8, Int32, Tf32, Uint4};
    let (Recipe::Options(_), Some(problem)) = (&item.recipe, &item.subject.problem) else {
        return None;
    };
    let lacking_type = [&problem.type_a, &problem.type_b, &problem.type_d]
        .into_iter()
        .find(|kind| {
            matches!(
                kind,
                Double | Tf32 | Int4 | Uint4 | Int8 | Int32 | Fp8Fnuz | Bf8Fnuz
            )
        });
    let lacking = if problem.batch > 1 {
        "batches".to_owned()
    } else if let Some(kind) = lacking_type {
        format!("type {kind}")
    } else {
        rrperf::fields_for_extras(problem).err()?
    };
    Some(format!("rocRoller's client has no {lacking}"))
}

/// Gives a flag a new value where it stands, or adds it.
fn set(argv: &mut Vec<String>, flag: &str, value: &str) {
    let word = format!("{flag}={value}");
    match argv.iter_mut().find(|given| {
        given
            .strip_prefix(flag)
            .is_some_and(|rest| rest.starts_with('='))
    }) {
        Some(given) => *given = word,
        None => argv.push(word),
    }
}

impl Client for Rocroller {
    fn vendor(&self) -> Vendor {
        Vendor::Amd
    }

    fn admit(&self, item: &mut Item) -> Result<Admission> {
        if matches!(item.recipe, Recipe::Argv(_)) || refusal(item).is_some() {
            return Ok(Admission::default());
        }
        let unknown = |field| {
            let client = self.dir.join(self.program);
            Error::input(format!(
                "{}: {} takes no `{field}`; remove it from the suite",
                item.subject.name,
                client.display()
            ))
        };
        let argv = [self.argv(item).map_err(unknown)?, item.args.clone()].concat();
        // Every solution field, as rrperf's logs have them, so that the two pair.
        item.subject
            .fields
            .retain(|name, _| name == "name" || name == "args" || name.starts_with("env."));
        item.subject
            .fields
            .extend(Request::from_argv(&argv).subject().fields);
        Ok(Admission::default())
    }

    fn show(&self, order: Order) -> Result<Job, Failure> {
        let item = order.item;
        if let Some(reason) = refusal(item) {
            return Err(unsupported(reason));
        }
        let mut argv = self
            .argv(item)
            .map_err(|field| unsupported(format!("this build takes no `{field}`")))?;
        for word in &item.args {
            // The client refuses an option that is given twice.
            match word
                .split_once('=')
                .filter(|(flag, _)| flag.starts_with("--"))
            {
                Some((flag, value)) => set(&mut argv, flag, value),
                None => argv.push(word.clone()),
            }
        }
        let request = Request::from_argv(&argv);
        if order.purpose.wants_one_call() {
            shorten(&mut argv, &request);
        }
        if !order.purpose.checks() {
            self.skip_check(&mut argv, &request);
        }
        // A command that a checkout formed is shown as it is.
        if request.get("yaml").is_none() {
            set(
                &mut argv,
                "--yaml",
                &files::word(order.output.with_extension("yaml")),
            );
        }
        let env = AUDITS
            .into_iter()
            .map(|name| (name.into(), "1".into()))
            .collect();
        Ok(Job {
            argv,
            dir: Some(self.dir.clone()),
            env,
            ..Job::default()
        })
    }

    fn program(&self) -> &dyn Program {
        self
    }

    fn home(&self) -> Option<PathBuf> {
        Some(self.dir.clone())
    }
}

impl Program for Rocroller {
    fn command(&self, order: Order, _: &Site) -> Result<Job, Failure> {
        let mut job = self.show(order)?;
        set(
            &mut job.argv,
            "--yaml",
            &files::word(order.output.with_extension("yaml")),
        );
        Ok(job)
    }

    fn judge(&self, _: Order, outcome: &Outcome) -> Step<()> {
        let failure = match outcome.end {
            End::Exited(1) => Failure::new(
                Status::Failed,
                "the client exited with status 1: it generated no kernel",
            ),
            End::Exited(2) => Failure::new(
                Status::Incorrect,
                "the client's answer was wrong (exit status 2)",
            ),
            End::Exited(3) => unsupported("the client does not support this solution on this GPU"),
            _ => return Ok(outcome.check("the client")?),
        };
        Err(failure.with_tail(outcome.tail()).into())
    }

    fn read(
        &self,
        order: Order,
        _: &Site,
        outcome: &Outcome,
        _: &[Measurement],
    ) -> Step<Vec<Measurement>> {
        let item = order.item;
        let path = order.output.with_extension("yaml");
        let unwritten = |_| {
            Failure::new(
                Status::Invalid,
                "the client exited with status 0 but wrote no result file",
            )
        };
        let written = files::read_text(&path).map_err(unwritten);
        let found = written
            .and_then(|text| rrperf::read_results(&text)?[0].measurement(item.subject.clone()));
        let mut measurement = found.map_err(|failure| failure.with_tail(outcome.tail()))?;
        measurement.timing = Request::from_argv(&self.show(order)?.argv).timing();
        measurement.processes[0].file = Some(files::name(&path));
        Ok(vec![measurement])
    }

    fn cure(&self) -> &'static str {
        "build rocRoller's target all_clients, or give its build directory with --build_dir"
    }
}
