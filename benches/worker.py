"""Talks to `gemmprof worker`, for the benchmarks of the harness itself."""

from __future__ import annotations

import contextlib
import importlib.util
import json
import shutil
import statistics
import subprocess
from collections.abc import Iterator
from typing import Any

from harness import Setup, UnavailableError

Problem = dict[str, Any]
OPEN = {"request": "open", "protocol": 1, "platform": "cuda", "kernel": {"kind": "builtin"}}


class RefusedError(Exception):
    def __init__(self, reply: dict[str, Any]) -> None:
        super().__init__(reply["reason"])
        self.kind: str = reply["kind"]


class Worker:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process

    def send(self, request: dict[str, Any]) -> Any:
        assert self.process.stdin and self.process.stdout
        print(json.dumps(request), file=self.process.stdin, flush=True)
        reply = json.loads(self.process.stdout.readline())
        if reply["reply"] == "refused":
            raise RefusedError(reply)
        return reply

    def ask(self, request: str) -> Any:
        return self.send({"request": request})

    def load(self, problem: Problem, mode: str) -> None:
        self.send({"request": "load", "problem": problem, "seed": 1, "mode": mode})

    def microseconds(self, problem: Problem, mode: str) -> float:
        """One checked sample."""
        self.load(problem, mode)
        self.ask("check")
        times: list[float] = self.ask("time")["times_ns"]
        self.ask("check")
        return statistics.median(times) / 1e3


@contextlib.contextmanager
def fresh_worker(setup: Setup) -> Iterator[Worker]:
    if shutil.which("nvidia-smi") is None:
        raise UnavailableError("it needs an NVIDIA GPU")
    with subprocess.Popen([setup.binary, "worker"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:
        worker = Worker(child)
        worker.send(OPEN)
        yield worker


def problems_of(setup: Setup, suite: str) -> list[Problem]:
    return [item["problem"] for item in setup.json("ls", "--suite", suite)["items"]]


def label(problem: Problem) -> str:
    return f"{problem['M']}x{problem['N']}x{problem['K']}"


def pytorch() -> Any:
    if importlib.util.find_spec("torch") is None or shutil.which("nvidia-smi") is None:
        raise UnavailableError("it needs an NVIDIA GPU and PyTorch")
    return importlib.import_module("torch")
