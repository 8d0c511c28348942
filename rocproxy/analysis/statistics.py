"""Statistics that are gathered part by part, in memory that grows only with their labels."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Integers = NDArray[np.int64]


@dataclass(frozen=True, slots=True)
class Spread:
    """The count, sum and extremes of some integers. If there are none, only `count` is set."""

    count: int = 0
    total: int | None = None
    min: int | None = None
    max: int | None = None

    @property
    def mean(self) -> int | None:
        """The mean, to the nearest integer."""
        return None if self.total is None else round(self.total / self.count)

    def __add__(self, other: "Spread") -> "Spread":
        if self.total is None or self.min is None or self.max is None:
            return other
        if other.total is None or other.min is None or other.max is None:
            return self
        extremes = min(self.min, other.min), max(self.max, other.max)
        return Spread(self.count + other.count, self.total + other.total, *extremes)


@dataclass(frozen=True)
class LabelledRows:
    """Rows in groups: `codes` has the position of each row's label in `labels`."""

    codes: NDArray[Any]
    labels: Sequence[Hashable]

    @classmethod
    def of(cls, codes: NDArray[Any], names: Iterable[Hashable]) -> "LabelledRows":
        """Return the groups for the codes of a text column. Nulls (code -1) get the label None."""
        return cls(codes.astype(np.intp) + 1, [None, *names])


class Statistics:
    """A Spread for each label."""

    def __init__(self) -> None:
        self.spreads: defaultdict[Hashable, Spread] = defaultdict(Spread)

    def add(self, groups: LabelledRows, values: Integers) -> None:
        """Add one value for each row of `groups`."""
        size, limits = len(groups.labels), np.iinfo(np.int64)
        columns = [np.bincount(groups.codes, minlength=size)]
        for reduce, initial in ((np.add, 0), (np.minimum, limits.max), (np.maximum, limits.min)):
            columns.append(np.full(size, initial))
            reduce.at(columns[-1], groups.codes, values)
        self._add(groups.labels, columns)

    def add_runs(self, labels: Sequence[Hashable], firsts: Integers, values: Integers) -> None:
        """Add values that are sorted by label. `firsts` says where each label's values start."""
        reduced = [reduce.reduceat(values, firsts) for reduce in (np.add, np.minimum, np.maximum)]
        self._add(labels, [np.diff(firsts, append=len(values)), *reduced])

    def _add(self, labels: Sequence[Hashable], columns: Sequence[Integers]) -> None:
        for label, fields in zip(labels, np.stack(columns, 1).tolist(), strict=True):
            if fields[0]:
                self.spreads[label] += Spread(*fields)

    def absorb(self, other: "Statistics") -> None:
        """Add all the values of `other`."""
        for label, spread in other.spreads.items():
            self.spreads[label] += spread

    def overall(self) -> Spread:
        """Return the Spread of all values."""
        return sum(self.spreads.values(), Spread())

    def columns(self, labels: Iterable[Any], **fields: str) -> dict[str, Any]:
        """Return columns with a row for each label. Each keyword names a field of Spread."""
        spreads = [self.spreads.get(None if pd.isna(one) else one, Spread()) for one in labels]
        return {
            name: nullable([getattr(spread, field) for spread in spreads])
            for name, field in fields.items()
        }


def nullable(values: Sequence[int | None]) -> Any:
    """Return integers as a column in which None is null."""
    return pd.array(values, dtype="Int64")


def integers(column: "pd.Series[Any]", unknown: int = 0) -> Integers:
    """Return a column as a plain array, with `unknown` in place of each null."""
    return column.to_numpy(np.int64, na_value=unknown)


def largest_first(table: pd.DataFrame, column: str) -> pd.DataFrame:
    """Sort by a column, with nulls last and ties as they are."""
    return table.sort_values(column, ascending=False, kind="stable", ignore_index=True)
