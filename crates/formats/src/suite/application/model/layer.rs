//! One layer of a model, and which kind of layer it is.

use super::config::{Config, Result, given};
use super::family::Part;
use crate::yaml::Node;

pub(super) struct Layer<'a> {
    pub config: &'a Config<'a>,
    /// From 0.
    pub index: u64,
    pub depth: u64,
    pub hidden: u64,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    FullAttention,
    SlidingAttention,
    Recurrent,
    /// These two only where a layer is a single block.
    Mlp,
    Experts,
}

/// Enough for any model, and few enough to be quick.
const MOST_LAYERS: u64 = 1024;
/// Lists that name each layer's kind.
const KINDS: [&str; 3] = ["layer_types", "layers_block_type", "hybrid_layer_pattern"];

pub(super) fn all<'a>(config: &'a Config<'a>) -> Result<Vec<Layer<'a>>> {
    let kinds = listed_kinds(config);
    let depth = match (config.optional("layers")?, &kinds) {
        (Some(depth), _) => depth,
        (None, Some(kinds)) => kinds.len() as u64,
        (None, None) => return Err(config.lacks("layers")),
    };
    if depth > MOST_LAYERS {
        return Err(config.text.mistake(format!(
            "it has more than the limit of {MOST_LAYERS} layers"
        )));
    }
    let hidden = config.size("hidden")?;
    let layer = |index: u64| {
        let kind = match &kinds {
            Some(kinds) => *kinds
                .get(index as usize)
                .ok_or_else(|| too_short(config, KINDS[0]))?,
            None => implied_kind(config, index, depth)?,
        };
        Ok(Layer {
            config,
            index,
            depth,
            hidden,
            kind,
        })
    };
    (0..depth).map(layer).collect()
}

fn listed_kinds(config: &Config) -> Option<Vec<Kind>> {
    let kind = |word: &str| match word {
        "linear_attention" | "mamba" | "M" => Kind::Recurrent,
        "sliding_attention" | "1" => Kind::SlidingAttention,
        "mlp" | "-" => Kind::Mlp,
        "moe" | "E" => Kind::Experts,
        _ => Kind::FullAttention,
    };
    if let Some(letters) = given(config.text, "hybrid_override_pattern").and_then(Node::text) {
        return Some(letters.matches(|_| true).map(kind).collect());
    }
    let words = KINDS.iter().find_map(|key| config.list(key))?.iter();
    Some(
        words
            .map(|word| kind(word.text().unwrap_or_default()))
            .collect(),
    )
}

fn implied_kind(config: &Config, index: u64, depth: u64) -> Result<Kind> {
    let Some(interval) = config.optional("full_attention_interval")? else {
        return match config.has(Part::Mamba) || config.has(Part::SlidingHeads) {
            true => Err(config.lacks(KINDS[0])),
            false => Ok(Kind::FullAttention),
        };
    };
    Ok(if (index + 1).is_multiple_of(interval) {
        Kind::FullAttention
    } else if config.has(Part::DeltaNet) {
        Kind::Recurrent
    } else if index + 1 == depth {
        Kind::FullAttention
    } else {
        Kind::SlidingAttention
    })
}

fn too_short(config: &Config, key: &str) -> model::error::Mistake {
    config.text.mistake(format!(
        "`{key}` has fewer entries than the model has layers; give one for each"
    ))
}

impl<'a> Layer<'a> {
    /// This layer's entry in a list that has one for each layer, if the config has that list.
    pub fn entry(&self, key: &str) -> Result<Option<&'a Node>> {
        let own = |list: &'a [Node]| {
            list.get(self.index as usize)
                .ok_or_else(|| too_short(self.config, key))
        };
        self.config.list(key).map(own).transpose()
    }

    /// Whether the config has a list of layers that holds this one.
    fn is_among(&self, key: &str) -> Option<bool> {
        let mut listed = self.config.list(key)?.iter();
        Some(listed.any(|layer| layer.int() == Some(self.index as i64)))
    }

    /// Whether it is one of the last layers, which take their keys and values from an earlier one.
    pub fn reuses_keys(&self) -> Result<bool> {
        let shared = self.config.optional("num_kv_shared_layers")?;
        Ok(self.index + shared.unwrap_or(0) >= self.depth)
    }

    /// Whether experts take the place of its MLP.
    pub fn is_sparse(&self) -> Result<bool> {
        let config = self.config;
        if config.has(Part::OneBlockALayer) {
            return Ok(self.kind == Kind::Experts);
        }
        if !config.has(Part::Experts) || !config.has(Part::Mlp) {
            return Ok(config.has(Part::Experts));
        }
        if let Some(kind) = self.entry("mlp_layer_types")? {
            return Ok(kind.text() != Some("dense"));
        }
        if let Some(switch) = self.entry("moe_layer_freq")? {
            return Ok(switch.is_true());
        }
        if let Some(is_listed) = self.is_among("moe_layers") {
            return Ok(is_listed);
        }
        let last = given(config.text, "moe_layer_end_index").and_then(Node::int);
        let last = last.and_then(|last| u64::try_from(last).ok());
        // Qwen counts its step from layer 1, and DeepSeek from layer 0.
        Ok(config.is_on("experts")?
            && self.index >= config.optional("dense_layers")?.unwrap_or(0)
            && self.index <= last.unwrap_or(self.depth)
            && (self.index + 1).is_multiple_of(config.optional("sparse_step")?.unwrap_or(1))
            && self
                .index
                .is_multiple_of(config.optional("moe_layer_freq")?.unwrap_or(1))
            && self.is_among("mlp_only_layers") != Some(true))
    }
}
