"""Finds where things were sent: from which call site, and after which kernel of their thread."""

import copy
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rocproxy.analysis.counts import Keys, split
from rocproxy.gate import keys
from rocproxy.gate.counting.rows import RowChooser
from rocproxy.gate.counting.steps import CountedSteps
from rocproxy.trace import Trace
from rocproxy.trace.tables import TABLES

START = "(start)"
"""Stands for the kernel before the first one of a thread or a range."""

LAUNCHES, PACKETS, SIZE, INSTRUCTIONS = "launches", "packets", "size", "instructions"
"""What a site's amounts can be of, besides the calls of a function. A size is bytes or items."""

# Of each table. Places only explain a change, so the start of a long run is enough.
_MOST_ROWS = 500_000
_MOST_PLACES = 1000
_COLUMNS = ["process", "tid", "time", "api", "site"]


class Amount(NamedTuple):
    """What is sent from a place in the first step, and on average in each later one."""

    first: float = 0
    later: float = 0


PlaceTable = dict[str, dict[str, Amount | None]]
"""Amounts by place and by what they count. A baseline of format 1 has only None."""


class Sender(NamedTuple):
    """Rows that have the same keys and place."""

    keys: Keys
    rank: int
    after: str
    api: str
    site: str
    in_gap: bool
    rows: Amount
    size: Amount

    @property
    def what(self) -> str:
        """What a site's table counts these rows as."""
        if keys.is_work(self.keys[0]):
            return INSTRUCTIONS
        if keys.is_runtimes(self.keys[0]):
            return PACKETS
        return LAUNCHES if keys.kernel_of(self.keys[0]) else self.api or PACKETS

    @property
    def name(self) -> str:
        """What the table of the kernel before them counts these rows as."""
        return split(self.keys[0])[1]


