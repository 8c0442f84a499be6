//! The files that stand beside a model's config.

use super::config::Config;
use super::precision::Quantization;
use crate::suite::application::tally::Tally;
use crate::yaml::{self, Node};
use model::error::{Mistake, Result};
use std::path::Path;
use system::files;

pub(in crate::suite) const CONFIG_FILE: &str = "config.json";
/// Where a config may keep its quantisation. The last is MLX's.
const KEYS: [&str; 3] = ["quantization_config", "compression_config", "quantization"];
/// The files in which other tools keep it, and each one's method.
const FILES: [(&str, &str); 3] = [
    ("hf_quant_config.json", "modelopt"),
    ("quantize_config.json", "gptq"),
    ("quant_config.json", "awq"),
];

pub(super) struct Checkpoint<'a> {
    /// As it was given: in Hugging Face's cache it is a link, and what it leads to has no neighbours.
    config_path: &'a Path,
}

/// Python writes `Infinity` and `NaN` into these files, which YAML reads and JSON does not.
pub(super) fn parse(text: &str) -> std::result::Result<Node, Mistake> {
    let invalid = "this model's config is not valid JSON here; download it again";
    yaml::parse(text).map_err(|mistake| Mistake::new(mistake.line, invalid))
}

impl<'a> Checkpoint<'a> {
    pub fn at(config_path: &'a Path) -> Self {
        Self { config_path }
    }

    /// Whether sentence-transformers pools its hidden states.
    pub fn is_pooled(&self) -> bool {
        self.config_path.with_file_name("1_Pooling").is_dir()
    }

    pub fn quantization(&self, config: &Config, tally: &mut Tally) -> Result<Quantization> {
        let in_config = |mistake: Mistake| mistake.in_file(self.config_path);
        let mut own = KEYS.iter().filter_map(|key| config.setting(key));
        let quantization = match own.find(|settings| settings.is_true()) {
            Some(settings) => Quantization::read(settings, None).map_err(in_config)?,
            None => self.quantization_beside(tally)?,
        };
        match config.setting("expert_dtype") {
            Some(kind) => quantization.with_experts_in(kind).map_err(in_config),
            None => Ok(quantization),
        }
    }

    fn quantization_beside(&self, tally: &mut Tally) -> Result<Quantization> {
        for (name, method) in FILES {
            let path = self.config_path.with_file_name(name);
            if path.symlink_metadata().is_ok() {
                tally.note(format!("its quantization is that of {name}"));
                let settings = parse(&files::read_text(&path)?);
                let read =
                    settings.and_then(|settings| Quantization::read(&settings, Some(method)));
                return read.map_err(|mistake| mistake.in_file(&path));
            }
        }
        Ok(Quantization::default())
    }
}
