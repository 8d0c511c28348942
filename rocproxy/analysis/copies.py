"""A trace's asynchronous copies, by direction."""

import pandas as pd

from rocproxy.analysis.statistics import Groups, Statistics, integers
from rocproxy.trace import Trace
from rocproxy.trace.schema import DIRECTIONS


def by_direction(trace: Trace) -> pd.DataFrame:
    """Return direction, copies and bytes; and timed, timed_bytes and total_ns of those timed."""
    sizes, timed_sizes, durations = Statistics(), Statistics(), Statistics()
    for part in trace.scan("copies", ["direction", "bytes", "start", "end"]):
        sizes.add(Groups(part["direction"]), integers(part["bytes"]))
        timed = part[part["end"].notna()]
        directions = Groups(timed["direction"])
        timed_sizes.add(directions, integers(timed["bytes"]))
        durations.add(directions, integers(timed["end"] - timed["start"]))
    seen = [direction for direction in DIRECTIONS if direction in sizes.spreads]
    return pd.DataFrame(
        {
            "direction": seen,
            **sizes.columns(seen, copies="count", bytes="total"),
            **timed_sizes.columns(seen, timed="count", timed_bytes="total"),
            **durations.columns(seen, total_ns="total"),
        }
    )
