"""The error rates of the verdicts, from the simulation in verdicts/, and the cost of very many of them."""

from __future__ import annotations

import json
import pathlib
import random
from collections.abc import Iterator

from harness import ROOT, Figure, Setup, run, usage

PROBLEMS = 30_000


def simulate(setup: Setup) -> Iterator[Figure]:
    noise = setup.recorded("nvidia/same-build-noise.csv").resolve()
    turns = setup.recorded("nvidia/paired-workers.csv").resolve()
    bench = ["cargo", "bench", "--quiet", "--manifest-path", str(ROOT / "Cargo.toml"), "--bench", "verdicts"]
    for line in run([*bench, "--", noise, turns]).splitlines():
        what, measured, target, met = line.split("\t")
        yield Figure(what, measured, target, met == "true")
    yield from large(setup)


def enlarge(model: pathlib.Path, to: pathlib.Path, draw: random.Random) -> None:
    """Copies the only item of a real run under many sizes, with its times drawn anew."""
    plan = json.loads(next(model.glob("plans/*")).read_text())
    result = json.loads((model / "data_00/result.json").read_text())
    found = result["measurements"][0]
    plan["items"] = []
    for number in range(PROBLEMS):
        subject = {**found["subject"], "name": f"size_{number}"}
        subject["problem"] = {**subject["problem"], "M": number + 1}
        identity = {"key": f"{number:032x}", "fingerprint": f"{number:032x}"}
        processes = [{**process, "median_ns": draw.gauss(1e6, 1e4)} for process in found["processes"]]
        measurement = {**found, "subject": subject, "processes": processes}
        folder = to / f"data_{number:02}"
        folder.mkdir(parents=True)
        (folder / "result.json").write_text(json.dumps({**result, **identity, "measurements": [measurement]}))
        plan["items"].append({**identity, **subject})
    (to / "plans").mkdir()
    (to / "plans/plan.json").write_text(json.dumps(plan))


def large(setup: Setup) -> Iterator[Figure]:
    suite, model, reports = (setup.scratch / name for name in ("one.json", "one", "reports"))
    suite.write_text(json.dumps({"command": ["true"], "problems": [{"M": 1, "N": 64, "K": 64}]}))
    run([setup.binary, "run", "--suite", suite, "--output_dir", model, "--no_guard"])
    sides = [setup.scratch / "large-a", setup.scratch / "large-b"]
    draw = random.Random(1)
    for side in sides:
        enlarge(model, side, draw)
    _, megabytes = usage([setup.binary, "compare", *sides, "--output_dir", reports], setup.scratch / "usage")
    yield Figure("compare 30,000 problems: peak memory", f"{megabytes:.0f} MB", "under 600 MB", megabytes < 600)
    html = (reports / "report.html").stat().st_size / 1e6
    yield Figure("compare 30,000 problems: the HTML", f"{html:.1f} MB", "under 5 MB", html < 5)
