//! A changed copy of a config, for what no argument of Tensile's can change.

use super::selection::Place;
use crate::yaml::{Node, Pair, Scalar, Value};

/// They turn the results into a library, which gemmprof does not use.
const LIBRARY_STEPS: [&str; 2] = ["LibraryLogic", "LibraryClient"];

#[derive(Default)]
pub(super) struct Changes {
    /// tensilelite reads `Device` before any override applies, and it sees only the one device that was locked.
    pub first_device: bool,
    /// In these steps newer tensilelite may install packages, and ask for a clock speed without end.
    pub no_library: bool,
    /// Tensile stops at the first group that it refuses, and so never reaches those after it.
    pub only_group: Option<Place>,
}

impl Changes {
    /// The copy's text; `None` if it would say the same as the config.
    pub fn apply(&self, config: &Node) -> Option<String> {
        let mut pairs = config.entries()?.to_vec();
        if self.no_library {
            pairs.retain(|pair| !LIBRARY_STEPS.contains(&&*pair.key));
        }
        for pair in &mut pairs {
            match (&*pair.key, self.only_group) {
                ("GlobalParameters", _) if self.first_device => {
                    pair.value = on_first_device(&pair.value)?
                }
                ("BenchmarkProblems", Some(place)) => pair.value = only(&pair.value, place)?,
                _ => {}
            }
        }
        let copy = write(&holding(config, Value::Map(pairs.into())));
        (copy != write(config)).then_some(copy)
    }
}

fn holding(node: &Node, value: Value) -> Node {
    Node {
        value,
        ..node.clone()
    }
}

fn on_first_device(globals: &Node) -> Option<Node> {
    let mut pairs = globals.entries()?.to_vec();
    for pair in pairs.iter_mut().filter(|pair| &*pair.key == "Device") {
        pair.value.value = Value::Scalar("0".into(), Scalar::Int(0));
    }
    Some(holding(globals, Value::Map(pairs.into())))
}

/// Each entry of `problems` is a problem type followed by its size groups, if it has any but the default one.
fn only(problems: &Node, place: Place) -> Option<Node> {
    let entry = problems.list()?.get(place.entry)?;
    let (problem_type, groups) = entry.list()?.split_first()?;
    let mut kept = vec![problem_type.clone()];
    kept.extend(groups.get(place.number).cloned());
    let entry = holding(entry, Value::List(kept.into()));
    Some(holding(problems, Value::List([entry].into())))
}

/// In flow style. Numbers and keys keep their spelling, so that they mean to Tensile what they did.
fn write(node: &Node) -> String {
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    let pair = |Pair { key, value, .. }: &Pair| {
        let is_plain =
            !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let key = if is_plain {
            key.to_string()
        } else {
            quoted(key)
        };
        format!("{key}: {}", write(value))
    };
    match &node.value {
        Value::Scalar(_, Scalar::Null) => "null".into(),
        Value::Scalar(text, Scalar::Text) => quoted(text),
        Value::Scalar(text, _) => text.to_string(),
        Value::List(items) => format!("[{}]", Vec::from_iter(items.iter().map(write)).join(", ")),
        Value::Map(pairs) => format!(
            "{{{}}}",
            Vec::from_iter(pairs.iter().map(pair)).join(",\n  ")
        ),
    }
}
