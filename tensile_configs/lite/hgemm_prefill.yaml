# A guidepost for the 2048-token projections of the transformer_prefill suite, on MI200 and MI300.
# For hipBLASLt's tensilelite. Classic Tensile's is in the folder above.
GlobalParameters:
  MinimumRequiredVersion: 4.33.0
  KernelTime: True
  NumWarmups: 10
  EnqueuesPerSync: 10
  NumElementsToValidate: 1024
  CSVExportWinner: True

BenchmarkProblems:
  - - OperationType: GEMM
      DataType: h
      DestDataType: h
      ComputeDataType: s
      HighPrecisionAccumulate: True
      TransposeA: True
      TransposeB: False
      UseBeta: True
      Batched: True
    - BenchmarkCommonParameters:
        - KernelLanguage: [Assembly]
        - GlobalReadVectorWidthA: [8]   # 16 bytes a load
        - GlobalReadVectorWidthB: [8]
        - TransposeLDS: [1]
        - LocalReadVectorWidth: [8]
        - 1LDSBuffer: [1]   # one buffer leaves room for the larger tiles
        - PrefetchGlobalRead: [2]
        - PrefetchLocalRead: [1]
        - ScheduleIterAlg: [3]
        - SourceSwap: [True]
      ForkParameters:
        - MatrixInstruction:
            - [32, 32, 8, 1, 1, 2, 2, 2, 2]   # a 128 x 128 tile
            - [32, 32, 8, 1, 1, 4, 2, 2, 2]   # a 256 x 128 tile
        - DepthU: [32, 64]
      BenchmarkFinalParameters:
        - ProblemSizes:   # M, N, batch, K
            - Exact: [6144, 2048, 1, 4096]
            - Exact: [4096, 2048, 1, 4096]
            - Exact: [28672, 2048, 1, 4096]
            - Exact: [4096, 2048, 1, 14336]
