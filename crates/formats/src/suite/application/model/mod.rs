//! The linear layers of a transformer, from the `config.json` that Hugging Face keeps beside its weights.

mod attention;
mod checkpoint;
mod config;
mod family;
mod feed_forward;
mod head;
mod layer;
mod linear;
mod precision;

pub(in crate::suite) use checkpoint::CONFIG_FILE;

use super::tally::{Tally, plain_item};
use super::{Application, product};
use crate::yaml::Node;
use checkpoint::Checkpoint;
use config::Config;
use head::Head;
use indexmap::{IndexMap, IndexSet};
use linear::{Copies, Linear};
use model::error::{Mistake, Result};
use model::problem::{DataType, Dimension, Groups, Problem, Routing, Transpose};
use precision::{Quantization, Scheme};
use std::path::Path;

/// What a model's description leaves open.
#[derive(Debug, Clone, Default, serde::Serialize, clap::Args)]
pub struct Workload {
    /// For a model: the tokens in one step; repeatable
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=1_000_000_000))]
    pub tokens: Vec<u64>,
    /// For a model: the most tokens that its head is given, such as 1 for one prompt [default: all]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub head_tokens: Option<u64>,
    /// For a model: the GPUs that share each layer; the problems are one GPU's [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=4096))]
    pub tensor_parallel: Option<u64>,
}

impl Workload {
    pub fn is_given(&self) -> bool {
        !self.tokens.is_empty() || self.head_tokens.is_some() || self.tensor_parallel.is_some()
    }
}

/// A matrix as it is multiplied: fused with those that share its input and its types.
struct Fused<'a> {
    linear: Linear,
    scheme: Option<&'a Scheme>,
    is_head: bool,
}

pub(in crate::suite) fn is_config(text: &str) -> bool {
    let keys = [
        "\"model_type\"",
        "\"architectures\"",
        "\"hidden_size\"",
        "\"n_embd\"",
    ];
    text.trim_start().starts_with('{') && keys.iter().any(|key| text.contains(key))
}

/// `text` is what `path` holds. `usual` is the type to take if the config names none.
pub(in crate::suite) fn read(
    text: &str,
    path: &Path,
    client: &str,
    workload: &Workload,
    usual: Option<DataType>,
) -> Result<Application> {
    let in_file = |mistake: Mistake| mistake.in_file(path);
    let checkpoint = Checkpoint::at(path);
    let root = checkpoint::parse(text).map_err(in_file)?;
    let config = Config::of(&root, workload.tensor_parallel.unwrap_or(1)).map_err(in_file)?;
    let mut tally = Tally::default();
    if root.get("vision_config").is_some() {
        tally.note("only its language model is read");
    }
    let quantization = checkpoint.quantization(&config, &mut tally)?;
    let head = Head::of(&config, checkpoint.is_pooled());
    match (head, workload.head_tokens) {
        (Head::None, _) => tally.note("it is an embedding model, and has no head"),
        (_, None) => tally.note("its head is given every token, as in training and decoding; for prompts, give their number as --head_tokens"),
        (_, Some(most)) => tally.note(format!("its head is given at most {}", model::text::count(most as usize, "token"))),
    }
    let matrices = matrices(&config, &quantization, head).map_err(in_file)?;
    let plain = plain_type(&config, usual, &mut tally).map_err(in_file)?;
    if workload.tokens.is_empty() {
        let message = "a model's config does not say how many tokens a step has; add --tokens N, such as --tokens 1 --tokens 2048";
        return Err(in_file(root.mistake(message)));
    }
    items(&matrices, &plain, workload, client, tally).map_err(in_file)
}

/// Every matrix of every layer, in the order in which a token meets them.
fn matrices<'a>(
    config: &Config,
    quantization: &'a Quantization,
    head: Head,
) -> config::Result<Vec<Fused<'a>>> {
    let mut all = Vec::new();
    for layer in layer::all(config)? {
        let mut linears = attention::linears(&layer)?;
        linears.extend(feed_forward::linears(&layer)?);
        all.extend(fuse(linears, quantization, Some(layer.index)));
    }
    all.extend(fuse(head.linears(config)?, quantization, None));
    Ok(all)
}

