"""Finds the packets and copies inside each occurrence of a named range."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rocproxy.trace.files.step_spans import between
from rocproxy.trace.tables.schema import NEVER

_Positions = NDArray[np.intp]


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


def positions(named: pd.DataFrame, rows: pd.DataFrame) -> Iterator[tuple[int, _Positions]]:
    """Yield the label of each range in `named`, and the positions in `rows` of what it holds."""
    which, held = memberships(named, rows)
    sizes = np.bincount(which, minlength=len(named))
    pieces = np.split(held[np.lexsort([held, which])], sizes.cumsum()[:-1])
    for at in np.lexsort([_owners(named), named["process"].to_numpy()]).tolist():
        yield named.index[at], pieces[at]


def memberships(named: pd.DataFrame, rows: pd.DataFrame) -> tuple[_Positions, _Positions]:
    """Return pairs of positions: of a range in `named`, and of a row in `rows` that it holds.

    `named` has process, kind, tid, start and end. A row can be in several ranges.
    """
    times, processes = rows["time"].to_numpy(), rows["process"].to_numpy()
    tids = rows["tid"].to_numpy(np.int64, na_value=0)
    starts = named["start"].to_numpy(np.int64)
    ends = named["end"].to_numpy(np.int64, na_value=NEVER)
    owners = named["process"].to_numpy(np.int64) << 32 | _owners(named)
    which, held = [np.empty(0, np.intp)], [np.empty(0, np.intp)]
    for owner in np.unique(owners).tolist():
        process, tid = divmod(owner, 1 << 32)
        group = np.flatnonzero(owners == owner)
        own = np.flatnonzero((processes == process) & ((tids == tid) | (tid == 0)))
        spans, within = between(starts[group], ends[group], times[own])
        which.append(group[spans])
        held.append(own[within])
    return np.concatenate(which), np.concatenate(held)


def _owners(named: pd.DataFrame) -> NDArray[np.int64]:
    """Return the thread whose rows each range holds, or 0 for all."""
    return np.where(named["kind"] == "push", named["tid"].to_numpy(np.int64, na_value=0), 0)
