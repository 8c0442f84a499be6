"""The check itself: the rarest fault that it finds, its effect on a time, and planted mistakes beside the peers."""

from __future__ import annotations

import json
import pathlib
import shutil
import statistics
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

from harness import ROOT, Figure, Setup, run
from worker import pytorch

KERNELS = ROOT / "tests/fixtures/kernels"
TRIES = 100
ROUNDS = 8

# cuBLAS, but for one element in one call of RARITY. The device draws, so that a replayed graph is struck too.
RARELY_WRONG = """
#include <cublas_v2.h>
#include <stdlib.h>
#include "gemmprof.h"
__global__ void strike(unsigned short *d, unsigned long long *state, unsigned long long seed, int rarity) {
    unsigned long long bits = seed + 0x9e3779b97f4a7c15 * ++*state;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9, bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    if ((bits ^ bits >> 31) % rarity == 0) *d = 0x7000;
}
GEMMPROF_EXPORT int at_random(const gemmprof_call *c) {
    static cublasHandle_t handle;
    const float one = 1, zero = 0;
    if (!handle) cublasCreate(&handle), cublasSetStream(handle, c->stream);
    cublasSetWorkspace(handle, (char *)c->workspace + 256, c->workspace_bytes - 256);
    cublasGemmEx(handle, CUBLAS_OP_N, CUBLAS_OP_N, c->m, c->n, c->k, &one, c->a, CUDA_R_16F, c->lda, c->b, CUDA_R_16F,
                 c->ldb, &zero, c->d, CUDA_R_16F, c->ldd, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
    strike<<<1, 1, 0, c->stream>>>((unsigned short *)c->d, (unsigned long long *)c->workspace,
                                   (unsigned long long)arc4random() << 32, atoi(getenv("RARITY")));
    return cudaGetLastError();
}
"""

# Added to forms.py. Holds a mistake's answer against the right one by each peer's rule, on the timed inputs.
BY_PEERS = """
def by_peers(a, b, out, scale_a, scale_b, zero_b, global_scale_a, global_scale_b, offsets, bias, activation, quantize_a,
             fast_accum, packed="", block="1x1", mistake="", case=0, seen=set()):
    if case in seen:
        return
    seen.add(case)
    answers = []
    for planted in ("", mistake):
        prepared = prepare(b, scale_b, zero_b, global_scale_b, packed, block, planted)
        gemm(a, prepared, out, scale_a, global_scale_a, offsets, bias, activation, quantize_a, fast_accum,
             packed, block, planted)
        answers.append(out.double())
    x, y = answers
    passes = {
        "aiter": ((x - y).abs() <= 0.01 + 0.01 * x.abs()).double().mean() >= 0.95,
        "DeepGEMM": (x - y).square().sum() / (x.square() + y.square()).sum() < 1e-3,
        "vLLM": (x - y).abs().mean() / x.abs().mean() < 1e-3,
    }
    with open(__file__ + ".passes", "a") as file:
        print(*(peer for peer, passed in passes.items() if passed), file=file)
"""


def items_of(setup: Setup, suite: str, *flags: str | pathlib.Path) -> list[Any]:
    path = pathlib.Path(tempfile.mkdtemp(dir=setup.scratch)) / "suite.yaml"
    path.write_text(suite)
    words: list[str | pathlib.Path] = ["--suite", path, "--rundir", path.parent, "--no_guard", "--format", "json"]
    items: list[Any] = json.loads(run([setup.binary, "run", *words, *flags], codes=(0, 3)))["items"]
    return items


def rarest(setup: Setup) -> Iterator[Figure]:
    """Each try is an item of a default run, with a kernel that spoils one element in calls that are drawn at random."""
    if shutil.which("nvidia-smi"):
        (kernel := setup.scratch / "rare.cu").write_text(RARELY_WRONG)
        cases, flags, tries = [(512, 50), (512, 1000), (4096, 50)], "-lcublas", TRIES // 5
    else:
        kernel, cases, flags, tries = KERNELS / "corpus.c", [(16, 50), (16, 300), (16, 1000)], "-lm", TRIES
    for size, rarity in cases:
        problem = f"M: {size}, N: {size}, K: {size}, type: half, name: {[f'try {n}' for n in range(tries)]}"
        suite = f"compile_args: [{flags}]\nenv: {{RARITY: {rarity}}}\nproblems: [{{{problem}}}]"
        items = items_of(setup, suite, "--client", f"{kernel}::at_random")
        found = sum(item["status"] == "incorrect" for item in items)
        target = "95%" if rarity == 50 else "none"
        what = f"{kernel.suffix} at {size} cubed, wrong in one call of {rarity}: found"
        yield Figure(what, f"{found} of {len(items)}", target, rarity != 50 or found >= 0.95 * len(items))


