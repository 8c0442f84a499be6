client: kernel.py
# As in numpy: a is M x K, and b is K x N.
layout: row
problems:
  - {M: 256, N: 256, K: 256, type: [float, double]}
  # Sizes that no tile divides find the mistakes at the edges.
  - {M: 131, N: 67, K: 259, type: float, trans_B: T, beta: 0.5}
