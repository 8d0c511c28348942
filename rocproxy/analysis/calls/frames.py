"""Makes the small tables that this package returns."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from rocproxy.trace import Trace

OWNER = {"process": "int64", "pid": "Int32", "rank": "Int32"}


def typed(rows: Iterable[Mapping[str, Any]], dtypes: Mapping[str, str]) -> pd.DataFrame:
    """Return a table with just these columns. A value that a row lacks is null."""
    listed = [*rows]
    columns = {
        name: pd.Series([row.get(name) for row in listed], dtype=dtype)
        for name, dtype in dtypes.items()
    }
    return pd.DataFrame(columns, copy=False)


def owned(
    trace: Trace, rows: Iterable[Mapping[str, Any]], dtypes: Mapping[str, str]
) -> pd.DataFrame:
    """Return what `typed` does, led by each row's `process` with its pid and rank."""
    owners = {row["process"]: row for row in trace.rows("processes", [*OWNER])}
    return typed(({**owners.get(row["process"], {}), **row} for row in rows), OWNER | {**dtypes})
