//! What follows a model's last layer: a vocabulary head, a classifier, or nothing.

use super::config::{Config, Result, whole};
use super::family::Part;
use super::linear::Linear;
use crate::yaml::Node;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Head {
    Vocabulary,
    Classifier,
    /// An embedding model gives its hidden states.
    None,
}

impl Head {
    /// `is_pooled` says that the checkpoint is one of sentence-transformers', which keep a language model's class.
    pub fn of(config: &Config, is_pooled: bool) -> Self {
        let classes = config.setting("architectures").and_then(Node::list);
        let class = classes
            .and_then(|classes| classes.first()?.text())
            .unwrap_or_default();
        let says = |words: &[&str]| words.iter().any(|word| class.contains(word));
        let is_bare = class.ends_with("Model") && !says(&["LMHead", "Chat"]);
        if says(&["Classification", "Reward", "QuestionAnswering"]) {
            Self::Classifier
        } else if is_pooled || is_bare || (config.has(Part::Encoder) && !says(&["MaskedLM"])) {
            Self::None
        } else {
            Self::Vocabulary
        }
    }

    pub fn linears(self, config: &Config) -> Result<Vec<Linear>> {
        let hidden = config.size("hidden")?;
        let linears = match self {
            Self::None => Vec::new(),
            Self::Classifier => vec![Linear::new(
                "classifier",
                "score classifier",
                labels(config)?,
                hidden,
            )],
            Self::Vocabulary => {
                // The vocabulary is padded until it can be shared.
                let words = config.size("vocab")?.div_ceil(config.gpus);
                let width = config.optional("word_embed_proj_dim")?.unwrap_or(hidden);
                let mut linears = Vec::new();
                if width != hidden {
                    linears.push(Linear::new("embedding_in", "project_in", hidden, width));
                }
                if width != hidden || config.has(Part::Encoder) {
                    linears.push(Linear::new(
                        "head_transform",
                        "project_out transform",
                        width,
                        hidden,
                    ));
                }
                linears.push(Linear::new("output_head", "lm_head head", words, width));
                linears
            }
        };
        Ok(linears.into_iter().map(Linear::kept_plain).collect())
    }
}

fn labels(config: &Config) -> Result<u64> {
    const USUAL: u64 = 2;
    if let Some(labels) = config.setting("id2label").and_then(Node::entries) {
        return Ok(labels.len() as u64);
    }
    let given = config
        .setting("num_labels")
        .map(|count| whole(count, "num_labels"));
    Ok(given.transpose()?.flatten().unwrap_or(USUAL))
}
