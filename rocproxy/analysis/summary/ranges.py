"""Counts packets by the range in which they were sent."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rocproxy.analysis.counts import KINDS_OF_TOTAL, TOTALS
from rocproxy.analysis.statistics import largest_first
from rocproxy.trace.compute.columns import NULL, Columns

_LOOSE_ROWS = 100_000


class _RangeTotals(NamedTuple):
    """Names of ranges, and a row of TOTALS for each."""

    names: NDArray[np.object_]
    counts: NDArray[np.int64]


class RangeCounts:
    """Packets by range. The state is arrays, since a program may name a new range in every step."""

    columns = ("range", "kind")

    def empty(self) -> list[_RangeTotals]:
        return []

    def of_part(self, part: Columns) -> list[_RangeTotals]:
        (codes, names), kinds = part.texts("range"), part.texts("kind")
        if not len(names):
            return []
        runs = np.flatnonzero(np.concatenate([[True], codes[1:] != codes[:-1]]))
        by_run = [np.diff(runs, append=len(codes))]
        for counted in KINDS_OF_TOTAL.values():
            by_run.append(np.add.reduceat(kinds.among(*counted), runs, dtype=np.int32))
        named = codes[runs] != NULL
        used, counts = _added_up(codes[runs][named], np.stack(by_run, 1)[named])
        return [_RangeTotals(names[used], counts)]

    def merge(self, earlier: list[_RangeTotals], later: list[_RangeTotals]) -> list[_RangeTotals]:
        both = earlier + later
        # Rows are added up only once their number has doubled, so each is handled a few times.
        loose = sum(len(one.names) + 1000 for one in both[1:])
        return [_joined(both)] if both and loose > len(both[0].names) + _LOOSE_ROWS else both

    @staticmethod
    def table(state: list[_RangeTotals]) -> pd.DataFrame:
        """Return range, packets, dispatches and barriers."""
        none = _RangeTotals(np.empty(0, object), np.empty((0, len(TOTALS)), np.int64))
        names, counts = _joined([none, *state])
        rows = pd.DataFrame(counts, pd.Index(names, dtype="str"), TOTALS)
        return largest_first(rows.reset_index(names="range"), "packets")


def _joined(state: list[_RangeTotals]) -> _RangeTotals:
    return _RangeTotals(*_added_up(*map(np.concatenate, zip(*state, strict=True))))


def _added_up(keys: NDArray[Any], counts: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """Return the distinct keys as they first appear, and the sum of each one's rows."""
    picks, distinct = pd.factorize(keys)
    sums = np.zeros((len(distinct), len(TOTALS)), np.int64)
    np.add.at(sums, picks, counts)
    return distinct, sums
