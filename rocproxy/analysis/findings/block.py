"""A run of one queue's packets, in which a rule counts its pattern."""

import sys
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rocproxy.analysis.findings.finding import Spot
from rocproxy.analysis.findings.rows import UNKNOWN, Is, Rows
from rocproxy.analysis.statistics import Integers
from rocproxy.trace.compute.arrays import Mask


class Block:
    """Rows in index order. A rule counts only those that are `own`; the others are context."""

    def __init__(self, pieces: list[Rows], low: int, high: int, slots: int | None) -> None:
        self._pieces = pieces
        self._columns: dict[str, Integers] = {}
        self._masks: dict[Is, Mask] = {}
        self.slots = slots
        self.own = slice(*self["index"].searchsorted((low, high)).tolist())

    def __len__(self) -> int:
        return len(self["index"])

    def __contains__(self, column: str) -> bool:
        return column in self._pieces[0].columns

    def __getitem__(self, column: str) -> Integers:
        if column not in self._columns:
            self._columns[column] = np.concatenate([one.columns[column] for one in self._pieces])
        return self._columns[column]

    def are(self, trait: Is) -> Mask:
        """Return a mask of the rows that have a trait."""
        if trait not in self._masks:
            self._masks[trait] = self["traits"] & (1 << trait) != 0
        return self._masks[trait]

    def count(self, mask: Mask) -> int:
        """Return how many of the block's own rows are in `mask`."""
        return int(np.count_nonzero(mask[self.own]))

    @cached_property
    def adjacent(self) -> Mask:
        """For each row but the last, whether the next row is also the next packet in the queue."""
        index = self["index"]
        adjacent: Mask = index[1:] - index[:-1] == 1
        return adjacent

    def after(self, mask: Mask) -> Mask:
        """Return a mask of the packets that directly follow one in `mask`."""
        found = np.zeros(len(mask), bool)
        np.logical_and(mask[:-1], self.adjacent, out=found[1:])
        return found

    def before(self, mask: Mask) -> Mask:
        """Return a mask of the packets that directly precede one in `mask`."""
        found = np.zeros(len(mask), bool)
        np.logical_and(mask[1:], self.adjacent, out=found[:-1])
        return found

    def runs(self, mask: Mask) -> tuple[Integers, Integers]:
        """Return the first and the last row of each run of consecutive packets in `mask`."""
        return np.flatnonzero(mask & ~self.after(mask)), np.flatnonzero(mask & ~self.before(mask))

    def spans(self, firsts: Integers, lasts: Integers) -> Mask:
        """Return a mask of the rows in some spans, which must be in order and not overlap."""
        edges = np.concatenate([[0], np.column_stack([firsts, lasts + 1]).ravel(), [len(self)]])
        return np.repeat(np.arange(len(edges) - 1) % 2 == 1, np.diff(edges))

    @cached_property
    def kernels(self) -> tuple[NDArray[np.int32], list[str | None]]:
        """Each row's kernel as a position in a list of names, which starts with None."""
        numbers: dict[str | None, int] = {None: 0}
        codes = []
        for piece in self._pieces:
            names = map(sys.intern, piece.names["kernel"].tolist())
            known = [numbers.setdefault(name, len(numbers)) for name in names]
            codes.append(np.array([*known, 0], np.int32).take(piece.columns["kernel"]))
        return np.concatenate(codes), [*numbers]

    def spot(self, row: int, last: int, site_offset: int = 0) -> Spot:
        """Describe the packets from `row` to `last`, with the call site of `row + site_offset`."""
        index, time = self["index"], self["time"]
        end = max(time[last], self["end"][last] if "end" in self else UNKNOWN)
        span = int(index[row]), int(index[last]), int(time[row]), int(max(time[row], end))
        texts = (
            self._text("kernel", row),
            self._text("range", row),
            self._text("site", row + site_offset),
        )
        return Spot(None, None, None, *span, *texts)

    def _text(self, column: str, row: int) -> str | None:
        for piece in self._pieces:
            if row < len(piece):
                break
            row -= len(piece)
        return piece.text(column, row)
