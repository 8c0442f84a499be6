//! The linear layers of a transformer, from the `config.json` that Hugging Face keeps beside its weights.

mod layers;

use super::tally::{Tally, plain_item};
use super::{Application, product};
use crate::yaml::{self, Node};
use indexmap::IndexMap;
use layers::{Family, Layer, Model};
use model::error::Mistake;
use model::problem::{Block, DataType, Problem, Scale, Transpose};
use model::text;

/// What a model's description leaves open.
#[derive(Debug, Clone, Default, serde::Serialize, clap::Args)]
pub struct Workload {
    /// For a model's config.json: the tokens in one step; repeatable
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=1_000_000_000))]
    pub tokens: Vec<u64>,
    /// For a model's config.json: the GPUs that share each layer; the problems are one GPU's [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=4096))]
    pub tensor_parallel: Option<u64>,
}

/// The types of a layer's GEMM.
struct Precision {
    plain: DataType,
    /// In an FP8 checkpoint: the scales of the weights and of the activations.
    fp8_scales: Option<(Scale, Scale)>,
}

impl Workload {
    pub fn is_given(&self) -> bool {
        !self.tokens.is_empty() || self.tensor_parallel.is_some()
    }
}

pub(super) fn is_config(text: &str) -> bool {
    let keys = [
        "\"model_type\"",
        "\"architectures\"",
        "\"hidden_size\"",
        "\"n_embd\"",
    ];
    text.trim_start().starts_with('{') && keys.iter().any(|key| text.contains(key))
}

pub(super) fn read(text: &str, client: &str, workload: &Workload) -> Result<Application, Mistake> {
    // Python writes `Infinity` and `NaN` into these files, which YAML reads and JSON does not.
    let root = yaml::parse(text).map_err(|mistake| {
        Mistake::new(
            mistake.line,
            "this model's config is not valid JSON here; download it again",
        )
    })?;
    let mut tally = Tally::default();
    let config = root
        .get("text_config")
        .filter(|config| config.entries().is_some())
        .unwrap_or(&root);
    if root.get("vision_config").is_some() {
        tally.note("only its language model is read");
    }
    let model = Model {
        config,
        family: family(config)?,
        gpus: workload.tensor_parallel.unwrap_or(1),
    };
    let layers = model.layers()?;
    let precision = Precision::of(config, &root, &mut tally)?;
    if workload.tokens.is_empty() {
        return Err(root.mistake("a model's config does not say how many tokens a step has; add --tokens N, such as --tokens 1 --tokens 2048"));
    }

    // Layers of one shape are one problem, under all their names.
    let mut names: IndexMap<String, Vec<String>> = IndexMap::new();
    for &tokens in &indexmap::IndexSet::<u64>::from_iter(workload.tokens.iter().copied()) {
        for layer in &layers {
            let problem = precision.problem(layer, tokens);
            names
                .entry(problem.identity())
                .or_default()
                .push(format!("{}_{tokens}", layer.name));
            tally.add(plain_item(problem, client, Some(layer.count)), root.line)?;
        }
    }
    let mut application = tally.finish("give the config of a transformer")?;
    for (item, names) in application.items.iter_mut().zip(names.into_values()) {
        item.subject.name = names.join("+");
        item.subject
            .fields
            .insert("name".into(), item.subject.name.clone());
    }
    Ok(application)
}

fn family(config: &Node) -> Result<Family, Mistake> {
    let class = || config.get("architectures")?.list()?.first();
    let Some(node) = config.get("model_type").or_else(class) else {
        return Err(config.mistake("it has no `model_type`, so its layers are not known"));
    };
    let name = node.text().unwrap_or_default();
    Family::named(name).ok_or_else(|| {
        node.mistake(format!(
            "the layers of a `{}` model are not known; record it with torch.profiler (record_shapes=True) and give the trace instead",
            text::clip(name, 60)
        ))
    })
}

impl Precision {
    fn of(config: &Node, root: &Node, tally: &mut Tally) -> Result<Self, Mistake> {
        let find = |key: &str| {
            [config, root]
                .into_iter()
                .find_map(|node| node.get(key).filter(|node| !node.is_null()))
        };
        let plain = match find("dtype").or(find("torch_dtype")) {
            Some(node) => {
                let kind = node
                    .text()
                    .and_then(DataType::known)
                    .filter(DataType::holds_results);
                kind.ok_or_else(|| {
                    node.mistake("its type must be float16, bfloat16, float32 or float64")
                })?
            }
            None => {
                tally.note("it names no `dtype`, so bf16 is taken");
                DataType::Bf16
            }
        };
        let mut fp8_scales = None;
        if let Some(quantization) = find("quantization_config") {
            let method = quantization.get("quant_method").and_then(Node::text);
            if method == Some("fp8") {
                fp8_scales = Some(scales(quantization));
            } else {
                let method = text::clip(method.unwrap_or("unnamed"), 40);
                tally.note(format!(
                    "its quantization ({method}) is not modelled, so every layer is in {plain}"
                ));
            }
        }
        Ok(Self { plain, fp8_scales })
    }

    /// As PyTorch calls a linear layer: the weights are A, transposed, and the tokens are B's columns.
    fn problem(&self, layer: &Layer, tokens: u64) -> Problem {
        let (batch, columns) = layer.spread(tokens);
        let mut problem = Problem {
            batch,
            trans_a: Transpose::T,
            ..product(layer.outputs, columns, layer.inputs, &self.plain)
        };
        if let Some((weights, activations)) = self.fp8_scales
            && layer.is_quantized()
        {
            (problem.type_a, problem.type_b) = (DataType::Fp8, DataType::Fp8);
            (problem.scale_a, problem.scale_b) = (Some(weights), Some(activations));
        }
        problem
    }
}

fn scales(quantization: &Node) -> (Scale, Scale) {
    let block = quantization
        .get("weight_block_size")
        .and_then(Node::list)
        .unwrap_or_default();
    let sizes: Vec<_> = block.iter().filter_map(Node::int).collect();
    match sizes[..] {
        [rows, depth] if rows > 0 && depth > 0 => (
            Scale::Block(Block::new(rows as u64, depth as u64)),
            Scale::Block(Block::new(1, depth as u64)),
        ),
        _ => (Scale::Tensor, Scale::Tensor),
    }
}
