# yaml-language-server: $schema=../docs/suite.schema.json
name: llama_int4_decode
description: A layer of Llama 3 8B with 4-bit weights, making one token; M is the number of sequences
layout: row
# As AWQ stores them: a scale and a zero point for each 128 weights.
defaults: {type: bf16, type_B: uint4, scale_B: 1x128_bf16, trans_B: T, M: [1, 16], alpha: 1, beta: 0}
problems:
  - {name: "qkv_{M}", N: 6144, K: 4096}
  - {name: "attention_out_{M}", N: 4096, K: 4096}
  - {name: "gate_up_{M}", N: 28672, K: 4096}
  - {name: "down_{M}", N: 4096, K: 14336}
