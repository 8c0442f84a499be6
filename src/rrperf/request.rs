//! What a rocRoller client was asked for, in one spelling for all dialects.

use super::dialect::RENAMED;
use crate::files;
use crate::problem::{DataType, Fields, Problem, Transpose};
use crate::record::{Subject, Timing};
use std::path::Path;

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

    fn is_tensile(&self) -> bool {
        self.0.contains_key("config") || self.get("scheduler") == Some("Tensile")
    }

    pub fn timing(&self) -> Timing {
        if self.is_tensile() {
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
        let mut problem = take_problem(&mut fields);
        if self.is_tensile() {
            // Every other field of a Tensile entry is a placeholder.
            problem = problem.map(|problem| Problem {
                alpha: None,
                beta: None,
                ..problem
            });
            let config = self.get("config");
            let name = problem.as_ref().map_or_else(
                || format!("tensile_{}", config.unwrap_or_default()),
                Problem::label,
            );
            let fields = config
                .map(|config| ("config".into(), config.into()))
                .into_iter()
                .collect();
            return Subject {
                name,
                client: "tensile".into(),
                problem,
                fields,
            };
        }
        modernise(&mut fields);
        let part = |name| self.get(name).unwrap_or_default();
        let name = problem.as_ref().map_or_else(
            || format!("codegen_{}_{}", part("instructions"), part("instCount")),
            Problem::label,
        );
        Subject {
            name,
            client: "rocroller".into(),
            problem,
            fields,
        }
    }
}

fn take_problem(fields: &mut Fields) -> Option<Problem> {
    let [m, n, k] = ["M", "N", "K"].map(|name| fields.remove(name)?.parse().ok());
    let mut problem = Problem::new(m?, n?, k?);
    let Problem {
        type_a,
        type_b,
        type_c,
        type_d,
        type_acc,
        trans_a,
        trans_b,
        alpha,
        beta,
        ..
    } = &mut problem;
    for (name, kind) in [
        ("type_A", type_a),
        ("type_B", type_b),
        ("type_C", type_c),
        ("type_D", type_d),
        ("type_acc", type_acc),
    ] {
        *kind = fields.remove(name).map_or(DataType::Float, DataType::from);
    }
    for (name, transpose) in [("trans_A", trans_a), ("trans_B", trans_b)] {
        *transpose = Transpose::when(fields.remove(name).is_some_and(|letter| letter == "t"));
    }
    for (name, scalar) in [("alpha", alpha), ("beta", beta)] {
        *scalar = fields
            .remove(name)
            .and_then(|value| value.parse().ok())
            .filter(|value: &f64| value.is_finite())
            .or(*scalar);
    }
    let scaling = [
        ("scale_A", "none"),
        ("scale_B", "none"),
        ("scaleType_A", "none"),
        ("scaleType_B", "none"),
        ("scaleBlockSize", "-1"),
        ("scaleValue_A", "1"),
        ("scaleValue_B", "1"),
    ];
    let given = scaling.into_iter().filter_map(|(name, neutral)| {
        fields
            .remove_entry(name)
            .filter(|(_, value)| value != neutral)
    });
    problem.read_extras(given.collect());
    Some(problem)
}

/// Puts the fields that were renamed or merged into the newest dialect's terms.
fn modernise(fields: &mut Fields) {
    let mut take = |name: &str| fields.remove(name);
    let mut newer: Vec<(String, String)> = Vec::new();
    if let Some((dimension, value)) = take("workgroupMapping")
        .as_deref()
        .and_then(|pair| pair.split_once(','))
    {
        newer.extend([
            ("workgroupMappingDim".into(), dimension.into()),
            ("workgroupMappingValue".into(), value.into()),
        ]);
    }
    newer.extend(take("match_memory_access").map(|value| ("matchMemoryAccess".into(), value)));
    let mut switch = |name: &str| take(name).map(|value| value == "true");
    let load = |through_lds| {
        if through_lds {
            "buffertoldsviavgpr"
        } else {
            "buffertovgpr"
        }
    };
    for side in ["A", "B"] {
        let direct = switch(&format!("direct2LDS_{side}")) == Some(true);
        newer.extend(switch(&format!("loadLDS_{side}")).map(|lds| {
            (
                format!("load_{side}"),
                if direct { "buffertolds" } else { load(lds) }.into(),
            )
        }));
        newer.extend(
            switch(&format!("loadLDSScale_{side}"))
                .map(|lds| (format!("loadScale_{side}"), load(lds).into())),
        );
    }
    let store = |through_lds| {
        if through_lds {
            "vgprtoglobalmemoryvialdswithbuffer"
        } else {
            "vgprtoglobalmemorywithbuffer"
        }
    };
    newer.extend(switch("storeLDS_D").map(|lds| ("store".into(), store(lds).into())));
    let stream_k = match (switch("streamKTwoTileDPFirst"), switch("streamKTwoTile")) {
        (Some(true), _) => "twotiledpfirst",
        (_, Some(true)) => "twotile",
        _ => "standard",
    };
    fields.extend(newer);
    for (name, when_on) in [
        ("streamK", stream_k),
        ("scaleSkipPermlane", "preswizzlescale"),
    ] {
        if let Some(value) = fields
            .get_mut(name)
            .filter(|value| matches!(value.as_str(), "true" | "false"))
        {
            *value = if value == "true" { when_on } else { "none" }.into();
        }
    }
    fields.retain(|_, value| !value.is_empty());
}
