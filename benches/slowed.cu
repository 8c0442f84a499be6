// cuBLAS as a kernel file. With SLOWED set, an empty kernel follows each 4096-cubed call, which adds about 1%.
#include "gemmprof.h"
#include <cstdlib>
#include <cublas_v2.h>

__global__ void nothing() {}

GEMMPROF_EXPORT int gemm(const gemmprof_call *call) {
    static const bool slowed = std::getenv("SLOWED") != nullptr;
    static cublasHandle_t blas;
    if (!blas) {
        // With a workspace of its own, cuBLAS allocates nothing inside a captured graph.
        const size_t bytes = 32 << 20;
        void *workspace;
        if (cublasCreate(&blas) || cudaMalloc(&workspace, bytes) || cublasSetStream(blas, call->stream) ||
            cublasSetWorkspace(blas, workspace, bytes))
            return 1;
    }
    if (call->type_a != GEMMPROF_HALF || call->type_d != GEMMPROF_HALF || call->batch != 1 || call->beta != 0)
        return GEMMPROF_UNSUPPORTED;
    const float alpha = call->alpha, beta = 0;
    if (cublasGemmEx(blas, cublasOperation_t(call->trans_a), cublasOperation_t(call->trans_b), call->m, call->n,
                     call->k, &alpha, call->a, CUDA_R_16F, call->lda, call->b, CUDA_R_16F, call->ldb, &beta, call->d,
                     CUDA_R_16F, call->ldd, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT))
        return 1;
    if (slowed && call->m == 4096 && call->n == 4096 && call->k == 4096) nothing<<<1, 1, 0, call->stream>>>();
    return GEMMPROF_OK;
}
