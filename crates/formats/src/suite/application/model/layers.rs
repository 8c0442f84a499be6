//! The sizes of a transformer's weight matrices, as one GPU holds them.

use crate::yaml::Node;
use model::error::Mistake;

/// Far beyond any model, and small enough that products of three sizes fit 64 bits.
const MAX_SIZE: f64 = 1_048_576.0;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Family {
    /// Llama's layers, with a gate beside the up projection.
    Gated,
    /// The same, but its heads are not as wide as the hidden size implies, so `head_dim` must be given.
    WideHeads,
    /// GPT-2's, with no gate.
    Ungated,
    /// Llama's attention, with experts in some or all layers.
    Experts,
    /// DeepSeek's low-rank attention, with experts.
    Latent,
}

/// The values of `model_type` in each family.
const FAMILIES: [(Family, &str); 5] = [
    (
        Family::Gated,
        "llama mistral ministral qwen2 qwen2_vl qwen2_vl_text qwen2_5_vl qwen2_5_vl_text phi3 olmo olmo2 olmo3 granite cohere cohere2 smollm3 glm glm4 internlm2",
    ),
    (
        Family::WideHeads,
        "qwen3 qwen3_vl_text gemma gemma2 gemma3_text",
    ),
    (Family::Ungated, "gpt2 gpt_neox phi starcoder2"),
    (
        Family::Experts,
        "mixtral qwen2_moe qwen3_moe qwen3_vl_moe_text olmoe phimoe granitemoe gpt_oss glm4_moe deepseek",
    ),
    (Family::Latent, "deepseek_v2 deepseek_v3 kimi_k2"),
];

pub(super) struct Layer {
    pub name: &'static str,
    pub outputs: u64,
    pub inputs: u64,
    /// How many of them the model has.
    pub count: u64,
    routing: Option<Routing>,
}

#[derive(Clone, Copy)]
struct Routing {
    experts: u64,
    /// The experts that each token goes to.
    chosen: u64,
}

pub(super) struct Model<'a> {
    pub config: &'a Node,
    pub family: Family,
    pub gpus: u64,
}

impl Family {
    /// Takes a `model_type`, or a class such as `LlamaForCausalLM`.
    pub fn named(name: &str) -> Option<Self> {
        let fold = |name: &str| name.replace('_', "").to_lowercase();
        let name = fold(
            name.trim_end_matches("ForCausalLM")
                .trim_end_matches("LMHeadModel"),
        );
        let (family, _) = FAMILIES
            .iter()
            .find(|(_, names)| names.split(' ').any(|known| fold(known) == name))?;
        Some(*family)
    }
}

impl Layer {
    fn new(name: &'static str, outputs: u64, inputs: u64, count: u64) -> Self {
        Self {
            name,
            outputs,
            inputs,
            count,
            routing: None,
        }
    }

    /// How many copies of it are at work on these tokens, and the tokens that each gets on average.
    pub fn spread(&self, tokens: u64) -> (u64, u64) {
        let Some(Routing { experts, chosen }) = self.routing else {
            return (1, tokens);
        };
        let routed = tokens * chosen;
        let busy = experts.min(routed);
        (busy, (routed + busy / 2) / busy)
    }

    /// Quantized checkpoints keep these two in their plain type.
    pub fn is_quantized(&self) -> bool {
        !["router", "output_head"].contains(&self.name)
    }
}

