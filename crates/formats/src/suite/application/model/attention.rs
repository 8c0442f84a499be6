//! The block that mixes a layer's tokens: attention of some kind, or a recurrence in its place.

use super::config::{Result, given, whole};
use super::family::Part;
use super::layer::{Kind, Layer};
use super::linear::{ATTENTION, Copies, Linear, RECURRENT, within};
use crate::yaml::Node;

const OUT: &str = "o_proj out_proj dense c_proj wo";

pub(super) fn linears(layer: &Layer) -> Result<Vec<Linear>> {
    let has = |part| layer.config.has(part);
    let (blocks, linears) = match layer.kind {
        Kind::Mlp | Kind::Experts => return Ok(Vec::new()),
        Kind::Recurrent if has(Part::Mamba) => (RECURRENT, mamba(layer)?),
        Kind::Recurrent => (RECURRENT, delta_net(layer)?),
        _ if has(Part::LatentAttention) => (ATTENTION, latent(layer)?),
        _ if has(Part::CompressedAttention) => (ATTENTION, compressed(layer)?),
        _ => (ATTENTION, plain(layer)?),
    };
    Ok(within(blocks, linears).collect())
}

/// One GPU's heads.
fn heads(layer: &Layer) -> Result<u64> {
    layer
        .config
        .share(layer.config.size("heads")?, "attention heads")
}

/// The key-value heads of the whole layer, and the width of a head.
fn head_sizes(layer: &Layer) -> Result<(u64, u64)> {
    let config = layer.config;
    let heads = config.size("heads")?;
    let mut kv_heads = config.optional("kv_heads")?.unwrap_or(heads);
    let mut width = config.optional("head_dim")?.unwrap_or(layer.hidden / heads);
    if config.is_on("multi_query")? && !config.is_on("new_decoder_architecture")? {
        kv_heads = 1;
    }
    if config.has(Part::SlidingHeads) && layer.kind == Kind::SlidingAttention {
        kv_heads = config
            .optional("swa_num_key_value_heads")?
            .unwrap_or(2 * kv_heads);
    }
    if config.has(Part::GlobalHeads) && layer.kind == Kind::FullAttention {
        width = config.size("global_head_dim")?;
        if config.is_on("attention_k_eq_v")? {
            kv_heads = config
                .optional("num_global_key_value_heads")?
                .unwrap_or(kv_heads);
        }
    }
    // Newer versions of transformers save the same as a table of exceptions.
    let exceptions = given(config.text, "per_layer_config").and_then(Node::entries);
    for own in exceptions
        .into_iter()
        .flatten()
        .filter(|own| own.key.parse() == Ok(layer.index))
    {
        let size = |key| given(&own.value, key).map_or(Ok(None), |node| whole(node, key));
        kv_heads = size("num_key_value_heads")?.unwrap_or(kv_heads);
        width = size("head_dim")?.unwrap_or(width);
    }
    Ok((kv_heads, width))
}

fn plain(layer: &Layer) -> Result<Vec<Linear>> {
    let (config, hidden) = (layer.config, layer.hidden);
    let (heads, (kv_heads, width)) = (heads(layer)?, head_sizes(layer)?);
    let kv_heads = config.share_or_copy(kv_heads, "key-value heads")?;
    let value_width = config.optional("v_head_dim")?.unwrap_or(width);
    let queries = heads * width * if config.has(Part::QueryGate) { 2 } else { 1 };
    let qkv = |modules, outputs| Linear::new("qkv", modules, outputs, hidden);
    let mut linears = vec![qkv("q_proj qkv_proj query_key_value c_attn wqkv", queries)];
    if !layer.reuses_keys()? {
        linears.push(qkv(
            "k_proj qkv_proj query_key_value c_attn wqkv",
            kv_heads * width,
        ));
        if !(config.is_on("attention_k_eq_v")? && layer.kind == Kind::FullAttention) {
            linears.push(qkv(
                "v_proj qkv_proj query_key_value c_attn wqkv",
                kv_heads * value_width,
            ));
        }
    }
    linears.push(Linear::new(
        "attention_out",
        OUT,
        hidden,
        heads * value_width,
    ));
    if config.has(Part::BlockIndexer) && chooses_blocks(layer)? {
        let width = config.size("index_width")?;
        let queries = config.size("index_heads")? * width;
        linears.push(Linear::new(
            "index_qk",
            "index_q_proj indexer.q_proj",
            queries,
            hidden,
        ));
        linears.push(Linear::new(
            "index_qk",
            "index_k_proj indexer.k_proj",
            width,
            hidden,
        ));
    }
    Ok(linears)
}

fn chooses_blocks(layer: &Layer) -> Result<bool> {
    Ok(
        match layer.entry("sparse_attention_config.sparse_attention_freq")? {
            Some(switch) => switch.is_true(),
            None => layer
                .entry("layer_types")?
                .is_some_and(|kind| kind.text() != Some("full_attention")),
        },
    )
}

