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
        .replace(
            " fp8>bf16 TN groups=N/256 routing=skewed scale_A=128x128 scale_B=1x128",
            " experts",
        )
        .replace(" fp8>bf16 TN scale_A=128x128 scale_B=1x128", "");
    let expected = "q_down_1024 1536x1024x7168x1 x61
q_up_1024 24576x1024x1536x1 x61
kv_down_1024 576x1024x7168x1 x61
kv_up_1024 32768x1024x512x1 x61
attention_out_1024 7168x1024x16384x1 x61
gate_up_1024 36864x1024x7168x1 x3
down_1024 7168x1024x18432x1 x3
router_1024 256x1024x7168x1 bf16>bf16 TN x58
experts_gate_up_1024 4096x8192x7168x1 experts x58
experts_down_1024 7168x8192x2048x1 experts x58
shared_gate_up_1024 4096x1024x7168x1 x58
shared_down_1024 7168x1024x2048x1 x58
output_head_1024 129280x1024x7168x1 bf16>bf16 TN x1";
    assert_eq!(found, expected);
    contains(
        &layers(&deepseek, "--tokens 2").join("\n"),
        "experts_down_2 7168x16x2048x1",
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

/// A small model of this type, with these keys besides.
fn small(model_type: &str, more: Value) -> Value {
    let mut config = json!({
        "model_type": model_type, "hidden_size": 512, "intermediate_size": 1280, "num_attention_heads": 8, "head_dim": 64,
        "num_key_value_heads": 2, "num_hidden_layers": 4, "vocab_size": 3200, "torch_dtype": "bfloat16",
    });
    config
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    config
}

/// Each matrix as `name OUTPUTSxINPUTS*CALLS`.
fn matrices(config: &Value) -> String {
    let describe = |line: &String| {
        let words: Vec<_> = line.split(' ').collect();
        let sizes: Vec<_> = words[1].split('x').collect();
        format!(
            "{} {}x{}*{}",
            words[0].replace("_16", ""),
            sizes[0],
            sizes[2],
            &words[words.len() - 1][1..]
        )
    };
    Vec::from_iter(layers(config, "--tokens 16").iter().map(describe)).join(", ")
}

#[test]
fn omitted_keys_take_the_familys_defaults() {
    let mut text = json!({"hidden_size": 640, "intermediate_size": 1536, "num_hidden_layers": 5});
    let expected = "qkv 4096x640*5, attention_out 640x2048*5, gate_up 3072x640*5, down 640x1536*5, output_head 262208x640*1";
    assert_eq!(
        matrices(&json!({"model_type": "gemma3", "text_config": text})),
        expected
    );
    text["model_type"] = json!("gemma3_text");
    text["num_attention_heads"] = json!(8);
    assert_eq!(
        matrices(&json!({"model_type": "other", "text_config": text})),
        expected
    );
}

#[test]
fn hybrid_sparse_and_interleaved_models_have_their_own_layers() {
    let hybrid = json!({
        "linear_key_head_dim": 32, "linear_value_head_dim": 32, "linear_num_key_heads": 4, "linear_num_value_heads": 8,
        "layer_types": ["linear_attention", "linear_attention", "linear_attention", "full_attention"],
    });
    assert_eq!(
        matrices(&small("qwen3_5_text", hybrid)),
        "linear_qkvz 768x512*3, linear_ba 16x512*3, linear_out 512x256*3, gate_up 2560x512*4, down 512x1280*4, \
         qkv 1280x512*1, attention_out 512x512*1, output_head 3200x512*1"
    );
    let interleaved = json!({
        "intermediate_size": 256, "intermediate_size_mlp": 1280, "num_local_experts": 4, "interleave_moe_layer_step": 2,
    });
    assert_eq!(
        matrices(&small("llama4_text", interleaved)),
        "qkv 768x512*4, attention_out+shared_gate_up 512x512*6, gate_up 2560x512*2, down 512x1280*2, router 4x512*2, \
         experts_gate_up 512x512*2, experts_down 512x256*2, shared_down 512x256*2, output_head 3200x512*1"
    );
    let indexed = json!({"q_lora_rank": 192, "index_n_heads": 4, "index_head_dim": 64});
    contains(
        &matrices(&small("deepseek_v32", indexed)),
        "index_k 64x512*4, index_q 256x192*4, index_weights 4x512*4",
    );
}

#[test]
fn the_head_is_the_models_own_and_its_tokens_are_stated() {
    let last = |more: Value, flags: &str| layers(&small("llama", more), flags).pop().unwrap();
    let classifier =
        json!({"architectures": ["LlamaForSequenceClassification"], "id2label": {"0": "score"}});
    contains(&last(classifier, "--tokens 16"), "classifier_16 1x16x512");
    contains(
        &last(json!({"architectures": ["LlamaModel"]}), "--tokens 16"),
        "down_16",
    );
    contains(
        &last(json!({}), "--tokens 2048 --head_tokens 1"),
        "output_head_2048 3200x1x512",
    );
    let sandbox = Sandbox::new();
    sandbox.write("model/config.json", small("llama", json!({})).to_string());
    contains(
        &notes(&listing(&sandbox, "model --tokens 2048")),
        "its head is given every token",
    );
    sandbox.write("model/1_Pooling/config.json", "{}");
    contains(
        &notes(&listing(&sandbox, "model --tokens 2048")),
        "has no head",
    );
}

/// The types and scales of `qkv`, which `down` must share; the head must be plain.
fn form_of(listed: &Value) -> String {
    let forms = Vec::from_iter(
        brief(listed)
            .iter()
            .map(|line| line.split_once(' ').unwrap().1.to_owned()),
    );
    assert_eq!((&forms[0], &*forms[4]), (&forms[3], "bf16>bf16 TN x1"));
    let activations = listed["items"][0]["problem"]["type_B"].as_str().unwrap();
    forms[0]
        .replace(">bf16 TN", &format!(" {activations}"))
        .replace("scale_", "")
        .replace(" x4", "")
}

#[test]
fn each_tools_quantization_gives_its_form() {
    let groups = |weights: Value, activations: Value| {
        let group =
            json!({"targets": ["Linear"], "weights": weights, "input_activations": activations});
        json!({"quant_method": "compressed-tensors", "config_groups": {"group_0": group}, "ignore": ["lm_head"]})
    };
    let fp8 = |strategy| json!({"num_bits": 8, "type": "float", "strategy": strategy});
    let nvfp4 =
        json!({"num_bits": 4, "type": "float", "strategy": "tensor_group", "group_size": 16});
    let mxfp4 = json!({"dtype": "fp4", "qscheme": "per_group", "group_size": 32});
    let cases = [
        (
            json!({"quant_method": "fp8", "weight_block_size": [128.0, 128.0]}),
            "fp8 fp8 A=128x128 B=1x128",
        ),
        (json!({"quant_method": "fp8"}), "fp8 fp8 A=tensor B=tensor"),
        (json!({"quant_method": "fbgemm_fp8"}), "fp8 fp8 A=row B=row"),
        (
            groups(fp8("tensor"), fp8("tensor")),
            "fp8 fp8 A=tensor B=tensor",
        ),
        (groups(fp8("channel"), fp8("token")), "fp8 fp8 A=row B=row"),
        (groups(nvfp4.clone(), nvfp4), "fp4 fp4 A=1x16 B=1x16"),
        (
            groups(
                json!({"num_bits": 4, "type": "int", "strategy": "group", "group_size": 32}),
                Value::Null,
            ),
            "int4 bf16 A=1x32_float",
        ),
        (
            json!({"quant_method": "modelopt", "quant_algo": "NVFP4"}),
            "fp4 fp4 A=1x16 B=1x16",
        ),
        (
            json!({"quant_method": "gptq", "bits": 4, "group_size": 128, "sym": true}),
            "int4 bf16 A=1x128",
        ),
        (
            json!({"quant_method": "gptq", "bits": 8, "group_size": -1}),
            "int8 bf16 A=row",
        ),
        (
            json!({"quant_method": "awq", "bits": 4, "group_size": 64, "zero_point": true}),
            "uint4 bf16 A=1x64",
        ),
        (
            json!({"quant_method": "quark", "global_quant_config": {"weight": mxfp4, "input_tensors": mxfp4}}),
            "fp4 fp4 A=1x32 B=1x32",
        ),
    ];
    let sandbox = Sandbox::new();
    for (position, (settings, form)) in cases.into_iter().enumerate() {
        let key = ["quantization_config", "compression_config"][position % 2];
        sandbox.write(
            "config.json",
            small("llama", json!({key: settings})).to_string(),
        );
        assert_eq!(
            form_of(&listing(&sandbox, "config.json --tokens 16")),
            form,
            "{settings}"
        );
    }
    sandbox.write("config.json", small("llama", json!({})).to_string());
    sandbox.write(
        "hf_quant_config.json",
        r#"{"quantization": {"quant_algo": "FP8", "exclude_modules": ["lm_head"]}}"#,
    );
    assert_eq!(
        form_of(&listing(&sandbox, "config.json --tokens 16")),
        "fp8 fp8 A=tensor B=tensor"
    );
}

#[test]
fn the_layers_that_a_quantization_leaves_out_stay_plain() {
    let with = |model_type, settings| {
        layers(
            &small(model_type, json!({"quantization_config": settings})),
            "--tokens 16",
        )
        .join("\n")
    };
    let kept = [
        "model.layers.0.self_attn.o_proj",
        "model.layers.1.self_attn.o_proj",
        "model.layers.2.self_attn.v_proj",
    ];
    let found = with(
        "llama",
        json!({"quant_method": "fp8", "modules_to_not_convert": kept}),
    );
    for line in [
        "attention_out_16 512x16x512x1 bf16>bf16 TN x2",
        "attention_out_16 512x16x512x1 fp8>bf16 TN scale_A=tensor scale_B=tensor x2",
        "640x16x512x1 fp8>bf16",
        "128x16x512x1 bf16>bf16 TN x1",
    ] {
        contains(
            &found.replace("_type_A=bf16", "").replace("_type_A=fp8", ""),
            line,
        );
    }
    let found = with(
        "gpt_oss",
        json!({"quant_method": "mxfp4", "modules_to_not_convert": ["model.layers.*.self_attn"]}),
    );
    let quantized = found
        .lines()
        .filter(|line| line.contains("fp4>"))
        .map(|line| line.split('_').next().unwrap());
    assert_eq!(Vec::from_iter(quantized), ["experts", "experts"]);
}

#[test]
fn an_unknown_quantization_is_refused() {
    for (settings, words) in [
        (
            json!({"quant_method": "bitsandbytes", "load_in_4bit": true}),
            "`bitsandbytes` is not among",
        ),
        (
            json!({"quant_method": "gptq", "bits": 3}),
            "`3` is not among",
        ),
        (
            json!({"quant_method": "modelopt", "quant_algo": "W2A2"}),
            "`W2A2` is not among",
        ),
        (json!({"group_size": 64, "bits": 4}), "is not among"),
        (
            json!({"quant_method": "fp8", "weight_block_size": [128]}),
            "two sizes",
        ),
    ] {
        refused(
            "config.json",
            small("llama", json!({"quantization_config": settings})).to_string(),
            words,
        );
    }
}
