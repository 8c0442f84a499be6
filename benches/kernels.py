"""The built-in client beside PyTorch and OpenBLAS, on the same inputs. Each peer runs in a fresh process too."""

from __future__ import annotations

import ctypes
import ctypes.util
import importlib
import importlib.util
import os
import pathlib
import shutil
import statistics
import sys
import time
from collections.abc import Iterator

from harness import Figure, Setup, UnavailableError, in_turn, run

WARMUP, LAUNCHES = 10, 20


def with_torch(inputs: pathlib.Path, size: int, kind: str) -> list[float]:
    torch = importlib.import_module("torch")
    torch.backends.cuda.matmul.allow_tf32 = False
    a, b, d = (
        torch.frombuffer(bytearray((inputs / name).read_bytes()), dtype=getattr(torch, kind)).view(size, size).cuda()
        for name in ("A.bin", "B.bin", "C.bin")
    )
    marks = [torch.cuda.Event(enable_timing=True) for _ in range(LAUNCHES + 1)]
    # In row-major terms, the column-major A times B is B times A.
    for _ in range(WARMUP):
        torch.matmul(b, a, out=d)
    marks[0].record()
    for mark in marks[1:]:
        torch.matmul(b, a, out=d)
        mark.record()
    torch.cuda.synchronize()
    return [1e6 * start.elapsed_time(end) for start, end in zip(marks, marks[1:], strict=False)]


def with_openblas(inputs: pathlib.Path, size: int) -> list[float]:
    library = ctypes.CDLL(ctypes.util.find_library("openblas"))
    a, b, d = (ctypes.create_string_buffer((inputs / name).read_bytes()) for name in ("A.bin", "B.bin", "C.bin"))
    column_major, plain = 102, 111
    one, zero = ctypes.c_float(1), ctypes.c_float(0)
    times = []
    for _ in range(WARMUP + LAUNCHES):
        start = time.perf_counter_ns()
        library.cblas_sgemm(column_major, plain, plain, size, size, size, one, a, size, b, size, zero, d, size)
        times.append(float(time.perf_counter_ns() - start))
    return times[WARMUP:]


def compare(setup: Setup, backend: str, kind: str, size: int, rounds: int, target: float) -> Figure:
    threads = len(os.sched_getaffinity(0))
    gemm = f"gemm --backend {backend} -m {size} -n {size} -k {size} --type {kind} --threads {threads}".split()
    setup.json(*gemm, "--launches", 1, "--save_inputs", setup.scratch)
    # As the peers time themselves.
    counts: list[str | int] = ["--timing", "warm", "--warmup", WARMUP, "--launches", LAUNCHES]
    peer = [sys.executable, __file__, backend, str(setup.scratch), str(size), kind]
    ours, theirs = in_turn(
        rounds,
        lambda: statistics.median(setup.json(*gemm, *counts)["launches_ns"]),
        lambda: float(run(peer, {"OPENBLAS_NUM_THREADS": str(threads)})),
    )
    rates = [2 * size**3 / time_ns / 1e3 for time_ns in (ours, theirs)]
    measured = f"{theirs / ours:.3f} ({rates[0]:.4g} against {rates[1]:.4g} TFLOP/s)"
    name = "PyTorch" if backend == "cublas" else f"OpenBLAS, {threads} threads"
    return Figure(f"{kind} {size} against {name}", measured, f"at least {target}", theirs / ours >= target)


def cublas(setup: Setup) -> Iterator[Figure]:
    if importlib.util.find_spec("torch") is None or shutil.which("nvidia-smi") is None:
        raise UnavailableError("it needs an NVIDIA GPU and PyTorch")
    for kind in ("half", "float"):
        for size in (2048, 4096, 8192):
            yield compare(setup, "cublas", kind, size, 3, 0.98)


def cpu(setup: Setup) -> Iterator[Figure]:
    if ctypes.util.find_library("openblas") is None:
        raise UnavailableError("it needs OpenBLAS")
    for size in (512, 1024, 2048):
        yield compare(setup, "cpu", "float", size, 15, 0.9)


if __name__ == "__main__":
    where, count = pathlib.Path(sys.argv[2]), int(sys.argv[3])
    found = with_torch(where, count, sys.argv[4]) if sys.argv[1] == "cublas" else with_openblas(where, count)
    print(statistics.median(found))
