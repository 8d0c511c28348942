"""Finds the kernel that each packet, copy and command follows on its thread."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from rocproxy.gate import keys
from rocproxy.gate.counting.per_step import Counting
from rocproxy.gate.verdict import Place
from rocproxy.trace import Trace
from rocproxy.trace.tables import TABLES

START = "(start)"
"""Stands for the kernel before the first one of a thread or a range."""

_MOST_ROWS = 500_000  # of each table; places only explain, so a long run's start is enough
_MOST_PLACES = 3
_COLUMNS = ["process", "rank", "tid", "time", "api", "site"]


class Places:
    """Tells where in the program things were sent. It reads the trace when first asked."""

    def __init__(self, trace: Trace, countings: Sequence[Counting]) -> None:
        self._trace, self._countings = trace, countings

    def order(self) -> dict[str, list[str]]:
        """Return, for each kernel's symbol, the groups of things that come next."""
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
        rows, groups = self._first_rows()
        if rows.empty:
            return {}
        launches = [at for at, its_keys in enumerate(groups) if its_keys[0].startswith("kernels.")]
        threads = [rows["process"], rows["tid"].fillna(0), rows["step"]]
        latest = rows["group"].where(rows["group"].isin(launches)).groupby(threads).ffill()
        after = latest.groupby(threads).shift().fillna(-1).astype(int)
        calls = [rows[name].astype(object).fillna("") for name in ("api", "site")]
        sizes = rows.groupby([rows["group"], rows["rank"].fillna(0), after, *calls]).size()
        symbols = [*(keys.split(its_keys[0])[1] for its_keys in groups), START]
        found: Counter[tuple[tuple[str, ...], int, str, str, str]] = Counter()
        for (group, rank, before, api, site), size in zip(sizes.index, sizes, strict=True):
            found[groups[group], rank, symbols[before], api, site] += size
        return found

    def _first_rows(self) -> tuple[pd.DataFrame, list[tuple[str, ...]]]:
        """Return the rows that count by time, with `step` and `group`, and each group's keys."""
        taken: list[pd.DataFrame] = []
        groups: dict[tuple[str, ...], int] = {(): -1}
        cuts: list[tuple[int, int]] = []  # the first process and time that a table leaves out
        for counting in self._countings:
            own, size = (
                [name for name in _COLUMNS if name in TABLES[counting.table].schema.names],
                0,
            )
            for part in self._trace.scan_columns(counting.table, [*own, *counting.columns]):
                if size > _MOST_ROWS:
                    cuts.append((part.process, part.numbers("time").min()))
                    break
                held = counting.held(part)
                known = np.array(
                    [groups.setdefault(tuple(ks), len(groups) - 1) for ks in held.keys]
                )
                rows = part.frame.reindex(columns=_COLUMNS).iloc[held.rows]
                taken.append(rows.assign(step=held.steps, group=known[held.groups]))
                size += len(rows)
        rows = pd.concat(taken)
        rows = rows[rows["group"] >= 0].sort_values("time", kind="stable", ignore_index=True)
        for process, time in cuts:
            rows = rows[rows["process"] + (rows["time"] >= time) <= process]
        return rows, [*groups][1:]
