# yaml-language-server: $schema=../docs/suite.schema.json
name: fp8_fnuz
description: The fp8 suite in the format that MI300 multiplies
# Only rocRoller reads the mac_ tile sizes.
defaults: {type: fp8_fnuz, type_D: bf16, trans_A: T, alpha: 1, beta: 0, mac_m: 64, mac_n: 64, mac_k: 128}
problems:
  - {M: 2048, N: 2048, K: 2048, scale: &both [tensor, row]}
  - {M: 4096, N: 4096, K: 4096, scale: *both}
  - {M: 8192, N: 8192, K: 8192, scale: *both}
  # A transformer's feed-forward layers, decoding 16 sequences and reading a prompt of 2048 tokens.
  - {M: 28672, N: [16, 2048], K: 4096, scale: *both}
  - {M: 4096, N: [16, 2048], K: 14336, scale: *both}
