//! rrperf's fields for the scales of A and B.

use super::canonical;
use model::problem::{Block, Extra, Factor, Fields, Problem, Scale};

/// Each field, with the value that means "no scaling".
const FIELDS: [(&str, &str); 7] = [
    ("scale_A", "none"),
    ("scale_B", "none"),
    ("scaleType_A", "none"),
    ("scaleType_B", "none"),
    ("scaleBlockSize", "-1"),
    ("scaleValue_A", "1"),
    ("scaleValue_B", "1"),
];

/// rrperf's values of `scale_A` and `scale_B`, in their canonical spelling.
pub const SCALE_MODES: [&str; 3] = ["separate", "singlescale", "inline"];

pub(super) fn is_scaling(name: &str) -> bool {
    FIELDS.iter().any(|(known, _)| *known == name)
}

/// Those of `fields` that ask for scaling, as `Problem::read_extras` takes them.
pub fn scaling(fields: &Fields) -> Fields {
    let mut asked = Fields::new();
    for (name, neutral) in FIELDS {
        if let Some(value) = fields.get(name).map(|value| canonical(value))
            && value != neutral
        {
            asked.insert(name.into(), value);
        }
    }
    asked
}

/// The fields that ask rocRoller's client for a problem's scales, where its source used other words
/// than rrperf's. The error names an extra that the client cannot do.
pub fn fields_for_extras(problem: &Problem) -> Result<Fields, String> {
    let mut fields = Fields::new();
    for extra in problem.extras() {
        let (side, scale) = match extra {
            Extra::Unmodelled { name, .. } if is_scaling(name) => continue,
            _ if problem.wording.contains_key(extra.name()) => continue,
            Extra::ScaleA(scale) => ("A", scale),
            Extra::ScaleB(scale) => ("B", scale),
            _ => return Err(format!("`{}`", extra.name())),
        };
        let lacking = || format!("`{}: {scale}`", extra.name());
        let (mode, factor) = match scale {
            Scale::Tensor => ("SingleScale", Factor::E8m0),
            Scale::Block(Block {
                rows: 1,
                depth,
                factor,
            }) if matches!(factor, Factor::E8m0 | Factor::E4m3) => {
                // One block size serves both operands.
                let other = fields.insert("scaleBlockSize".into(), depth.to_string());
                if other.is_some_and(|other| other != depth.to_string()) {
                    return Err(lacking());
                }
                ("Separate", factor)
            }
            Scale::Row | Scale::Block(_) => return Err(lacking()),
        };
        fields.insert(format!("scale_{side}"), mode.into());
        fields.insert(
            format!("scaleType_{side}"),
            factor.to_string().to_uppercase(),
        );
    }
    Ok(fields)
}
