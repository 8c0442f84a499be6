"""Quantised and grouped problems on an NVIDIA GPU: the templates, PyTorch's operators and cuBLASLt."""

from __future__ import annotations

import collections
import concurrent.futures
import dataclasses
import importlib.util
import itertools
import json
import math
import pathlib
import sys
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

from harness import ROOT, Figure, Setup, in_turn, run, seconds
from timing import Call, cache_bytes, evictor, recorded_microseconds, uniform
from worker import pytorch

TEMPLATES = ROOT / "src/kernel_file/templates"
FORMS = ["block_fp8", "int4", "experts"]
MODELS = ["deepseek_v3", "llama_int4", "qwen3_moe"]
BLOCK_FP8 = {"type": "fp8", "type_D": "bf16", "scale_A": "1x128", "scale_B": "128x128"}
INT4 = {"type": "bf16", "type_B": "uint4", "scale_B": "1x128_bf16"}
# The rows of each of 16 experts, in sixty-fourths.
SHARES = [1, 0, 9, 2, 3, 0, 17, 1, 4, 2, 0, 6, 1, 11, 5, 2]
# It takes the scales' memory to be in cuBLASLt's order, as the built-in client's is. So its answer is not checked.
SCALED_MM = """
import torch

def gemm(a, b, out, scale_a, scale_b):
    by_columns = [scale.as_strided(scale.shape, (1, len(scale))) for scale in (scale_a, scale_b)]
    torch._scaled_mm(a, b, *by_columns, out_dtype=out.dtype, out=out)
"""


def suite_of(setup: Setup, problems: list[dict[str, Any]]) -> str:
    suite = setup.scratch / "quantised.yaml"
    defaults = {"trans_B": "T", "alpha": 1, "beta": 0}
    suite.write_text(json.dumps({"layout": "row", "defaults": defaults, "problems": problems}))
    return str(suite)


def measured(setup: Setup, *flags: str, env: dict[str, str] | None = None) -> list[Any]:
    words = [str(setup.binary), "run", "--python", sys.executable, "--format=json", *flags]
    words += [f"--rundir={setup.scratch}", f"--build_dir={setup.scratch}"]
    items: list[Any] = json.loads(run(words, env, codes=(0, 3)))["items"]
    for item in items:
        print(item["name"], item["status"], item["time_ns"], item["error"] or "", file=sys.stderr)
    return items


def right_kernels(setup: Setup) -> Iterator[Figure]:
    """No time is judged, so the clients run together, each under a lock of its own."""
    pytorch()
    suites = [f"--suite={model}_{phase}" for model in MODELS for phase in ("decode", "prefill")]
    suites += [f"--suite={TEMPLATES / name}.yaml" for name in FORMS]
    clients = [*(f"{TEMPLATES}/triton_{name}.py" for name in FORMS), f"{TEMPLATES}/pytorch.py", "builtin"]

    def statuses(client: str) -> collections.Counter[str]:
        own = dataclasses.replace(setup, scratch=pathlib.Path(tempfile.mkdtemp(dir=setup.scratch)))
        flags = ["--client", client, "--repeats=1", "--no_guard"]
        items = measured(own, *suites, *flags, env={"GEMMPROF_LOCK_DIR": str(own.scratch)})
        return collections.Counter(item["status"] for item in items)

    with concurrent.futures.ThreadPoolExecutor(len(clients)) as pool:
        for client, found in zip(clients, pool.map(statuses, clients), strict=True):
            counted = ", ".join(f"{count} {status}" for status, count in sorted(found.items()))
            what = f"{pathlib.Path(client).name} on the models' suites and the templates'"
            yield Figure(what, counted, "none incorrect", set(found) <= {"ok", "unsupported"})


def factors(rows: int, columns: int) -> Any:
    return pytorch().empty(rows, columns, device="cuda").uniform_(0.5, 0.875)


def scaled_mm_of(m: int, n: int, k: int) -> Call:
    """With its scales in the order that it wants, as the built-in client has them."""
    torch = pytorch()
    a, b = (uniform(rows, k, torch.float8_e4m3fn) for rows in (m, n))
    scales = factors(k // 128, m).T, factors(n // 128, k // 128).T
    return lambda: torch._scaled_mm(a, b.T, *scales, out_dtype=torch.bfloat16)


def block_fp8(setup: Setup) -> Iterator[Figure]:
    """Both are timed by the harness, on the same inputs."""
    pytorch()
    peer = setup.scratch / "scaled_mm.py"
    peer.write_text(SCALED_MM)
    sizes = [(16, 7168, 2048), (128, 7168, 16384), (4096, 7168, 2048), (4096, 4096, 4096)]
    suite = suite_of(setup, [{"M": m, "N": n, "K": k, "noCheck": True, **BLOCK_FP8} for m, n, k in sizes])
    items = measured(setup, "--suite", suite, "--client", "builtin", "--client", str(peer))
    times = [item["time_ns"] / 1e3 for item in items]
    for (m, n, k), ours, theirs in zip(sizes, times, times[len(sizes) :], strict=False):
        ratio = f"{theirs / ours:.3f} ({ours:.1f} us against {theirs:.1f})"
        yield Figure(f"Block FP8 {m}x{n}x{k} against torch._scaled_mm", ratio, "at least 0.98", theirs / ours >= 0.98)


def template(name: str) -> Any:
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, TEMPLATES / f"{name}.py")
        assert spec and spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


