"""Turns Arrow tables into DataFrames.

`Table.to_pandas` gives the same, but takes longer over a part than reading it does.
"""

from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from rocproxy.trace.compute import arrays
from rocproxy.trace.tables import TABLES

_FEW_CATEGORIES = 1024


def to_frame(table: pa.Table, table_name: str) -> pd.DataFrame:
    """Return rows of the table `table_name`. Text is categorical, and nullable numbers masked.

    The frame takes over the table's memory where it can, so drop the table afterwards.
    """
    fixed = TABLES[table_name].categories
    columns = {
        field.name: _column(field, chunks, fixed.get(field.name))
        for field, chunks in zip(table.schema, table.columns, strict=True)
    }
    return pd.DataFrame(columns, pd.RangeIndex(table.num_rows), copy=False)


def to_sorted_frame(table: pa.Table, table_name: str) -> pd.DataFrame:
    """Return what `to_frame` does, in the order that the table's definition gives."""
    rows, order = to_frame(table, table_name), TABLES[table_name].order
    return rows.sort_values([*order], kind="stable", ignore_index=True) if order else rows


def _column(field: pa.Field, chunks: pa.ChunkedArray, fixed: tuple[str, ...] | None) -> Any:
    column = chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
    if pa.types.is_dictionary(field.type):
        return _categorical(column, fixed)
    if pa.types.is_boolean(field.type):
        values = (column.fill_null(False) if column.null_count else column).to_numpy(False, True)
        masked: Any = pd.arrays.BooleanArray
    elif pa.types.is_integer(field.type):
        values, masked = _integers(column), pd.arrays.IntegerArray
    else:
        return column.to_numpy(zero_copy_only=False)
    return (
        masked(values, ~arrays.valid_of(column)) if field.nullable or column.null_count else values
    )


def _integers(column: pa.Array) -> Any:
    dtype = arrays.dtype_of(column.type)
    if column.null_count == len(column):  # Such columns may share one buffer.
        return np.zeros(len(column), dtype)
    return np.require(arrays.values_of(column, dtype), requirements="W")


def _categorical(column: pa.Array, fixed: tuple[str, ...] | None) -> "pd.Categorical[Any]":
    codes = arrays.codes_of(column)
    if len(column.dictionary) > _FEW_CATEGORIES and not fixed:
        dtype = pd.CategoricalDtype(pd.Index(column.dictionary.to_pandas()))
    else:
        names = tuple(column.dictionary.to_pylist())
        dtype = _dtype(fixed or names)
        if fixed and names != fixed[: len(names)]:
            moved = [fixed.index(name) if name in fixed else -1 for name in names]
            codes = np.array([*moved, -1], np.int8).take(codes)
    return pd.Categorical.from_codes(codes, dtype=dtype, validate=False)


@lru_cache(maxsize=32)  # the next part mostly has the same names
def _dtype(names: tuple[str, ...]) -> pd.CategoricalDtype:
    return pd.CategoricalDtype(pd.Index(names, dtype="str"))
