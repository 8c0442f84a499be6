// Four small GEMM kernels. FAMILY picks one, and the other macros plant one fault each in it.
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <mma.h>

#ifndef UNUSED_SHARED
#define UNUSED_SHARED 0
#endif
#ifndef EXTRA_K
#define EXTRA_K 0
#endif
#ifndef LEAST_BLOCKS
#define LEAST_BLOCKS 1
#endif

__global__ void clear(float *values) { values[blockIdx.x * blockDim.x + threadIdx.x] = 0; }

#if FAMILY == 1  // Single precision, with a square of outputs in each thread's registers.
#ifndef EACH
#define EACH 8
#endif
constexpr int N = 3072, TILE = 16 * EACH, DEPTH = 16;
const dim3 GRID(N / TILE, N / TILE), BLOCK(256);

__global__ void __launch_bounds__(256, LEAST_BLOCKS) product(const float *a, const float *b, float *c) {
    __shared__ float left[DEPTH][TILE], right[DEPTH][TILE];
    const int x = threadIdx.x % 16, y = threadIdx.x / 16;
    float sum[EACH][EACH] = {};
    for (int step = 0; step < N + EXTRA_K; step += DEPTH) {
#pragma unroll
        for (int at = threadIdx.x; at < DEPTH * TILE; at += 256) {
            const int k = at / TILE, i = at % TILE;
#ifdef ACROSS_ROWS
            left[k][i] = a[(blockIdx.y * TILE + i) * N + (step + k) % N];
#else
            left[k][i] = a[(step + k) % N * N + blockIdx.y * TILE + i];
#endif
            right[k][i] = b[(step + k) % N * N + blockIdx.x * TILE + i];
        }
        __syncthreads();
#pragma unroll
        for (int k = 0; k < DEPTH; k++)
#pragma unroll
            for (int i = 0; i < EACH; i++)
#pragma unroll
                for (int j = 0; j < EACH; j++) sum[i][j] += left[k][y + 16 * i] * right[k][x + 16 * j];
        __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < EACH; i++)
#pragma unroll
        for (int j = 0; j < EACH; j++) c[(blockIdx.y * TILE + y + 16 * i) * N + blockIdx.x * TILE + x + 16 * j] = sum[i][j];
}

#elif FAMILY == 2  // Single precision, one output for each thread, B transposed on its way into shared memory.
#ifndef PADDING
#define PADDING 1
#endif
#ifndef TILE
#define TILE 32
#endif
constexpr int N = 1536;
const dim3 GRID(N / TILE, N / TILE), BLOCK(TILE, TILE);

__global__ void product(const float *a, const float *b, float *c) {
    __shared__ float left[TILE][TILE], right[TILE][TILE + PADDING];
    const int x = threadIdx.x, y = threadIdx.y;
    float sum = 0;
    for (int step = 0; step < N + EXTRA_K; step += TILE) {
        left[y][x] = a[(blockIdx.y * TILE + y) * N + (step + x) % N];
        right[x][y] = b[(blockIdx.x * TILE + y) * N + (step + x) % N];
        __syncthreads();
#pragma unroll
        for (int k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
        __syncthreads();
    }
    c[(blockIdx.y * TILE + y) * N + blockIdx.x * TILE + x] = sum;
}

#elif FAMILY == 3  // A half-precision matrix times one vector, a row for each warp. Memory bounds it.
constexpr int N = 8192, PAIRS = N / 2;
const dim3 GRID(N / 4), BLOCK(128);

__global__ void product(const float *a, const float *b, float *c) {
    const int row = blockIdx.x * 4 + threadIdx.x / 32, lane = threadIdx.x % 32;
    const __half2 *matrix = (const __half2 *)a + row * PAIRS, *vector = (const __half2 *)b;
    float sum = 0;
#pragma unroll 8
    for (int step = 0; step < PAIRS / 32; step++) {
#ifdef ACROSS_ROWS
        const int at = lane * (PAIRS / 32) + step;
#else
        const int at = step * 32 + lane;
#endif
        const float2 pair = __half22float2(__hmul2(matrix[at], vector[at]));
        sum += pair.x + pair.y;
    }
    for (int reach = 16; reach; reach /= 2) sum += __shfl_down_sync(~0u, sum, reach);
    if (lane == 0) c[row] = sum;
}

#elif FAMILY == 4  // Half precision on the matrix units. Four warps each take a quarter of the tile.
#ifndef PADDING
#define PADDING 8
#endif
#ifndef TILE
#define TILE 128
#endif
using namespace nvcuda::wmma;
constexpr int N = 2048, DEPTH = 32, EACH = TILE / 32, PITCH = DEPTH + PADDING;
const dim3 GRID(N / TILE, N / TILE), BLOCK(128);

__global__ void __launch_bounds__(128, LEAST_BLOCKS) product(const float *a, const float *b, float *c) {
    __shared__ __align__(32) __half left[TILE][PITCH], right[TILE][PITCH];
    const int row = threadIdx.x / 64 * (TILE / 2), column = threadIdx.x / 32 % 2 * (TILE / 2);
    fragment<accumulator, 16, 16, 16, float> sum[EACH][EACH] = {};
    for (int step = 0; step < N + EXTRA_K; step += DEPTH) {
#pragma unroll
        for (int at = threadIdx.x; at < TILE * DEPTH / 8; at += 128) {
            const int i = at / (DEPTH / 8), k = at % (DEPTH / 8) * 8;
            *(int4 *)&left[i][k] = *(const int4 *)((const __half *)a + (blockIdx.y * TILE + i) * N + step + k);
            *(int4 *)&right[i][k] = *(const int4 *)((const __half *)b + (blockIdx.x * TILE + i) * N + step + k);
        }
        __syncthreads();
#pragma unroll
        for (int k = 0; k < DEPTH; k += 16)
#pragma unroll
            for (int i = 0; i < EACH; i++) {
                fragment<matrix_a, 16, 16, 16, __half, row_major> x;
                load_matrix_sync(x, &left[row + 16 * i][k], PITCH);
#pragma unroll
                for (int j = 0; j < EACH; j++) {
                    fragment<matrix_b, 16, 16, 16, __half, col_major> y;
                    load_matrix_sync(y, &right[column + 16 * j][k], PITCH);
                    mma_sync(sum[i][j], x, y, sum[i][j]);
                }
            }
        __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < EACH; i++)
#pragma unroll
        for (int j = 0; j < EACH; j++) {
#ifdef EPILOGUE
            for (float &value : sum[i][j].x) value = tanhf(value) * erff(value);
#endif
            float *corner = c + (blockIdx.y * TILE + row + 16 * i) * N + blockIdx.x * TILE + column + 16 * j;
            store_matrix_sync(corner, sum[i][j], N, mem_row_major);
        }
}
#endif

extern "C" int call(const float *a, const float *b, float *c) {
#ifdef CLEAR_FIRST
    clear<<<CLEAR_FIRST / 256, 256>>>(c);
#endif
    cudaFuncSetAttribute(product, cudaFuncAttributeMaxDynamicSharedMemorySize, UNUSED_SHARED);
    product<<<GRID, BLOCK, UNUSED_SHARED>>>(a, b, c);
    return cudaDeviceSynchronize();
}
