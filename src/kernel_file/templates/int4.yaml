client: kernel.py
# As in PyTorch: a is M x K, and b is K x N. With trans_B, b is a weight matrix as nn.Linear stores it.
layout: row
# uint4 has a zero point beside each scale, and int4 has none.
defaults: {type: bf16, type_B: uint4, trans_B: T, scale_B: 1x128_bf16}
problems:
  - {M: [1, 16, 512], N: 6144, K: 4096}
  # Sizes that no group divides find the mistakes at the edges.
  - {M: 131, N: 67, K: 390, type: half, type_B: [int4, uint4], scale_B: 1x64}
