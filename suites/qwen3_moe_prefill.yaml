# yaml-language-server: $schema=../docs/suite.schema.json
name: qwen3_moe_prefill
description: A layer of Qwen3-30B-A3B in bf16, reading a prompt of 2048 tokens
layout: row
defaults: {type: bf16, trans_B: T, M: 2048, alpha: 1, beta: 0}
problems:
  # Width 2048, 32 heads and 4 key-value heads of 128.
  - {name: "qkv_{M}", N: 5120, K: 2048}
  - {name: "attention_out_{M}", N: 2048, K: 4096}
  # Each token goes to 8 of 128 experts of width 768, and so makes eight rows.
  - &experts {name: "experts_gate_up_{M}", M: 16384, N: 1536, K: 2048, groups: M/128, routing: skewed}
  - {<<: *experts, name: "experts_swiglu_{M}", activation: swiglu}
  - {<<: *experts, name: "experts_down_{M}", N: 2048, K: 768}
