"""Finds the kernel that each packet, copy and command follows on its thread."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property

import pandas as pd

from rocproxy.gate import keys
from rocproxy.gate.verdict import Place

START = "(start)"
"""Stands for the kernel before the first one of a thread or a range."""

_MOST_ROWS = 500_000  # of each table; places only explain, so a long run's start is enough
_MOST_PLACES = 3
_COLUMNS = ["process", "rank", "tid", "step", "time", "api", "site"]


class Places:
    """Takes rows that are alike, and tells where in the program they were sent."""

    def __init__(self) -> None:
        self._rows: list[pd.DataFrame] = []
        self._sorts: dict[tuple[str, ...], int] = {}
        self._taken: Counter[bool] = Counter()
        self._horizons: dict[int, int] = {}  # by process: the first time that was left out

    def add(self, its_keys: Sequence[str], rows: pd.DataFrame) -> None:
        """Take rows of one process that count towards `its_keys`."""
        is_packet = "kind" in rows
        if self._taken[is_packet] > _MOST_ROWS:
            process, first = rows["process"].iloc[0], rows["time"].min()
            self._horizons[process] = min(first, self._horizons.get(process, first))
            return
        self._taken[is_packet] += len(rows)
        sort = self._sorts.setdefault(tuple(its_keys), len(self._sorts))
        self._rows.append(rows.reindex(columns=_COLUMNS).assign(sort=sort))

    def order(self) -> dict[str, list[str]]:
        """Return, for each kernel's symbol, the sorts of things that come next."""
        order: dict[str, set[str]] = {}
        for its_keys, _, after, _, _ in self._found:
            order.setdefault(after, set()).add(keys.split(its_keys[0])[1])
        return {after: sorted(order[after]) for after in sorted(order)}

    def of(
        self,
        key: str,
        rank: int | None,
        known: Mapping[str, Sequence[str]],
        kernels: Mapping[str, str],
    ) -> tuple[Place, ...]:
        """Return the places of a key that the order `known` lacks, or else the busiest."""
        new: Counter[Place] = Counter()
        old: Counter[Place] = Counter()
        for (its_keys, its_rank, after, api, site), rows in self._found.items():
            if key in its_keys and rank in (None, its_rank):
                is_old = keys.split(its_keys[0])[1] in known.get(after, ())
                name = None if after == START else kernels.get(after, after)
                (old if is_old else new)[Place(name, api or None, site or None)] += rows
        return tuple(place for place, _ in (new or old).most_common(_MOST_PLACES))

    @cached_property
    def _found(self) -> dict[tuple[tuple[str, ...], int, str, str, str], int]:
        """The number of rows by keys, rank, preceding symbol, call and site."""
        if not self._rows:
            return {}
        rows = pd.concat(self._rows).sort_values("time", kind="stable", ignore_index=True)
        rows = rows[~(rows["time"] >= rows["process"].map(self._horizons))]
        sorts = list(self._sorts)
        launches = [at for at, its_keys in enumerate(sorts) if its_keys[0].startswith("kernels.")]
        threads = [rows["process"], rows["tid"].fillna(0), rows["step"]]
        latest = rows["sort"].where(rows["sort"].isin(launches)).groupby(threads).ffill()
        after = latest.groupby(threads).shift().fillna(-1).astype(int)
        calls = [rows[name].astype(object).fillna("") for name in ("api", "site")]
        sizes = rows.groupby([rows["sort"], rows["rank"].fillna(0), after, *calls]).size()
        symbols = [*(keys.split(its_keys[0])[1] for its_keys in sorts), START]
        found: Counter[tuple[tuple[str, ...], int, str, str, str]] = Counter()
        for (sort, rank, before, api, site), size in zip(sizes.index, sizes, strict=True):
            found[sorts[sort], rank, symbols[before], api, site] += size
        return found