def int4_of(m: int, n: int, k: int) -> Call:
    torch, kernel = pytorch(), template("triton_int4")
    a, out = (uniform(m, columns, torch.bfloat16) for columns in (k, n))
    b = torch.randint(256, (n, k // 2), dtype=torch.uint8, device="cuda").T
    prepared = kernel.prepare(b, factors(k // 128, n).bfloat16(), b[: k // 128] & 15)
    return lambda: kernel.gemm(a, b, out, prepared)


def experts_of(m: int, n: int, k: int) -> Call:
    torch, kernel = pytorch(), template("triton_experts")
    a, out = (uniform(m, columns, torch.bfloat16) for columns in (k, n))
    b = uniform(len(SHARES) * n, k, torch.bfloat16).view(-1, n, k).mT
    ends = torch.tensor([end * m // 64 for end in itertools.accumulate(SHARES)], dtype=torch.int32, device="cuda")
    return lambda: kernel.gemm(a, b, out, ends, None, None, None)


def records(setup: Setup) -> Iterator[Figure]:
    """Each call of the peer has operands of its own, so they are cold in the harness's way."""
    pytorch()
    forms: list[tuple[str, Callable[[int, int, int], Call], dict[str, str]]] = [
        ("builtin", scaled_mm_of, BLOCK_FP8),
        (str(TEMPLATES / "triton_int4.py"), int4_of, INT4),
        (str(TEMPLATES / "triton_experts.py"), experts_of, {"type": "bf16", "groups": f"M/{len(SHARES)}"}),
    ]
    sizes, evict, gaps = [(64, 2048, 2048), (64, 7168, 2048), (1024, 4096, 4096)], evictor(), []
    for client, call_of, fields in forms:
        problems: list[dict[str, Any]] = [{"M": m, "N": n, "K": k, **fields} for m, n, k in sizes]
        for problem in problems if "groups" in fields else []:
            problem["routing"] = ",".join(str(share * problem["M"] // 64) for share in SHARES)
        items = measured(setup, "--suite", suite_of(setup, problems), "--client", client, "--no_guard")
        for (m, n, k), item in zip(sizes, items, strict=True):
            ours = item["time_ns"] / 1e3
            calls = 5 if ours > 150 else max(21, math.ceil(3 * cache_bytes() / (n * k)))
            peer = recorded_microseconds([evict, *(call_of(m, n, k) for _ in range(calls))], calls)
            print(f"{item['name']}: {ours:.2f} us, {peer:.2f} ({ours / peer - 1:+.1%})", file=sys.stderr)
            gaps.append(abs(ours / peer - 1) if abs(ours - peer) > 0.4 else 0)
    near = sum(gap <= 0.05 for gap in gaps)
    what = "cold times of block FP8, int4 and experts against CUPTI's records"
    yield Figure(what, f"{near} of {len(gaps)}; at worst {max(gaps):.1%}", "all within 5% or 0.4 us", near == len(gaps))


def cost(setup: Setup) -> Iterator[Figure]:
    """The sizes of `twenty`, with 4 tokens where it has 1, since cuBLASLt's blocks need that."""
    pytorch()
    problems = [item["problem"] for item in setup.json("ls", "--suite", "twenty")["items"]]
    sizes = [{"M": max(4, problem["N"]), "N": problem["M"], "K": problem["K"]} for problem in problems]

    def wall(fields: dict[str, str]) -> float:
        suite = suite_of(setup, [size | fields for size in sizes])
        found: list[Any] = []
        elapsed = seconds(lambda: found.extend(setup.json("run", "--suite", suite, "--rundir", setup.scratch)["items"]))
        assert all(item["status"] == "ok" for item in found), found
        return elapsed

    ours, dense = in_turn(2, lambda: wall(BLOCK_FP8), lambda: wall({"type": "half"}))
    ratio = f"{ours / dense:.2f} times as long ({ours:.2f} s against {dense:.2f} s)"
    yield Figure("run of 20 block-FP8 problems, against 20 dense ones", ratio, "at most 1.5", ours <= 1.5 * dense)
