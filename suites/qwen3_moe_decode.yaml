# yaml-language-server: $schema=../docs/suite.schema.json
name: qwen3_moe_decode
description: A layer of Qwen3-30B-A3B in bf16, making one token for 1 and for 32 sequences
layout: row
defaults: {type: bf16, trans_B: T, M: [1, 32], alpha: 1, beta: 0}
problems:
  # Width 2048, 32 heads and 4 key-value heads of 128.
  - {name: "qkv_{M}", N: 5120, K: 2048}
  - {name: "attention_out_{M}", N: 2048, K: 4096}
  # Each token goes to 8 of 128 experts of width 768, and so makes eight rows.
  - &experts {name: "experts_gate_up_{M}", M: [8, 256], N: 1536, K: 2048, groups: M/128, routing: skewed}
  - {<<: *experts, name: "experts_swiglu_{M}", activation: swiglu}
  - {<<: *experts, name: "experts_down_{M}", N: 2048, K: 768}
