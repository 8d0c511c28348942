"""Sorts a part's rows by a few columns, many times faster than a group-by of pandas does."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rocproxy.trace import arrays

_MOST_KEYS = 1 << 31
_CLOSE = 4096  # Integers that span no more are their own codes.


class Sorts:
    """The distinct combinations of some columns of categories, integers or booleans."""

    def __init__(self, rows: pd.DataFrame, columns: Sequence[str]) -> None:
        self._rows, self._columns = rows, columns
        key, size = np.zeros(len(rows), np.int64), 1
        for name in columns:
            codes, its_size = _codes(rows[name])
            if its_size > 1:
                key *= its_size
                key += codes
                size *= its_size
            if size > _MOST_KEYS:
                key, size = _dense(key)
        if size > max(len(rows), _CLOSE):
            key, size = _dense(key)
        sizes, examples = np.bincount(key, minlength=size), np.empty(size, np.intp)
        examples[key] = np.arange(len(rows))
        self._keys, self._used = key, sizes > 0
        self.sizes, self._examples = sizes[self._used], examples[self._used]

    def codes(self) -> NDArray[np.int64]:
        """Return the sort of each row."""
        return np.asarray(self._used.cumsum() - 1).take(self._keys)

    def labels(self, columns: Sequence[str] | None = None) -> list[tuple[Any, ...]]:
        """Return each sort's values, with None for null. Other `columns` must follow from them."""
        values = [_values(self._rows[name], self._examples) for name in columns or self._columns]
        return list(zip(*values, strict=True))

    def counts(self) -> dict[tuple[Any, ...], int]:
        """Return the number of rows for each of `labels`."""
        return dict(zip(self.labels(), self.sizes.tolist(), strict=True))


def category_codes(column: "pd.Series[Any]") -> NDArray[Any]:
    """Return a categorical column's codes, which are -1 for null."""
    values: Any = column.array
    return np.asarray(values.codes)


def _codes(column: "pd.Series[Any]") -> tuple[NDArray[Any], int]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        # pandas leaves room for one more in the codes' type.
        codes = category_codes(column) + 1
        return codes, int(codes.max(initial=0)) + 1
    numbers: Any = column.array
    values = numbers.to_numpy(numbers.dtype.numpy_dtype, na_value=0).astype(np.int64, copy=False)
    low, high = (int(values.min()), int(values.max())) if len(values) else (0, 0)
    codes, size = (values - low, high - low + 1) if high - low < _CLOSE else _dense(values)
    return (codes * 2 + column.isna().to_numpy(), size * 2) if column.hasnans else (codes, size)


def _dense(values: NDArray[np.int64]) -> tuple[NDArray[np.int64], int]:
    if not len(values):
        return values, 0
    codes, distinct = arrays.factorize(values)
    return codes.astype(np.int64), len(distinct)


def _values(column: "pd.Series[Any]", rows: NDArray[np.intp]) -> list[Any]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        names = [*column.dtype.categories.to_numpy(object), None]
        return [names[code] for code in category_codes(column)[rows].tolist()]
    return [None if value is pd.NA else value for value in column.iloc[rows].tolist()]
