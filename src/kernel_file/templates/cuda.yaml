client: kernel.cu
# Each value of `tile` is compiled once, and measured on every problem.
compile_args: ["-DTILE={tile}"]
defaults: {tile: [16, 32]}
problems:
  - {M: 1024, N: 1024, K: 1024, type: [float, half]}
  # Sizes that no tile divides find the mistakes at the edges.
  - {M: 131, N: 67, K: 259, type: float, trans_A: T, beta: 0.5}
