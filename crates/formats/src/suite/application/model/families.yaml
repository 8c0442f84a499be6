# The models whose config.json can be read. To add one, add its row, and check it with tests/real_transformers.py.

# Sizes that configs spell in several ways: our name, and their keys. Any other size goes by its key.
keys:
  layers: [num_hidden_layers, n_layer, n_layers]
  hidden: [hidden_size, n_embd, n_embed, dim]
  mlp_width: [intermediate_size, n_inner, ffn_dim, ffn_hidden_size, hidden_dim]
  heads: [num_attention_heads, n_head, n_heads]
  kv_heads: [num_key_value_heads, num_kv_heads]
  vocab: [vocab_size]
  experts: [num_local_experts, num_experts, n_routed_experts, moe_num_experts]
  chosen: [num_experts_per_tok, experts_per_token, top_k_experts, moe_k]
  expert_width: [moe_intermediate_size]
  shared_experts: [n_shared_experts, num_shared_experts, moe_num_shared_experts]
  shared_width: [shared_expert_intermediate_size, moe_shared_expert_intermediate_size, shared_intermediate_size]
  dense_layers: [first_k_dense_replace, moe_layer_start_index]
  dense_width: [dense_intermediate_size, intermediate_size_mlp]
  sparse_step: [decoder_sparse_step, interleave_moe_layer_step, moe_layer_interval]
  index_heads: [index_n_heads, sparse_attention_config.sparse_num_index_heads]
  index_width: [index_head_dim, sparse_attention_config.sparse_index_dim]

