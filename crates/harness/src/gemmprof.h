/* What gemmprof hands to a kernel written in C, C++, CUDA or HIP.
 *
 *     GEMMPROF_EXPORT int gemm(const gemmprof_call *call) { ...; return GEMMPROF_OK; }
 *
 * The function computes D = activation(alpha op(A) op(B) + beta C + bias). It is called many times, on operands that
 * move and change. On a GPU the pointers are the device's: queue all work on call->stream, and do not wait for it.
 */
#ifndef GEMMPROF_H
#define GEMMPROF_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define GEMMPROF_EXPORT extern "C" __attribute__((visibility("default")))
#else
#define GEMMPROF_EXPORT __attribute__((visibility("default")))
#endif

/* Any other value fails the problem and is shown, so a kernel may return an error code of CUDA's or HIP's. */
enum { GEMMPROF_OK = 0, GEMMPROF_UNSUPPORTED = -7777 };

typedef enum gemmprof_type {
    GEMMPROF_NO_TYPE = 0,
    GEMMPROF_DOUBLE = 1,
    GEMMPROF_FLOAT = 2,
    GEMMPROF_TF32 = 3, /* stored as float; the product may keep only 10 bits of each input */
    GEMMPROF_HALF = 4,
    GEMMPROF_BF16 = 5,
    GEMMPROF_FP8 = 6, /* e4m3 */
    GEMMPROF_BF8 = 7, /* e5m2 */
    GEMMPROF_INT8 = 8,
    GEMMPROF_INT32 = 9
} gemmprof_type;

typedef enum gemmprof_scaling {
    GEMMPROF_NO_SCALE = 0,
    GEMMPROF_TENSOR_SCALE = 1, /* one factor */
    GEMMPROF_ROW_SCALE = 2     /* one for each row of op(A), or for each column of op(B) */
} gemmprof_scaling;

typedef enum gemmprof_activation {
    GEMMPROF_NO_ACTIVATION = 0,
    GEMMPROF_RELU = 1,
    GEMMPROF_GELU = 2 /* the approximation by tanh */
} gemmprof_activation;

#if defined(__HIP__) || defined(__HIP_PLATFORM_AMD__)
typedef struct ihipStream_t *gemmprof_stream; /* hipStream_t */
#elif defined(__CUDACC__)
typedef struct CUstream_st *gemmprof_stream; /* cudaStream_t */
#else
typedef void *gemmprof_stream;
#endif

/* Matrices are column-major: element (i, j) of D is d[i + j * ldd]. Lengths count elements, not bytes. */
typedef struct gemmprof_call {
    size_t size;     /* of this struct as gemmprof filled it; later releases only add fields at its end */
    int64_t m, n, k; /* op(A) is m x k, op(B) is k x n, and C and D are m x n */
    int64_t batch;   /* the number of products */
    const void *a, *b, *c; /* C need not be read when beta is 0 */
    void *d;
    int64_t lda, ldb, ldc, ldd;
    int64_t stride_a, stride_b, stride_c, stride_d; /* from one product of a batch to the next */
    int32_t trans_a, trans_b;                       /* 1 if op() transposes, else 0 */
    double alpha, beta;
    gemmprof_stream stream; /* null on the CPU */
    gemmprof_type type_a, type_b, type_c, type_d;
    gemmprof_type type_acc; /* what the sums are to be kept in */
    gemmprof_type type_bias;
    const void *bias;               /* null, or m values that are added to each column */
    const float *scale_a, *scale_b; /* null, or the factors by which A and B are multiplied first */
    gemmprof_scaling scaling_a, scaling_b;
    gemmprof_activation activation;
    int32_t threads; /* how many threads a kernel on the CPU may use */
} gemmprof_call;

/* Whether the problem is only D = alpha op(A) op(B) + beta C, with no bias, scale or activation. */
static inline int gemmprof_is_plain(const gemmprof_call *call) {
    return !call->bias && !call->scale_a && !call->scale_b && call->activation == GEMMPROF_NO_ACTIVATION;
}

/* The same call for a kernel whose matrices are row-major, where element (i, j) of D is d[i * ldd + j].
 * A column-major A B is a row-major B A, so the two operands change places. The bias is then n values, added to each row.
 */
static inline gemmprof_call gemmprof_row_major(const gemmprof_call *call) {
    gemmprof_call row = *call;
    row.m = call->n;
    row.n = call->m;
    row.a = call->b;
    row.b = call->a;
    row.lda = call->ldb;
    row.ldb = call->lda;
    row.stride_a = call->stride_b;
    row.stride_b = call->stride_a;
    row.trans_a = call->trans_b;
    row.trans_b = call->trans_a;
    row.type_a = call->type_b;
    row.type_b = call->type_a;
    row.scale_a = call->scale_b;
    row.scale_b = call->scale_a;
    row.scaling_a = call->scaling_b;
    row.scaling_b = call->scaling_a;
    return row;
}

#endif
