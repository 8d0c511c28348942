"""The trace's columns in the shapes that writers need."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rocproxy.analysis.statistics import Integers, integers


def records(rows: pd.DataFrame) -> list[dict[Any, Any]]:
    """Return a small table's rows, without their nulls. An imported trace has many."""
    return [
        {name: value for name, value in row.items() if pd.isna(value) is not True}
        for row in rows.to_dict("records")
    ]


def spans(rows: pd.DataFrame, start: str = "start") -> tuple[Integers, Integers, NDArray[np.bool_]]:
    """Return starts, ends, and which are known. Other rows start and end at their `time`."""
    starts, ends, time = (
        integers(rows[start], -1),
        integers(rows["end"], -1),
        integers(rows["time"]),
    )
    known = (starts >= 0) & (ends >= starts)
    return np.where(known, starts, time), np.where(known, ends, time), known


def blocks(packets: pd.DataFrame, axis: str) -> "pd.Series[int]":
    """Return the blocks along one axis, from a grid that counts work-items."""
    size = packets[f"workgroup_{axis}"].astype("Int64")
    return -(-packets[f"grid_{axis}"] // size.where(size > 0))


def distinct(rows: pd.DataFrame) -> tuple[pd.DataFrame, Integers]:
    """Return the distinct rows, and each row's position among them. Most rows repeat."""
    key, limit = np.zeros(len(rows), np.int64), 1
    for _, column in rows.items():
        is_text = isinstance(column.dtype, pd.CategoricalDtype)
        values = integers(column.cat.codes if is_text else column, -1)
        low, high = int(values.min()), int(values.max())
        if low == high:
            continue
        if high - low >= len(rows):
            values, low, high = pd.factorize(values)[0], 0, len(rows)
        if limit * (high - low + 1) >= 1 << 62:
            key, limit = pd.factorize(key)[0], len(rows)
        key, limit = key * (high - low + 1) + (values - low), limit * (high - low + 1)
    picks, keys = pd.factorize(key)
    examples = np.empty(len(keys), np.int64)
    examples[picks] = np.arange(len(rows))
    return rows.iloc[examples], picks
