"""Finds the kernel that each packet, copy and command follows on its thread."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from rocproxy.analysis.counts import Keys, split
from rocproxy.gate.counting.rows import RowChooser
from rocproxy.gate.verdict import Place
from rocproxy.trace import Trace
from rocproxy.trace.tables import TABLES

START = "(start)"
"""Stands for the kernel before the first one of a thread or a range."""

# Of each table. Places only explain a change, so the start of a long run is enough.
_MOST_ROWS = 500_000
_MOST_PLACES = 3
_COLUMNS = ["process", "rank", "tid", "time", "api", "site"]


class Places:
    """Tells where in the program things were sent. It reads the trace when first asked."""

    def __init__(self, trace: Trace, choosers: Sequence[RowChooser]) -> None:
        self._trace, self._choosers = trace, choosers

    def order(self) -> dict[str, list[str]]:
        """Return, for each kernel's symbol, the names of what is sent right after it."""
        order: dict[str, set[str]] = {}
        for its_keys, _, after, _, _ in self._found:
            order.setdefault(after, set()).add(split(its_keys[0])[1])
        return {after: sorted(order[after]) for after in sorted(order)}

    def of(
        self,
        key: str,
        rank: int | None,
        known: Mapping[str, Sequence[str]],
        kernels: Mapping[str, str],
    ) -> tuple[Place, ...]:
        """Return where a key was sent: the places that are not in `known`, or else the busiest."""
        new: Counter[Place] = Counter()
        old: Counter[Place] = Counter()
        for (its_keys, its_rank, after, api, site), rows in self._found.items():
            if key in its_keys and rank in (None, its_rank):
                is_old = split(its_keys[0])[1] in known.get(after, ())
                name = None if after == START else kernels.get(after, after)
                (old if is_old else new)[Place(name, api or None, site or None)] += rows
        return tuple(place for place, _ in (new or old).most_common(_MOST_PLACES))

    @cached_property
    def _found(self) -> dict[tuple[Keys, int, str, str, str], int]:
        """The number of rows by their keys, rank, preceding kernel's symbol, call and site."""
        rows, groups = self._first_rows()
        if rows.empty:
            return {}
        launches = [at for at, its_keys in enumerate(groups) if its_keys[0].startswith("kernels.")]
        threads = [rows["process"], rows["tid"].fillna(0), rows["step"]]
        latest = rows["group"].where(rows["group"].isin(launches)).groupby(threads).ffill()
        after = latest.groupby(threads).shift().fillna(-1).astype(int)
        calls = [rows[name].astype(object).fillna("") for name in ("api", "site")]
        sizes = rows.groupby([rows["group"], rows["rank"].fillna(0), after, *calls]).size()
        symbols = [*(split(its_keys[0])[1] for its_keys in groups), START]
        found: Counter[tuple[Keys, int, str, str, str]] = Counter()
        for (group, rank, before, api, site), size in zip(sizes.index, sizes, strict=True):
            found[groups[group], rank, symbols[before], api, site] += size
        return found

    def _first_rows(self) -> tuple[pd.DataFrame, list[Keys]]:
        """Return the first rows that count, in order of time, and the keys of each group.

        The rows have two more columns: their `step`, and their `group`.
        """
        taken: list[pd.DataFrame] = []
        groups: dict[Keys, int] = {(): -1}  # Ignored rows have no keys.
        cuts: list[tuple[int, int]] = []  # the first process and time that a table leaves out
        for chooser in self._choosers:
            table, size = chooser.counter.table, 0
            columns = [name for name in _COLUMNS if name in TABLES[table].schema.names]
            for part in self._trace.scan_columns(table, [*columns, *chooser.columns]):
                if size > _MOST_ROWS:
                    cuts.append((part.process, part.numbers("time").min()))
                    break
                chosen = chooser.choose(part)
                numbers = np.array([groups.setdefault(its, len(groups) - 1) for its in chosen.keys])
                rows = part.frame.reindex(columns=_COLUMNS).iloc[chosen.rows]
                taken.append(rows.assign(step=chosen.steps, group=numbers[chosen.groups]))
                size += len(rows)
        rows = pd.concat(taken)
        rows = rows[rows["group"] >= 0].sort_values("time", kind="stable", ignore_index=True)
        # Where one table is cut off, so are the others, or their rows would follow a wrong kernel.
        for process, time in cuts:
            is_earlier = (rows["process"] == process) & (rows["time"] < time)
            rows = rows[(rows["process"] < process) | is_earlier]
        return rows, [*groups][1:]
