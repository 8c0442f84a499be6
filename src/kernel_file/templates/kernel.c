/* A GEMM for the CPU. Replace its loops with yours, then: gemmprof run --suite suite.yaml */
#include "gemmprof.h"

#ifndef TILE
#define TILE 64
#endif

/* One column-major product: D = alpha op(A) op(B) + beta C. */
static void multiply(const gemmprof_call *call, const float *a, const float *b, const float *c, float *d) {
    const int64_t a_row = call->trans_a ? call->lda : 1, a_step = call->trans_a ? 1 : call->lda;
    const int64_t b_step = call->trans_b ? call->ldb : 1, b_column = call->trans_b ? 1 : call->ldb;
    const float alpha = (float)call->alpha, beta = (float)call->beta;
    for (int64_t top = 0; top < call->m; top += TILE) {
        const int64_t rows = call->m - top < TILE ? call->m - top : TILE;
        for (int64_t j = 0; j < call->n; j++) {
            float sums[TILE] = {0};
            for (int64_t p = 0; p < call->k; p++)
                for (int64_t i = 0; i < rows; i++)
                    sums[i] += a[(top + i) * a_row + p * a_step] * b[p * b_step + j * b_column];
            for (int64_t i = 0; i < rows; i++) {
                const float addend = beta == 0 ? 0 : beta * c[top + i + j * call->ldc];
                d[top + i + j * call->ldd] = alpha * sums[i] + addend;
            }
        }
    }
}

GEMMPROF_EXPORT int gemm(const gemmprof_call *call) {
    const int all_float = call->type_a == GEMMPROF_FLOAT && call->type_b == GEMMPROF_FLOAT &&
                          call->type_c == GEMMPROF_FLOAT && call->type_d == GEMMPROF_FLOAT;
    if (!all_float || !gemmprof_is_plain(call)) return GEMMPROF_UNSUPPORTED;
    for (int64_t i = 0; i < call->batch; i++)
        multiply(call, (const float *)call->a + i * call->stride_a, (const float *)call->b + i * call->stride_b,
                 (const float *)call->c + i * call->stride_c, (float *)call->d + i * call->stride_d);
    return GEMMPROF_OK;
}
