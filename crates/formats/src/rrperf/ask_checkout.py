"""Asks a rocRoller checkout for its suites, with nothing but the standard library.

Arguments: the checkout's rrperf package, a file for the JSON answer, and optionally a suite.
The answer has a file to itself because rrperf prints to stdout while it forms commands.
"""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import itertools
import json
import os
import pathlib
import sys
import types
from typing import Any, Callable

# One more than gemmprof takes, so that it can tell when a suite is too long.
MOST_PROBLEMS = 100_001


def functions(package: str) -> dict[str, Callable[[], Any]]:
    # An empty package skips rrperf's __init__, which needs numpy, scipy and pandas.
    rrperf = types.ModuleType("rrperf")
    rrperf.__path__ = [package]
    sys.modules["rrperf"] = rrperf
    if importlib.util.find_spec("yaml") is None:
        sys.modules["yaml"] = types.ModuleType("yaml")
    found: dict[str, Callable[[], Any]] = {}
    for path in sorted(pathlib.Path(package).glob("rrsuites*.py")):
        module = importlib.import_module("rrperf." + path.stem)
        for name, value in vars(module).items():
            if inspect.isfunction(value) and takes_no_argument(value):
                if value.__module__.startswith("rrperf.rrsuites"):
                    found.setdefault(name, value)
    return found


def takes_no_argument(function: Callable[..., Any]) -> bool:
    try:
        inspect.signature(function).bind()
    except TypeError:
        return False
    return True


def runs(suite: Callable[[], Any]) -> list[Any]:
    return list(itertools.islice(suite(), MOST_PROBLEMS))


def is_suite(function: Callable[[], Any]) -> bool:
    try:
        found = runs(function)
        return bool(found) and all(hasattr(run, "command") for run in found)
    except Exception:
        # A suite may need a GPU to list its problems; a helper does not yield.
        return inspect.isgeneratorfunction(function)


def entry(position: int, run: Any) -> dict[str, Any]:
    # Older checkouts have no ids. It is read first, as rrperf does when it filters.
    known_as = getattr(run, "id", None)
    run.set_output(pathlib.Path(f"$RUN/{run.group}-{position:06d}.yaml"))
    return {"kind": type(run).__name__, "id": known_as and str(known_as), "argv": [str(word) for word in run.command()]}


def answer(package: str, name: str | None) -> dict[str, Any]:
    known = functions(package)
    if name in known:
        found = runs(known[name])
        if all(hasattr(run, "command") for run in found):
            return {"entries": [entry(*numbered) for numbered in enumerate(found)]}
    return {"suites": [name for name in known if is_suite(known[name])]}


def main() -> None:
    package, output, *suite = sys.argv[1:]
    sys.dont_write_bytecode = True
    sys.path[:] = [os.path.dirname(package)] + [path for path in sys.path if path]
    reply = answer(package, suite[0] if suite else None)
    pathlib.Path(output).write_text(json.dumps(reply))


if __name__ == "__main__":
    main()
