"""The error rates of the verdicts, from the simulation in verdicts/."""

from __future__ import annotations

from collections.abc import Iterator

from harness import ROOT, Figure, Setup, run


def simulate(setup: Setup) -> Iterator[Figure]:
    noise = setup.recorded("nvidia/same-build-noise.csv").resolve()
    turns = setup.recorded("nvidia/paired-workers.csv").resolve()
    bench = ["cargo", "bench", "--quiet", "--manifest-path", str(ROOT / "Cargo.toml"), "--bench", "verdicts"]
    for line in run([*bench, "--", noise, turns]).splitlines():
        what, measured, target, met = line.split("\t")
        yield Figure(what, measured, target, met == "true")