# A row has the values of `model_type`, the parts of a layer (`Part` in family.rs), and the sizes that transformers takes where the
# file has no such key.
families:
  # Dense
  llama llava:
    parts: [attention, mlp]
    defaults: {layers: 32, hidden: 4096, mlp_width: 11008, heads: 32, vocab: 32000}
  mistral mistral3:
    parts: [attention, mlp]
    defaults: {layers: 32, hidden: 4096, mlp_width: 14336, heads: 32, kv_heads: 8, vocab: 32000}
  ministral:
    parts: [attention, mlp]
    defaults: {layers: 32, hidden: 4096, mlp_width: 14336, heads: 32, kv_heads: 8, vocab: 32000}
  ministral3:
    parts: [attention, mlp]
    defaults: {layers: 34, hidden: 4096, mlp_width: 14336, heads: 32, kv_heads: 8, head_dim: 128, vocab: 131072}
  qwen2 mimo:
    parts: [attention, mlp]
    defaults: {layers: 32, hidden: 4096, mlp_width: 22016, heads: 32, kv_heads: 32, vocab: 151936}
  qwen2_vl_text qwen2_vl:
    parts: [attention, mlp]
    defaults: {layers: 80, hidden: 8192, mlp_width: 29568, heads: 64, kv_heads: 8, vocab: 152064}
  qwen2_5_vl_text qwen2_5_vl:
    parts: [attention, mlp]
    defaults: {layers: 80, hidden: 8192, mlp_width: 29568, heads: 64, kv_heads: 8, vocab: 152064}
  qwen3:
    parts: [attention, mlp]
    defaults: {layers: 32, hidden: 4096, mlp_width: 22016, heads: 32, kv_heads: 32, head_dim: 128, vocab: 151936}
  qwen3_vl_text qwen3_vl:
    parts: [attention, mlp]
    defaults: {layers: 32, hidden: 4096, mlp_width: 22016, heads: 32, kv_heads: 32, head_dim: 128, vocab: 151936}
  gemma:
    parts: [attention, mlp]
    defaults: {layers: 28, hidden: 3072, mlp_width: 24576, heads: 16, kv_heads: 16, head_dim: 256, vocab: 256000}
  gemma2:
    parts: [attention, mlp]
    defaults: {layers: 26, hidden: 2304, mlp_width: 9216, heads: 8, kv_heads: 4, head_dim: 256, vocab: 256000}
  gemma3_text gemma3:
    parts: [attention, mlp]
    defaults: {layers: 26, hidden: 2304, mlp_width: 9216, heads: 8, kv_heads: 4, head_dim: 256, vocab: 262208}
  phi3:
    parts: [attention, mlp]
    defaults: {layers: 32, hidden: 3072, mlp_width: 8192, heads: 32, vocab: 32064}
  olmo:
    parts: [attention, mlp]
    defaults: {layers: 32, hidden: 4096, mlp_width: 11008, heads: 32, vocab: 50304}
  olmo2:
    parts: [attention, mlp]
    defaults: {layers: 32, hidden: 4096, mlp_width: 11008, heads: 32, vocab: 50304}
  olmo3:
    parts: [attention, mlp]
    defaults: {layers: 32, hidden: 4096, mlp_width: 11008, heads: 32, vocab: 50304}
  granite:
    parts: [attention, mlp]
    defaults: {layers: 32, hidden: 4096, mlp_width: 11008, heads: 32, vocab: 32000}
  cohere:
    parts: [attention, mlp]
    defaults: {layers: 40, hidden: 8192, mlp_width: 22528, heads: 64, vocab: 256000}
  cohere2:
    parts: [attention, mlp]
    defaults: {layers: 40, hidden: 8192, mlp_width: 22528, heads: 64, vocab: 256000}
  smollm3:
    parts: [attention, mlp]
    defaults: {layers: 36, hidden: 2048, mlp_width: 11008, heads: 16, kv_heads: 4, vocab: 128256}
  glm:
    parts: [attention, mlp]
    defaults: {layers: 40, hidden: 4096, mlp_width: 13696, heads: 32, kv_heads: 2, head_dim: 128, vocab: 151552}
  glm4:
    parts: [attention, mlp]
    defaults: {layers: 40, hidden: 4096, mlp_width: 13696, heads: 32, kv_heads: 2, head_dim: 128, vocab: 151552}
  glm4v_text glm4v:
    parts: [attention, mlp]
    defaults: {layers: 40, hidden: 4096, mlp_width: 13696, heads: 32, kv_heads: 2, vocab: 151552}
  internlm3 internlm2:
    parts: [attention, mlp]
    defaults: {layers: 48, hidden: 4096, mlp_width: 10240, heads: 32, kv_heads: 2, head_dim: 128, vocab: 128512}
  stablelm:
    parts: [attention, mlp]
    defaults: {layers: 32, hidden: 2560, mlp_width: 6912, heads: 32, kv_heads: 32, vocab: 50304}
  seed_oss:
    parts: [attention, mlp]
    defaults: {layers: 64, hidden: 4096, mlp_width: 27648, heads: 80, kv_heads: 8, head_dim: 128, vocab: 155136}
  exaone4:
    parts: [attention, mlp]
    defaults: {layers: 32, hidden: 4096, mlp_width: 16384, heads: 32, kv_heads: 32, vocab: 102400}
  ernie4_5:
    parts: [attention, mlp]
    defaults: {layers: 18, hidden: 1024, mlp_width: 3072, heads: 16, kv_heads: 2, head_dim: 128, vocab: 103424}
  hunyuan_v1_dense:
    parts: [attention, mlp]
    defaults: {layers: 32, hidden: 4096, mlp_width: 11008, heads: 32, vocab: 290943}
  minicpm3:
    parts: [latent_attention, mlp]
    defaults: {layers: 62, hidden: 2560, mlp_width: 6400, heads: 40, vocab: 73448, q_lora_rank: 768, kv_lora_rank: 256,
      qk_nope_head_dim: 64, qk_rope_head_dim: 32}

  # Dense, with no gate
  gpt2:
    parts: [attention, mlp, ungated]
    defaults: {layers: 12, hidden: 768, heads: 12, vocab: 50257}
  gpt_bigcode:
    parts: [attention, mlp, ungated]
    defaults: {layers: 12, hidden: 768, heads: 12, vocab: 50257, multi_query: 1}
  gptj:
    parts: [attention, mlp, ungated]
    defaults: {layers: 28, hidden: 4096, heads: 16, vocab: 50400}
  gpt_neox:
    parts: [attention, mlp, ungated]
    defaults: {layers: 44, hidden: 6144, mlp_width: 24576, heads: 64, vocab: 50432}
  phi:
    parts: [attention, mlp, ungated]
    defaults: {layers: 24, hidden: 2048, mlp_width: 8192, heads: 32, vocab: 51200}
  starcoder2:
    parts: [attention, mlp, ungated]
    defaults: {layers: 30, hidden: 3072, mlp_width: 12288, heads: 24, kv_heads: 2, vocab: 49152}
  bloom:
    parts: [attention, mlp, ungated]
    defaults: {layers: 2, hidden: 64, heads: 8, vocab: 250880}
  opt:
    parts: [attention, mlp, ungated]
    defaults: {layers: 12, hidden: 768, mlp_width: 3072, heads: 12, vocab: 50272}
  falcon:
    parts: [attention, mlp, ungated]
    defaults: {layers: 32, hidden: 4544, heads: 71, vocab: 65024, multi_query: 1}
  nemotron:
    parts: [attention, mlp, ungated]
    defaults: {layers: 32, hidden: 6144, mlp_width: 24576, heads: 48, vocab: 256000}
  arcee:
    parts: [attention, mlp, ungated]
    defaults: {layers: 32, hidden: 2560, mlp_width: 18432, heads: 32, vocab: 32000}
  apertus:
    parts: [attention, mlp, ungated]
    defaults: {layers: 32, hidden: 4096, mlp_width: 14336, heads: 32, vocab: 131072}

  # Encoders
  bert:
    parts: [attention, mlp, ungated, encoder]
    defaults: {layers: 12, hidden: 768, mlp_width: 3072, heads: 12, vocab: 30522}
  roberta:
    parts: [attention, mlp, ungated, encoder]
    defaults: {layers: 12, hidden: 768, mlp_width: 3072, heads: 12, vocab: 50265}
  xlm-roberta:
    parts: [attention, mlp, ungated, encoder]
    defaults: {layers: 12, hidden: 768, mlp_width: 3072, heads: 12, vocab: 30522}
  mpnet:
    parts: [attention, mlp, ungated, encoder]
    defaults: {layers: 12, hidden: 768, mlp_width: 3072, heads: 12, vocab: 30527}
  distilbert:
    parts: [attention, mlp, ungated, encoder]
    defaults: {layers: 6, hidden: 768, mlp_width: 3072, heads: 12, vocab: 30522}
  modernbert:
    parts: [attention, mlp, encoder]
    defaults: {layers: 22, hidden: 768, mlp_width: 1152, heads: 12, vocab: 50368}

  # Experts
  mixtral:
    parts: [attention, mlp, experts]
    defaults: {layers: 32, hidden: 4096, mlp_width: 14336, heads: 32, kv_heads: 8, vocab: 32000, experts: 8, chosen: 2}
  deepseek:
    parts: [attention, mlp, experts]
    defaults: {}
  qwen2_moe:
    parts: [attention, mlp, experts, shared_gate]
    defaults: {layers: 24, hidden: 2048, mlp_width: 5632, heads: 16, kv_heads: 16, vocab: 151936, experts: 60, chosen: 4,
      expert_width: 1408, shared_width: 5632}
  qwen3_moe:
    parts: [attention, mlp, experts]
    defaults: {layers: 24, hidden: 2048, mlp_width: 6144, heads: 32, kv_heads: 4, vocab: 151936, experts: 128, chosen: 8,
      expert_width: 768}
  qwen3_vl_moe_text qwen3_vl_moe:
    parts: [attention, mlp, experts]
    defaults: {layers: 24, hidden: 2048, mlp_width: 5632, heads: 16, kv_heads: 16, vocab: 151936, experts: 60, chosen: 4,
      expert_width: 1408}
  olmoe:
    parts: [attention, mlp, experts]
    defaults: {layers: 16, hidden: 2048, mlp_width: 2048, heads: 16, vocab: 50304, experts: 64, chosen: 8}
  phimoe:
    parts: [attention, mlp, experts]
    defaults: {layers: 32, hidden: 4096, mlp_width: 6400, heads: 32, kv_heads: 8, vocab: 32064, experts: 16, chosen: 2}
  granitemoe:
    parts: [attention, mlp, experts]
    defaults: {layers: 32, hidden: 4096, mlp_width: 11008, heads: 32, vocab: 32000, experts: 8, chosen: 2}
  gpt_oss:
    parts: [attention, mlp, experts]
    defaults: {layers: 36, hidden: 2880, mlp_width: 2880, heads: 64, kv_heads: 8, head_dim: 64, vocab: 201088, experts: 128,
      chosen: 4}
  glm4_moe:
    parts: [attention, mlp, experts]
    defaults: {layers: 46, hidden: 4096, mlp_width: 10944, heads: 96, kv_heads: 8, vocab: 151552, experts: 128, chosen: 8,
      expert_width: 1408, shared_experts: 1, dense_layers: 1}
  glm4v_moe_text glm4v_moe:
    parts: [attention, mlp, experts]
    defaults: {layers: 46, hidden: 4096, mlp_width: 10944, heads: 96, kv_heads: 8, vocab: 151424, experts: 128, chosen: 8,
      expert_width: 1408, shared_experts: 1, dense_layers: 1}
  llama4_text llama4:
    parts: [attention, mlp, experts]
    defaults: {layers: 48, hidden: 5120, mlp_width: 8192, heads: 40, kv_heads: 8, head_dim: 128, vocab: 202048, experts: 16,
      chosen: 1, dense_width: 16384, shared_experts: 1}
  minimax_m2:
    parts: [attention, mlp, experts]
    defaults: {layers: 62, hidden: 3072, mlp_width: 1536, heads: 48, kv_heads: 8, head_dim: 128, vocab: 200064, experts: 256,
      chosen: 8}
  minimax_m3_vl_text minimax_m3_vl minimax_m3 minimax_m3_sparse:
    parts: [attention, mlp, experts, block_indexer]
    defaults: {layers: 60, hidden: 6144, mlp_width: 3072, heads: 64, kv_heads: 4, head_dim: 128, vocab: 200064, experts: 128,
      chosen: 4, shared_width: 3072, dense_width: 12288, index_heads: 4, index_width: 128}
  mimo_v2_flash:
    parts: [attention, mlp, experts, sliding_heads]
    defaults: {layers: 48, hidden: 4096, mlp_width: 16384, heads: 64, kv_heads: 4, head_dim: 192, vocab: 152576, experts: 256,
      chosen: 8, expert_width: 2048, v_head_dim: 128, dense_layers: 1}
  ernie4_5_moe:
    parts: [attention, mlp, experts]
    defaults: {layers: 28, hidden: 2560, mlp_width: 12288, heads: 20, kv_heads: 4, vocab: 103424, experts: 64, chosen: 6,
      expert_width: 1536, shared_experts: 2, dense_layers: 1}
  exaone_moe:
    parts: [attention, mlp, experts]
    defaults: {layers: 32, hidden: 4096, mlp_width: 16384, heads: 32, kv_heads: 32, vocab: 102400, experts: 64, chosen: 8,
      expert_width: 1024, shared_experts: 1, dense_layers: 1}
  gemma4_text gemma4:
    parts: [attention, global_heads, mlp, parallel_experts, layer_inputs]
    defaults: {layers: 30, hidden: 2304, mlp_width: 9216, heads: 8, kv_heads: 4, head_dim: 256, vocab: 262144,
      hidden_size_per_layer_input: 256, full_attention_interval: 6, global_head_dim: 512}

  # Low-rank attention
  deepseek_v2:
    parts: [latent_attention, mlp, experts]
    defaults: {layers: 32, hidden: 4096, mlp_width: 11008, heads: 32, vocab: 102400, experts: 64, expert_width: 1407,
      shared_experts: 2, q_lora_rank: 1536, kv_lora_rank: 512, qk_nope_head_dim: 128, qk_rope_head_dim: 64, v_head_dim: 128}
  deepseek_v3 kimi_k2:
    parts: [latent_attention, mlp, experts]
    defaults: {layers: 61, hidden: 7168, mlp_width: 18432, heads: 128, vocab: 129280, experts: 256, chosen: 8,
      expert_width: 2048, shared_experts: 1, dense_layers: 3, q_lora_rank: 1536, kv_lora_rank: 512, qk_nope_head_dim: 128,
      qk_rope_head_dim: 64, v_head_dim: 128}
  deepseek_v32:
    parts: [latent_attention, mlp, experts, indexer]
    defaults: {layers: 61, hidden: 7168, mlp_width: 18432, heads: 128, vocab: 129280, experts: 256, chosen: 8,
      expert_width: 2048, shared_experts: 1, dense_layers: 3, q_lora_rank: 1536, kv_lora_rank: 512, qk_nope_head_dim: 128,
      qk_rope_head_dim: 64, v_head_dim: 128, index_heads: 64, index_width: 128}
  glm4_moe_lite:
    parts: [latent_attention, mlp, experts]
    defaults: {layers: 47, hidden: 2048, mlp_width: 10240, heads: 20, vocab: 154880, experts: 64, chosen: 4, expert_width: 1536,
      shared_experts: 1, q_lora_rank: 768, kv_lora_rank: 512, qk_nope_head_dim: 192, qk_rope_head_dim: 64, v_head_dim: 256,
      dense_layers: 1}
  glm_moe_dsa:
    parts: [latent_attention, mlp, experts, indexer]
    defaults: {layers: 78, hidden: 6144, mlp_width: 12288, heads: 64, vocab: 154880, experts: 256, chosen: 8,
      expert_width: 2048, shared_experts: 1, dense_layers: 3, q_lora_rank: 2048, kv_lora_rank: 512, qk_nope_head_dim: 192,
      qk_rope_head_dim: 64, v_head_dim: 256, index_heads: 32, index_width: 128}
  mistral4:
    parts: [latent_attention, mlp, experts]
    defaults: {layers: 36, hidden: 4096, mlp_width: 12288, heads: 32, vocab: 131072, experts: 128, chosen: 4,
      expert_width: 2048, shared_experts: 1, q_lora_rank: 1024, kv_lora_rank: 256, qk_nope_head_dim: 64, qk_rope_head_dim: 64,
      v_head_dim: 128}
  deepseek_v4 deepseek_ref:
    parts: [compressed_attention, experts, hyper_connections]
    defaults: {layers: 43, hidden: 4096, heads: 64, kv_heads: 1, head_dim: 512, vocab: 129280, experts: 256, chosen: 6,
      expert_width: 2048, shared_experts: 1, q_lora_rank: 1024, index_heads: 64, index_width: 128, o_groups: 8,
      o_lora_rank: 1024, hc_mult: 4}

  # Recurrent layers between those of attention
  qwen3_next:
    parts: [delta_net, attention, query_gate, mlp, experts, shared_gate]
    defaults: {layers: 48, hidden: 2048, mlp_width: 5632, heads: 16, kv_heads: 2, head_dim: 256, vocab: 151936, experts: 512,
      chosen: 10, expert_width: 512, shared_width: 512, linear_key_head_dim: 128, linear_value_head_dim: 128,
      linear_num_key_heads: 16, linear_num_value_heads: 32, full_attention_interval: 4}
  qwen3_5_text qwen3_5:
    parts: [delta_net, attention, query_gate, mlp]
    defaults: {layers: 32, hidden: 4096, mlp_width: 12288, heads: 16, kv_heads: 4, head_dim: 256, vocab: 248320,
      linear_key_head_dim: 128, linear_value_head_dim: 128, linear_num_key_heads: 16, linear_num_value_heads: 32,
      full_attention_interval: 4}
  qwen3_5_moe_text qwen3_5_moe:
    parts: [delta_net, attention, query_gate, experts, shared_gate]
    defaults: {layers: 40, hidden: 2048, heads: 16, kv_heads: 2, head_dim: 256, vocab: 248320, experts: 256, chosen: 8,
      expert_width: 512, shared_width: 512, linear_key_head_dim: 128, linear_value_head_dim: 128, linear_num_key_heads: 16,
      linear_num_value_heads: 32, full_attention_interval: 4}
  nemotron_h:
    parts: [mamba, attention, mlp, experts, ungated, one_block_a_layer]
    defaults: {hidden: 4096, mlp_width: 21504, heads: 32, kv_heads: 8, head_dim: 128, vocab: 131072, experts: 8, chosen: 2,
      expert_width: 7688, shared_experts: 1, shared_width: 7688, ssm_state_size: 128, mamba_num_heads: 128, mamba_head_dim: 64,
      n_groups: 8}
