"""Packs the rows behind the timeline's events, which the page unpacks only on a click."""

import numpy as np
import pandas as pd

from rocproxy.report.names import Names
from rocproxy.report.packing import Column, pack

# `site` has the rest of a call site, and the page is no place for numbers of our own.
_LEFT_OUT = {"process", "stack", "function", "file", "line", "id", "parent"}


def pack_records(part: pd.DataFrame, names: Names) -> str:
    """Return a block with the table `rows`: every column of `part` that a reader may want."""
    columns = {
        str(name): _column(values, names)
        for name, values in part.items()
        if name not in _LEFT_OUT and values.count()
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
