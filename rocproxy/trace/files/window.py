"""The stretch of time that `load` was asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np
import pyarrow as pa

from rocproxy.errors import TraceError
from rocproxy.trace.compute import arrays
from rocproxy.trace.tables import TABLES


@dataclass(frozen=True)
class Window:
    """From `start` up to, but without, `end`, on the clock of the column `time`."""

    start: float | None
    end: float | None

    @classmethod
    def of(cls, bounds: Sequence[float | None]) -> "Window":
        """Check what a user gave."""
        match bounds:
            case (Real() | None as start, Real() | None as end):
                if not any(one != one for one in bounds) and (  # NaN
                    start is None or end is None or start <= end
                ):
                    return cls(*bounds)
        raise TraceError(
            f"{bounds!r} is not a window. Give (start, end) with start <= end, in nanoseconds as "
            "in the column `time`, and None for an open side."
        )

    @staticmethod
    def columns(table: str) -> list[str]:
        """Return the columns that place a table's rows in time. Some tables have none."""
        return [*TABLES[table].window]

    def holds(self, table: str, rows: pa.Table) -> arrays.Mask:
        """Return which rows are in the window. One with a start and an end need only overlap."""
        columns = [rows[name].combine_chunks() for name in self.columns(table)]
        first, last = columns[0], columns[-1]
        inside = arrays.valid_of(first)
        if self.start is not None:
            inside &= (arrays.values_of(last, np.int64) >= self.start) | ~arrays.valid_of(last)
        if self.end is not None:
            inside &= arrays.values_of(first, np.int64) < self.end
        return inside
