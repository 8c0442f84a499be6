//! The fields of a problem: their names and values, however people spell them.

use crate::error::Mistake;
use crate::problem::{DataType, Transpose};
use crate::{rrperf, text};
use std::collections::HashMap;
use std::sync::LazyLock;

/// Far beyond any memory, and small enough that products of sizes stay finite.
const MAX_SIZE: f64 = 1e12;

/// Fields that rrperf does not have. `type` sets A, B, C and D at once.
const OWN: [&str; 4] = ["name", "batch", "type", "threads"];
const ALIASES: [(&str, &str); 11] = [
    ("batchcount", "batch"),
    ("batchsize", "batch"),
    ("dtype", "type"),
    ("datatype", "type"),
    ("precision", "type"),
    ("atype", "type_A"),
    ("btype", "type_B"),
    ("ctype", "type_C"),
    ("computetype", "type_acc"),
    ("transposea", "trans_A"),
    ("transposeb", "trans_B"),
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Size,
    /// A whole number that may be 0.
    Count,
    Real,
    Type,
    Transpose,
    Switch,
    Text,
    /// Passed on for rocRoller's client to judge.
    Solution,
}

/// Ignores letter case and separators.
pub(super) fn fold(key: &str) -> String {
    key.chars()
        .filter(|c| !c.is_whitespace() && !"_-\u{feff}\u{200b}".contains(*c))
        .flat_map(char::to_lowercase)
        .collect()
}

pub(super) fn names() -> Vec<&'static str> {
    let common = [
        "M", "N", "K", "trans_A", "trans_B", "type_A", "type_B", "type_C", "type_D", "type_acc",
        "alpha", "beta",
    ];
    common
        .into_iter()
        .chain(OWN)
        .chain(rrperf::field_names())
        .collect::<indexmap::IndexSet<_>>()
        .into_iter()
        .collect()
}

pub(super) fn known(key: &str) -> Option<&'static str> {
    static FOLDED: LazyLock<HashMap<String, &str>> = LazyLock::new(|| {
        let aliases = ALIASES
            .into_iter()
            .map(|(alias, name)| (alias.to_owned(), name));
        aliases
            .chain(names().into_iter().map(|name| (fold(name), name)))
            .collect()
    });
    // Two pairs fold alike: rocRoller's own spellings of one field, and hipBLASLt's `d_type` with `dtype`.
    match key.trim().to_lowercase().as_str() {
        "match_memory_access" => Some("match_memory_access"),
        "d_type" => Some("type_D"),
        _ => FOLDED.get(&fold(key)).copied(),
    }
}

pub(super) fn unknown(key: &str, line: usize) -> Mistake {
    Mistake::new(
        line,
        format!(
            "unknown field `{}`; {}",
            text::clip(key, 60),
            text::suggest(key, names().into_iter().chain(["args", "env"]))
        ),
    )
}

pub(super) fn kind(name: &str) -> Kind {
    match name {
        "M" | "N" | "K" | "batch" | "threads" | "numOuter" | "numInner" => Kind::Size,
        "numWarmUp" => Kind::Count,
        "alpha" | "beta" => Kind::Real,
        "trans_A" | "trans_B" => Kind::Transpose,
        "noCheck" => Kind::Switch,
        _ if name == "type" || name.starts_with("type_") && known(name).is_some() => Kind::Type,
        _ if name == "name" || known(name).is_none() => Kind::Text,
        _ => Kind::Solution,
    }
}

/// A value in its one spelling, or what is wrong with it.
pub(super) fn value(name: &str, written: &str, line: usize) -> Result<String, Mistake> {
    let wrong = |cure: &str| {
        Mistake::new(
            line,
            format!("`{name}` cannot be `{}`; {cure}", text::clip(written, 60)),
        )
    };
    let kind = kind(name);
    let switch = match written.trim().to_lowercase().as_str() {
        "true" | "yes" | "on" => Some("True"),
        "false" | "no" | "off" => Some("False"),
        _ => None,
    };
    match kind {
        Kind::Size | Kind::Count => {
            let least = if kind == Kind::Size { 1.0 } else { 0.0 };
            let whole =
                number(written).filter(|n| n.fract() == 0.0 && (least..=MAX_SIZE).contains(n));
            whole.map(|n| (n as u64).to_string()).ok_or_else(|| {
                wrong(&format!(
                    "write a whole number from {least} to 10^12, such as 4096"
                ))
            })
        }
        Kind::Real => number(written)
            .map(|n| n.to_string())
            .ok_or_else(|| wrong("write a number, such as 0.5")),
        Kind::Type => DataType::known(written)
            .map(String::from)
            .ok_or_else(|| wrong(&text::suggest(written, DataType::names()))),
        Kind::Transpose => Transpose::named(written)
            .map(|t| t.letter().into())
            .ok_or_else(|| wrong("write N or T")),
        Kind::Switch => switch
            .map(str::to_owned)
            .ok_or_else(|| wrong("write true or false")),
        _ if written.contains('\0') => Err(Mistake::new(
            line,
            format!("`{name}` holds a NUL character; remove it"),
        )),
        Kind::Text => Ok(written.to_owned()),
        Kind::Solution => Ok(match (switch, number(written)) {
            (Some(switch), _) => switch.into(),
            (_, Some(number)) if !name.starts_with("scaleValue") => number.to_string(),
            _ => rrperf::spell(written.trim()).into(),
        }),
    }
}

/// Decimal even with a leading zero: nobody means 64 by `0100` in a list of sizes.
fn number(written: &str) -> Option<f64> {
    let digits = written.trim().replace('_', "");
    match digits.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16).ok().map(|n| n as f64),
        None => digits.parse().ok().filter(|n: &f64| n.is_finite()),
    }
}
