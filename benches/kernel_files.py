"""Kernel files on an NVIDIA GPU: what the harness adds to a Python kernel, and what it costs."""

from __future__ import annotations

import contextlib
import importlib.util
import json
import math
import os
import pathlib
import shutil
import sys
from collections.abc import Iterator
from typing import Any

from harness import Figure, Setup, UnavailableError, run, seconds

MATMUL = "import torch\n\ndef gemm(a, b):\n    return torch.matmul(a, b)\n"

# Added to the Triton template. Triton chooses on a problem's first call.
NOTE_WINNERS = """
def noting(a, b, out, seen=set()):
    gemm(a, b, out)
    if a.shape not in seen:
        seen.add(a.shape)
        with open("winners", "a") as winners:
            print(__import__("json").dumps({"rows": a.shape[0], **tiled_gemm.best_config.kwargs}), file=winners)
"""
FIX_CONFIGURATION = "\ntiled_gemm.configs = CONFIGS[-1:]\n"


@contextlib.contextmanager
def project(setup: Setup, name: str) -> Iterator[None]:
    """Works in a new directory."""
    if importlib.util.find_spec("triton") is None or shutil.which("nvidia-smi") is None:
        raise UnavailableError("it needs an NVIDIA GPU, nvcc, PyTorch and Triton")
    before = os.getcwd()
    (setup.scratch / name).mkdir()
    os.chdir(setup.scratch / name)
    try:
        yield
    finally:
        os.chdir(before)


def profile(setup: Setup, *flags: str) -> list[Any]:
    words = [str(setup.binary), "profile", "--python", sys.executable, "--format", "json", *flags]
    items: list[Any] = json.loads(run(words, codes=(0, 3)))["items"]
    return items


def append(path: str, text: str) -> None:
    with open(path, "a") as file:
        file.write(text)


def matmul(setup: Setup) -> Iterator[Figure]:
    with project(setup, "matmul"):
        pathlib.Path("matmul.py").write_text(MATMUL)
        items = profile(
            setup, "--suite", "twenty", "--client", "matmul.py", "--client", "builtin", "--profiler", "cupti"
        )
    half = len(items) // 2
    pairs = list(zip(items[:half], items[half:], strict=True))
    alike = [(ours, peer) for ours, peer in pairs if ours["kernels"] and ours["kernels"] == peer["kernels"]]
    for ours, peer in alike:
        excess_ns = ours["time_ns"] - peer["time_ns"]
        times = f"{ours['time_ns'] / 1e3:.2f} against {peer['time_ns'] / 1e3:.2f} us"
        measured = f"{ours['time_ns'] / peer['time_ns']:.3f} ({times})"
        met = abs(excess_ns) <= max(0.03 * peer["time_ns"], 300)
        yield Figure(f"torch.matmul against the built-in client, {peer['name']}", measured, "within 3% or 0.3 us", met)
    passed = sum(ours["status"] == "ok" for ours, _ in pairs)
    measured = f"{passed} of {half} right, {len(alike)} on the built-in client's kernel"
    yield Figure("torch.matmul", measured, "all right", passed == half and bool(alike))


def as_written(what: str, items: list[Any]) -> Figure:
    done = [item for item in items if item["status"] == "ok" and item["checked"] and item["kernels"]]
    return Figure(what, f"{len(done)} of {len(items)} checked and profiled", "all", len(done) == len(items))


def cuda_template(setup: Setup) -> Iterator[Figure]:
    with project(setup, "cuda"):
        run([setup.binary, "init", "cuda"])
        yield as_written("`init cuda` and its suite", profile(setup, "--suite", "suite.yaml", "--repeats", "1"))


def triton_template(setup: Setup) -> Iterator[Figure]:
    with project(setup, "triton"):
        run([setup.binary, "init", "triton"])
        items = profile(setup, "--suite", "transformer_decode", "--client", "kernel.py", "--repeats", "1")
        yield as_written("`init triton` on transformer_decode", items)


def autotuned(setup: Setup) -> Iterator[Figure]:
    with project(setup, "autotuned"):
        run([setup.binary, "init", "triton"])
        append("kernel.py", NOTE_WINNERS)
        items = profile(setup, "--suite", "suite.yaml", "--client", "kernel.py::noting", "--repeats", "1")
        winners = [json.loads(line) for line in pathlib.Path("winners").read_text().splitlines()]
    yield as_written("`init triton` and its suite", items)
    for item in items:
        rows, columns = item["problem"]["N"], item["problem"]["M"]
        # Each worker, timing or profiling, has noted its own winner.
        chosen = [winner for winner in winners if winner["rows"] == rows]
        grids = {math.ceil(rows / it["BLOCK_M"]) * math.ceil(columns / it["BLOCK_N"]) for it in chosen}
        profiled, kernels = item["metrics"].get("workgroups"), len(item["kernels"])
        measured = f"{kernels} kernel of {profiled} blocks; the winner has {sorted(grids)}"
        yield Figure(f"Autotuned, {item['name']}", measured, "the winner's", kernels == 1 and grids == {profiled})


def cost(setup: Setup) -> Iterator[Figure]:
    with project(setup, "cost"):
        run([setup.binary, "init", "triton"])
        append("kernel.py", FIX_CONFIGURATION)
        flags = ["--suite", "twenty", "--client", "kernel.py"]
        # Triton compiles in this run, and keeps the result.
        profile(setup, *flags, "--no_timing")
        imports = seconds(lambda: run([sys.executable, "-c", "import kernel, os; os._exit(0)"]))
        items: list[Any] = []
        wall = seconds(lambda: items.extend(profile(setup, *flags)))
    workers = 4
    each = (wall - workers * imports) / len(items)
    measured = f"{each:.2f} s ({wall:.1f} s in all; {workers} workers, each importing for {imports:.1f} s)"
    met = each < 1 and all(item["status"] == "ok" for item in items)
    yield Figure("A Triton problem, timed 3 times and profiled, beyond imports", measured, "under 1 s", met)


def templates(setup: Setup) -> Iterator[Figure]:
    for benchmark in (cuda_template, triton_template, autotuned):
        yield from benchmark(setup)
