// A tiled GEMM for the GPU. Replace it with yours, then: gemmprof profile --suite suite.yaml
#include <cuda_runtime.h>
#include <cuda_fp16.h>

#include "gemmprof.h"

#ifndef TILE
#define TILE 32
#endif

// Column-major: D = alpha op(A) op(B) + beta C. A block computes one tile of D, and a thread one element of it.
template <typename T> __global__ void tiled_gemm(const gemmprof_call call) {
    __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
    const T *a = (const T *)call.a + blockIdx.z * call.stride_a;
    const T *b = (const T *)call.b + blockIdx.z * call.stride_b;
    const T *c = (const T *)call.c + blockIdx.z * call.stride_c;
    T *d = (T *)call.d + blockIdx.z * call.stride_d;
    const int x = threadIdx.x, y = threadIdx.y;
    const int64_t i = (int64_t)blockIdx.x * TILE + x, j = (int64_t)blockIdx.y * TILE + y;

    float sum = 0;
    for (int64_t start = 0; start < call.k; start += TILE) {
        const int64_t p = start + y, q = start + x;
        a_tile[y][x] = i < call.m && p < call.k ? (float)a[call.trans_a ? p + i * call.lda : i + p * call.lda] : 0;
        b_tile[y][x] = j < call.n && q < call.k ? (float)b[call.trans_b ? j + q * call.ldb : q + j * call.ldb] : 0;
        __syncthreads();
        for (int step = 0; step < TILE; step++) sum += a_tile[step][x] * b_tile[y][step];
        __syncthreads();
    }
    if (i < call.m && j < call.n) {
        const float addend = call.beta == 0 ? 0 : (float)call.beta * (float)c[i + j * call.ldc];
        d[i + j * call.ldd] = (T)((float)call.alpha * sum + addend);
    }
}

GEMMPROF_EXPORT int gemm(const gemmprof_call *call) {
    const gemmprof_type type = call->type_a;
    const bool is_one_type = call->type_b == type && call->type_c == type && call->type_d == type;
    const dim3 block(TILE, TILE), grid((call->m + TILE - 1) / TILE, (call->n + TILE - 1) / TILE, call->batch);
    if (!is_one_type || !gemmprof_is_plain(call) || grid.y > 65535 || grid.z > 65535) return GEMMPROF_UNSUPPORTED;

    // gemmprof times this stream, and no other.
    if (type == GEMMPROF_FLOAT)
        tiled_gemm<float><<<grid, block, 0, call->stream>>>(*call);
    else if (type == GEMMPROF_HALF)
        tiled_gemm<__half><<<grid, block, 0, call->stream>>>(*call);
    else
        return GEMMPROF_UNSUPPORTED;
    return cudaGetLastError();
}
