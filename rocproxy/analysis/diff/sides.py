"""Reduces a trace to what two equal runs share: each rank's counts and packet sequences."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from rocproxy import phases
from rocproxy.analysis.aggregate import aggregate
from rocproxy.analysis.diff.counts import Counts, counts_by_rank
from rocproxy.analysis.diff.lanes import Lane, digests, split_into_lanes
from rocproxy.analysis.diff.packets import (
    COMPARED,
    NO_RANK,
    Numbering,
    Numbers,
    PacketScanner,
    ProcessRows,
    Scanned,
)
from rocproxy.trace import Trace
from rocproxy.trace.generated_names import pair_generated, renaming
from rocproxy.trace.names import demangle
from rocproxy.trace.tables.packets import SHAPE

# The columns that cannot be compared if a trace has one of these names in `Trace.lacks`.
COLUMNS_OF = {
    "headers": ("barrier", "acquire", "release"),
    "names": ("symbol",),
    "lds": ("lds",),
    "grids": SHAPE,
    "scratch": ("scratch",),
}

_BIN_BITS = 10
BINS = 1 << _BIN_BITS
"""Lanes are paired by how many of their packets fall in each of this many bins."""


@dataclass
class Rank:
    """What one rank sent."""

    counts: Counts = field(default_factory=Counts)
    lanes: list[Lane] = field(default_factory=list)

    @cached_property
    def signature(self) -> tuple[object, ...]:
        """Equal for ranks with the same counts and lanes."""
        return frozenset(self.counts.items()), digests(self.lanes)


class Side:
    """One trace of a comparison. `unknown` has what either of the traces lacks."""

    def __init__(self, name: str, trace: Trace, unknown: Collection[str]) -> None:
        self._name, self.trace, self.unknown = name, trace, unknown
        self.unknown_columns = {name for lack in unknown for name in COLUMNS_OF.get(lack, ())}
        self._compared = [name for name in COMPARED if name not in self.unknown_columns]
        self.renamed: dict[str, str] = {}
        """The symbols that are compared under another name."""
        self.scanned = self._scan()
        self.kernels = self.scanned.kernel_names
        """The readable name of each symbol, before any is renamed."""
        self.is_empty = not any(len(part.hashes.codes) for part in self.scanned.parts)

    def lacks(self, column: str) -> bool:
        """Say whether a column is unknown, or has no value although there are dispatches."""
        is_blank = self.scanned.has_dispatches and column not in self.scanned.filled
        return column in self.unknown_columns or is_blank

    def compare_only(self, columns: list[str]) -> None:
        """Tell packets apart by these columns alone."""
        if columns != self._compared:  # This is rare, so it may cost a second pass.
            self._compared = columns
            self.scanned.parts.clear()
            self.scanned = self._scan()

    def adopt_symbols(self, later: "Side") -> int:
        """Give generated kernels the symbols that they have in `later`, and return how many."""
        uses = self.scanned.uses()
        pairs = {old: new for new, old in pair_generated(uses, later.scanned.uses()).items()}
        if pairs:
            self.renamed = renaming(pairs, uses, "in A")
            self.scanned.parts.clear()
            self.scanned = self._scan()
            names = self.scanned.kernel_names
            for symbol in self.renamed.keys() - pairs:
                names[self.renamed[symbol]] = f"{demangle(symbol)} (in A)"
        return len(pairs)

    def take_ranks(self, numbering: Numbering, left_out: Collection[str]) -> dict[int, Rank]:
        """Return each rank, and free the scanned parts. See `counts_by_rank` for `left_out`."""
        ranks = defaultdict(Rank, {number: Rank() for number in self._listed_ranks() or [NO_RANK]})
        phases.begin(f"Counting {self._name}")
        counted = counts_by_rank(self.trace, self.unknown, left_out, self.renamed)
        for number, counts in counted.items():
            ranks[number].counts = counts
        by_process = defaultdict(list)
        for file, part in zip(self.trace.parts("packets"), self.scanned.parts, strict=True):
            by_process[part.process].append((file, part))
        self.scanned.parts.clear()
        phases.begin(f"Ordering the packets of {self._name}")
        processes = sorted(by_process)
        for done, process in enumerate(processes):
            phases.advance(done, len(processes), "processes")
            files, parts = zip(*by_process.pop(process), strict=True)
            rows = ProcessRows([*files], [len(part.hashes.codes) for part in parts], self.unknown)
            tokens = numbering.numbers([part.hashes for part in parts])
            rank, keys = parts[0].rank, [part.lanes for part in parts]
            del parts  # Free the hashes first, because sorting needs the memory.
            ranks[rank].lanes += split_into_lanes(rows, tokens, keys)
        return dict(sorted(ranks.items()))

    def _scan(self) -> Scanned:
        phases.begin(f"Reading {self._name}")
        scanner = PacketScanner(self._compared, self.unknown, self.renamed)
        scanned: Scanned = aggregate(self.trace, "packets", [scanner])[0]
        return scanned

    def _listed_ranks(self) -> list[int]:
        """Return the ranks that ran, which includes those that sent nothing."""
        if "ranks" in self.unknown:
            return []
        ranks: list[int] = self.trace.processes["rank"].fillna(NO_RANK).tolist()
        return ranks + [launch.rank for launch in self.trace.launches if launch.rank is not None]


def ranks_of(
    sides: Sequence[Side], left_out: Collection[str] = ()
) -> tuple[list[dict[int, Rank]], Numbers]:
    """Return the ranks of each side, with tokens that all of them share, and each token's bin."""
    compared = [name for name in COMPARED if not any(side.lacks(name) for side in sides)]
    if "symbol" not in compared:
        left_out = {*left_out, "kernel"}
    for side in sides:
        side.compare_only(compared)
    phases.begin("Finding equal packets")
    numbering = Numbering([part.hashes for side in sides for part in side.scanned.parts])
    ranks = [side.take_ranks(numbering, left_out) for side in sides]
    bins = np.empty(len(numbering.values), np.uint16)
    np.right_shift(numbering.values, np.uint64(64 - _BIN_BITS), out=bins, casting="unsafe")
    return ranks, bins
