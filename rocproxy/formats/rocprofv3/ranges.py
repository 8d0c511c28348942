"""ROCTx ranges from rocprofv3's marker file, which does not say how they nest."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from rocproxy.analysis.ranges import positions

_DEEPEST = 256  # as in a recorded trace


def ranges_of(markers: pd.DataFrame) -> pd.DataFrame:
    """Return the table `ranges`. A range counts as pushed if it nests within its thread."""
    columns = {"Function": "name", "Thread_Id": "tid", "Start_Timestamp": "start"}
    rows = markers.rename(columns=columns | {"End_Timestamp": "end"})[[*columns.values(), "end"]]
    rows = rows.sort_values(["start", "end"], ascending=[True, False], ignore_index=True)
    stacks: defaultdict[int, list[tuple[int, int, str]]] = defaultdict(list)
    found: list[tuple[int, int | None, str, str, int]] = []
    for number, (name, tid, start, end) in enumerate(rows.itertuples(index=False), 1):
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
    chosen = np.full(len(rows), -1)
    for kind in ("start", "push"):
        # In order of start, so that an inner range overwrites the one around it.
        named = ranges[ranges["kind"] == kind].assign(process=0)
        for label, held in positions(named, rows.assign(process=0)):
            chosen[held] = label
    return ranges["path"].astype("category").reindex(chosen).set_axis(rows.index)