impl Model<'_> {
    /// In the order in which a token meets them.
    pub fn layers(&self) -> Result<Vec<Layer>, Mistake> {
        let hidden = self.size(&["hidden_size", "n_embd"])?;
        let depth = self.size(&["num_hidden_layers", "n_layer"])?;
        let mut layers = if self.family == Family::Latent {
            self.latent_attention(hidden, depth)?
        } else {
            self.attention(hidden, depth)?
        };
        let sparse = self.layers_with_experts(depth)?;
        if sparse < depth {
            layers.extend(self.feed_forward(hidden, depth - sparse)?);
        }
        if sparse > 0 {
            layers.extend(self.experts(hidden, sparse)?);
        }
        // The vocabulary is padded until it can be shared.
        let words = self.size(&["vocab_size"])?.div_ceil(self.gpus);
        layers.push(Layer::new("output_head", words, hidden, 1));
        Ok(layers)
    }

    /// The value of the first of these keys that is given. A null or a 0 is none.
    fn optional(&self, keys: &[&str]) -> Result<Option<u64>, Mistake> {
        for key in keys {
            let Some(node) = self.config.get(key).filter(|node| !node.is_null()) else {
                continue;
            };
            match node.number().filter(|size| size.fract() == 0.0) {
                Some(0.0) => {}
                Some(size @ 1.0..=MAX_SIZE) => return Ok(Some(size as u64)),
                _ => {
                    return Err(
                        node.mistake(format!("`{key}` must be a whole number up to {MAX_SIZE}"))
                    );
                }
            }
        }
        Ok(None)
    }

    fn size(&self, keys: &[&str]) -> Result<u64, Mistake> {
        let lacking = || {
            self.config
                .mistake(format!("it gives no `{}`; add the model's value", keys[0]))
        };
        self.optional(keys)?.ok_or_else(lacking)
    }

    /// One GPU's part of `whole`.
    fn share(&self, whole: u64, what: &str) -> Result<u64, Mistake> {
        if !whole.is_multiple_of(self.gpus) {
            let gpus = self.gpus;
            return Err(self.config.mistake(format!(
                "--tensor_parallel {gpus} does not divide its {whole} {what}"
            )));
        }
        Ok(whole / self.gpus)
    }

    fn attention(&self, hidden: u64, count: u64) -> Result<Vec<Layer>, Mistake> {
        let all_heads = self.size(&["num_attention_heads", "n_head"])?;
        let heads = self.share(all_heads, "attention heads")?;
        let all_kv_heads = self
            .optional(&["num_key_value_heads"])?
            .unwrap_or(all_heads);
        // With more GPUs than key-value heads, each GPU keeps a copy of one.
        let kv_heads = if self.gpus.is_multiple_of(all_kv_heads) {
            1
        } else {
            self.share(all_kv_heads, "key-value heads")?
        };
        let width = match self.optional(&["head_dim"])? {
            None if self.family != Family::WideHeads && hidden >= all_heads => hidden / all_heads,
            _ => self.size(&["head_dim"])?,
        };
        Ok(vec![
            Layer::new("qkv", (heads + 2 * kv_heads) * width, hidden, count),
            Layer::new("attention_out", hidden, heads * width, count),
        ])
    }

    /// Queries, keys and values pass through narrow ranks, which every GPU computes whole.
    fn latent_attention(&self, hidden: u64, count: u64) -> Result<Vec<Layer>, Mistake> {
        let heads = self.share(self.size(&["num_attention_heads"])?, "attention heads")?;
        let kv_rank = self.size(&["kv_lora_rank"])?;
        let rotated = self.size(&["qk_rope_head_dim"])?;
        let unrotated = self.size(&["qk_nope_head_dim"])?;
        let value = self.size(&["v_head_dim"])?;
        let queries = heads * (unrotated + rotated);
        let mut layers = match self.optional(&["q_lora_rank"])? {
            Some(rank) => vec![
                Layer::new("q_down", rank, hidden, count),
                Layer::new("q_up", queries, rank, count),
            ],
            None => vec![Layer::new("q", queries, hidden, count)],
        };
        layers.extend([
            Layer::new("kv_down", kv_rank + rotated, hidden, count),
            Layer::new("kv_up", heads * (unrotated + value), kv_rank, count),
            Layer::new("attention_out", hidden, heads * value, count),
        ]);
        Ok(layers)
    }

    fn feed_forward(&self, hidden: u64, count: u64) -> Result<[Layer; 2], Mistake> {
        let is_gpt2 = self.config.get("n_embd").is_some();
        let width = match self.optional(&["n_inner"])? {
            Some(width) => width,
            None if is_gpt2 => 4 * hidden,
            None => self.size(&["intermediate_size"])?,
        };
        let width = self.share(width, "feed-forward units")?;
        let up = if self.family == Family::Ungated {
            Layer::new("up", width, hidden, count)
        } else {
            Layer::new("gate_up", 2 * width, hidden, count)
        };
        Ok([up, Layer::new("down", hidden, width, count)])
    }

    fn layers_with_experts(&self, depth: u64) -> Result<u64, Mistake> {
        if !matches!(self.family, Family::Experts | Family::Latent) {
            return Ok(0);
        }
        let first = self.optional(&["first_k_dense_replace"])?.unwrap_or(0);
        // Qwen counts its step from layer 1, and DeepSeek from layer 0.
        let qwen_step = self.optional(&["decoder_sparse_step"])?.unwrap_or(1);
        let deepseek_step = self.optional(&["moe_layer_freq"])?.unwrap_or(1);
        let dense = self
            .config
            .get("mlp_only_layers")
            .and_then(Node::list)
            .unwrap_or_default();
        let dense: std::collections::HashSet<_> = dense.iter().filter_map(Node::int).collect();
        let has_experts = |&layer: &u64| {
            (layer + 1).is_multiple_of(qwen_step)
                && layer.is_multiple_of(deepseek_step)
                && !dense.contains(&(layer as i64))
        };
        Ok((first..depth).filter(has_experts).count() as u64)
    }

    fn experts(&self, hidden: u64, count: u64) -> Result<Vec<Layer>, Mistake> {
        let routing = Routing {
            experts: self.size(&["num_local_experts", "num_experts", "n_routed_experts"])?,
            chosen: self.size(&["num_experts_per_tok", "experts_per_token"])?,
        };
        let whole_width = self.size(&["moe_intermediate_size", "intermediate_size"])?;
        let width = self.share(whole_width, "units of an expert")?;
        let routed = |layer| Layer {
            routing: Some(routing),
            ..layer
        };
        let mut layers = vec![
            Layer::new("router", routing.experts, hidden, count),
            routed(Layer::new("experts_gate_up", 2 * width, hidden, count)),
            routed(Layer::new("experts_down", hidden, width, count)),
        ];
        let shared = self
            .optional(&["n_shared_experts"])?
            .map(|experts| experts * whole_width);
        if let Some(width) = self
            .optional(&["shared_expert_intermediate_size"])?
            .or(shared)
        {
            let width = self.share(width, "units of the shared experts")?;
            layers.push(Layer::new("shared_gate_up", 2 * width, hidden, count));
            layers.push(Layer::new("shared_down", hidden, width, count));
        }
        Ok(layers)
    }
}
