//! The suites that come with gemmprof.

use formats::yaml;

macro_rules! suites {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../suites/", $name, ".yaml")))),*]
    };
}

/// Each one's name and text.
pub const SHIPPED: [(&str, &str); 17] = suites![
    "smoke",
    "squares",
    "transformer_prefill",
    "transformer_decode",
    "skinny",
    "split_k",
    "odd_sizes",
    "twenty",
    "fp8",
    "fp8_fnuz",
    "transposes",
    "deepseek_v3_decode",
    "deepseek_v3_prefill",
    "qwen3_moe_decode",
    "qwen3_moe_prefill",
    "llama_int4_decode",
    "llama_int4_prefill"
];

/// What a shipped suite says of itself.
pub fn description(name: &str) -> Option<String> {
    let (_, text) = SHIPPED.iter().find(|(known, _)| *known == name)?;
    let root = yaml::parse(text).ok()?;
    Some(root.get("description")?.text()?.to_owned())
}
