"""Groups a part's rows by a few columns, many times faster than a group-by of pandas does."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocproxy.trace.compute import arrays
from rocproxy.trace.compute.columns import Columns

_MOST_KEYS = 1 << 31
_CLOSE = 4096  # Integers in a narrower range than this serve as codes without being hashed.


class Groups:
    """The distinct combinations of some columns of text, integers or booleans."""

    def __init__(self, rows: Columns, columns: Sequence[str]) -> None:
        self._rows, self._columns = rows, columns
        key, size = np.zeros(len(rows), np.int64), 1
        for name in columns:
            codes, its_size = _codes(rows, name)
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
        """Return the group of each row."""
        return np.asarray(self._used.cumsum() - 1).take(self._keys)

    def labels(self, columns: Sequence[str] | None = None) -> list[tuple[Any, ...]]:
        """Return each group's values, with None for null. `columns` must not vary in a group."""
        values = [self._rows.values(name, self._examples) for name in columns or self._columns]
        return list(zip(*values, strict=True))

    def counts(self) -> dict[tuple[Any, ...], int]:
        """Return the number of rows for each of `labels`."""
        return dict(zip(self.labels(), self.sizes.tolist(), strict=True))


def runs_by(keys: NDArray[Any]) -> tuple[NDArray[np.intp] | None, NDArray[np.intp]]:
    """Return an order that brings equal keys together, and where each key's run starts in it.

    The order is None if the keys are sorted already. Rows of one key keep their order.
    """
    order = None
    if (keys[1:] < keys[:-1]).any():
        order = np.argsort(keys, kind="stable")  # quick, since queues come in long runs
        keys = keys.take(order)
    return order, np.concatenate([[0], np.flatnonzero(keys[1:] != keys[:-1]) + 1])


def _codes(rows: Columns, column: str) -> tuple[NDArray[Any], int]:
    if rows.is_text(column):
        codes = rows.codes(column) + 1  # Their type has room for one more.
        return codes, int(codes.max(initial=0)) + 1
    values, known = rows.numbers(column), rows.known(column)
    low, high = (int(values.min()), int(values.max())) if len(values) else (0, 0)
    if low == high:  # as for the thread and the stream in most parts
        return known, 1 if known.all() or not known.any() else 2
    values = values.astype(np.int64, copy=False)
    is_close = high - low < _CLOSE
    codes, size = (values - values.min(), high - low + 1) if is_close else _dense(values)
    return (codes, size) if known.all() else (codes * 2 + ~known, size * 2)


def _dense(values: NDArray[np.int64]) -> tuple[NDArray[np.int64], int]:
    if not len(values):
        return values, 0
    codes, distinct = arrays.factorize(values)
    return codes.astype(np.int64), len(distinct)
