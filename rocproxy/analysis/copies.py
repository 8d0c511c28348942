"""A trace's asynchronous copies, by direction."""

from collections import defaultdict

import pandas as pd

from rocproxy.analysis.aggregate import aggregate
from rocproxy.analysis.statistics import Groups, Statistics, integers
from rocproxy.trace import Trace
from rocproxy.trace.schema import DIRECTIONS

_Sums = defaultdict[str, Statistics]


def by_direction(trace: Trace) -> pd.DataFrame:
    """Return direction, copies and bytes; and timed, timed_bytes and total_ns of those timed."""
    [sums] = aggregate(trace, "copies", [_Copies()])
    # An imported copy may have no direction.
    seen = [direction for direction in (*DIRECTIONS, None) if direction in sums["copies"].spreads]
    return pd.DataFrame(
        {
            "direction": [direction or "unknown" for direction in seen],
            **sums["copies"].columns(seen, copies="count"),
            **sums["sizes"].columns(seen, bytes="total"),
            **sums["durations"].columns(seen, timed="count"),
            **sums["timed_sizes"].columns(seen, timed_bytes="total"),
            **sums["durations"].columns(seen, total_ns="total"),
        }
    )


class _Copies:
    columns = ("direction", "bytes", "start", "end")

    def empty(self) -> _Sums:
        return defaultdict(Statistics)

    def of_part(self, part: pd.DataFrame) -> _Sums:
        sums, directions = self.empty(), Groups(part["direction"])
        sized, timed = part["bytes"].notna().to_numpy(), part["end"].notna().to_numpy()
        sizes = part["bytes"].to_numpy("int64", na_value=0)
        sums["copies"].add(directions, sizes)
        sums["sizes"].add(directions.among(sized), sizes[sized])
        if timed.any():
            sums["timed_sizes"].add(directions.among(sized & timed), sizes[sized & timed])
            durations = integers((part["end"] - part["start"])[timed])
            sums["durations"].add(directions.among(timed), durations)
        return sums

    def merge(self, earlier: _Sums, later: _Sums) -> _Sums:
        for name, statistics in later.items():
            earlier[name].absorb(statistics)
        return earlier