/// Queries, keys and values pass through narrow ranks, which every GPU computes whole.
fn latent(layer: &Layer) -> Result<Vec<Linear>> {
    let (config, hidden, heads) = (layer.config, layer.hidden, heads(layer)?);
    let kv_rank = config.size("kv_lora_rank")?;
    let rotated = config.size("qk_rope_head_dim")?;
    let unrotated = config.size("qk_nope_head_dim")?;
    let value = config.size("v_head_dim")?;
    let queries = heads * (unrotated + rotated);
    let mut linears = match config.optional("q_lora_rank")? {
        Some(rank) => vec![
            Linear::new("q_down", "q_a_proj", rank, hidden),
            Linear::new("q_up", "q_b_proj", queries, rank),
        ],
        None => vec![Linear::new("q", "q_proj", queries, hidden)],
    };
    linears.extend([
        Linear::new("kv_down", "kv_a_proj_with_mqa", kv_rank + rotated, hidden),
        Linear::new("kv_up", "kv_b_proj", heads * (unrotated + value), kv_rank),
        Linear::new("attention_out", OUT, hidden, heads * value),
    ]);
    if config.has(Part::Indexer) && has_own_indexer(layer)? {
        linears.push(Linear::new(
            "index_k",
            "indexer.wk",
            config.size("index_width")?,
            hidden,
        ));
        linears.extend(index_queries(layer)?);
    }
    Ok(linears)
}

/// A layer may use the keys that an earlier one chose.
fn has_own_indexer(layer: &Layer) -> Result<bool> {
    if let Some(kind) = layer.entry("indexer_types")? {
        return Ok(kind.text() != Some("shared"));
    }
    let every = layer.config.optional("index_topk_freq")?.unwrap_or(1);
    let offset = layer
        .config
        .optional("index_skip_topk_offset")?
        .unwrap_or(2);
    Ok((layer.index + 1)
        .saturating_sub(offset)
        .is_multiple_of(every))
}

fn index_queries(layer: &Layer) -> Result<[Linear; 2]> {
    let config = layer.config;
    let (heads, width) = (config.size("index_heads")?, config.size("index_width")?);
    Ok([
        Linear::new(
            "index_q",
            "indexer.wq_b",
            heads * width,
            config.size("q_lora_rank")?,
        ),
        Linear::new("index_weights", "indexer.weights_proj", heads, layer.hidden).kept_plain(),
    ])
}

/// All heads share one key, and the output passes through a rank for each group of heads.
fn compressed(layer: &Layer) -> Result<Vec<Linear>> {
    /// Layers that compress their keys only this much overlap their windows, and have an indexer.
    const LIGHTLY: u64 = 4;
    let (config, hidden, heads) = (layer.config, layer.hidden, heads(layer)?);
    let (width, q_rank) = (config.size("head_dim")?, config.size("q_lora_rank")?);
    let groups = config.share(config.size("o_groups")?, "groups of heads")?;
    let o_rank = config.size("o_lora_rank")?;
    let mut linears = vec![
        Linear::new("q_down", "wq_a", q_rank, hidden),
        Linear::new("q_up", "wq_b", heads * width, q_rank),
        Linear::new("kv", "wkv", width, hidden),
        Linear::new("attention_out_down", "wo_a", o_rank, heads * width / groups)
            .in_copies(Copies::Batch(groups)),
        Linear::new("attention_out", "wo_b", hidden, groups * o_rank),
    ];
    let ratio = layer
        .entry("compress_ratios")?
        .ok_or_else(|| config.lacks("compress_ratios"))?;
    // Each compressor gives a key and a gate.
    let compressor =
        |name, module, width| Linear::new(name, module, 2 * width, hidden).kept_plain();
    match whole(ratio, "compress_ratios")? {
        None => {}
        Some(LIGHTLY) => {
            linears.push(compressor("compressor", "compressor.wkv", 2 * width));
            linears.push(compressor(
                "index_compressor",
                "indexer.compressor.wkv",
                2 * config.size("index_width")?,
            ));
            linears.extend(index_queries(layer)?);
        }
        Some(_) => linears.push(compressor("compressor", "compressor.wkv", width)),
    }
    Ok(linears)
}

fn delta_net(layer: &Layer) -> Result<Vec<Linear>> {
    let (config, hidden) = (layer.config, layer.hidden);
    let key_heads = config.share(config.size("linear_num_key_heads")?, "linear key heads")?;
    let value_heads = config.share(config.size("linear_num_value_heads")?, "linear value heads")?;
    let keys = key_heads * config.size("linear_key_head_dim")?;
    let values = value_heads * config.size("linear_value_head_dim")?;
    Ok(vec![
        Linear::new(
            "linear_qkvz",
            "in_proj_qkv in_proj_qkvz",
            2 * keys + values,
            hidden,
        ),
        Linear::new("linear_qkvz", "in_proj_z in_proj_qkvz", values, hidden),
        Linear::new("linear_ba", "in_proj_b in_proj_ba", value_heads, hidden),
        Linear::new("linear_ba", "in_proj_a in_proj_ba", value_heads, hidden),
        Linear::new("linear_out", "out_proj", hidden, values),
    ])
}

fn mamba(layer: &Layer) -> Result<Vec<Linear>> {
    let (config, hidden) = (layer.config, layer.hidden);
    let heads = config.share(config.size("mamba_num_heads")?, "Mamba heads")?;
    let groups = config.share_or_copy(config.size("n_groups")?, "Mamba groups")?;
    let inner = heads * config.size("mamba_head_dim")?;
    // A gate and a value for each unit, B and C for each group, and a step for each head.
    let outputs = 2 * inner + 2 * groups * config.size("ssm_state_size")? + heads;
    Ok(vec![
        Linear::new("mamba_in", "in_proj", outputs, hidden),
        Linear::new("mamba_out", "out_proj", hidden, inner),
    ])
}
