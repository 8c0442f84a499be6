"""A Triton GEMM with 4-bit weights. Replace it with yours, then: gemmprof profile --suite suite.yaml"""

from __future__ import annotations

import torch
import triton
import triton.language as tl

SCALE_TYPES = (torch.float32, torch.float16, torch.bfloat16)


@triton.jit
def int4_gemm(
    a: tl.tensor,
    weights: tl.tensor,
    out: tl.tensor,
    scales: tl.tensor,
    zeros: tl.tensor,
    sizes: tl.tuple,
    in_a: tl.tuple,
    out_row: tl.tensor,
    GROUP: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
) -> None:
    m, n, k = sizes
    rows = tl.program_id(0).to(tl.int64) * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    columns = tl.program_id(1).to(tl.int64) * BLOCK_N + tl.arange(0, BLOCK_N)
    is_column = columns < n
    sums = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
    for group in range(tl.cdiv(k, GROUP)):
        steps = group * GROUP + tl.arange(0, GROUP)[None, :]
        left = tl.load(a + rows * in_a[0] + steps * in_a[1], mask=(rows < m) & (steps < k), other=0.0)
        pairs = group * (GROUP // 2) + tl.arange(0, GROUP // 2)[None, :]
        packed = tl.load(weights + columns[:, None] * (k // 2) + pairs, mask=is_column[:, None] & (pairs < k // 2))
        # The even step of K is the low half of its byte.
        codes = tl.interleave(packed & 15, packed >> 4).to(tl.int32)
        zero = tl.load(zeros + group * n + columns, mask=is_column).to(tl.int32)
        scale = tl.load(scales + group * n + columns, mask=is_column).to(tl.float32)
        # These small whole numbers are exact in a's type, so the scale comes after the product.
        right = (codes - zero[:, None]).to(left.dtype)
        sums += tl.dot(left, tl.trans(right)) * scale[None, :]
    tl.store(out + rows * out_row + columns[None, :], sums, mask=(rows < m) & is_column[None, :])


def prepare(b: torch.Tensor, scale_b: torch.Tensor | None, zero_b: torch.Tensor | None) -> tuple[torch.Tensor, ...]:
    """Is not timed. Gives each column's weights a row of their own, and makes int4 into uint4 with zero points of 8."""
    if (
        b.ndim != 2
        or b.dtype != torch.uint8
        or scale_b is None
        or scale_b.ndim != 2
        or scale_b.dtype not in SCALE_TYPES
    ):
        raise NotImplementedError(
            "this kernel takes one product with int4 or uint4 weights, and scales for their groups"
        )
    if zero_b is None:
        b, zero_b = b ^ 0x88, torch.full_like(scale_b, 8, dtype=torch.uint8)
    return b.T.contiguous(), scale_b.contiguous(), zero_b.contiguous()


def gemm(
    a: torch.Tensor,
    b: torch.Tensor,
    out: torch.Tensor,
    prepared: tuple[torch.Tensor, ...],
) -> None:
    """`b` is K/2 x N, and its scales and zero points have a row for each group of K. Only `prepare` reads them."""
    weights, scales, zeros = prepared
    (m, k), n = a.shape, b.shape[1]
    group = next((size for size in (128, 64, 32, 256) if scales.shape == (triton.cdiv(k, size), n)), None)
    if group is None or a.dtype not in (torch.float16, torch.bfloat16):
        raise NotImplementedError("this kernel takes half or bf16, and a scale_B of 1x32, 1x64, 1x128 or 1x256")
    block_m, block_n = (16, 32) if m <= 64 else (64, 64)
    grid = triton.cdiv(m, block_m), triton.cdiv(n, block_n)
    int4_gemm[grid](a, weights, out, scales, zeros, (m, n, k), a.stride(), out.stride(0), group, block_m, block_n)
