# A guidepost for the half-precision problems of the squares suite, on MI200 and MI300.
# For classic Tensile. The same for tensilelite is in lite/.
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
      TransposeA: False
      TransposeB: False
      UseBeta: True
      Batched: True
    - BenchmarkCommonParameters:
        - KernelLanguage: [Assembly]
        - EdgeType: [ShiftPtr]
        - AssertFree0ElementMultiple: [8]   # lets a load take 16 bytes; M and K must be multiples of it
        - AssertSummationElementMultiple: [8]
        - GlobalReadVectorWidth: [8]
        - VectorWidth: [2]
        - TransposeLDS: [1]
        - LocalReadVectorWidth: [4]
        - LdsPadA: [-1]
        - LdsPadB: [-1]
        - 1LDSBuffer: [1]   # one buffer leaves room for the larger tiles
        - PrefetchGlobalRead: [2]
        - ScheduleIterAlg: [3]
        - SourceSwap: [True]
      ForkParameters:
        - MatrixInstruction:
            - [32, 32, 8, 1, 1, 2, 2, 2, 2]   # a 128 x 128 tile
            - [32, 32, 8, 1, 1, 4, 2, 2, 2]   # a 256 x 128 tile
        - Groups:   # each depth prefetches its whole loop from LDS
            - - {DepthU: 32, PrefetchLocalRead: 5}
              - {DepthU: 64, PrefetchLocalRead: 9}
      BenchmarkFinalParameters:
        - ProblemSizes:   # M, N, batch, K
            - Exact: [2048, 2048, 1, 2048]
            - Exact: [4096, 4096, 1, 4096]
            - Exact: [8192, 8192, 1, 8192]
