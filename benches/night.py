"""Whole commands over the suite `twenty` on an NVIDIA GPU: `run`, `profile` and `ab`."""

from __future__ import annotations

import collections
import json
import pathlib
import shutil
import statistics
import sys
import time
from collections.abc import Iterator
from typing import Any

from harness import ROOT, Figure, Setup, UnavailableError, in_turn, run, seconds
from worker import label

SUITE = ROOT / "suites/twenty.yaml"
# What an empty kernel adds to a graph on Hopper. It only sizes the delays; their effect is measured.
EMPTY_KERNEL_NS = 570
UNCHANGED_SUITES = 3

# Prints the seconds of the loop alone, after the imports and the start of CUDA.
DO_BENCH = """
import json, sys, time, torch, triton.testing
torch.zeros(1, device="cuda")
start = time.perf_counter()
for m, n, k in json.loads(sys.argv[1]):
    x, w = (torch.rand(rows, k, device="cuda", dtype=torch.half) * 2 - 1 for rows in (n, m))
    triton.testing.do_bench(lambda: x @ w.T)
print(time.perf_counter() - start)
"""


def need(*programs: str) -> None:
    for program in ("nvidia-smi", *programs):
        if shutil.which(program) is None:
            raise UnavailableError(f"it needs an NVIDIA GPU and {program}")


def wall(binary: pathlib.Path, setup: Setup, times: int, *words: str) -> float:
    """The median time of a command over the suite, each time into a new directory."""
    command = [str(binary), *words, "--suite", str(SUITE), "--rundir", str(setup.scratch)]
    return statistics.median(seconds(lambda: run(command)) for _ in range(times))


def timing(setup: Setup) -> Iterator[Figure]:
    need()
    sizes = [[item["problem"][size] for size in "MNK"] for item in setup.json("ls", "--suite", SUITE)["items"]]
    peer = float(run([sys.executable, "-c", DO_BENCH, json.dumps(sizes)]))
    ours = wall(setup.binary, setup, 3, "run")
    measured = f"{ours / peer:.2f} times as long ({ours:.2f} s against {peer:.2f} s)"
    yield Figure("run, three samples and checked, against Triton's do_bench", measured, "at most 1", ours <= peer)


def profiling(setup: Setup) -> Iterator[Figure]:
    need()
    earlier = setup.earlier
    if earlier is None:
        raise UnavailableError("give a build of commit 8ff70ba with --earlier")
    ours, peer = in_turn(
        5,
        lambda: wall(setup.binary, setup, 1, "profile"),
        lambda: wall(earlier, setup, 1, "profile", "--profiler=cupti"),
    )
    measured = f"{ours / peer:.2f} times as long ({ours:.2f} s against {peer:.2f} s)"
    yield Figure("profile, against 8ff70ba with cupti", measured, "at most 0.8", ours <= 0.8 * peer)


def ab(setup: Setup, suite: pathlib.Path, *words: str) -> tuple[float, list[Any]]:
    """The wall time of one `ab` over the suite, and its rows."""
    start = time.perf_counter()
    found = setup.json("ab", "--suite", suite, "--threshold", "0.5", "--rundir", setup.scratch, *words)
    elapsed = time.perf_counter() - start
    verdicts = collections.Counter(row["verdict"] for row in found["rows"])
    rounds = max(len(row["baseline"]["process_medians_ns"]) for row in found["rows"])
    print(f"ab took {elapsed:.1f} s and {rounds} rounds: {dict(verdicts)}", file=sys.stderr, flush=True)
    return elapsed, found["rows"]


def unchanged(setup: Setup) -> Iterator[Figure]:
    need()
    suites = [ab(setup, SUITE) for _ in range(UNCHANGED_SUITES)]
    verdicts = collections.Counter(row["verdict"] for _, rows in suites for row in rows)
    alarms, same = verdicts["slower"] + verdicts["faster"], verdicts["same"] / verdicts.total()
    yield Figure(f"ab of one build, {len(suites)} times: alarms", f"{alarms} of {verdicts.total()}", "0", alarms == 0)
    yield Figure("problems called same", f"{same:.1%}", "at least 95%", same >= 0.95)
    times = sorted(elapsed for elapsed, _ in suites)
    yield Figure("wall time", ", ".join(f"{elapsed:.1f} s" for elapsed in times), "at most 15 s", times[-1] <= 15)


def slowed(setup: Setup) -> Iterator[Figure]:
    """Each of two suites has every second problem slowed, so each problem is tried both ways."""
    need("nvcc")
    suite = setup.scratch / "slowed.yaml"
    suite.write_text(SUITE.read_text() + "compile_args: [-lcublas]\n")
    client = ["--client", str(ROOT / "benches/slowed.cu")]
    items = setup.json("run", "--suite", suite, "--rundir", setup.scratch, "--repeats", 1, *client)["items"]
    planted, others = [], []
    for half in (items[::2], items[1::2]):
        delays = [f"SLOWED_{label(item['problem'])}={0.01 * item['time_ns'] / EMPTY_KERNEL_NS}" for item in half]
        _, rows = ab(setup, suite, *client, *(f"--candidate_env={delay}" for delay in delays))
        names = {item["name"] for item in half}
        planted += [row for row in rows if row["name"] in names]
        others += [row for row in rows if row["name"] not in names]
    found = sum(row["verdict"] == "slower" for row in planted)
    changes = sorted(row["ratio"] - 1 for row in planted)
    measured = f"{found} of {len(planted)}; they took {changes[0]:.2%} to {changes[-1]:.2%} longer"
    yield Figure("ab: problems slowed by about 1% found", measured, "at least 95%", found >= 0.95 * len(planted))
    verdicts = collections.Counter(row["verdict"] for row in others)
    alarms = verdicts["slower"] + verdicts["faster"]
    yield Figure("alarms among the others", f"{alarms} of {len(others)}; {verdicts['same']} same", "0", alarms == 0)
