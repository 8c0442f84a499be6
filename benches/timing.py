"""The harness's times on an NVIDIA GPU, beside CUPTI's kernel records and beside PyTorch."""

from __future__ import annotations

import math
import random
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

from harness import ROOT, Figure, Setup, in_turn
from worker import Problem, RefusedError, fresh_worker, label, problems_of, pytorch

# Long enough for the clock to recover from any problem here.
REST_SECONDS = 0.12
# About 20 ms, in which the host queues all of a measurement's calls.
QUEUEING_CYCLES = 40_000_000
WORKERS = 8
# Where operands lie moves a time by several percent on some GPUs, so each side tries this many places.
PLACES = 5

Call = Callable[[], object]


def uniform(rows: int, columns: int, kind: Any) -> Any:
    return pytorch().empty(rows, columns, device="cuda").uniform_(-1, 1).to(kind)


def cache_bytes() -> int:
    return int(pytorch().cuda.get_device_properties(0).L2_cache_size)


def evictor() -> Call:
    """Empties the cache by reading."""
    ballast = pytorch().zeros(3 * cache_bytes() // 4, device="cuda")
    return lambda: ballast.sum()


def as_a_graph(calls: list[Call]) -> Call:
    """So that the host's cost of launching cannot open gaps between kernels."""
    torch = pytorch()
    calls[0]()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for call in calls:
            call()
    graph.replay()
    replay: Call = graph.replay
    return replay


def recorded_microseconds(steps: list[Call], calls: int) -> float:
    """The median span of a call's kernels in torch.profiler, which reads CUPTI's records.

    The calls queue up behind a spinning kernel. They are not replayed from a graph, because tracing one adds up to
    0.8 us between the two kernels of split-K: events around the same graph show that too.
    """
    torch = pytorch()
    for step in steps:
        step()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA], acc_events=True) as profile:
        torch.cuda.synchronize()
        time.sleep(REST_SECONDS)
        torch.cuda._sleep(QUEUEING_CYCLES)
        for step in steps:
            step()
        torch.cuda.synchronize()
    events = [event for event in profile.events() if event.device_type == torch.autograd.DeviceType.CUDA]
    kernels = [
        event.time_range for event in events if not re.search("at::native|spin_kernel|^Memset|^memset", event.name)
    ]
    kernels.sort(key=lambda kernel: kernel.start)
    each, left_over = divmod(len(kernels), calls)
    assert each and not left_over, {event.name for event in events}
    spans: list[float] = [
        kernels[first + each - 1].end - kernels[first].start for first in range(0, len(kernels), each)
    ]
    return statistics.median(spans[1:])


def matmul_of(problem: Problem) -> Call:
    """The same cuBLAS call, on operands of its own: in row-major terms, a TN problem is B times A transposed."""
    torch = pytorch()
    a, b = (uniform(problem[rows], problem["K"], torch.half) for rows in "MN")
    d = torch.empty(problem["N"], problem["M"], dtype=torch.half, device="cuda")
    return lambda: torch.mm(b, a.t(), out=d)


def peer_microseconds(problem: Problem, state: str, calls: int) -> float:
    """The median over several sets of operands, which are all kept so that each lies elsewhere."""
    evict = evictor()
    placed = [steps_of(problem, state, calls, evict) for _ in range(PLACES)]
    return statistics.median(recorded_microseconds(steps, calls) for steps in placed)


def steps_of(problem: Problem, state: str, calls: int, evict: Call) -> list[Call]:
    if state == "evicted":
        return [evict, matmul_of(problem)] * calls
    m, n, k = (problem[size] for size in "MNK")
    sets = math.ceil(3 * cache_bytes() / (2 * (m * k + k * n + m * n))) if state == "rotated" else 1
    matmuls = [matmul_of(problem) for _ in range(min(sets, calls))]
    return [evict, *(matmuls[index % len(matmuls)] for index in range(calls))]


def records(setup: Setup) -> Iterator[Figure]:
    """`cold` is held against rotated operands, which is its own state, and against an eviction before each call."""
    pytorch()
    problems = problems_of(setup, "twenty")
    for mode, states in (("cold", ["rotated", "evicted"]), ("warm", ["kept"])):
        words = ["--suite", "twenty", "--timing", mode, "--repeats", str(PLACES), "--rundir", str(setup.scratch)]
        times = [item["time_ns"] / 1e3 for item in setup.json("run", *words)["items"]]
        for state in states:
            misses, worst = [], 0.0
            for problem, ours in zip(problems, times, strict=True):
                peer = peer_microseconds(problem, state, calls=5 if ours > 150 else 21)
                print(f"{state} {label(problem)}: {ours:.2f} us, {peer:.2f} ({ours / peer - 1:+.1%})", file=sys.stderr)
                if abs(ours - peer) > 0.4:
                    worst = max(worst, abs(ours / peer - 1))
                    if abs(ours / peer - 1) > 0.05:
                        misses.append(label(problem))
            measured = f"{len(problems) - len(misses)} of {len(problems)}; at worst {worst:.1%} {' '.join(misses)}"
            what = f"{mode} against CUPTI's records, operands {state}"
            yield Figure(what, measured, "all within 5% or 0.4 us", not misses)


