"""A column's statistics, from which a reader can tell that a part has no row for it."""

from functools import lru_cache
from typing import NamedTuple

import pyarrow.parquet as pq

from rocproxy.trace.files.parquet.thrift import Value, binary, i64, struct

TYPE_DEFINED_ORDER = struct({1: struct({})})
"""A ColumnOrder. It makes unsigned columns compare as unsigned, and readers trust the bounds."""


class ColumnStatistics(NamedTuple):
    """How many values of a column are null, and the least and the greatest of the others."""

    nulls: int
    bounds: tuple[int, int] | None


def stored_statistics(column: pq.ColumnChunkMetaData) -> ColumnStatistics | None:
    """Return the statistics of a column of integers, or only the nulls of another, if stored."""
    stored = column.statistics
    if stored is None or not stored.has_null_count:
        return None
    if not stored.has_min_max:
        return ColumnStatistics(stored.null_count, None)
    # The raw bounds are far quicker to get, but they are signed even if the column is not.
    bounds = stored.min_raw, stored.max_raw
    if min(bounds) < 0:
        bounds = stored.min, stored.max
    return ColumnStatistics(stored.null_count, bounds)


@lru_cache(maxsize=256)  # the next part mostly has the same
def encode_statistics(statistics: ColumnStatistics, bits: int) -> Value:
    """Return Parquet's structure for a column whose integers have `bits` bits."""
    fields = {3: i64(statistics.nulls)}
    if statistics.bounds:
        least, greatest = (
            binary(bound.to_bytes(bits // 8, "little", signed=bound < 0))
            for bound in statistics.bounds
        )
        fields |= {5: greatest, 6: least}
    return struct(fields)
