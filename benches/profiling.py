"""The cost of a profile and of its analysis, beside the vendors' tools."""

from __future__ import annotations

import shutil
from collections.abc import Iterator

from harness import Figure, Setup, UnavailableError, in_turn, run, seconds, usage

# Counters that are near zero for this kernel differ between any two profiles.
STEADY = ("kernel_time_ns", "matrix_util_pct", "occupancy_pct", "l2_hit_pct", "dram_read_bytes", "registers")


def ncu(setup: Setup) -> Iterator[Figure]:
    if shutil.which("ncu") is None:
        raise UnavailableError("it needs an NVIDIA GPU and ncu")
    suite, out, report = (setup.scratch / name for name in ("suite.yaml", "out", "full.ncu-rep"))
    suite.write_text("problems: [{M: 4096, N: 4096, K: 4096, type: half, alpha: 1, beta: 0}]")
    program = setup.json("ls", "--suite", suite)["items"][0]["argv"]
    full = seconds(lambda: run(["ncu", "--clock-control", "none", "--set", "full", "-o", report, *program]))
    for what, flags in (("profile and analysis", ["--no_timing"]), ("with 3 timing processes too", [])):
        command = [str(setup.binary), "profile", "--suite", str(suite), "--output_dir", str(out), *flags]
        ours = sorted(seconds(lambda: run(command)) for _ in range(3))[1]  # noqa: B023
        measured = f"{full / ours:.1f} times ({ours:.2f} s against {full:.1f} s)"
        yield Figure(f"{what}, against ncu --set full", measured, "10 times", full / ours >= 10)
    (setup.scratch / "full.csv").write_text(run(["ncu", "--import", report, "--csv", "--page", "raw"]))
    theirs = setup.json("analyze", setup.scratch / "full.csv")["kernels"][0]["metrics"]
    own = setup.json("report", out)["items"][0]["metrics"]
    worst, key = max((abs(own[key] / theirs[key] - 1), key) for key in STEADY)
    yield Figure("largest difference from the full profile", f"{worst:.1%} ({key})", "noise: 5%", worst <= 0.05)


def analyze(setup: Setup) -> Iterator[Figure]:
    if setup.rocprof_compute is None:
        raise UnavailableError("give the real tool with --rocprof-compute")
    peer = [str(setup.rocprof_compute), "analyze", "-b", "2", "7", "-o", str(setup.scratch / "report.txt")]
    for name in ("mi300x", "mi200"):
        # The real tool writes into the workload.
        workload = shutil.copytree(setup.recorded(f"amd/workloads/{name}"), setup.scratch / name)
        run(["chmod", "-R", "u+w", workload])
        ours, theirs = in_turn(
            5,
            lambda: seconds(lambda: run([setup.binary, "analyze", workload])),  # noqa: B023
            lambda: seconds(lambda: run([*peer, "-p", workload])),  # noqa: B023
        )
        measured = f"{theirs / ours:.0f} times ({1e3 * ours:.1f} ms against {theirs:.2f} s)"
        yield Figure(f"analyze {name}, against rocprof-compute", measured, "100 times", theirs / ours >= 100)


def large_csv(setup: Setup) -> Iterator[Figure]:
    """Every row is a launch of its own, which is the most that a file of this size can ask to be held."""
    header = "Dispatch_Id,Kernel_Name,Grid_Size,Workgroup_Size,VGPR_Count,Counter_Name,Counter_Value"
    kernel = '"void gemm<float, 128, 128, 32>(float*, float const*, float const*, int, int, int, float, float)"'
    table, launches = setup.scratch / "1_counter_collection.csv", 0
    with table.open("w") as file:
        size = file.write(f"{header},Start_Timestamp,End_Timestamp\n")
        while size < 1e9:
            launches += 1
            size += file.write(
                f"{launches},{kernel},1048576,256,64,SQ_INSTS,16384.0,3200098838431081,3200098838483232\n"
            )
    elapsed, megabytes = usage([setup.binary, "analyze", table], setup.scratch / "usage")
    measured = f"{megabytes:.0f} MB, in {elapsed:.0f} s for {launches:,} launches"
    yield Figure("analyze's memory on 1 GB of CSV", measured, "under 500 MB", megabytes < 500)
