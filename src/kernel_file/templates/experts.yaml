client: kernel.py
# As in PyTorch: a is M x K, and b is K x N. With trans_B, b is a weight matrix as nn.Linear stores it.
layout: row
defaults: {type: bf16, trans_B: T}
problems:
  # The M rows are shared among 128 experts.
  - {M: [256, 8192], N: 1536, K: 2048, groups: M/128, routing: [even, skewed]}
  # Idle experts, and sizes that no tile divides, find the mistakes at the edges.
  - &ragged {M: 131, N: 134, K: 259, groups: M/5, routing: '0,3,61,0,67', activation: [none, silu, swiglu]}
  - {<<: *ragged, type: fp8, type_D: bf16, scale_A: 1x128, scale_B: 128x128, activation: swiglu}
