"""Kernels, and the changes that slow each of them for one known cause."""

from __future__ import annotations

import dataclasses


@dataclasses.dataclass
class Variant:
    name: str
    # None where nothing was planted.
    cause: str | None
    # Macros of plants.cu, or arguments of plants_launch.py's Triton call.
    settings: dict[str, int] = dataclasses.field(default_factory=dict)
    launches: int = 1


@dataclasses.dataclass
class Family:
    name: str
    language: str
    settings: dict[str, int]
    changes: list[Variant]

    def variants(self) -> list[Variant]:
        """The baseline, then each change, with all of its settings."""
        own = [Variant("base", None), *self.changes]
        return [dataclasses.replace(variant, settings=self.settings | variant.settings) for variant in own]


FAMILIES = [
    Family(
        "register_tiles",
        "cuda",
        {"FAMILY": 1, "LEAST_BLOCKS": 2},
        [
            Variant("again", None),
            Variant("register_cap", "spills", {"LEAST_BLOCKS": 4}),
            Variant("across_rows", "uncoalesced", {"ACROSS_ROWS": 1}),
            Variant("small_tile", "tile", {"EACH": 4}),
            Variant("unused_shared", "occupancy", {"UNUSED_SHARED": 110_000}),
            Variant("longer_loop", "more_work", {"EXTRA_K": 128}),
        ],
    ),
    Family(
        "shared_tiles",
        "cuda",
        {"FAMILY": 2},
        [
            Variant("no_padding", "bank_conflicts", {"PADDING": 0}),
            Variant("small_tile", "tile", {"TILE": 8}),
            Variant("cleared", "added_kernel", {"CLEAR_FIRST": 1 << 24}, launches=2),
        ],
    ),
    Family(
        "matrix_vector",
        "cuda",
        {"FAMILY": 3},
        [
            Variant("again", None),
            Variant("own_stretch", "uncoalesced", {"ACROSS_ROWS": 1}),
            Variant("unused_shared", "occupancy", {"UNUSED_SHARED": 60_000}),
        ],
    ),
    Family(
        "triton_half",
        "triton",
        {"size": 4096, "tile_m": 128, "tile_n": 256, "warps": 8, "stages": 3},
        [
            Variant("again", None),
            Variant("small_tile", "tile", {"tile_m": 64, "tile_n": 64, "warps": 4}),
            Variant("few_warps", "spills", {"warps": 4}),
            Variant("longer_loop", "more_work", {"extra_k": 256}),
            Variant("copied", "added_kernel", {"copy_first": 1}, launches=2),
            Variant("scattered", "cache", {"scatter": 101}),
        ],
    ),
    Family(
        "triton_float",
        "triton",
        {"size": 2048, "tile_m": 64, "tile_n": 64, "warps": 4, "stages": 2, "single": 1},
        [
            Variant("exact_products", "matrix_units", {"exact": 1}),
            Variant("many_stages", "occupancy", {"stages": 6}),
        ],
    ),
    Family(
        "matrix_tiles",
        "cuda",
        {"FAMILY": 4},
        [
            Variant("again", None),
            Variant("no_padding", "bank_conflicts", {"PADDING": 0}),
            Variant("register_cap", "spills", {"LEAST_BLOCKS": 4}),
            Variant("small_tile", "tile", {"TILE": 32}),
            Variant("unused_shared", "occupancy", {"UNUSED_SHARED": 120_000}),
            Variant("dear_epilogue", "more_work", {"EPILOGUE": 1}),
            Variant("cleared", "added_kernel", {"CLEAR_FIRST": 1 << 22}, launches=2),
        ],
    ),
    Family(
        "triton_persistent",
        "triton",
        {"size": 4096, "tile_m": 128, "tile_n": 256, "warps": 8, "stages": 3, "programs": 128},
        [
            Variant("again", None),
            Variant("half_the_grid", "occupancy", {"programs": 64}),
            Variant("small_tile", "tile", {"tile_m": 64, "tile_n": 128}),
            Variant("longer_loop", "more_work", {"extra_k": 192}),
        ],
    ),
]
