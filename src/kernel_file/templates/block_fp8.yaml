client: kernel.py
# As in PyTorch: a is M x K, and b is K x N. With trans_B, b is a weight matrix as nn.Linear stores it.
layout: row
# On gfx942, write fp8_fnuz.
defaults: {type: fp8, type_D: bf16, trans_B: T, scale_A: 1x128, scale_B: 128x128}
problems:
  - {M: [16, 512, 4096], N: 7168, K: 2048}
  # Sizes that no block divides find the mistakes at the edges.
  - {M: 131, N: 267, K: 389, scale_B: [128x128, 1x128]}
