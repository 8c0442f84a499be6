"""How often `analyze --baseline` puts a planted cause first, from profiles that plain ncu took."""

from __future__ import annotations

import concurrent.futures
import csv
import pathlib
import shutil
import sys
from collections.abc import Iterator

from harness import ROOT, Figure, Setup, UnavailableError, run
from plants import FAMILIES, Variant

RECORDED = ("bank_conflicts", "spills", "uncoalesced", "tile", "occupancy", "more_work", "added_kernel")
# A plant that slows its kernel by less than this has failed, and has no cause to find.
LEAST_SLOWDOWN = 1.02


def compile_variant(variant: Variant, library: pathlib.Path) -> None:
    macros = [f"-D{name}={value}" for name, value in variant.settings.items()]
    run(
        [
            "nvcc",
            "-O3",
            "-arch=native",
            "-shared",
            "-Xcompiler=-fPIC",
            *macros,
            "-o",
            library,
            ROOT / "benches/plants.cu",
        ]
    )


def record(language: str, folder: pathlib.Path) -> None:
    """Leaves FAMILY.VARIANT.csv for each variant. One ncu process takes them all, and its export is split."""
    families = [family for family in FAMILIES if family.language == language]
    variants = {f"{family.name}.{variant.name}": variant for family in families for variant in family.variants()}
    if language == "cuda":
        with concurrent.futures.ThreadPoolExecutor() as pool:
            list(pool.map(compile_variant, variants.values(), (folder / f"{name}.so" for name in variants)))
    report = folder / f"{language}.ncu-rep"
    flags = ["--set", "full", "--clock-control", "none", "--profile-from-start", "off"]
    run(["ncu", *flags, "-o", report, sys.executable, ROOT / "benches/plants_launch.py", language, folder])
    names, units, *rows = run(["ncu", "--import", report, "--csv", "--page", "raw"]).splitlines(keepends=True)
    if len(rows) != sum(variant.launches for variant in variants.values()):
        raise RuntimeError(f"ncu profiled {len(rows)} launches, which is not what the {language} variants declare")
    for name, variant in variants.items():
        own, rows = rows[: variant.launches], rows[variant.launches :]
        (folder / f"{name}.csv").write_text("".join([names, units, *own]))


def time_of(export: pathlib.Path) -> float:
    """The time of all its launches, in the export's own unit. Whether a plant worked is not for gemmprof to say."""
    _units, *launches = csv.DictReader(export.read_text().splitlines())
    return sum(float(launch["gpu__time_duration.sum"].replace(",", "")) for launch in launches)


def first_cause(setup: Setup, baseline: pathlib.Path, candidate: pathlib.Path) -> str | None:
    found = setup.json("analyze", candidate, "--baseline", baseline)
    return next((lead["cause"] for lead in found["why"]), None)


def recorded(setup: Setup) -> Iterator[Figure]:
    folder = setup.recorded("nvidia/causes")
    found = {name: first_cause(setup, folder / "base.csv.gz", folder / f"{name}.csv.gz") for name in RECORDED}
    right = sum(name == cause for name, cause in found.items())
    yield Figure("true cause first, recorded wmma kernel", f"{right} of {len(found)}", "all", right == len(found))


def score(setup: Setup, folder: pathlib.Path) -> Iterator[Figure]:
    right, wrong, harmless, false_alarms = [], [], [], []
    for family in FAMILIES:
        for variant in family.changes:
            name = f"{family.name}.{variant.name}"
            baseline, candidate = folder / f"{family.name}.base.csv", folder / f"{name}.csv"
            cause = first_cause(setup, baseline, candidate)
            if variant.cause is None:
                false_alarms.append(cause is not None)
            elif time_of(candidate) / time_of(baseline) < LEAST_SLOWDOWN:
                harmless.append(name)
            elif cause == variant.cause:
                right.append(name)
            else:
                wrong.append(f"{name} as {cause}")
    measured = f"{len(right)} of {len(right) + len(wrong)}; wrong: {wrong}; not slower, so left out: {harmless}"
    yield Figure(
        "true cause first, planted in CUDA and Triton", measured, "9 of 10", len(right) >= max(9, 9 * len(wrong))
    )
    yield Figure(
        "causes for an unchanged kernel", f"{sum(false_alarms)} of {len(false_alarms)}", "0", not any(false_alarms)
    )


def planted(setup: Setup) -> Iterator[Figure]:
    if shutil.which("ncu") is None or shutil.which("nvcc") is None:
        raise UnavailableError("it needs an NVIDIA GPU, ncu, nvcc, PyTorch and Triton")
    for language in ("cuda", "triton"):
        record(language, setup.scratch)
    yield from score(setup, setup.scratch)
