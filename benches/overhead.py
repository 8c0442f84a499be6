"""What gemmprof itself costs: for each item, for a comparison, and for a year of history."""

from __future__ import annotations

import datetime
import json
import pathlib
import random
import shutil
import tempfile
from collections.abc import Iterator

from harness import Figure, Setup, UnavailableError, in_turn, run, seconds, usage


def trivial_run(setup: Setup, items: int, out: pathlib.Path, binary: pathlib.Path | None = None) -> list[str]:
    suite = setup.scratch / f"{items}.json"
    problems = [{"M": list(range(1, items + 1)), "N": 1, "K": 1}]
    suite.write_text(json.dumps({"command": ["/bin/true", "{M}"], "problems": problems}))
    flags = ["--output_dir", str(out), "--repeats", "1", "--no_guard"]
    return [str(binary or setup.binary), "run", "--suite", str(suite), *flags]


def batch(setup: Setup) -> Iterator[Figure]:
    def fresh() -> pathlib.Path:
        return pathlib.Path(tempfile.mkdtemp(dir=setup.scratch))

    loop = 'for i in $(seq 3000); do mkdir "$0/data_$i"; /bin/true $i; done'
    ours, shell = in_turn(
        3,
        lambda: seconds(lambda: run(trivial_run(setup, 3000, fresh()))),
        lambda: seconds(lambda: run(["sh", "-c", loop, fresh()])),
    )
    measured = f"{ours / shell:.2f} times as long ({ours:.2f} s against {shell:.2f} s)"
    yield Figure("3,000 trivial items, against a shell loop", measured, "at most 3", ours / shell <= 3)

    def median_usage(items: int, runs: int) -> tuple[float, float]:
        used = [usage(trivial_run(setup, items, fresh()), setup.scratch / "time") for _ in range(runs)]
        return sorted(used)[runs // 2]

    # On shared cores, one run of a second can be a third off.
    used = {items: median_usage(items, runs) for items, runs in ((300, 15), (3000, 3), (30_000, 1))}
    each = [1e3 * elapsed / items for items, (elapsed, _) in used.items()]
    measured = ", ".join(f"{ms:.2f}" for ms in each) + " ms"
    yield Figure("one item of 300, 3,000 and 30,000", measured, "flat: within 1.5 times", each[2] <= 1.5 * each[0])
    yield Figure("memory at 3,000 items", f"{used[3000][1]:.0f} MB", "under 100 MB", used[3000][1] < 100)


def item(setup: Setup) -> Iterator[Figure]:
    if setup.earlier is None:
        raise UnavailableError("give a build of commit 8ff70ba with --earlier")

    def each_ms(binary: pathlib.Path | None) -> float:
        out = pathlib.Path(tempfile.mkdtemp(dir=setup.scratch))
        return 1e3 * seconds(lambda: run(trivial_run(setup, 500, out, binary))) / 500

    ours, earlier = in_turn(25, lambda: each_ms(None), lambda: each_ms(setup.earlier))
    measured = f"{ours / earlier:.2f} times as long ({ours:.2f} ms against {earlier:.2f} ms)"
    yield Figure("a trivial item, against commit 8ff70ba", measured, "no longer, to within 5%", ours <= 1.05 * earlier)


def compare(setup: Setup) -> Iterator[Figure]:
    if setup.rrperf is None:
        raise UnavailableError("give the July 2025 rrperf with --rrperf")
    model = setup.recorded("rrperf/standin/base")
    head, _, rest = (model / "gemm-000000.yaml").read_text().partition("kernelExecute:\n")
    log = (model / "gemm-000000.log").read_text()
    draw = random.Random(1)
    sides = [setup.scratch / "a", setup.scratch / "b"]
    for side in sides:
        side.mkdir()
        for path in model.glob("*.txt"):
            shutil.copyfile(path, side / path.name)
        for number in range(180):
            size = 64 * (number + 1)
            launches = "".join(f"  - {draw.gauss(500_000, 5000):.0f}\n" for _ in range(1000))
            own = head.replace("M: 3072", f"M: {size}").replace("numInner: 10", "numInner: 1000")
            ending = rest[rest.index("checked") :]
            (side / f"gemm-{number:06}.yaml").write_text(f"{own}kernelExecute:\n{launches}{ending}")
            (side / f"gemm-{number:06}.log").write_text(log.replace("M=3072", f"M={size}"))
    assert setup.json("compare", *sides)["matched"] == 180
    peer = [str(setup.rrperf), "compare", *map(str, sides)]
    ours, theirs = in_turn(
        3,
        lambda: seconds(lambda: run([setup.binary, "compare", *sides, "--format", "md"])),
        lambda: seconds(lambda: run(peer)),
    )
    measured = f"{theirs / ours:.0f} times ({ours:.3f} s against {theirs:.1f} s)"
    yield Figure("compare 180 problems of 1,000 launches, against rrperf", measured, "50 times", theirs / ours >= 50)


def write_nights(setup: Setup, folder: pathlib.Path, nights: range) -> None:
    """Copies one real run, with its dates moved and its times drawn anew."""
    model = setup.scratch / "model"
    if not model.exists():
        problem = {"M": list(range(8, 208)), "N": 8, "K": 8, "numWarmUp": 1, "numInner": 20}
        (setup.scratch / "suite.json").write_text(json.dumps({"problems": [problem]}))
        run([setup.binary, "profile", "--suite", setup.scratch / "suite.json", "--output_dir", model, "--no_guard"])
    plan = json.loads(next(model.glob("plans/*")).read_text())
    results = {path.parent.name: json.loads(path.read_text()) for path in model.glob("*/result.json")}
    draw = random.Random(nights.start)
    for night in nights:
        (folder / f"{night}/plans").mkdir(parents=True)
        plan["created"] = f"{datetime.date(2025, 1, 1) + datetime.timedelta(night)}T02:00:00Z"
        (folder / f"{night}/plans/plan.json").write_text(json.dumps(plan))
        for name, result in results.items():
            result["telemetry"]["disturbance"] = None
            for process in result["measurements"][0]["processes"]:
                process["median_ns"] = draw.gauss(200_000, 2000)
            (folder / f"{night}/{name}").mkdir()
            (folder / f"{night}/{name}/result.json").write_text(json.dumps(result))


def history(setup: Setup) -> Iterator[Figure]:
    folder, used = setup.scratch / "nights", []
    for nights in (range(91), range(91, 365)):
        write_nights(setup, folder, nights)
        used.append(min(usage([setup.binary, "history", folder], setup.scratch / "time") for _ in range(3)))
    (quarter, _), (year, memory) = used
    measured = f"{year:.2f} s, {memory:.0f} MB"
    yield Figure("history of 365 nights of 200 problems", measured, "under 5 s, 500 MB", year < 5 and memory < 500)
    yield Figure("a year against a quarter", f"{year / quarter:.1f} times as long", "linear: 4", year / quarter <= 5)