/// `layer` is none for the head.
fn fuse(linears: Vec<Linear>, quantization: &Quantization, layer: Option<u64>) -> Vec<Fused<'_>> {
    let mut fused: Vec<Fused> = Vec::new();
    for linear in linears {
        let scheme = quantization.of(&linear, layer);
        match fused
            .iter_mut()
            .find(|known| known.linear.name == linear.name && known.scheme == scheme)
        {
            Some(known) => known.linear.outputs += linear.outputs,
            None => fused.push(Fused {
                linear,
                scheme,
                is_head: layer.is_none(),
            }),
        }
    }
    fused
}

fn plain_type(
    config: &Config,
    usual: Option<DataType>,
    tally: &mut Tally,
) -> config::Result<DataType> {
    let named = |node| config::given(node, "dtype").or(config::given(node, "torch_dtype"));
    let Some(name): Option<&Node> = named(config.text).or(named(config.root)) else {
        return Ok(usual.unwrap_or_else(|| {
            tally.note("it names no `dtype`, so bf16 is taken; --set type=half changes that");
            DataType::Bf16
        }));
    };
    let kind = name
        .text()
        .and_then(DataType::known)
        .filter(DataType::holds_results);
    kind.ok_or_else(|| name.mistake("its type must be float16, bfloat16, float32 or float64"))
}

/// Matrices of one shape are one problem, under all their names.
fn items(
    matrices: &[Fused],
    plain: &DataType,
    workload: &Workload,
    client: &str,
    mut tally: Tally,
) -> config::Result<Application> {
    let mut names: IndexMap<String, IndexSet<String>> = IndexMap::new();
    for &tokens in IndexSet::<&u64>::from_iter(&workload.tokens) {
        for matrix in matrices {
            let most = workload.head_tokens.filter(|_| matrix.is_head);
            let problem = matrix.problem(plain, tokens.min(most.unwrap_or(tokens)));
            if problem.m.max(problem.n).max(problem.k) > Problem::MAX_SIZE
                || problem.m.min(problem.k) == 0
            {
                let message = format!(
                    "its sizes give `{}` a shape that no model has; check them",
                    matrix.linear.name
                );
                return Err(Mistake::new(1, message));
            }
            let name = format!("{}_{tokens}", matrix.linear.name);
            names.entry(problem.identity()).or_default().insert(name);
            tally.add(plain_item(problem, client, Some(1)), 1)?;
        }
    }
    let mut application = tally.finish("give the config of a transformer")?;
    for (item, names) in application.items.iter_mut().zip(names.into_values()) {
        let subject = &mut item.subject;
        subject.name = Vec::from_iter(names).join("+");
        subject.fields.insert("name".into(), subject.name.clone());
    }
    Ok(application)
}

impl Fused<'_> {
    /// As PyTorch calls a linear layer: the weights are A, transposed, and the tokens are B's columns.
    fn problem(&self, plain: &DataType, tokens: u64) -> Problem {
        let mut problem = product(self.linear.outputs, tokens, self.linear.inputs, plain);
        problem.trans_a = Transpose::T;
        match self.linear.copies {
            Copies::Batch(batch) => problem.batch = batch,
            Copies::Experts { experts, chosen } => {
                problem.n *= chosen;
                problem.groups = Some(Groups::Split {
                    along: Dimension::N,
                    count: experts,
                });
                problem.routing = Routing::Skewed;
            }
        }
        if let Some(Scheme {
            weights,
            activations,
        }) = self.scheme.cloned()
        {
            (problem.type_a, problem.scale_a) = (weights.0, Some(weights.1));
            if let Some((kind, scale)) = activations {
                (problem.type_b, problem.scale_b) = (kind, Some(scale));
            }
            problem.type_acc = problem.multiplied().accumulator();
        }
        problem
    }
}
