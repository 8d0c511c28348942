"""Columns that `Trace` works out from stored ones, so that they take no room in the files."""

from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rocproxy.text import short_kernel
from rocproxy.trace.stored import schema_of


class _Derived(NamedTuple):
    sources: tuple[str, ...]
    make: Callable[..., Any]


def _duration(start: "pd.Series[int]", end: "pd.Series[int]") -> Any:
    return end - start


def _short_names(names: "pd.Series[str]") -> Any:
    codes, dtype = _shortened(tuple(names.cat.categories))
    return pd.Categorical.from_codes(codes.take(names.cat.codes), dtype=dtype, validate=False)


@lru_cache(maxsize=4)  # the next part mostly has the same names
def _shortened(names: tuple[str, ...]) -> tuple[Any, pd.CategoricalDtype]:
    """Return the code of each name's short form, then that of null; and the short forms."""
    codes, short = pd.factorize(np.array([short_kernel(name) for name in names], object))
    return np.r_[codes, -1].astype(np.int32), pd.CategoricalDtype(pd.Index(short, dtype="str"))


_DURATION = {"duration": _Derived(("start", "end"), _duration)}
DERIVED = {
    "packets": _DURATION | {"short_kernel": _Derived(("kernel",), _short_names)},
    "kernels": {"short_name": _Derived(("name",), _short_names)},
    **dict.fromkeys(["copies", "calls", "ranges"], _DURATION),
}


class Projection:
    """Some columns of a table, stored or derived, or with None all that users see."""

    def __init__(
        self, table: str, columns: Sequence[str] | None = None, lacks: Collection[str] = ()
    ) -> None:
        self._table, derived = table, DERIVED.get(table, {})
        if columns is None:
            columns = [*schema_of(table, None).names, *derived]
        self.names = [*dict.fromkeys([columns] if isinstance(columns, str) else columns)]
        stored = [name for name in self.names if name not in derived]
        sources = [one for name in self.names if name in derived for one in derived[name].sources]
        self._lacks = lacks if "time" in stored and has_stand_ins(table, lacks) else ()
        if self._lacks:
            sources.append("start")
        self.schema = schema_of(table, [*stored, *sources])
        """What has to be read."""

    def of(self, stored: pd.DataFrame) -> pd.DataFrame:
        """Return the columns, given a frame with those of `schema`, which this takes over."""
        add_derived(stored, self._table, self.names)
        if self._lacks:
            stored["time"] = submit_times(stored, self._lacks)
        return stored if [*stored.columns] == self.names else stored[self.names]


def has_stand_ins(table: str, lacks: Collection[str]) -> bool:
    """Say whether a table's stored `time` can be a row's start, in place of its submission."""
    is_lacking = "submit_times" in lacks or "some_submit_times" in lacks
    return is_lacking and table in ("packets", "copies")


def submit_times(stored: pd.DataFrame, lacks: Collection[str]) -> "pd.Series[int]":
    """Return the `time` of an import's packets or copies, with null where it only stands in."""
    is_stand_in = (stored["time"] == stored["start"]).fillna(False) | ("submit_times" in lacks)
    return stored["time"].astype("Int64").mask(is_stand_in)


def add_derived(rows: pd.DataFrame, table: str, only: Sequence[str] | None = None) -> None:
    """Add a table's derived columns to some of its rows, or `only` those with these names."""
    for name, (sources, make) in DERIVED.get(table, {}).items():
        if only is None or name in only:
            rows[name] = make(*(rows[source] for source in sources))
