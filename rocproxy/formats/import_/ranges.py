"""Ranges from a source that does not say how they nest, or what was sent inside them."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from rocproxy.analysis.ranges import memberships

_DEEPEST = 256  # as in a recorded trace


def ranges_of(markers: pd.DataFrame) -> pd.DataFrame:
    """Return the table `ranges`. A range counts as pushed if it nests within its thread.

    `markers` has `name`, `tid`, `start` and `end`. A `tid` of 0 is no thread. If it has `call`,
    work with that id was sent inside the range.
    """
    rows = markers.filter(["name", "tid", "start", "end", "call"])
    rows = rows.sort_values(["start", "end"], ascending=[True, False], ignore_index=True)
    columns = (rows[name].tolist() for name in ("name", "tid", "start", "end"))
    stacks: defaultdict[int, list[tuple[int, int, str]]] = defaultdict(list)
    found: list[tuple[int, int | None, str, str, int]] = []
    for number, (name, tid, start, end) in enumerate(zip(*columns, strict=True), 1):
        stack = stacks[tid]
        while stack and stack[-1][1] <= start:
            stack.pop()
        # rocprofv3 gives a start/stop range no thread.
        if start < end and (not tid or (stack and end > stack[-1][1])):
            found.append((number, None, "start", name, 0))
            continue
        parent, path = (stack[-1][0], f"{stack[-1][2]}/{name}") if stack else (None, name)
        found.append((number, parent, "push" if start < end else "mark", path, len(stack)))
        if start < end and len(stack) < _DEEPEST:
            stack.append((number, end, path))
    nesting = pd.DataFrame(found, columns=["id", "parent", "kind", "path", "depth"])
    tids = rows["tid"].astype("Int64").mask(rows["tid"] == 0)
    return rows.join(nesting.astype({"parent": "Int64"})).assign(tid=tids, open=False)


def paths_at(ranges: pd.DataFrame, rows: pd.DataFrame) -> "pd.Series[Any]":
    """Return each row's `range`: the innermost pushed one, or else the latest that was started."""
    ranges = ranges.sort_values(["start", "depth"], kind="stable", ignore_index=True)
    known = rows.reindex(columns=["time", "tid"]).dropna(subset="time")
    known = known.astype({"time": "int64", "tid": "Int64"}).assign(process=0)
    chosen = np.full(len(known), -1)
    for kind in ("start", "push"):
        named = np.flatnonzero(ranges["kind"] == kind)
        which, held = memberships(ranges.iloc[named].assign(process=0), known)
        latest = np.full(len(known), -1)
        np.maximum.at(latest, held, named[which])
        chosen = np.where(latest >= 0, latest, chosen)
    paths = ranges["path"].astype("category").reindex(chosen).set_axis(known.index)
    return paths.reindex(rows.index)


def paths_by_id(ranges: pd.DataFrame, rows: pd.DataFrame) -> "pd.Series[Any]":
    """Return the `range` of work that has a range's id, as it does where calls are not traced."""
    named = ranges[ranges["kind"] == "push"].drop_duplicates("call", keep=False)
    named = named[["path", "tid"]].set_axis(pd.Index(named["call"], dtype="Int64"))
    found = named.astype({"path": "category"}).reindex(rows["call"]).set_axis(rows.index)
    if "tid" not in rows:
        return found["path"]
    # Ids start at 1 in every run, so one that another thread has is of another run.
    return found["path"].mask((found["tid"] != rows["tid"]).fillna(False))
