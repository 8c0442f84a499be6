//! A model's `config.json`.

use super::*;
use serde_json::json;

/// Each item as `name brief`.
fn layers(config: &Value, flags: &str) -> Vec<String> {
    let sandbox = Sandbox::new();
    sandbox.write("config.json", config.to_string());
    let listed = listing(&sandbox, &format!("config.json {flags}"));
    let names = column(&listed["items"], "name");
    let lines = names.split(' ').zip(brief(&listed));
    lines
        .map(|(name, problem)| format!("{name} {problem}"))
        .collect()
}

fn llama() -> Value {
    json!({
        "model_type": "llama", "hidden_size": 4096, "intermediate_size": 14336, "num_attention_heads": 32,
        "num_key_value_heads": 8, "head_dim": null, "num_hidden_layers": 32, "vocab_size": 128256, "torch_dtype": "float16",
    })
}

#[test]
fn a_dense_model_is_the_shipped_suite_of_its_size() {
    let sandbox = Sandbox::new();
    sandbox.write("config.json", llama().to_string());
    let sorted = |suite: &str| {
        let mut problems: Vec<_> = problems(&sandbox, suite)
            .iter()
            .map(Value::to_string)
            .collect();
        problems.sort();
        problems
    };
    assert_eq!(
        sorted("config.json --tokens 1 --tokens 16 --tokens 128"),
        sorted("transformer_decode")
    );
    assert_eq!(
        layers(
            &json!({"model_type": "llava", "text_config": llama()}),
            "--tokens 7 --tensor_parallel 16"
        ),
        [
            "qkv_7 512x7x4096x1 half>half TN x32",
            "attention_out_7 4096x7x256x1 half>half TN x32",
            "gate_up_7 1792x7x4096x1 half>half TN x32",
            "down_7 4096x7x896x1 half>half TN x32",
            "output_head_7 8016x7x4096x1 half>half TN x1",
        ]
    );
}

#[test]
fn experts_share_the_tokens() {
    let deepseek = json!({
        "model_type": "deepseek_v3", "hidden_size": 7168, "intermediate_size": 18432, "moe_intermediate_size": 2048,
        "num_attention_heads": 128, "num_hidden_layers": 61, "first_k_dense_replace": 3, "n_routed_experts": 256,
        "n_shared_experts": 1, "num_experts_per_tok": 8, "q_lora_rank": 1536, "kv_lora_rank": 512, "qk_rope_head_dim": 64,
        "qk_nope_head_dim": 128, "v_head_dim": 128, "vocab_size": 129280, "dtype": "bfloat16",
        "quantization_config": {"quant_method": "fp8", "weight_block_size": [128, 128]},
    });
    let found = layers(&deepseek, "--tokens 1024")
        .join("\n")
        .replace(" fp8>bf16 TN scale_A=128x128 scale_B=1x128", "");
    let expected = "q_down_1024 1536x1024x7168x1 x61
q_up_1024 24576x1024x1536x1 x61
kv_down_1024 576x1024x7168x1 x61
kv_up_1024 32768x1024x512x1 x61
attention_out_1024 7168x1024x16384x1 x61
gate_up_1024 36864x1024x7168x1 x3
down_1024 7168x1024x18432x1 x3
router_1024 256x1024x7168x1 bf16>bf16 TN x58
experts_gate_up_1024 4096x32x7168x256 x58
experts_down_1024 7168x32x2048x256 x58
shared_gate_up_1024 4096x1024x7168x1 x58
shared_down_1024 7168x1024x2048x1 x58
output_head_1024 129280x1024x7168x1 bf16>bf16 TN x1";
    assert_eq!(found, expected);
    contains(
        &layers(&deepseek, "--tokens 2").join("\n"),
        "experts_down_2 7168x1x2048x16",
    );
}

#[test]
fn gpt2_has_no_gate() {
    let gpt2 = json!({"model_type": "gpt2", "n_embd": 768, "n_head": 12, "n_layer": 12, "n_inner": null, "vocab_size": 50257});
    assert_eq!(
        layers(&gpt2, "--tokens 5")[2],
        "up_5 3072x5x768x1 bf16>bf16 TN x12"
    );
}

#[test]
fn what_is_not_known_is_refused() {
    let sandbox = Sandbox::new();
    let changed = |key: &str, value: Value| {
        let mut config = llama();
        config[key] = value;
        config
    };
    let cases = [
        (llama(), "", "--tokens"),
        (
            llama(),
            "--tokens 1 --tensor_parallel 3",
            "does not divide its 32 attention heads",
        ),
        (
            changed("model_type", json!("mamba")),
            "--tokens 1",
            "`mamba` model are not known",
        ),
        (
            changed("intermediate_size", Value::Null),
            "--tokens 1",
            "no `intermediate_size`",
        ),
        (
            json!({"problems": [{"M": 1, "N": 1, "K": 1}]}),
            "--tokens 1",
            "config.json",
        ),
    ];
    for (config, flags, words) in cases {
        sandbox.write("config.json", config.to_string());
        sandbox
            .run(&format!("ls --suite config.json {flags}"))
            .exits(2)
            .says(words);
    }
}
