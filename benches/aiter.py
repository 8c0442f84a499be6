"""How many rows of aiter's tuned tables are problems that the harness takes."""

from __future__ import annotations

import collections
import csv
import json
import sys
from collections.abc import Iterator
from typing import Any

from harness import Figure, Setup, UnavailableError

Fields = dict[str, Any]
# Only the sizes differ among the rows of a form, so each form is computed and checked at these.
SMALL = {"M": 20, "N": 136, "K": 288}


def form_of(table: str, row: dict[str, str]) -> Fields | None:
    """`None` for a fused layer of experts, an attention kernel, or a batch whose products have scales of their own."""
    if "M" not in row or ("B" in row and "a8w8" in table):
        return None
    fp8 = "fp8_fnuz" if row["gfx"] == "gfx942" else "fp8"
    if "a4w4" in table:
        return {"type": "fp4", "scale": "1x32"}
    if "blockscale" in table:
        return {"type": fp8, "scale_A": "1x128", "scale_B": "128x128"}
    if "q_dtype_w" in row:
        return {"type": row["q_dtype_w"], "scale": "row"}
    if "B" in row:
        return {"type": "bf16", "batch": row["B"]}
    is_plain = row.get("scaleAB") == "False"
    return {"type": row["dtype"], "type_D": row["outdtype"], "bias": row["bias"]} if is_plain else None


def items_of(setup: Setup, command: list[str], problems: list[Fields]) -> list[Any]:
    defaults = {"type_D": "bf16", "trans_B": "T", "alpha": 1, "beta": 0}
    suite = setup.scratch / "aiter.yaml"
    # A problem's `type` would take the place of a default type of D.
    entries = [defaults | problem for problem in problems]
    suite.write_text(json.dumps({"layout": "row", "problems": entries}))
    items: list[Any] = setup.json(*command, "--suite", suite)["items"]
    return items


def rows(setup: Setup) -> Iterator[Figure]:
    if setup.aiter is None:
        raise UnavailableError("give a checkout of aiter with --aiter")
    sizes: dict[str, list[Fields]] = collections.defaultdict(list)
    total = 0
    for table in sorted((setup.aiter / "aiter/configs").rglob("*tuned*.csv")):
        with table.open() as file:
            for row in csv.DictReader(file) if "untuned" not in table.name else []:
                total += 1
                if form := form_of(table.name, row):
                    sizes[json.dumps(form)].append({size: int(row[size]) for size in "MNK"})
    taken = 0
    for text, own in sizes.items():
        form = json.loads(text)
        [tried] = items_of(setup, ["run", "--backend=cpu", "--repeats=1", f"--rundir={setup.scratch}"], [form | SMALL])
        listed = items_of(setup, ["ls"], [form | size for size in own])
        print(f"{len(own)} rows of {text}: {tried['status']}", file=sys.stderr)
        if tried["status"] == "ok" and tried["checked"]:
            taken += sum(item["refusal"] is None for item in listed)
    measured = f"{taken / total:.1%} ({taken:,} of {total:,})"
    yield Figure("Rows of aiter's tuned tables that the harness takes", measured, "at least 90%", taken >= 0.9 * total)
