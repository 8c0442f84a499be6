//! The blocks that work on each token alone: the MLP, the experts, and a few small ones.

use super::config::Result;
use super::family::Part;
use super::layer::{Kind, Layer};
use super::linear::{Copies, Linear, MLP, NO_BLOCK, SPARSE, within};
use model::problem::Groups;

/// Our names for the up and down projections of one kind of MLP, and checkpoints' names for its three matrices.
struct Names {
    gate_up: &'static str,
    up: &'static str,
    down: &'static str,
    modules: [&'static str; 3],
}

const DENSE: Names = Names {
    gate_up: "gate_up",
    up: "up",
    down: "down",
    modules: [
        "gate_proj gate_up_proj w1",
        "up_proj gate_up_proj w3 fc1 c_fc dense_h_to_4h",
        "down_proj w2 fc2 c_proj dense_4h_to_h",
    ],
};
const ROUTED: Names = Names {
    gate_up: "experts_gate_up",
    up: "experts_up",
    down: "experts_down",
    modules: [
        "experts.0.gate_proj experts.0.w1 experts.gate_up_proj",
        "experts.0.up_proj experts.0.w3 experts.gate_up_proj",
        "experts.0.down_proj experts.0.w2 experts.down_proj",
    ],
};
const SHARED: Names = Names {
    gate_up: "shared_gate_up",
    up: "shared_up",
    down: "shared_down",
    modules: [
        "shared_experts.gate_proj shared_expert.gate_proj shared_experts.w1",
        "shared_experts.up_proj shared_expert.up_proj shared_experts.w3",
        "shared_experts.down_proj shared_expert.down_proj shared_experts.w2",
    ],
};

pub(super) fn linears(layer: &Layer) -> Result<Vec<Linear>> {
    let config = layer.config;
    let mut linears = Vec::new();
    if layer.is_sparse()? {
        linears.extend(within(SPARSE, experts(layer)?));
    } else if layer.kind == Kind::Mlp || !config.has(Part::OneBlockALayer) {
        linears.extend(within(
            MLP,
            mlp(layer, &DENSE, dense_width(layer)?, layer.hidden)?,
        ));
    }
    if config.has(Part::ParallelExperts) && config.is_on("enable_moe_block")? {
        linears.extend(within(NO_BLOCK, experts(layer)?));
    }
    if config.has(Part::LayerInputs) {
        linears.extend(layer_inputs(layer)?);
    }
    if config.has(Part::HyperConnections) {
        linears.extend(hyper_connections(layer)?);
    }
    Ok(linears)
}

fn dense_width(layer: &Layer) -> Result<u64> {
    let config = layer.config;
    let width = match config
        .optional("dense_width")?
        .or(config.optional("mlp_width")?)
    {
        Some(width) => width,
        None if config.has(Part::Ungated) && config.default("mlp_width").is_none() => {
            4 * layer.hidden
        }
        None => return Err(config.lacks("mlp_width")),
    };
    let is_doubled = config.is_on("use_double_wide_mlp")? && layer.reuses_keys()?;
    Ok(if is_doubled { 2 * width } else { width })
}

/// From `outer` values through `width` units, and back.
fn mlp(layer: &Layer, names: &Names, width: u64, outer: u64) -> Result<Vec<Linear>> {
    let width = layer.config.share(width, "feed-forward units")?;
    let [gate, up, down] = names.modules;
    let mut linears = match layer.config.has(Part::Ungated) {
        true => vec![Linear::new(names.up, up, width, outer)],
        false => {
            Vec::from([gate, up].map(|modules| Linear::new(names.gate_up, modules, width, outer)))
        }
    };
    linears.push(Linear::new(names.down, down, outer, width));
    Ok(linears)
}

fn experts(layer: &Layer) -> Result<Vec<Linear>> {
    let (config, hidden) = (layer.config, layer.hidden);
    let (experts, chosen) = (config.size("experts")?, config.size("chosen")?);
    if chosen > experts || experts > Groups::MOST_MEMBERS {
        let most = Groups::MOST_MEMBERS;
        let message = format!(
            "each token goes to {chosen} of {experts} experts; that must be at most all of at most {most}"
        );
        return Err(config.text.mistake(message));
    }
    let width = match config.optional("expert_width")? {
        Some(width) => width,
        None => config.size("mlp_width")?,
    };
    let mut linears = vec![Linear::new("router", "gate router", experts, hidden).kept_plain()];
    // Nemotron's experts work on a narrower copy of each token.
    let latent = config.optional("moe_latent_size")?;
    if let Some(latent) = latent {
        linears.push(Linear::new("experts_in", "fc1_latent_proj", latent, hidden));
        linears.push(Linear::new(
            "experts_out",
            "fc2_latent_proj",
            hidden,
            latent,
        ));
    }
    let routed = mlp(layer, &ROUTED, width, latent.unwrap_or(hidden))?.into_iter();
    linears.extend(routed.map(|linear| linear.in_copies(Copies::Experts { experts, chosen })));
    let by_count = config
        .optional("shared_experts")?
        .map(|count| count * width);
    if let Some(width) = config.optional("shared_width")?.or(by_count) {
        linears.extend(mlp(layer, &SHARED, width, hidden)?);
        if config.has(Part::SharedGate) {
            linears
                .push(Linear::new("shared_weight", "shared_expert_gate", 1, hidden).kept_plain());
        }
    }
    Ok(linears)
}

/// One product makes the inputs of all layers, and is counted with the first.
fn layer_inputs(layer: &Layer) -> Result<Vec<Linear>> {
    let Some(width) = layer.config.optional("hidden_size_per_layer_input")? else {
        return Ok(Vec::new());
    };
    let mut linears = vec![
        Linear::new(
            "layer_input_gate",
            "per_layer_input_gate",
            width,
            layer.hidden,
        ),
        Linear::new(
            "layer_input_out",
            "per_layer_projection",
            layer.hidden,
            width,
        ),
    ];
    if layer.index == 0 {
        linears.push(Linear::new(
            "layer_inputs",
            "per_layer_model_projection",
            layer.depth * width,
            layer.hidden,
        ));
    }
    Ok(linears)
}

/// The streams are mixed before attention and before the experts, and joined once, which is counted with the last layer.
fn hyper_connections(layer: &Layer) -> Result<Vec<Linear>> {
    let streams = layer.config.size("hc_mult")?;
    let mix = |name, outputs| Linear::new(name, name, outputs, streams * layer.hidden).kept_plain();
    let mut linears =
        Vec::from(["hc_attn", "hc_ffn"].map(|name| mix(name, (2 + streams) * streams)));
    if layer.index + 1 == layer.depth {
        linears.push(mix("hc_head", streams));
    }
    Ok(linears)
}
