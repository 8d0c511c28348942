"""Counts packets by the place in the program that sent them."""

from collections import Counter
from typing import Any

import pandas as pd

from rocproxy.trace import Trace

_KEYS = ["api", "site", "function", "file", "line"]
_COUNTS = ["packets", "dispatches", "barriers"]


def call_sites(trace: Trace) -> pd.DataFrame:
    """Return api, site, function, file, line, packets, dispatches and barriers, busiest first.

    It is empty without `--stacks`. Packets with no stack share one row of nulls.
    """
    totals: dict[tuple[Any, ...], Counter[str]] = {}
    for part in trace.scan("packets", ["stack", "kind", *_KEYS]) if trace.count("stacks") else ():
        # A part is of one process, so a stack has one site in it.
        part["stack"] = part["stack"].fillna(0)
        sites = {
            stack: tuple(None if pd.isna(value) else value for value in site)
            for stack, *site in part.drop_duplicates("stack")[["stack", *_KEYS]].to_numpy(object)
        }
        sizes = part.groupby(["stack", "kind"], observed=True).size().reset_index()
        for stack, kind, packets in sizes.to_numpy(object):
            totals.setdefault(sites[stack], Counter()).update(
                packets=packets,
                dispatches=packets * (kind == "dispatch"),
                barriers=packets * kind.startswith("barrier"),
            )
    rows = [(*site, *(counts[name] for name in _COUNTS)) for site, counts in totals.items()]
    table = pd.DataFrame(rows, columns=[*_KEYS, *_COUNTS], dtype=object)
    table = table.astype({"line": "Int32", **dict.fromkeys(_COUNTS, "int64")})
    return table.sort_values("packets", ascending=False, kind="stable", ignore_index=True)
