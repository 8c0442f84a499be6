client: kernel.c
# Each value of `tile` is compiled once, and measured on every problem.
compile_args: ["-DTILE={tile}"]
defaults: {type: float, tile: [32, 128]}
problems:
  - {M: 256, N: 256, K: 256}
  # Sizes that no tile divides find the mistakes at the edges.
  - {M: 131, N: 67, K: 259, trans_A: [N, T], beta: 0.5}
