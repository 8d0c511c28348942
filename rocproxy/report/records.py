"""Packs the rows behind the timeline's events, which the page unpacks only on a click."""

import numpy as np
import pandas as pd

from rocproxy.report.names import Names
from rocproxy.report.packing import Column, pack
from rocproxy.trace.tables import TABLES

# A reader finds the same facts in `site` for a call site, and in `path` for a range.
_REDUNDANT = {"stack", "function", "file", "line", "id", "parent"}


def record_columns(table: str) -> list[str]:
    """Return the columns of a table that a reader may want, and `process`."""
    left_out = {*_REDUNDANT, *TABLES[table].hidden}
    return [name for name in TABLES[table].schema.names if name not in left_out]


def pack_records(part: pd.DataFrame, names: Names) -> str:
    """Return a block with the table `rows`, from a frame that has `record_columns`."""
    columns = {
        str(name): _column(values, names)
        for name, values in part.items()
        if name != "process" and values.count()
    }
    return pack({}, {"rows": columns})


def _column(values: "pd.Series[int]", names: Names) -> Column:
    array = values.array
    known = ~np.asarray(array.isna())
    if isinstance(array, pd.Categorical):
        texts, codes = array.categories.tolist(), array.codes[known].astype(np.int64)
        return Column(names.numbers(codes, texts, values.name == "kernel"), known, text=True)
    # Addresses above 2^63 keep their bits.
    dtype = np.uint64 if values.dtype.kind == "u" else np.int64
    return Column(array[known].to_numpy(dtype).view(np.int64), known)
