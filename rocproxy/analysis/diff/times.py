"""Compares the GPU time of each kernel in two timed traces."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd

from rocproxy.analysis.aggregate import aggregate
from rocproxy.analysis.diff.sides import Side
from rocproxy.trace.compute.columns import Columns
from rocproxy.trace.compute.groups import Groups
from rocproxy.trace.names import comparable


def compare_times(a: Side, b: Side) -> pd.DataFrame:
    """Return the table `Diff.times`."""
    in_a, in_b = _kernel_times(a), _kernel_times(b)
    times = in_a.add_suffix("_a").join(in_b.add_suffix("_b"), how="outer")
    times["change_ns"] = times["total_ns_b"].fillna(0) - times["total_ns_a"].fillna(0)
    times = times.sort_values("change_ns", key=abs, ascending=False, kind="stable")
    return times.rename_axis("symbol").reset_index()


def _kernel_times(side: Side) -> pd.DataFrame:
    [(timed, total_ns)] = aggregate(side.trace, "packets", [_TimeAdder("symbols" in side.unknown)])
    times = pd.DataFrame(
        {
            "timed": pd.array([*timed.values()], "Int64"),
            "total_ns": pd.array([total_ns[symbol] for symbol in timed], "Int64"),
        },
        pd.Index([side.renamed.get(symbol, symbol) for symbol in timed], dtype=str),
    )
    return times.assign(mean_ns=times["total_ns"] / times["timed"])


class _TimeSums(NamedTuple):
    timed: Counter[str]
    total_ns: Counter[str]


class _TimeAdder:
    """The aggregate that adds up GPU times by symbol, or else by demangled name."""

    def __init__(self, by_name: bool) -> None:
        self._by_name, self._column = by_name, "kernel" if by_name else "symbol"
        self.columns = (self._column, "start", "end")

    def empty(self) -> _TimeSums:
        return _TimeSums(Counter(), Counter())

    def of_part(self, part: Columns) -> _TimeSums:
        part = part.where(part.known(self._column) & part.known("start") & part.known("end"))
        groups, sums = Groups(part, [self._column]), self.empty()
        totals = np.zeros(len(groups.sizes), np.int64)
        np.add.at(totals, groups.codes(), part.numbers("end") - part.numbers("start"))
        for ((name,), timed), total in zip(groups.counts().items(), totals.tolist(), strict=True):
            symbol = comparable(name) if self._by_name else name
            sums.timed[symbol] += timed
            sums.total_ns[symbol] += total
        return sums

    def merge(self, earlier: _TimeSums, later: _TimeSums) -> _TimeSums:
        earlier.timed.update(later.timed)
        earlier.total_ns.update(later.total_ns)
        return earlier
