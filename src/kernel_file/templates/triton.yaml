client: kernel.py
# As in PyTorch: a is M x K, and b is K x N. With trans_B, b is a weight matrix as nn.Linear stores it.
layout: row
defaults: {type: half, trans_B: T}
problems:
  - {M: [16, 512, 4096], N: 4096, K: 4096}
  # Sizes that no tile divides find the mistakes at the edges.
  - {M: 131, N: 67, K: 259, trans_B: N}
