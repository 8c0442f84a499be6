//! The keys of a problem type, and Tensile's names for element types.

use super::{Flavour, Objection};
use crate::yaml::Node;
use model::text;

/// Each type's code, its names, and the first flavour to have it. A type may also be given by its place in this list,
/// which is the newest flavour's.
const TYPES: [(&str, &str, Flavour); 24] = [
    ("S", "single float", Flavour::Classic),
    ("D", "double", Flavour::Classic),
    ("C", "complexSingle complexFloat", Flavour::Classic),
    ("Z", "complexDouble", Flavour::Classic),
    ("H", "half", Flavour::Classic),
    ("4xi8", "int8x4", Flavour::Classic),
    ("I", "int32", Flavour::Classic),
    ("B", "bfloat16", Flavour::Classic),
    ("I8", "int8", Flavour::Classic),
    ("I64", "int64", Flavour::Lite),
    ("X", "xfloat32", Flavour::Classic),
    ("F8N", "float8_fnuz", Flavour::Lite),
    ("B8N", "bfloat8_fnuz", Flavour::Lite),
    ("F8B8N", "float8Bfloat8_fnuz", Flavour::Lite),
    ("B8F8N", "bfloat8Float8_fnuz", Flavour::Lite),
    ("F8", "float8", Flavour::Classic),
    ("B8", "bfloat8", Flavour::Classic),
    ("F8B8", "float8Bfloat8", Flavour::Classic),
    ("B8F8", "bfloat8Float8", Flavour::Classic),
    ("F6", "float6", Flavour::NewLite),
    ("B6", "bfloat6", Flavour::NewLite),
    ("F4", "float4", Flavour::NewLite),
    ("E8", "e8m0", Flavour::NewLite),
    ("E5M3", "e5m3", Flavour::NewLite),
];

pub(super) struct Keys<'a> {
    pub node: &'a Node,
    pub flavour: Flavour,
}

impl Keys<'_> {
    pub fn flag(&self, key: &str, default: bool) -> bool {
        self.node.get(key).map_or(default, Node::is_true)
    }

    pub fn text(&self, key: &str) -> &str {
        self.node.get(key).and_then(Node::text).unwrap_or_default()
    }

    pub fn level(&self, key: &str) -> i64 {
        self.node
            .get(key)
            .map_or(0, |node| node.int().unwrap_or(node.is_true().into()))
    }

    pub fn indices(&self, key: &str) -> Vec<i64> {
        self.node
            .get(key)
            .and_then(Node::list)
            .unwrap_or_default()
            .iter()
            .filter_map(Node::int)
            .collect()
    }

    pub fn data_type(&self, key: &str, default: &'static str) -> Result<&'static str, Objection> {
        let given = self.node.get(key);
        given.map_or(Ok(default), |node| self.type_code(node))
    }

    pub fn type_code(&self, node: &Node) -> Result<&'static str, Objection> {
        let by_place = || {
            let mut own = TYPES.iter().filter(|(.., first)| *first <= self.flavour);
            own.nth(usize::try_from(node.int()?).ok()?)
        };
        let (code, ..) = named_type(node).or_else(by_place).ok_or_else(|| {
            let written = node.text().unwrap_or_default();
            let hint = text::suggest(written, type_codes());
            Objection::doubt(node.mistake(format!("unknown data type `{written}`; {hint}")))
        })?;
        Ok(code)
    }

    /// The rows and the steps of K that share one MX scale of operand `A` or `B`. They are written `32`, `[32]` or
    /// `[128, 128]`.
    pub fn mx_block(&self, operand: &str) -> Option<(i64, i64)> {
        let key = format!("MXBlock{operand}");
        let rows = self.level(&format!("MXBlockFree{operand}")).max(1);
        let block = match self.indices(&key)[..] {
            [rows, depth] => (rows, depth),
            [depth] => (rows, depth),
            _ => (rows, self.level(&key)),
        };
        (block.1 > 0).then_some(block)
    }
}

/// Every type's code, in Tensile's own order.
pub(super) fn type_codes() -> impl Iterator<Item = &'static str> {
    TYPES.iter().map(|(code, ..)| *code)
}

pub(super) fn first_flavour_with(data_type: &Node) -> Option<Flavour> {
    Some(named_type(data_type)?.2)
}

fn named_type(node: &Node) -> Option<&'static (&'static str, &'static str, Flavour)> {
    let written = node.text()?;
    let is_it = |name: &str| name.eq_ignore_ascii_case(written);
    let mut types = TYPES.iter();
    types.find(|(code, names, _)| is_it(code) || names.split(' ').any(is_it))
}
