"""The counters that a worker collects with CUPTI, beside ncu's of the same calls."""

from __future__ import annotations

import csv
import json
import shutil
import sys
import time
from collections.abc import Iterator

from harness import Figure, Setup, UnavailableError, run
from worker import OPEN, Problem, fresh_worker, label, loading, problems_of

METRICS = [
    "gpu__time_duration.sum",
    "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed",
    "sm__pipe_fma_cycles_active.avg.pct_of_peak_sustained_elapsed",
    "sm__warps_active.avg.pct_of_peak_sustained_active",
    "sm__ops_path_tensor_src_fp16.sum",
    "smsp__inst_executed.sum",
    "l1tex__t_sector_hit_rate.pct",
    "lts__t_sector_hit_rate.pct",
    "dram__bytes_read.sum",
    "launch__registers_per_thread",
    "launch__shared_mem_per_block",
    "launch__grid_size",
]


def with_ncu(setup: Setup, problems: list[Problem]) -> list[dict[str, str]]:
    """A row for each kernel of each problem's cold call."""
    requests = [OPEN, *(each for problem in problems for each in (loading(problem, "cold"), {"request": "mark"}))]
    file = setup.scratch / "requests"
    file.write_text("".join(json.dumps(request) + "\n" for request in requests))
    # Rerunning the worker for each pass leaves the cache as the harness set it, for a call's later kernels too.
    flags = "--profile-from-start off --clock-control none --cache-control none --replay-mode application"
    flags += " --csv --page raw --print-units base"
    worker = [str(setup.binary), "worker", "--requests", str(file), "--replies", str(setup.scratch / "replies")]
    output = run(["ncu", *flags.split(), "--metrics", ",".join(METRICS), *worker])
    _units, *rows = csv.DictReader(line for line in output.splitlines() if line.startswith('"'))
    return rows


def agrees(metric: str, ours: float, theirs: float) -> bool:
    return abs(ours - theirs) <= max(0.05 * theirs, 2 if ".pct" in metric else 0)


def cupti(setup: Setup) -> Iterator[Figure]:
    if shutil.which("ncu") is None:
        raise UnavailableError("it needs an NVIDIA GPU and ncu")
    problems = problems_of(setup, "twenty")
    kernels = []
    start = time.perf_counter()
    with fresh_worker(setup) as worker:
        for problem in problems:
            worker.load(problem, "cold")
            counted = worker.send({"request": "count", "metrics": METRICS})
            kernels += [(label(problem), kernel["values"]) for kernel in counted["kernels"]]
    seconds = time.perf_counter() - start
    rows = with_ncu(setup, problems)
    agreed = 0
    for (name, values), row in zip(kernels, rows, strict=True):
        for metric in METRICS:
            own, peer = values[metric], float(row[metric].replace(",", ""))
            agreed += agrees(metric, own, peer)
            if not agrees(metric, own, peer):
                print(f"{name} {metric}: {own:.6g} against {peer:.6g}", file=sys.stderr)
    total = len(rows) * len(METRICS)
    measured = f"{agreed} of {total}, collected in {seconds:.1f} s"
    yield Figure("CUPTI's values against ncu's", measured, "all within 5% or 2 points", agreed == total)