def spread(setup: Setup) -> Iterator[Figure]:
    problems = problems_of(setup, "twenty")
    shuffler = random.Random(1)
    times: dict[str, list[float]] = {label(problem): [] for problem in problems}
    for _ in range(WORKERS):
        with fresh_worker(setup) as worker:
            for problem in shuffler.sample(problems, len(problems)):
                times[label(problem)].append(worker.microseconds(problem, "cold"))
    spreads = {name: statistics.stdev(own) / statistics.mean(own) for name, own in times.items()}
    for name, share in spreads.items():
        print(f"{name}: {share:.2%}", *(f"{each:.2f}" for each in times[name]), file=sys.stderr)
    steady = sum(share < 0.02 for share in spreads.values())
    measured = f"{steady} of {len(problems)}; median {statistics.median(spreads.values()):.1%}"
    measured += f", at worst {max(spreads.values()):.1%}"
    yield Figure(f"spread between {WORKERS} fresh workers", measured, "under 2% on 18", steady >= 18)


def scaled_mm_of(size: int, scale: str) -> Call:
    torch = pytorch()
    a, b = (uniform(size, size, torch.float8_e4m3fn) for _ in "ab")
    shapes = [(size, 1), (1, size)] if scale == "row" else [(), ()]
    scales = [torch.empty(shape, device="cuda").uniform_(0.5, 0.875) for shape in shapes]
    return lambda: torch._scaled_mm(b, a.t(), *scales, out_dtype=torch.bfloat16)


def replayed_microseconds(replay: Call, calls: int) -> float:
    """Times a graph as the harness does: after a rest and one warm-up, between events, from an empty cache."""
    torch, evict = pytorch(), evictor()
    rounds = [[torch.cuda.Event(enable_timing=True) for _ in "ab"] for _ in range(6)]
    time.sleep(REST_SECONDS)
    for start, end in rounds:
        evict()
        start.record()
        replay()
        end.record()
    torch.cuda.synchronize()
    times: list[float] = [1e3 * start.elapsed_time(end) / calls for start, end in rounds[1:]]
    return statistics.median(times)


def fp8(setup: Setup) -> Iterator[Figure]:
    with fresh_worker(setup) as worker:
        for problem in problems_of(setup, "fp8"):
            size, scale = problem["M"], problem["variant"]["scale_A"]
            if size not in (4096, 8192) or problem["N"] != size:
                continue
            # About as long a graph as the harness's, over operands that are larger than the cache.
            calls = [scaled_mm_of(size, scale) for _ in range(8 if size == 4096 else 1)]
            replay = as_a_graph(calls)
            ours, theirs = in_turn(
                3,
                lambda: worker.microseconds(problem, "cold"),  # noqa: B023
                lambda: replayed_microseconds(replay, len(calls)),  # noqa: B023
            )
            measured = f"{theirs / ours:.3f} ({ours:.1f} us against {theirs:.1f})"
            what = f"FP8 {size} with {scale} scales against torch._scaled_mm"
            yield Figure(what, measured, "at least 0.98", theirs / ours >= 0.98)


def right_kernels(setup: Setup) -> Iterator[Figure]:
    """Checks cuBLAS on every shipped problem, in its own types and, where those are half, in the others."""
    others = [("bf16", "bf16", "float"), ("half", "half", "half"), ("tf32", "float", "float")]
    problems = []
    for suite in sorted((ROOT / "suites").glob("*.yaml")):
        # The models' suites hold forms that cuBLAS lacks, and have a benchmark of their own.
        for problem in problems_of(setup, suite.stem) if "layout: row" not in suite.read_text() else []:
            problems.append(problem)
            for inputs, outputs, sums in others if problem["type_A"] == "half" else []:
                types = {"type_A": inputs, "type_B": inputs, "type_C": outputs, "type_D": outputs, "type_acc": sums}
                problems.append(problem | types)
    shares, failures = [], 0
    with fresh_worker(setup) as worker:
        for problem in problems:
            try:
                worker.load(problem, "warm")
                shares.append(worker.ask("check")["worst_share"])
            except RefusedError as refusal:
                print(f"{problem}: {refusal}", file=sys.stderr)
                failures += 1
    measured = f"{len(shares)} of {len(problems)} pass; the worst error is {max(shares):.0%} of its allowance"
    yield Figure("cuBLAS under the check, over the shipped suites", measured, "all pass", failures == 0)
