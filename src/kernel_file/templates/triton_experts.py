"""A Triton GEMM for a mixture of experts. Replace it with yours, then: gemmprof profile --suite suite.yaml"""

from __future__ import annotations

import torch
import triton
import triton.language as tl


@triton.jit
def find_rows(
    offsets: tl.tensor, count: tl.tensor, tile: tl.tensor, EXPERTS: tl.constexpr, BLOCK_M: tl.constexpr
) -> tl.tuple:
    """The expert of a tile, the tile's first row, and the end of that expert's rows. No tile spans two experts."""
    experts = tl.arange(0, EXPERTS)
    ends = tl.load(offsets + experts, mask=experts < count, other=0)
    starts = tl.load(offsets + experts - 1, mask=(experts > 0) & (experts < count), other=0)
    tiles = tl.cdiv(ends - starts, BLOCK_M)
    tiles_before = tl.cumsum(tiles) - tiles
    is_own = (tiles_before <= tile) & (tile < tiles_before + tiles)
    first = tl.sum(tl.where(is_own, starts + (tile - tiles_before) * BLOCK_M, 0))
    return tl.sum(tl.where(is_own, experts, 0)), first, tl.sum(tl.where(is_own, ends, 0))


@triton.jit
def experts_gemm(
    a: tl.tensor,
    b: tl.tensor,
    out: tl.tensor,
    offsets: tl.tensor,
    scale_a: tl.tensor,
    scale_b: tl.tensor,
    sizes: tl.tuple,
    strides: tl.tuple,
    ACTIVATION: tl.constexpr,
    EXPERTS: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
) -> None:
    count, n, k = sizes
    in_a, in_b, in_out, in_scale_a, in_scale_b = strides
    expert, first, end = find_rows(offsets, count, tl.program_id(1), EXPERTS, BLOCK_M)
    if first >= end:
        return
    rows = first.to(tl.int64) + tl.arange(0, BLOCK_M)[:, None]
    places = tl.program_id(0).to(tl.int64) * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    # Under swiglu each gate, from the first half of b's columns, is set beside what it multiplies, from the second.
    columns = places // 2 + places % 2 * (n // 2) if ACTIVATION == "swiglu" else places
    weights = b + expert.to(tl.int64) * in_b[0] + columns * in_b[2]
    sums = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
    for block in range(tl.cdiv(k, BLOCK_K)):
        steps = block * BLOCK_K + tl.arange(0, BLOCK_K)
        across, down = steps[None, :], steps[:, None]
        left = tl.load(a + rows * in_a[0] + across * in_a[1], mask=(rows < end) & (across < k), other=0.0)
        right = tl.load(weights + down * in_b[1], mask=(down < k) & (places < n), other=0.0)
        if scale_a is None:
            sums = tl.dot(left, right, sums)
        else:
            left_scales = tl.load(scale_a + rows * in_scale_a[0] + block * in_scale_a[1], mask=rows < end)
            at = expert * in_scale_b[0] + block * in_scale_b[1] + columns // BLOCK_K * in_scale_b[2]
            sums += tl.dot(left, right) * left_scales * tl.load(scale_b + at, mask=places < n)
    if ACTIVATION == "swiglu":
        gates, ups = tl.split(tl.reshape(sums, (BLOCK_M, BLOCK_N // 2, 2)))
        outputs = tl.program_id(0) * (BLOCK_N // 2) + tl.arange(0, BLOCK_N // 2)[None, :]
        tl.store(out + rows * in_out[0] + outputs, gates * tl.sigmoid(gates) * ups, (rows < end) & (outputs < n // 2))
    else:
        results = sums * tl.sigmoid(sums) if ACTIVATION == "silu" else sums
        tl.store(out + rows * in_out[0] + columns, results, (rows < end) & (columns < n))


def gemm(
    a: torch.Tensor,
    b: torch.Tensor,
    out: torch.Tensor,
    offsets: torch.Tensor | None,
    scale_a: torch.Tensor | None,
    scale_b: torch.Tensor | None,
    activation: str | None,
) -> None:
    """`b` is experts x K x N, and `offsets` holds the end of each expert's rows of `a`. The host never reads it."""
    if offsets is None or a.ndim != 2 or a.dtype != b.dtype or activation not in (None, "silu", "swiglu"):
        raise NotImplementedError("this kernel takes experts with operands of one type, and silu, swiglu or nothing")
    m, (count, k, n) = len(a), b.shape
    scales = [scale for scale in (scale_a, scale_b) if scale is not None]
    is_fp8 = a.dtype.is_floating_point and a.itemsize == 1
    blocks = triton.cdiv(k, 128)
    shapes = [(m, blocks), (count, blocks, triton.cdiv(n, 128))] if is_fp8 else []
    has_scales = [(scale.shape, scale.dtype) for scale in scales] == [(shape, torch.float32) for shape in shapes]
    if not has_scales or not (is_fp8 or a.dtype in (torch.float16, torch.bfloat16)):
        raise NotImplementedError("this kernel takes half or bf16, or FP8 with scale_A 1x128 and scale_B 128x128")
    block_m, block_n = (16, 64) if m <= 32 * count else (64, 128)
    # The most tiles that any routing can need. Those left over end at once.
    grid = triton.cdiv(n, block_n), min(m, m // block_m + count)
    strides = tuple((0,) if operand is None else operand.stride() for operand in (a, b, out, scale_a, scale_b))
    tiles = triton.next_power_of_2(count), block_m, block_n, 128 if is_fp8 else 64
    experts_gemm[grid](a, b, out, offsets, scale_a, scale_b, (count, n, k), strides, activation, *tiles)