def watching(setup: Setup) -> Iterator[Figure]:
    """Runs with and without the check take turns. The noise is the spread of those without."""
    sizes = ", ".join(f"{{M: {size}, N: {size}, K: {size}}}" for size in (32, 64, 128, 256, 512))
    cases = [("cpu", "warm", f"defaults: {{alpha: 1, beta: 0, threads: [1, 4]}}\nproblems: [{sizes}]")]
    if shutil.which("nvidia-smi"):
        cases += [("cuda", mode, (ROOT / "suites/twenty.yaml").read_text()) for mode in ("cold", "warm")]
    for backend, mode, suite in cases:
        suites = [suite, suite.replace("defaults: {", "defaults: {noCheck: true, ")]
        flags = ["--backend", backend, "--timing", mode, "--repeats", "1"]
        rounds = [[items_of(setup, it, *flags) for it in suites] for _ in range(ROUNDS)]
        changes, noises = [], []
        for position, item in enumerate(rounds[0][0]):
            checked, unchecked = ([both[side][position]["time_ns"] for both in rounds] for side in (0, 1))
            changes.append(statistics.median(checked) / statistics.median(unchecked) - 1)
            noises.append(statistics.stdev(unchecked) / statistics.mean(unchecked))
            print(f"{mode} {item['name']}: {changes[-1]:+.2%}, noise {noises[-1]:.2%}", file=sys.stderr)
        change, noise = statistics.median(changes), statistics.median(noises)
        measured = f"{change:+.2%} in the median, from {min(changes):+.1%} to {max(changes):+.1%}"
        yield Figure(
            f"{backend} {mode}, checked against unchecked", measured, f"within {noise:.2%}", abs(change) <= noise
        )


def planted(setup: Setup) -> Iterator[Figure]:
    pytorch()
    (kernel := setup.scratch / "forms.py").write_text((KERNELS / "forms.py").read_text() + BY_PEERS)
    forms = json.loads((KERNELS / "forms.json").read_text().replace("M/64", "M/8")).values()

    def judged(function: str, problems: list[str], defaults: str = "") -> list[Any]:
        head = f"layout: row\ndefaults: {{M: 4096, N: 4096, K: 4096, trans_B: T, timing: warm{defaults}}}\nproblems:\n"
        suite = head + "".join(f"  - {{{problem}}}\n" for problem in problems)
        return items_of(setup, suite, "--client", f"{kernel}::{function}", "--python", sys.executable, "--repeats", "1")

    rights = [form["problem"] for form in forms]
    wrongs = [f"{form['problem']}, mistake: {mistake}" for form in forms for mistake in form["mistakes"]]
    for problems, status in ((rights, "ok"), (wrongs, "incorrect")):
        items = judged("gemm", problems)
        for problem, item in zip(problems, items, strict=True):
            print(f"{problem}: {item['status']} {item['error'] or item['error_multiple']}", file=sys.stderr)
        count = sum(item["status"] == status for item in items)
        yield Figure(f"every form at 4096 cubed: {status}", f"{count} of {len(items)}", "all", count == len(items))
    judged(
        "by_peers", [f"{problem}, case: {case}" for case, problem in enumerate(wrongs)], ", noCheck: true, numInner: 1"
    )
    lines = pathlib.Path(f"{kernel}.passes").read_text().splitlines()
    counts = ", ".join(f"{peer} {sum(peer in line for line in lines)}" for peer in ("aiter", "DeepGEMM", "vLLM"))
    yield Figure("mistakes that the peers' tolerances pass", f"of {len(lines)}: {counts}", "none", True)
