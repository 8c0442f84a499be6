//! The modules that a checkpoint's quantisation names: literally, by glob or by regular expression.

use crate::yaml::Node;
use model::error::Mistake;
use regex::Regex;
use std::collections::HashSet;

/// What may stand before `layers.0` or `lm_head` in a checkpoint, the longest first.
const ROOTS: [&str; 7] = [
    "language_model.model.",
    "model.language_model.",
    "language_model.",
    "backbone.",
    "transformer.",
    "model.",
    "",
];

#[derive(Default)]
pub(super) struct Names {
    /// Without their roots. Each stands for the modules whose paths hold it, between dots.
    literal: HashSet<String>,
    patterns: Option<Regex>,
}

impl Names {
    /// `place` is what an error points to.
    pub fn new<'a>(
        words: impl IntoIterator<Item = &'a str>,
        place: &Node,
    ) -> Result<Self, Mistake> {
        let (mut names, mut patterns) = (Self::default(), Vec::new());
        for word in words {
            if let Some(pattern) = word.strip_prefix("re:") {
                patterns.push(format!("(?:{pattern})"));
            } else if word.contains('*') {
                patterns.push(regex::escape(word).replace(r"\*", ".*") + r"(?:\.|$)");
            } else {
                let rootless = ROOTS.iter().find_map(|root| word.strip_prefix(root));
                names
                    .literal
                    .insert(rootless.unwrap_or(word).trim_end_matches(".weight").into());
            }
        }
        if !patterns.is_empty() {
            let all = Regex::new(&format!("^(?:{})", patterns.join("|"))).map_err(|_| {
                place.mistake("a pattern among these modules cannot be read; list the modules by name in a copy of the file")
            })?;
            names.patterns = Some(all);
        }
        Ok(names)
    }

    /// Those that any of these keys of `settings` lists.
    pub fn under(settings: &Node, keys: &[&str]) -> Result<Self, Mistake> {
        let lists = keys.iter().filter_map(|key| settings.get(key)?.list());
        Self::new(lists.flatten().filter_map(Node::text), settings)
    }

    /// Whether it holds the module that goes by any of these paths, or one that holds that module.
    pub fn hold(&self, paths: &[String]) -> bool {
        paths
            .iter()
            .any(|path| self.hold_literally(path) || self.hold_by_pattern(path))
    }

    fn hold_literally(&self, path: &str) -> bool {
        let dots: Vec<_> = path.match_indices('.').map(|(at, _)| at).collect();
        let mut starts = dots.iter().map(|dot| dot + 1).chain([0]);
        !self.literal.is_empty()
            && starts.any(|start| {
                let mut ends = dots.iter().copied().chain([path.len()]);
                ends.any(|end| start < end && self.literal.contains(&path[start..end]))
            })
    }

    fn hold_by_pattern(&self, path: &str) -> bool {
        let matches = |all: &Regex| {
            ROOTS
                .iter()
                .any(|root| all.is_match(&format!("{root}{path}")))
        };
        self.patterns.as_ref().is_some_and(matches)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_module_is_named_in_every_way_that_checkpoints_name_it() {
        let holds = |word| {
            let names = Names::new([word], &crate::yaml::parse("{}").unwrap()).unwrap();
            names.hold(&["layers.1.mlp.gate_proj".into()])
        };
        for word in [
            "model.layers.1.mlp.gate_proj",
            "model.language_model.layers.1.mlp",
            "gate_proj",
            "model.layers.*.mlp",
            "language_model.model.layers.1*",
            "*.mlp.*",
            r"re:.*mlp\.(gate|up)_proj$",
        ] {
            assert!(holds(word), "{word}");
        }
        for word in [
            "gate",
            "model.layers.1.mlp.gate",
            "model.layers.11",
            "mtp.layers.1*",
            "*.gate",
            "re:.*gate$",
            "re:mlp",
        ] {
            assert!(!holds(word), "{word}");
        }
    }
}
