"""The cost of a profile and of its analysis, beside the vendors' tools."""

from __future__ import annotations

import shutil
from collections.abc import Iterator

from harness import Figure, Setup, UnavailableError, in_turn, run, seconds, usage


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
