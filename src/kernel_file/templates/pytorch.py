"""PyTorch's own operators, as a guidepost: gemmprof run --suite suite.yaml --client kernel.py --client pytorch.py"""

from __future__ import annotations

import torch
from torch import Tensor

FP8 = (torch.float8_e4m3fn, torch.float8_e5m2, torch.float8_e4m3fnuz, torch.float8_e5m2fnuz)


def need(condition: bool, otherwise: str) -> None:
    if not condition:
        raise NotImplementedError(otherwise)


def is_linear(a: Tensor, b: Tensor) -> bool:
    """Whether K runs through memory in both, and every row starts on 16 bytes."""
    return a.stride(-1) == b.stride(-2) == 1 and not (a.stride(-2) % 16 or b.stride(-1) % 16 or b.shape[-1] % 16)


def prepare(b: Tensor, scale_b: Tensor | None, zero_b: Tensor | None) -> tuple[Tensor, Tensor | None]:
    """The weights and their scales as the operator wants them."""
    if b.dtype == torch.uint8:
        return prepare_int4(b, scale_b, zero_b)
    if scale_b is not None and scale_b.ndim == b.ndim and scale_b.shape[-2] > 1:
        return b, scale_b.mT.contiguous().mT
    return b, scale_b


def prepare_int4(b: Tensor, scale: Tensor | None, zero: Tensor | None) -> tuple[Tensor, Tensor]:
    """The operator's weight is (code - 8) * scale + offset, and its even step of K is the high half of a byte."""
    if scale is None or scale.dtype != torch.bfloat16 or b.ndim != 2:
        raise NotImplementedError("_weight_int4pack_mm takes one product, with scales in bf16, such as 1x128_bf16")
    k, n = 2 * b.shape[0], b.shape[1]
    is_whole = k % 256 == 0 and n % 8 == 0 and scale.shape[1] == n and k / len(scale) in (32, 64, 128, 256)
    need(is_whole, "_weight_int4pack_mm takes groups of 32 to 256, with K a multiple of 256 and N one of 8")
    codes = b ^ 0x88 if zero is None else b
    offset = torch.zeros_like(scale) if zero is None else (8 - zero.to(scale.dtype)) * scale
    swapped = (codes << 4 | codes >> 4).T.contiguous()
    return torch._convert_weight_to_int4pack(swapped, 8), torch.stack((scale, offset), dim=2).contiguous()


def scaled(a: Tensor, b: Tensor, scale_a: Tensor, scale_b: Tensor, dtype: torch.dtype, is_fast: bool) -> Tensor:
    (m, k), n = a.shape, b.shape[1]
    shapes = scale_a.shape, scale_b.shape
    if shapes in (((), ()), ((m, 1), (1, n))):
        return torch._scaled_mm(a, b, scale_a, scale_b, out_dtype=dtype, use_fast_accum=is_fast)
    is_hopper = torch.version.hip is None and torch.cuda.get_device_capability() == (9, 0)
    need(is_hopper, f"_scaled_mm has no scales for blocks of 128 on {torch.cuda.get_device_name()}")
    # It would misread the weights' scales if K were not a multiple of four blocks.
    is_whole = k % 512 == 0 and m % 4 == 0 and shapes == ((m, k // 128), (k // 128, (n + 127) // 128))
    need(is_whole, "_scaled_mm takes 1x128 with 128x128, with K a multiple of 512 and M one of 4")
    # An application's quantiser would write them in this order. Here it costs one small kernel more.
    return torch._scaled_mm(a, b, scale_a.T.contiguous().T, scale_b, out_dtype=dtype)


def gemm(
    a: Tensor,
    b: Tensor,
    prepared: tuple[Tensor, Tensor | None],
    out_dtype: torch.dtype,
    scale_a: Tensor | None = None,
    offsets: Tensor | None = None,
    fast_accum: bool | None = None,
) -> Tensor:
    """Returns the product, from the operator that is made for its form."""
    weights, scale_b = prepared
    is_fast = fast_accum is not False
    if a.dtype in FP8 and b.dtype in FP8 and scale_a is not None and scale_b is not None:
        need(a.ndim == 2 and is_linear(a, b), "PyTorch's FP8 takes one product with trans_B, and sizes that 16 divides")
        need(out_dtype == torch.bfloat16 and scale_b.dtype == torch.float32, "this file scales by floats, into bf16")
        if offsets is None:
            return scaled(a, b, scale_a, scale_b, out_dtype, is_fast)
        is_by_row = scale_a.shape == (len(a), 1) and scale_b.shape[1:] == (1, b.shape[2])
        need(is_by_row, "_scaled_grouped_mm takes only row scales")
        by_row = scale_a[:, 0], scale_b[:, 0]
        return torch._scaled_grouped_mm(a, b, *by_row, offsets, out_dtype=out_dtype, use_fast_accum=is_fast)
    is_int4 = b.dtype == torch.uint8 and a.dtype == torch.bfloat16 and a.is_contiguous()
    is_plain = a.dtype == b.dtype and a.itemsize > 1 and scale_b is None
    need((is_int4 or is_plain) and scale_a is None and out_dtype == a.dtype, "PyTorch has no operator for these types")
    if is_int4 and scale_b is not None:
        return torch._weight_int4pack_mm(a, weights, a.shape[1] // len(scale_b), scale_b)
    if offsets is not None:
        need(is_linear(a, b), "_grouped_mm takes weights with trans_B, and sizes that 16 divides")
        return torch._grouped_mm(a, b, offsets)
    return a @ b
