# A guidepost for the single-precision problems of the squares suite, on MI200 and MI300.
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
      DataType: s
      DestDataType: s
      ComputeDataType: s
      HighPrecisionAccumulate: False
      TransposeA: False
      TransposeB: False
      UseBeta: True
      Batched: True
    - BenchmarkCommonParameters:
        - KernelLanguage: [Assembly]
        - GlobalReadVectorWidthA: [4]   # 16 bytes a load
        - GlobalReadVectorWidthB: [4]
        - TransposeLDS: [1]
        - 1LDSBuffer: [1]   # one buffer leaves room for the larger tiles
        - PrefetchGlobalRead: [2]
        - PrefetchLocalRead: [1]
        - ScheduleIterAlg: [3]
        - SourceSwap: [True]
      ForkParameters:
        - MatrixInstruction:
            - [32, 32, 2, 1, 1, 2, 2, 2, 2]   # a 128 x 128 tile
            - [32, 32, 2, 1, 1, 4, 2, 2, 2]   # a 256 x 128 tile
        - DepthU: [16, 32]
      BenchmarkFinalParameters:
        - ProblemSizes:   # M, N, batch, K
            - Exact: [2048, 2048, 1, 2048]
            - Exact: [4096, 4096, 1, 4096]