class Places:
    """Tells where in the program things were sent. It reads the trace when first asked."""

    def __init__(
        self, trace: Trace, choosers: Sequence[RowChooser], steps: CountedSteps | None
    ) -> None:
        self._trace, self._choosers, self._steps = trace, choosers, steps
        self._symbols: Mapping[str, str] = {}

    def renamed(self, symbols: Mapping[str, str]) -> "Places":
        """Return the same places, with some kernels under other symbols."""
        other = copy.copy(self)
        other._symbols = {**symbols, **{k: symbols.get(v, v) for k, v in self._symbols.items()}}
        for name in ("senders", "_by_key"):
            vars(other).pop(name, None)
        return other

    def of(self, key: str, rank: int | None) -> list[Sender]:
        """Return the senders of a key."""
        in_gap, found = bool(keys.scope_of(key)), self._by_key.get(keys.unscoped(key), [])
        return [one for one in found if one.in_gap == in_gap and rank in (None, one.rank)]

    def by_site(self) -> PlaceTable:
        """Return the amounts of each call site. HIP's own packets are left to their calls."""
        amounts = []
        for one in _few([one for one in self.senders if one.site], "site"):
            if one.what == INSTRUCTIONS:
                amounts.append((one.site, INSTRUCTIONS, one.size))
            elif not (one.what == PACKETS and one.api.startswith("hip")):
                amounts += [(one.site, one.what, one.rows), (one.site, SIZE, one.size)]
        return _table(amounts)

    def by_kernel(self) -> PlaceTable:
        """Return the amounts of what is sent right after each kernel."""
        sent = [one for one in self.senders if one.what != INSTRUCTIONS]
        return _table([(one.after, one.name, one.rows) for one in _few(sent, "after")])

    @cached_property
    def _by_key(self) -> dict[str, list[Sender]]:
        found = defaultdict(list)
        for one in self.senders:
            for key in one.keys:
                found[key].append(one)
        return found

    @cached_property
    def senders(self) -> list[Sender]:
        """All that the first rows of the trace show."""
        rows, groups, is_cut = self._first_rows()
        if rows.empty:
            return []
        if self._symbols:
            groups = [tuple(keys.renamed(key, self._symbols) for key in its) for its in groups]
        symbols = [None if keys.is_work(its[0]) else keys.kernel_of(its[0]) for its in groups]
        launches = np.array([bool(symbol) for symbol in symbols])[rows["group"]]
        threads = [rows["process"], rows["tid"].fillna(0), rows["span"]]
        latest = rows["group"].where(launches).groupby(threads).ffill()
        after = latest.groupby(threads).shift().fillna(-1).astype(int)
        spans = rows["span"].to_numpy()
        is_first = (self._steps.ordinals[spans] if self._steps else spans) == 0
        in_gap = self._steps.is_gap[spans] if self._steps else ~is_first
        later = len(np.unique(spans[~is_first & ~in_gap]))
        if self._steps and not is_cut:
            later = self._steps.later[""].total()
        first, each = is_first.astype(float), ~is_first / max(later, 1)
        size = rows["size"].to_numpy()
        amounts = pd.DataFrame(np.stack([first, each, first * size, each * size], 1))
        calls = [rows[name].astype(object).fillna("") for name in ("api", "site")]
        sums = amounts.groupby([rows["group"], rows["rank"], after, *calls, in_gap]).sum()
        names = [*symbols, START]
        return [
            Sender(
                groups[group], rank, names[at] or "", api, site, gap, Amount(*n[:2]), Amount(*n[2:])
            )
            for (group, rank, at, api, site, gap), n in zip(
                sums.index, sums.to_numpy().tolist(), strict=True
            )
        ]

    def _first_rows(self) -> tuple[pd.DataFrame, list[Keys], bool]:
        """Return the first rows that count, in order of time; each group's keys; and if more exist.

        The rows also have their `rank`, `span`, `group` and `size`.
        """
        taken = [pd.DataFrame(columns=[*_COLUMNS, "group"])]
        groups: dict[Keys, int] = {(): -1}  # Ignored rows have no keys.
        cuts: list[tuple[int, int]] = []  # the first process and time that a table leaves out
        for chooser in self._choosers:
            taken += self._rows_of(chooser, groups, cuts)
        rows = pd.concat(taken[1:] or taken)
        rows = rows[rows["group"] >= 0].sort_values("time", kind="stable", ignore_index=True)
        # Where one table is cut off, so are the others, or their rows would follow a wrong kernel.
        for process, time in cuts:
            is_earlier = (rows["process"] == process) & (rows["time"] < time)
            rows = rows[(rows["process"] < process) | is_earlier]
        return rows.reset_index(drop=True), [*groups][1:], bool(cuts)

    def _rows_of(
        self, chooser: RowChooser, groups: dict[Keys, int], cuts: list[tuple[int, int]]
    ) -> Iterator[pd.DataFrame]:
        table, count = TABLES[chooser.table], 0
        time = table.window[0]
        columns = [time, *(name for name in _COLUMNS if name in table.schema.names)]
        is_job = self._trace.processes["rank"].nunique() > 1
        for part in self._trace.scan_columns(table.name, [*columns, *chooser.columns]):
            if count > _MOST_ROWS:
                cuts.append((part.process, part.numbers(time).min()))
                return
            chosen = chooser.choose(part)
            if not len(chosen.rows):
                continue
            numbers = np.array([groups.setdefault(its, len(groups) - 1) for its in chosen.keys])
            sizes = chooser.row_keys.sizes(part)
            size = sizes[INSTRUCTIONS if INSTRUCTIONS in sizes else "bytes"]
            if "items" in sizes:
                size = np.where(part.among("origin", "user"), sizes["items"], size)
            more: dict[str, Any] = {
                "time": part.numbers(time)[chosen.rows],
                "rank": part.numbers("rank")[0] if is_job else 0,
                "span": chosen.spans,
                "group": numbers[chosen.groups],
                "size": size[chosen.rows],
            }
            count += len(chosen.rows)
            yield part.frame.reindex(columns=_COLUMNS).iloc[chosen.rows].assign(**more)


def _few(senders: list[Sender], place: str) -> list[Sender]:
    """Leave out the launches if they come from so many places that a file would be too long."""
    if len({getattr(one, place) for one in senders}) <= _MOST_PLACES:
        return senders
    return [one for one in senders if one.what not in (LAUNCHES, INSTRUCTIONS)]


def _table(amounts: Sequence[tuple[str, str, Amount]]) -> PlaceTable:
    sums: defaultdict[tuple[str, str], Amount] = defaultdict(Amount)
    for place, what, (first, later) in amounts:
        before = sums[place, what]
        sums[place, what] = Amount(before.first + first, before.later + later)
    table: PlaceTable = {}
    for (place, what), (first, later) in sorted(sums.items()):
        if first or later:
            table.setdefault(place, {})[what] = Amount(round(first, 4), round(later, 4))
    return table
