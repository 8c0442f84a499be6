# yaml-language-server: $schema=../docs/suite.schema.json
name: twenty
description: Twenty problems from microseconds to milliseconds, on which gemmprof's own timing is judged
# Only rocRoller reads the mac_ tile sizes.
defaults: {type: half, trans_A: T, alpha: 1, beta: 0, mac_m: 64, mac_n: 64, mac_k: 64}
problems:
  - {M: 128, N: 128, K: 128}
  - {M: 256, N: 256, K: 256}
  - {M: 512, N: 512, K: 512}
  - {M: 1024, N: 1024, K: 1024}
  - {M: 2048, N: 2048, K: 2048}
  - {M: 4096, N: 4096, K: 4096}
  - {M: 8192, N: 8192, K: 8192}
  # A transformer's layers, from one token to a long prompt.
  - {M: 4096, N: [1, 16, 128, 2048], K: 4096}
  - {M: 6144, N: [1, 16, 128, 2048], K: 4096}
  - {M: 28672, N: [1, 128, 2048], K: 4096}
  - {M: 4096, N: [16, 2048], K: 14336}
