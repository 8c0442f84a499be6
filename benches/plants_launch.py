"""Runs under ncu as `plants_launch.py LANGUAGE FOLDER`, and makes one marked call of every variant in that language."""

import ctypes
import sys
from collections.abc import Callable

import torch
import triton
import triton.language as tl
from plants import FAMILIES

TILE_K = 64


@triton.jit  # type: ignore[untyped-decorator]
def one_tile(
    index: tl.tensor,
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    SIZE: tl.constexpr,
    STEPS: tl.constexpr,
    M: tl.constexpr,
    N: tl.constexpr,
    K: tl.constexpr,
    SCATTER: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    tile = index * SCATTER % (SIZE // M * (SIZE // N))
    # Tiles are taken in bands of 8 rows, so that those that run together share their operands.
    band, within = tile // (8 * SIZE // N), tile % (8 * SIZE // N)
    rows = (band * 8 + within % 8) * M + tl.arange(0, M)
    columns = within // 8 * N + tl.arange(0, N)
    total = tl.zeros((M, N), tl.float32)
    for step in range(STEPS):
        depth = step % (SIZE // K) * K + tl.arange(0, K)
        left = tl.load(a + rows[:, None] * SIZE + depth[None, :])
        right = tl.load(b + columns[None, :] * SIZE + depth[:, None])
        total = tl.dot(left, right, total, input_precision=PRECISION)
    tl.store(c + rows[:, None] * SIZE + columns[None, :], total.to(c.dtype.element_ty))


@triton.jit  # type: ignore[untyped-decorator]
def product(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    SIZE: tl.constexpr,
    STEPS: tl.constexpr,
    M: tl.constexpr,
    N: tl.constexpr,
    K: tl.constexpr,
    SCATTER: tl.constexpr,
    PRECISION: tl.constexpr,
    IS_PERSISTENT: tl.constexpr,
) -> None:
    if IS_PERSISTENT:
        for index in range(tl.program_id(0), SIZE // M * (SIZE // N), tl.num_programs(0)):
            one_tile(index, a, b, c, SIZE, STEPS, M, N, K, SCATTER, PRECISION)
    else:
        one_tile(tl.program_id(0), a, b, c, SIZE, STEPS, M, N, K, SCATTER, PRECISION)


def triton_call(settings: dict[str, int]) -> Callable[[], None]:
    size, tile_m, tile_n = settings["size"], settings["tile_m"], settings["tile_n"]
    kind = torch.float32 if "single" in settings else torch.float16
    a, b, c = (torch.randn(size, size, device="cuda", dtype=kind) for _ in range(3))
    steps = (size + settings.get("extra_k", 0)) // TILE_K
    precision = "ieee" if "exact" in settings else "tf32"
    shape = (size, steps, tile_m, tile_n, TILE_K, settings.get("scatter", 1), precision, "programs" in settings)

    def call() -> None:
        right = b.t().contiguous() if "copy_first" in settings else b
        grid = (settings.get("programs", size // tile_m * (size // tile_n)),)
        product[grid](a, right, c, *shape, num_warps=settings["warps"], num_stages=settings["stages"])

    return call


def cuda_call(library: str) -> Callable[[], None]:
    operands = [torch.rand(1 << 25, device="cuda") for _ in range(3)]
    function = ctypes.CDLL(library).call

    def call() -> None:
        if status := function(*(ctypes.c_void_p(operand.data_ptr()) for operand in operands)):
            raise RuntimeError(f"{library} failed with CUDA error {status}")

    return call


def main(language: str, folder: str) -> None:
    for family in (family for family in FAMILIES if family.language == language):
        for variant in family.variants():
            if language == "triton":
                call = triton_call(variant.settings)
            else:
                call = cuda_call(f"{folder}/{family.name}.{variant.name}.so")
            call()
            torch.cuda.synchronize()
            with torch.cuda.profiler.profile():
                call()
                torch.cuda.synchronize()


if __name__ == "__main__":
    main(*sys.argv[1:])
