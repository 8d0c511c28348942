"""Finds the packets and copies inside each occurrence of a named range."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray


def inside(
    ranges: pd.DataFrame, rows: pd.DataFrame, name: str
) -> Iterator[tuple[int, pd.DataFrame]]:
    """Yield each occurrence of the range `name`: its label in `ranges`, and the rows inside it.

    `rows` is `Trace.packets` or `Trace.copies`, and `name` a name or a whole path. A pushed range
    holds what its thread sent while it was open, at any depth; a start/stop range holds what any
    thread of its process sent. An occurrence with nothing in it comes with no rows.
    """
    for label, held in positions(occurrences(ranges, name), rows):
        yield label, rows.iloc[held]


def occurrences(ranges: pd.DataFrame, name: str) -> pd.DataFrame:
    """Return the rows of `ranges` with that name or whole path, without marks."""
    return ranges[(ranges["name"].eq(name) | ranges["path"].eq(name)) & ranges["kind"].ne("mark")]


def positions(named: pd.DataFrame, rows: pd.DataFrame) -> Iterator[tuple[int, NDArray[np.intp]]]:
    """Yield the label of each range in `named`, and the positions in `rows` of what it holds."""
    times, processes = rows["time"].to_numpy(), rows["process"].to_numpy()
    tids = rows["tid"].to_numpy(np.int64, na_value=0)
    owners = named["tid"].where(named["kind"] == "push", 0)
    for (process, tid), group in named.groupby([named["process"], owners]):
        own = np.flatnonzero((processes == process) & ((tids == tid) | (tid == 0)))
        own = own[np.argsort(times[own], kind="stable")]
        ends = group["end"].to_numpy(np.int64, na_value=np.iinfo(np.int64).max)
        firsts = times[own].searchsorted(group["start"].to_numpy())
        lasts = times[own].searchsorted(ends, "right")
        for label, first, last in zip(group.index, firsts, lasts, strict=True):
            yield label, np.sort(own[first:last])
