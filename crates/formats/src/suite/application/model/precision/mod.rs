//! Which layers of a checkpoint are quantised, and how.

mod names;
mod scheme;

pub(super) use scheme::Scheme;

use super::config::{Result, given};
use super::linear::Linear;
use crate::yaml::Node;
use indexmap::IndexMap;
use model::problem::{DataType, Scale};
use names::Names;
use scheme::unknown;

/// The default quantises nothing.
#[derive(Default)]
pub(super) struct Quantization {
    /// The first that names a module decides. `None` leaves the module plain.
    rules: Vec<(Names, Option<Scheme>)>,
    /// For the modules that no rule names.
    rest: Option<Scheme>,
}

impl Quantization {
    /// `method` is the one that the place of these settings implies, should they name none.
    pub fn read(settings: &Node, method: Option<&str>) -> Result<Self> {
        let inner = ["quantization", "quantization_config"]
            .iter()
            .find_map(|key| given(settings, key));
        let named = given(settings, "quant_method");
        let method = named.and_then(Node::text).or(method).map(str::to_lowercase);
        let sparsity = given(settings, "sparsity_config.sparsity_structure");
        if let Some(structure) = sparsity.filter(|structure| structure.text() == Some("2:4")) {
            return Err(unknown(structure, "structures of weights"));
        }
        let (mut all, settings) = (Self::default(), inner.unwrap_or(settings));
        match method.as_deref().unwrap_or_default() {
            "fp8" => {
                all.add_listed_layers(settings)?;
                all.keep_plain(settings, &["modules_to_not_convert", "ignored_layers"])?;
                all.rest = Some(Scheme::of_fp8(settings)?);
            }
            method @ ("fbgemm_fp8" | "mxfp8") => {
                all.keep_plain(settings, &["modules_to_not_convert", "ignored_layers"])?;
                let scale = if method == "mxfp8" {
                    Scale::MX
                } else {
                    Scale::Row
                };
                all.rest = Some(Scheme::alike((DataType::Fp8, scale)));
            }
            "mxfp4" => {
                all.keep_plain(settings, &["modules_to_not_convert"])?;
                let scheme = Scheme::of_weights((DataType::Fp4, Scale::MX));
                all.rules
                    .push((Names::new(["experts"], settings)?, Some(scheme)));
            }
            "gptq" | "gptq_marlin" => all.read_gptq(settings)?,
            "awq" | "awq_marlin" => {
                all.keep_plain(settings, &["modules_to_not_convert"])?;
                all.rest = Some(Scheme::of_integers(&[settings], true)?);
            }
            "quark" => all.read_quark(settings)?,
            "" | "modelopt" | "modelopt_fp4" if settings.get("quant_algo").is_some() => {
                all.read_modelopt(settings)?
            }
            "" | "compressed-tensors" | "compressed_tensors" | "sparseml"
                if settings.get("config_groups").is_some() =>
            {
                all.read_groups(settings)?
            }
            _ => return Err(unknown(named.unwrap_or(settings), "quantizations")),
        }
        Ok(all)
    }

    /// DeepSeek-V4's experts are MXFP4 by a key of their own, unless a rule says otherwise.
    pub fn with_experts_in(mut self, kind: &Node) -> Result<Self> {
        match kind.text().and_then(DataType::known) {
            Some(DataType::Fp4) => {
                let scheme = Scheme {
                    weights: (DataType::Fp4, Scale::MX),
                    activations: self.rest.clone().and_then(|rest| rest.activations),
                };
                self.rules
                    .push((Names::new(["experts"], kind)?, Some(scheme)));
            }
            Some(DataType::Fp8) if self.rest.is_some() => {}
            _ => return Err(unknown(kind, "types of experts")),
        }
        Ok(self)
    }

    pub fn of(&self, linear: &Linear, layer: Option<u64>) -> Option<&Scheme> {
        let paths = match self.rules[..] {
            [] => Vec::new(),
            _ => linear.paths(layer),
        };
        match self.rules.iter().find(|(names, _)| names.hold(&paths)) {
            // A rule for a whole block does not mean its router.
            Some(_) if linear.is_kept_plain && layer.is_some() => None,
            Some((_, scheme)) => scheme.as_ref(),
            None => self.rest.as_ref().filter(|_| !linear.is_kept_plain),
        }
    }

