/* What gemmprof hands to a kernel written in C, C++, CUDA or HIP.
 *
 *     GEMMPROF_EXPORT int gemm(const gemmprof_call *call) { ...; return GEMMPROF_OK; }
 *
 * The function computes D = activation(alpha op(A) op(B) + beta C + bias). It is called many times, on operands that
 * move and change. On a GPU the pointers are the device's: queue all work on call->stream, and do not wait for it.
 *
 * Three more functions may stand beside it, each named after it and each taking the same argument:
 *
 *     int gemm_prepare(call)             repacks the weights into call->prepared, untimed, once for each copy of them.
 *                                        Of the operands it is handed only A, with its scales and zero points.
 *     size_t gemm_prepared_bytes(call)   the size of call->prepared; otherwise twice that of the weights.
 *     size_t gemm_workspace_bytes(call)  the size of call->workspace; otherwise 32 MiB.
 *
 * The two sizes are asked for before there are any operands.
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

/* Tells gemmprof which fields a kernel knows, so that it is handed no problem that its header cannot describe. */
GEMMPROF_EXPORT int gemmprof_header_version(void);
GEMMPROF_EXPORT __attribute__((weak)) int gemmprof_header_version(void) { return 2; }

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
    GEMMPROF_INT32 = 9,
    GEMMPROF_FP8_FNUZ = 10,
    GEMMPROF_BF8_FNUZ = 11,
    /* The next five are packed along K, the first step in the lowest bits of the first byte. Such an operand is a matrix
     * of bytes with K * bits / 8 in place of K, and its leading dimension and stride count bytes. */
    GEMMPROF_FP6 = 12,   /* e2m3 */
    GEMMPROF_BF6 = 13,   /* e3m2 */
    GEMMPROF_FP4 = 14,   /* e2m1 */
    GEMMPROF_INT4 = 15,  /* two's complement */
    GEMMPROF_UINT4 = 16, /* less a zero point */
    GEMMPROF_E8M0 = 17   /* only for scales: 2 to the power of the byte less 127 */
} gemmprof_type;

typedef enum gemmprof_scaling {
    GEMMPROF_NO_SCALE = 0,
    GEMMPROF_TENSOR_SCALE = 1, /* one factor */
    GEMMPROF_ROW_SCALE = 2,    /* one for each row of op(A), or for each column of op(B) */
    GEMMPROF_BLOCK_SCALE = 3   /* one for each block of such rows or columns and of steps of K */
} gemmprof_scaling;

typedef enum gemmprof_activation {
    GEMMPROF_NO_ACTIVATION = 0,
    GEMMPROF_RELU = 1,
    GEMMPROF_GELU = 2, /* the approximation by tanh */
    GEMMPROF_SILU = 3,
    GEMMPROF_SWIGLU = 4 /* D has m / 2 rows: SiLU of row i, times row i + m / 2 */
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

    /* An element is worth (element - zero) * scale * global_scale, where each may be null. Scales and zero points are
     * column-major matrices in the shape of op(A) and op(B), with a block for an element and no padding:
     *     scale_a[i / block_rows_a + p / block_depth_a * ceil(m / block_rows_a)]
     *     scale_b[p / block_depth_b + j / block_rows_b * ceil(k / block_depth_b)] */
    int64_t block_rows_a, block_rows_b, block_depth_a, block_depth_b;
    gemmprof_type type_scale_a, type_scale_b; /* cast scale_a and scale_b to this */
    const uint8_t *zero_a, *zero_b;
    const float *global_scale_a, *global_scale_b;
    gemmprof_type quantize_a, quantize_b; /* if set, there is no scale, and each block may be rounded to this type */
    int32_t fast_accum;                   /* 1 if sums of FP8 may stay in the matrix units' short accumulator */

    /* If there are experts, each has its own A, with scales, zero points and bias, and those lie back to back. */
    int32_t experts;
    const int32_t *offsets; /* the end of each expert's columns of B, C and D */
    /* The same work as calls without groups, none of them empty, in the host's memory. For groups that are no experts,
     * only these describe it. */
    int64_t groups;
    const struct gemmprof_call *members;

    void *prepared; /* null without a prepare function */
    size_t prepared_bytes;
    void *workspace; /* zeros at a problem's first call, and after that what the kernel has left there */
    size_t workspace_bytes;
} gemmprof_call;

/* Whether the problem is only D = alpha op(A) op(B) + beta C, on types from double to int32: it has no bias, scale,
 * activation, quantising or groups. */
static inline int gemmprof_is_plain(const gemmprof_call *call) {
    return !call->bias && call->scaling_a == GEMMPROF_NO_SCALE && call->scaling_b == GEMMPROF_NO_SCALE &&
           call->activation == GEMMPROF_NO_ACTIVATION && !call->groups && call->type_a <= GEMMPROF_INT32 &&
           call->type_b <= GEMMPROF_INT32 && call->type_c <= GEMMPROF_INT32 && call->type_d <= GEMMPROF_INT32;
}

/* The same call for a kernel whose matrices are row-major, where element (i, j) of D is d[i * ldd + j].
 * A column-major A B is a row-major B A, so the two operands change places. The bias is then n values, added to each row,
 * the weights are B, and scales are row-major too. Turn each of a group's members in the same way.
 */
static inline gemmprof_call gemmprof_row_major(const gemmprof_call *call) {
    gemmprof_call row = *call;
    row.m = call->n;
    row.n = call->m;
#define GEMMPROF_EXCHANGE(field) (row.field##a = call->field##b, row.field##b = call->field##a)
    row.a = call->b;
    row.b = call->a;
    GEMMPROF_EXCHANGE(ld);
    GEMMPROF_EXCHANGE(stride_);
    GEMMPROF_EXCHANGE(trans_);
    GEMMPROF_EXCHANGE(type_);
    GEMMPROF_EXCHANGE(scale_);
    GEMMPROF_EXCHANGE(scaling_);
    GEMMPROF_EXCHANGE(block_rows_);
    GEMMPROF_EXCHANGE(block_depth_);
    GEMMPROF_EXCHANGE(type_scale_);
    GEMMPROF_EXCHANGE(zero_);
    GEMMPROF_EXCHANGE(global_scale_);
    GEMMPROF_EXCHANGE(quantize_);
#undef GEMMPROF_EXCHANGE
    return row;
}

#endif
