//! A model's sizes, from its config or else from its family's defaults.

use super::family::{self, Family, Part};
use crate::yaml::Node;
use model::error::Mistake;
use model::text;

/// Far beyond any model, and small enough that products of three sizes fit 64 bits.
const MAX_SIZE: f64 = 1_048_576.0;
/// Where a model of several parts keeps its language model's config.
const NESTED: [&str; 3] = ["text_config", "llm_config", "language_config"];

pub(super) type Result<T> = std::result::Result<T, Mistake>;

pub(super) struct Config<'a> {
    pub root: &'a Node,
    /// The language model's part of it, which is often all.
    pub text: &'a Node,
    family: &'static Family,
    /// How many GPUs share each layer.
    pub gpus: u64,
}

/// What stands under a key such as `a.b`, unless that is null.
pub(super) fn given<'a>(node: &'a Node, key: &str) -> Option<&'a Node> {
    entry(node, key).filter(|node| !node.is_null())
}

fn entry<'a>(node: &'a Node, key: &str) -> Option<&'a Node> {
    key.split('.').try_fold(node, Node::get)
}

/// A null or a 0 is none, and a switch that is on is 1.
pub(super) fn whole(node: &Node, key: &str) -> Result<Option<u64>> {
    match node.number().filter(|size| size.fract() == 0.0) {
        Some(size @ 1.0..=MAX_SIZE) => Ok(Some(size as u64)),
        _ if !node.is_true() => Ok(None),
        _ if node.text() == Some("true") => Ok(Some(1)),
        _ => Err(node.mistake(format!("`{key}` must be a whole number up to {MAX_SIZE}"))),
    }
}

impl<'a> Config<'a> {
    pub fn of(root: &'a Node, gpus: u64) -> Result<Self> {
        let mut nested = NESTED.iter().filter_map(|key| root.get(key));
        let text = nested.find(|node| node.entries().is_some()).unwrap_or(root);
        let kind = [text, root].into_iter().find_map(|node| {
            given(node, "model_type").or_else(|| node.get("architectures")?.list()?.first())
        });
        let kind = kind
            .ok_or_else(|| text.mistake("it has no `model_type`, so its layers are not known"))?;
        let name = kind.text().unwrap_or_default();
        let family = Family::named(name).ok_or_else(|| {
            kind.mistake(format!(
                "the layers of a `{}` model are not known; record it with torch.profiler (record_shapes=True) and give the trace instead",
                text::clip(name, 60)
            ))
        })?;
        Ok(Self {
            root,
            text,
            family,
            gpus,
        })
    }

    pub fn has(&self, part: Part) -> bool {
        self.family.has(part)
    }

    /// A setting of the whole model, which may stand at either level.
    pub fn setting(&self, key: &str) -> Option<&'a Node> {
        given(self.root, key).or_else(|| given(self.text, key))
    }

    pub fn list(&self, key: &str) -> Option<&'a [Node]> {
        entry(self.text, key)?.list()
    }

    /// As in transformers, a key that is omitted takes the family's default, and one that is null has no value.
    pub fn optional(&self, size: &str) -> Result<Option<u64>> {
        let mut default = self.default(size);
        for key in family::keys_of(size) {
            if let Some(node) = entry(self.text, key) {
                default = None;
                if let Some(value) = whole(node, key)? {
                    return Ok(Some(value));
                }
            }
        }
        Ok(default)
    }

    pub fn default(&self, size: &str) -> Option<u64> {
        self.family.defaults.get(size).copied()
    }

    pub fn size(&self, size: &str) -> Result<u64> {
        self.optional(size)?.ok_or_else(|| self.lacks(size))
    }

    pub fn is_on(&self, switch: &str) -> Result<bool> {
        Ok(self.optional(switch)?.is_some())
    }

    pub fn lacks(&self, size: &str) -> Mistake {
        let key = family::keys_of(size)[0];
        self.text
            .mistake(format!("it gives no `{key}`; add the model's value"))
    }

    /// One GPU's part of `whole`.
    pub fn share(&self, whole: u64, what: &str) -> Result<u64> {
        let gpus = self.gpus;
        if !whole.is_multiple_of(gpus) {
            let message = format!("--tensor_parallel {gpus} does not divide its {whole} {what}");
            return Err(self.text.mistake(message));
        }
        Ok(whole / gpus)
    }

    /// As `share`, but with more GPUs than there are of these, each GPU keeps a copy of one.
    pub fn share_or_copy(&self, whole: u64, what: &str) -> Result<u64> {
        match self.gpus.is_multiple_of(whole) {
            true => Ok(1),
            false => self.share(whole, what),
        }
    }
}
