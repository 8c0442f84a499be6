//! The shapes that a suite's YAML is made of, each with the message for a value of another shape.

use super::field;
use crate::yaml::{Node, Pair};
use indexmap::IndexMap;
use model::environment::Env;
use model::error::Mistake;
use model::text;
use std::hash::Hash;

/// A mapping under the names that `name_of` gives its keys. Only a merged key may come again.
pub(super) fn mapping<'a, K: Hash + Eq>(
    node: &'a Node,
    what: &str,
    name_of: impl Fn(&Pair) -> Result<Option<K>, Mistake>,
) -> Result<IndexMap<K, &'a Node>, Mistake> {
    let pairs = node
        .entries()
        .ok_or_else(|| node.mistake(format!("{what} must be a mapping of `key: value` lines")))?;
    let mut found: IndexMap<K, &Pair> = IndexMap::new();
    for pair in pairs {
        if let Some(name) = name_of(pair)?
            && let Some(earlier) = found.insert(name, pair)
            && !earlier.merged
        {
            let message = format!(
                "`{}` is given twice (first on line {}); remove one",
                pair.key, earlier.line
            );
            return Err(Mistake::new(pair.line, message));
        }
    }
    Ok(found
        .into_iter()
        .map(|(name, pair)| (name, &pair.value))
        .collect())
}

/// The one of `keys` that the pair's key spells.
pub(super) fn spelt(pair: &Pair, keys: &[&'static str]) -> Option<&'static str> {
    let folded = field::fold(&pair.key);
    keys.iter().copied().find(|key| field::fold(key) == folded)
}

/// As a `name_of` for `mapping`: refuses any other key than these.
pub(super) fn one_of(pair: &Pair, keys: &[&'static str]) -> Result<Option<&'static str>, Mistake> {
    if let Some(key) = spelt(pair, keys) {
        return Ok(Some(key));
    }
    let cure = text::suggest(&pair.key, keys.iter().copied());
    let message = format!("unknown key `{}`; {cure}", text::clip(&pair.key, 60));
    Err(Mistake::new(pair.line, message))
}

pub(super) fn scalar(node: &Node, name: &str) -> Result<String, Mistake> {
    let cure = if node.is_null() {
        "it has none"
    } else {
        "put text that starts with `{` or `[` in quotes"
    };
    let text = node
        .text()
        .ok_or_else(|| node.mistake(format!("`{name}` needs a single value here; {cure}")))?;
    if text.contains('\0') {
        return Err(node.mistake(format!("`{name}` holds a NUL character; remove it")));
    }
    Ok(text.to_owned())
}

pub(super) fn one_or_many(node: &Node) -> &[Node] {
    node.list().unwrap_or(std::slice::from_ref(node))
}

pub(super) fn words(node: &Node, name: &str) -> Result<Vec<String>, Mistake> {
    let list = node.list().ok_or_else(|| {
        node.mistake(format!(
            "`{name}` must be a list of words, such as [./my_gemm, --fast]; no shell splits it"
        ))
    })?;
    list.iter().map(|word| scalar(word, name)).collect()
}

/// A mapping of any names to single values, such as `env`.
pub(super) fn named_values(node: &Node, what: &str) -> Result<Env, Mistake> {
    let name_of = |pair: &Pair| {
        if pair.key.is_empty() || pair.key.contains(['=', '\0']) {
            let message = format!("write each entry of `{what}` as `NAME: value`");
            return Err(Mistake::new(pair.line, message));
        }
        Ok(Some(pair.key.to_string()))
    };
    mapping(node, &format!("`{what}`"), name_of)?
        .into_iter()
        .map(|(name, value)| Ok((name, scalar(value, what)?)))
        .collect()
}

pub(super) fn pattern(node: &Node, name: &str) -> Result<String, Mistake> {
    let pattern = scalar(node, name)?;
    match regex::bytes::Regex::new(&pattern) {
        Ok(_) => Ok(pattern),
        Err(cause) => Err(node.mistake(format!("`{name}` is not a regular expression: {cause}"))),
    }
}
