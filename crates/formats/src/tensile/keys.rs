//! The keys of a problem type, and Tensile's names for element types.

use super::Objection;
use crate::yaml::Node;
use model::text;

/// Each type's code and name, in Tensile's own order, by which a type may also be given.
const TYPES: [(&str, &str); 14] = [
    ("S", "single"),
    ("D", "double"),
    ("C", "complexSingle"),
    ("Z", "complexDouble"),
    ("H", "half"),
    ("4xi8", "int8x4"),
    ("I", "int32"),
    ("B", "bfloat16"),
    ("I8", "int8"),
    ("X", "xfloat32"),
    ("F8", "float8"),
    ("B8", "bfloat8"),
    ("F8B8", "float8Bfloat8"),
    ("B8F8", "bfloat8Float8"),
];
/// Newer tensilelite also has these.
const LITE_TYPES: [(&str, &str); 8] = [
    ("I64", "int64"),
    ("F8N", "float8_fnuz"),
    ("B8N", "bfloat8_fnuz"),
    ("F8B8N", "float8Bfloat8_fnuz"),
    ("B8F8N", "bfloat8Float8_fnuz"),
    ("F6", "float6"),
    ("B6", "bfloat6"),
    ("F4", "float4"),
];

pub(super) struct Keys<'a>(pub &'a Node);

impl Keys<'_> {
    pub fn flag(&self, key: &str, default: bool) -> bool {
        self.0.get(key).map_or(default, Node::is_true)
    }

    pub fn text(&self, key: &str) -> &str {
        self.0.get(key).and_then(Node::text).unwrap_or_default()
    }

    pub fn level(&self, key: &str) -> i64 {
        self.0
            .get(key)
            .map_or(0, |node| node.int().unwrap_or(node.is_true().into()))
    }

    pub fn indices(&self, key: &str) -> Vec<i64> {
        self.0
            .get(key)
            .and_then(Node::list)
            .unwrap_or_default()
            .iter()
            .filter_map(Node::int)
            .collect()
    }

    pub fn data_type(&self, key: &str, default: &'static str) -> Result<&'static str, Objection> {
        self.0.get(key).map_or(Ok(default), type_code)
    }
}

/// Every type's code, in Tensile's own order.
pub(super) fn type_codes() -> impl Iterator<Item = &'static str> {
    TYPES.iter().chain(&LITE_TYPES).map(|(code, _)| *code)
}

fn code_among(types: &[(&'static str, &str)], node: &Node) -> Option<&'static str> {
    let written = node.text()?;
    let is_it = |name: &str| name.eq_ignore_ascii_case(written);
    let (code, _) = types
        .iter()
        .find(|(code, name)| is_it(code) || is_it(name))?;
    Some(code)
}

pub(super) fn is_lite_type(node: &Node) -> bool {
    code_among(&LITE_TYPES, node).is_some()
}

pub(super) fn type_code(node: &Node) -> Result<&'static str, Objection> {
    let by_position = || Some(TYPES.get(usize::try_from(node.int()?).ok()?)?.0);
    let found = code_among(&TYPES, node).or(code_among(&LITE_TYPES, node));
    found.or_else(by_position).ok_or_else(|| {
        let written = node.text().unwrap_or_default();
        let hint = text::suggest(written, type_codes());
        Objection::doubt(node.mistake(format!("unknown data type `{written}`; {hint}")))
    })
}
