"""A Triton GEMM of FP8 with block scales. Replace it with yours, then: gemmprof profile --suite suite.yaml"""

import torch
import triton
import triton.language as tl

# The steps of K that share a scale, and the columns of b that may.
BLOCK = 128


@triton.jit
def block_scaled_gemm(
    a: tl.tensor,
    b: tl.tensor,
    out: tl.tensor,
    scale_a: tl.tensor,
    scale_b: tl.tensor,
    sizes: tl.tuple,
    strides: tl.tuple,
    COLUMNS_A_SCALE: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
) -> None:
    m, n, k = sizes
    in_a, in_b, in_out, in_scale_a, in_scale_b = strides
    rows = tl.program_id(0).to(tl.int64) * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    columns = tl.program_id(1).to(tl.int64) * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    row_scales = scale_a + rows * in_scale_a[0]
    column_scales = scale_b + columns // COLUMNS_A_SCALE * in_scale_b[1]
    sums = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
    for block in range(tl.cdiv(k, BLOCK_K)):
        steps = block * BLOCK_K + tl.arange(0, BLOCK_K)
        across, down = steps[None, :], steps[:, None]
        left = tl.load(a + rows * in_a[0] + across * in_a[1], mask=(rows < m) & (across < k), other=0.0)
        right = tl.load(b + down * in_b[0] + columns * in_b[1], mask=(down < k) & (columns < n), other=0.0)
        left_scales = tl.load(row_scales + block * in_scale_a[1], mask=rows < m)
        right_scales = tl.load(column_scales + block * in_scale_b[0], mask=columns < n)
        # Each block is summed afresh and added in float, so a short accumulator loses little.
        sums += tl.dot(left, right) * left_scales * right_scales
    tl.store(out + rows * in_out[0] + columns, sums, mask=(rows < m) & (columns < n))


def gemm(a: torch.Tensor, b: torch.Tensor, out: torch.Tensor, scale_a: torch.Tensor, scale_b: torch.Tensor) -> None:
    """`scale_a` has a factor for each row and block of K, and `scale_b` one for each block and 128 columns, or 1."""
    if scale_a is None or scale_b is None or a.ndim != 2 or not (a.dtype.is_floating_point and a.itemsize == 1):
        raise NotImplementedError("this kernel takes one product of FP8, with scales")
    (m, k), n = a.shape, b.shape[1]
    blocks = triton.cdiv(k, BLOCK)
    columns_a_scale = 1 if scale_b.shape == (blocks, n) else BLOCK
    has_blocks = (scale_a.shape, scale_b.shape) == ((m, blocks), (blocks, triton.cdiv(n, columns_a_scale)))
    if not has_blocks or b.dtype != a.dtype or {scale_a.dtype, scale_b.dtype} != {torch.float32}:
        raise NotImplementedError(
            "this kernel takes operands of one type, with scale_A 1x128 and scale_B 128x128 or 1x128"
        )
    block_m, block_n = (16, 32) if m <= 64 else (64, 128)
    strides = tuple(operand.stride() for operand in (a, b, out, scale_a, scale_b))
    grid = triton.cdiv(m, block_m), triton.cdiv(n, block_n)
    block_scaled_gemm[grid](a, b, out, scale_a, scale_b, (m, n, k), strides, columns_a_scale, block_m, block_n, BLOCK)
