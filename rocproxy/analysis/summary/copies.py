"""A trace's asynchronous copies, by direction."""

from collections import defaultdict

import pandas as pd

from rocproxy.analysis.statistics import LabelledRows, Statistics
from rocproxy.trace.compute.columns import Columns
from rocproxy.trace.tables.copies import DIRECTIONS

_Sums = defaultdict[str, Statistics]


def by_direction(sums: _Sums) -> pd.DataFrame:
    """Return direction, copies and bytes; and timed, timed_bytes and total_ns of those timed."""
    # The direction is null where a trace lacks it.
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


class CopySums:
    """The aggregate whose state `by_direction` takes."""

    columns = ("direction", "bytes", "start", "end")

    def empty(self) -> _Sums:
        return defaultdict(Statistics)

    def of_part(self, part: Columns) -> _Sums:
        sums, (codes, names), sizes = self.empty(), part.texts("direction"), part.numbers("bytes")
        sized, timed = part.known("bytes"), part.known("end")
        sums["copies"].add(LabelledRows.of(codes, names), sizes)
        for name, values, rows in (
            ("sizes", sizes, sized),
            ("timed_sizes", sizes, sized & timed),
            ("durations", part.numbers("end") - part.numbers("start"), timed),
        ):
            if rows.any():
                sums[name].add(LabelledRows.of(codes[rows], names), values[rows])
        return sums

    def merge(self, earlier: _Sums, later: _Sums) -> _Sums:
        for name, statistics in later.items():
            earlier[name].absorb(statistics)
        return earlier
