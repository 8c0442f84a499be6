# yaml-language-server: $schema=../docs/suite.schema.json
name: deepseek_v3_prefill
description: A layer of DeepSeek-V3 in block FP8, reading a prompt; M is its length
layout: row
defaults: {type: fp8, type_D: bf16, trans_B: T, scale_A: 1x128, scale_B: 128x128, M: 4096, alpha: 1, beta: 0}
problems:
  # Width 7168, 128 heads, latents of 1536 for the queries and 512 + 64 for the keys and values, experts of width 2048.
  - {name: "latents_{M}", N: 2112, K: 7168}
  - {name: "queries_{M}", N: 24576, K: 1536}
  - {name: "keys_values_{M}", N: 32768, K: 512}
  - {name: "attention_out_{M}", N: 7168, K: 16384}
  - {name: "shared_gate_up_{M}", N: 4096, K: 7168}
  - {name: "shared_down_{M}", N: 7168, K: 2048}
  # Each token goes to 8 of 256 experts, so one GPU of eight has 32 experts and about M rows.
  - {name: "experts_gate_up_{M}", N: 4096, K: 7168, groups: M/32, routing: skewed}
  - {name: "experts_down_{M}", N: 7168, K: 2048, groups: M/32, routing: skewed}
