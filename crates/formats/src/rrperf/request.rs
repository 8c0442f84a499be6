//! What a rocRoller client was asked for, in one spelling for all dialects.

use super::dialect::RENAMED;
use super::modernise::modernise;
use super::scaling::{is_scaling, scaling};
use model::abilities;
use model::problem::{DataType, Fields, Problem, Transpose};
use model::record::{Subject, Timing};
use std::path::Path;
use system::files;

/// The clients that rrperf's suites and results are written for.
pub const CLIENT: &str = abilities::ROCROLLER.name;
pub const TENSILE_CLIENT: &str = abilities::TENSILE.name;

/// How a problem is run or what came of it, as opposed to what it is.
const SETTINGS: [&str; 34] = [
    "numWarmUp",
    "numOuter",
    "numInner",
    "numRuns",
    "visualize",
    "noCheck",
    "no-check",
    "yaml",
    "device",
    "version",
    "client",
    "resultType",
    "path",
    "kernelGenerate",
    "kernelAssemble",
    "kernelExecute",
    "checked",
    "correct",
    "rnorm",
    "sgprCount",
    "vgprCount",
    "agprCount",
    "ldsBytes",
    "arch",
    "ArchString",
    "Xnack",
    "Sramecc",
    "AsicRevisionId",
    "tensile_commit",
    "initMode_A",
    "initMode_B",
    "initMode_C",
    "id",
    "timers",
];

pub fn is_setting(name: &str) -> bool {
    SETTINGS.contains(&name)
}

/// "Choose for me" values, which a result file holds as the client resolved them.
pub fn is_wildcard(name: &str, value: &str) -> bool {
    (value == "-1" && (name.starts_with("wave_") || name.starts_with("workgroup_size")))
        || (name, value) == ("numWGs", "0")
}

/// One spelling for `2.0` and `2`, `True` and `true`, `(0, 2)` and `0,2`.
pub fn canonical(value: &str) -> String {
    let one = |part: &str| {
        part.trim()
            .parse::<f64>()
            .map_or_else(|_| part.trim().to_lowercase(), |number| number.to_string())
    };
    value
        .trim_matches(['(', ')', '[', ']'])
        .split(',')
        .map(one)
        .collect::<Vec<_>>()
        .join(",")
}

/// Fields by rrperf's names, with records flattened.
#[derive(Debug, Clone, Default)]
pub struct Request(pub Fields);

impl Request {
    pub fn from_argv<S: AsRef<str>>(argv: &[S]) -> Self {
        let mut fields = Fields::new();
        for (flag, value) in argv
            .iter()
            .filter_map(|word| word.as_ref().strip_prefix("--")?.split_once('='))
        {
            let name = RENAMED
                .iter()
                .find(|(_, renamed)| *renamed == flag)
                .map_or(flag, |(name, _)| name);
            fields.insert(name.into(), value.into());
        }
        if let [script, config, ..] = argv
            && script.as_ref().ends_with("benchmark_tensile")
        {
            fields.insert("config".into(), files::stem(Path::new(config.as_ref())));
        }
        Self(fields)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn count(&self, name: &str) -> Option<u64> {
        self.get(name)?.parse().ok()
    }

    pub fn is_codegen(&self) -> bool {
        self.0.contains_key("instCount")
    }

    /// rrperf rewrites Tensile's results as rocRoller's, and marks them so.
    pub(super) fn is_tensile_result(&self) -> bool {
        self.get("scheduler") == Some("Tensile")
    }

    fn is_for_tensile(&self) -> bool {
        self.0.contains_key("config") || self.is_tensile_result()
    }

    pub fn timing(&self) -> Timing {
        if self.is_for_tensile() {
            return Timing::default(); // rrperf does not record Tensile's clock.
        }
        if self.is_codegen() {
            return Timing::new("host_clock", None);
        }
        // Dialects without these fields always fill with bounded random numbers.
        let mut modes = ["initMode_A", "initMode_B", "initMode_C"]
            .map(|name| self.get(name).unwrap_or("Bounded"))
            .to_vec();
        modes.dedup();
        Timing::new("gpu_events", Some(&modes.join("/")))
    }

    pub fn subject(&self) -> Subject {
        let mut fields: Fields = self
            .0
            .iter()
            .filter(|(name, _)| !is_setting(name))
            .map(|(name, value)| (name.clone(), canonical(value)))
            .collect();
        let problem = take_problem(&mut fields);
        if self.is_for_tensile() {
            return self.tensile_subject(problem);
        }
        modernise(&mut fields);
        let part = |name| self.get(name).unwrap_or_default();
        let name = match &problem {
            Some(problem) => problem.label(),
            None => format!("codegen_{}_{}", part("instructions"), part("instCount")),
        };
        Subject {
            name,
            client: CLIENT.into(),
            problem,
            fields,
        }
    }

    /// Only the config, the sizes and the types of a Tensile entry are real; the rest are placeholders.
    fn tensile_subject(&self, mut problem: Option<Problem>) -> Subject {
        let mut fields = self.0.clone();
        fields.retain(|name, _| name == "config");
        let name = match &mut problem {
            Some(problem) => {
                (problem.alpha, problem.beta) = (None, None);
                problem.label()
            }
            None => format!("tensile_{}", self.get("config").unwrap_or_default()),
        };
        Subject {
            name,
            client: TENSILE_CLIENT.into(),
            problem,
            fields,
        }
    }
}

fn take_problem(fields: &mut Fields) -> Option<Problem> {
    let [m, n, k] = ["M", "N", "K"].map(|name| fields.remove(name)?.parse().ok());
    let mut problem = Problem::new(m?, n?, k?);
    let mut kind = |name| fields.remove(name).map_or(DataType::Float, DataType::from);
    problem.type_a = kind("type_A");
    problem.type_b = kind("type_B");
    problem.type_c = kind("type_C");
    problem.type_d = kind("type_D");
    problem.type_acc = kind("type_acc");
    let mut transpose = |name| Transpose::when(fields.remove(name).as_deref() == Some("t"));
    problem.trans_a = transpose("trans_A");
    problem.trans_b = transpose("trans_B");
    let mut scalar = |name| {
        fields
            .remove(name)?
            .parse()
            .ok()
            .filter(|value: &f64| value.is_finite())
    };
    problem.alpha = scalar("alpha").or(problem.alpha);
    problem.beta = scalar("beta").or(problem.beta);
    problem.read_extras(scaling(fields));
    fields.retain(|name, _| !is_scaling(name));
    Some(problem)
}
