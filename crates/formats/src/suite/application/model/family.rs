//! The table of `families.yaml`: what each kind of model is made of.

use indexmap::IndexMap;
use serde::Deserialize;
use std::sync::LazyLock;

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    serde_yaml::from_str(include_str!("families.yaml")).expect("the table is tested")
});

#[derive(Deserialize)]
struct Table {
    keys: IndexMap<String, Vec<String>>,
    /// By their values of `model_type`, with spaces between.
    families: IndexMap<String, Family>,
}

#[derive(Deserialize)]
pub(super) struct Family {
    parts: Vec<Part>,
    pub defaults: IndexMap<String, u64>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Part {
    Attention,
    /// Each query has a gate of its own size.
    QueryGate,
    /// Layers of full attention have heads of their own, and the last layers may share keys and values. As in Gemma 4.
    GlobalHeads,
    /// Layers with a sliding window have more key-value heads. As in MiMo.
    SlidingHeads,
    /// Some layers choose the blocks of keys to attend to. As in MiniMax-M3.
    BlockIndexer,
    /// DeepSeek's attention through low ranks.
    LatentAttention,
    /// It chooses the keys to attend to. As in DeepSeek-V3.2.
    Indexer,
    /// DeepSeek-V4's.
    CompressedAttention,
    /// Small products mix several residual streams. As in DeepSeek-V4.
    HyperConnections,
    /// Qwen's linear attention.
    DeltaNet,
    Mamba,
    Mlp,
    /// In the MLP's place, in some layers or in all.
    Experts,
    /// Beside the MLP, if the config enables them.
    ParallelExperts,
    /// One output weighs the shared expert.
    SharedGate,
    /// The MLP and the experts have no gate beside their up projection.
    Ungated,
    /// Each layer has an embedding of its own.
    LayerInputs,
    /// A layer is attention, Mamba, an MLP or experts, and nothing besides.
    OneBlockALayer,
    /// It has a vocabulary head only as a masked language model.
    Encoder,
}

impl Family {
    /// Takes a `model_type`, or a class such as `LlamaForCausalLM`.
    pub fn named(name: &str) -> Option<&'static Self> {
        let fold = |name: &str| name.replace(['_', '-'], "").to_lowercase();
        let name = name.split_once("For").map_or(name, |(family, _)| family);
        let name = fold(name.trim_end_matches("Model").trim_end_matches("LMHead"));
        let mut families = TABLE.families.iter();
        let is_named = |types: &str| types.split(' ').any(|known| fold(known) == name);
        families.find_map(|(types, family)| is_named(types).then_some(family))
    }

    pub fn has(&self, part: Part) -> bool {
        self.parts.contains(&part)
    }
}

/// The keys under which configs give this size, the most usual first.
pub(super) fn keys_of(size: &str) -> Vec<&str> {
    match TABLE.keys.get(size) {
        Some(keys) => keys.iter().map(String::as_str).collect(),
        None => vec![size],
    }
}