    fn keep_plain(&mut self, settings: &Node, keys: &[&str]) -> Result<()> {
        self.rules.push((Names::under(settings, keys)?, None));
        Ok(())
    }

    /// ModelOpt's table of mixed precision.
    fn add_listed_layers(&mut self, settings: &Node) -> Result<()> {
        let mut by_algorithm: IndexMap<_, (&Node, Vec<&str>)> = IndexMap::new();
        for layer in entries(settings, "quantized_layers") {
            let words = ["quant_algo", "group_size"].map(|key| layer.value.get(key)?.text());
            let (_, names) = by_algorithm
                .entry(words)
                .or_insert((&layer.value, Vec::new()));
            names.push(&layer.key);
        }
        for (own, names) in by_algorithm.into_values() {
            let scheme = Scheme::of_algorithm(own.get("quant_algo").unwrap_or(own), own)?;
            self.rules.push((Names::new(names, own)?, Some(scheme)));
        }
        Ok(())
    }

    fn read_modelopt(&mut self, settings: &Node) -> Result<()> {
        self.add_listed_layers(settings)?;
        self.keep_plain(settings, &["exclude_modules", "ignore"])?;
        match given(settings, "quant_algo") {
            Some(name) if name.text() != Some("MIXED_PRECISION") => {
                self.rest = Some(Scheme::of_algorithm(name, settings)?)
            }
            Some(_) if settings.get("quantized_layers").is_none() => self.read_groups(settings)?,
            _ => {}
        }
        Ok(())
    }

    /// compressed-tensors. The target `Linear` is every layer that no other group names.
    fn read_groups(&mut self, settings: &Node) -> Result<()> {
        self.keep_plain(settings, &["ignore"])?;
        let groups = entries(settings, "config_groups");
        if groups.is_empty() {
            return Err(unknown(settings, "quantizations"));
        }
        for group in groups.iter().map(|group| &group.value) {
            if group.entries().is_none() {
                return Err(unknown(group, "groups of layers"));
            }
            let scheme = Scheme::of_group(group)?;
            let targets = group.get("targets").and_then(Node::list);
            if targets.is_none_or(|all| all.iter().any(|target| target.text() == Some("Linear"))) {
                self.rest = scheme.clone();
            }
            self.rules
                .push((Names::under(group, &["targets"])?, scheme));
        }
        Ok(())
    }

    fn read_quark(&mut self, settings: &Node) -> Result<()> {
        self.keep_plain(settings, &["exclude"])?;
        for layer in entries(settings, "layer_quant_config") {
            let names = Names::new([&*layer.key], &layer.value)?;
            self.rules.push((names, Scheme::of_quark(&layer.value)?));
        }
        let global = given(settings, "layer_type_quant_config.Linear")
            .or(given(settings, "global_quant_config"));
        self.rest = Scheme::of_quark(global.ok_or_else(|| unknown(settings, "quantizations"))?)?;
        Ok(())
    }

    /// `dynamic` has patterns: those after `-:` stay plain, and the others have settings of their own.
    fn read_gptq(&mut self, settings: &Node) -> Result<()> {
        self.keep_plain(settings, &["modules_to_not_convert"])?;
        let usual = Scheme::of_integers(&[settings], false)?;
        for exception in entries(settings, "dynamic") {
            let (pattern, scheme) = match exception.key.strip_prefix("-:") {
                Some(pattern) => (pattern, None),
                None => {
                    let own = Scheme::of_integers(&[&exception.value, settings], false)?;
                    (exception.key.trim_start_matches("+:"), Some(own))
                }
            };
            let names = Names::new([&*format!("re:{pattern}")], &exception.value)?;
            self.rules.push((names, scheme));
        }
        if given(settings, "lm_head").is_some_and(Node::is_true) {
            self.rules
                .push((Names::new(["lm_head"], settings)?, Some(usual.clone())));
        }
        match given(settings, "modules_in_block_to_quantize").and_then(Node::list) {
            Some(steps) => {
                let modules = steps
                    .iter()
                    .filter_map(Node::list)
                    .flatten()
                    .filter_map(Node::text);
                self.rules
                    .push((Names::new(modules, settings)?, Some(usual)));
            }
            None => self.rest = Some(usual),
        }
        Ok(())
    }
}

fn entries<'a>(settings: &'a Node, key: &str) -> &'a [crate::yaml::Pair] {
    settings
        .get(key)
        .and_then(Node::entries)
        .unwrap_or_default()
}
