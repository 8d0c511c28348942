"""Reads a trace's packets part by part, and keeps only small numbers for each.

Equal packets get the same number, their token. The few rows that are shown are read again later.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rocproxy.trace.compute.columns import Columns
from rocproxy.trace.compute.groups import Groups
from rocproxy.trace.files import store
from rocproxy.trace.files.listing import Part
from rocproxy.trace.names import comparable
from rocproxy.trace.stored import schema_of
from rocproxy.trace.tables.packets import SHAPE

NO_RANK = -1
COMPARED = ["kind", "symbol", "barrier", "acquire", "release", *SHAPE, "lds", "scratch"]
PLACES = ["range", "site"]
SHOWN = ["queue", "index", "kernel", *COMPARED, *PLACES]

Packet = dict[str, Any]
"""A packet's `time`, and its values in the columns SHOWN."""

Numbers = NDArray[np.integer[Any]]


@dataclass(frozen=True)
class Encoded:
    """A 64-bit value for each row of a part, stored as its position among the `distinct` ones."""

    distinct: NDArray[np.uint64]
    codes: Numbers

    @staticmethod
    def of(values: NDArray[np.uint64], picks: Numbers) -> "Encoded":
        """Encode `values[picks]`."""
        distinct, codes = np.unique(values, return_inverse=True)
        return Encoded(distinct, codes.astype(np.min_scalar_type(len(distinct)))[picks])


class Numbering:
    """Numbers the distinct values of many parts from 0, in ascending order."""

    def __init__(self, parts: Sequence[Encoded]) -> None:
        values = np.concatenate([np.empty(0, np.uint64), *(part.distinct for part in parts)])
        values.sort()  # in place, where np.unique would make another copy
        is_new = np.ones(len(values), np.bool_)
        np.not_equal(values[1:], values[:-1], out=is_new[1:])
        self.values = values if is_new.all() else values[is_new]

    def numbers(self, parts: Sequence[Encoded]) -> Numbers:
        """Return the number of each row of some parts, in the narrowest type that holds it."""
        dtype = np.min_scalar_type(len(self.values))
        return np.concatenate(
            [self.values.searchsorted(part.distinct).astype(dtype)[part.codes] for part in parts]
        )


@dataclass(frozen=True)
class EncodedPart:
    """What a comparison keeps of one part."""

    process: int
    rank: int
    hashes: Encoded
    """A hash of each packet's compared columns."""
    lanes: Encoded
    """Each packet's thread id in the upper 32 bits, and its queue in the lower."""


@dataclass
class Scanned:
    """What one pass over a trace's packets found."""

    parts: list[EncodedPart]
    filled: set[str]
    """Those of COMPARED and PLACES in which some packet has a value."""
    kernel_names: dict[str, str]
    """The readable name of each symbol."""
    has_dispatches: bool
    launches: Counter[str] = field(default_factory=Counter)
    work_items: Counter[str] = field(default_factory=Counter)
    """The sum over each symbol's launches."""

    def uses(self) -> dict[str, tuple[int, int]]:
        """Return the launches and the work-items of each symbol."""
        return {symbol: (count, self.work_items[symbol]) for symbol, count in self.launches.items()}


class PacketScanner:
    """The aggregate that gives Scanned, with packets told apart by the columns `compared`."""

    columns = ("process", "rank", "tid", "queue", "stream", "kernel", *COMPARED, *PLACES)

    def __init__(
        self, compared: Sequence[str], unknown: Collection[str], renamed: Mapping[str, str]
    ) -> None:
        self._compared, self._unknown, self._renamed = list(compared), unknown, renamed

    def empty(self) -> Scanned:
        return Scanned([], set(), {}, has_dispatches=False)

    def of_part(self, part: Columns) -> Scanned:
        process = part.process
        rank = NO_RANK if "ranks" in self._unknown else int(part.numbers("rank", NO_RANK)[0])
        part = _comparable_rows(part, self._unknown)
        examples, picks = _distinct_rows(part, ["kernel", *COMPARED])
        rows = examples.frame[["kernel", *COMPARED]]
        if "symbols" in self._unknown:
            rows = rows.assign(symbol=rows["kernel"].map(comparable, na_action="ignore"))
        symbols = rows["symbol"]
        if self._renamed:
            symbols = symbols.map(lambda name: self._renamed.get(name, name), na_action="ignore")
        # Both sides need one type, because the hash of a null depends on it.
        rows = rows.assign(symbol=symbols.astype("category"))
        hashes = np.asarray(
            pd.util.hash_pandas_object(rows[self._compared], index=False), np.uint64
        )
        filled = {name for name, has_value in rows.notna().any().items() if has_value}
        named = rows[["symbol", "kernel"]].drop_duplicates("symbol").dropna()
        return Scanned(
            [EncodedPart(process, rank, Encoded.of(hashes, picks), self._lanes(part))],
            {name for name in COMPARED if name in filled}
            | {name for name in PLACES if part.known(name).any()},
            dict(zip(named["symbol"], named["kernel"], strict=True)),
            bool(examples.texts("kind").among("dispatch").any()),
            *_uses(rows, np.bincount(picks, minlength=len(rows))),
        )

    def merge(self, earlier: Scanned, later: Scanned) -> Scanned:
        earlier.parts += later.parts
        earlier.filled |= later.filled
        earlier.has_dispatches |= later.has_dispatches
        earlier.launches.update(later.launches)
        earlier.work_items.update(later.work_items)
        for symbol, name in later.kernel_names.items():
            earlier.kernel_names.setdefault(symbol, name)
        return earlier

    def _lanes(self, part: Columns) -> Encoded:
        # A source that does not know the queues has one for each stream, so both sides go by those.
        lane = "stream" if "queues" in self._unknown else "queue"
        examples, picks = _distinct_rows(part, ["tid", lane])
        keys = store.local_queue(examples.numbers(lane).astype(np.int64)).astype(np.uint64)
        if "threads" not in self._unknown:
            keys |= examples.numbers("tid").astype(np.uint64) << np.uint64(32)
        return Encoded.of(keys, picks)


class ProcessRows:
    """Reads a process's packets again. Rows are numbered from 0, through all of its parts."""

    def __init__(self, parts: list[Part], sizes: list[int], unknown: Collection[str]) -> None:
        self._parts, self._unknown = parts, unknown
        self._starts = np.cumsum([0, *sizes])

    def times(self) -> NDArray[np.int64]:
        """Return the time of every row."""
        times = np.empty(self._starts[-1], np.int64)
        for part, start in zip(self._parts, self._starts, strict=False):
            rows = self._read(part, ["kind", "time"])
            times[start : start + len(rows)] = rows.numbers("time")
        return times

    def packets(self, rows: Collection[int]) -> dict[int, Packet]:
        """Return the packets in some rows. Each part that has any of them is read once."""
        by_part = defaultdict(list)
        for row in rows:
            by_part[int(self._starts.searchsorted(row, "right")) - 1].append(row)
        found, names = {}, [*SHOWN, "time"]
        for number, wanted in by_part.items():
            part = self._read(self._parts[number], names)
            columns = [part.values(name, np.array(wanted) - self._starts[number]) for name in names]
            for row, *values in zip(wanted, *columns, strict=True):
                packet = found[row] = dict(zip(names, values, strict=True))
                if "symbols" in self._unknown:
                    packet["symbol"] = packet["kernel"] and comparable(packet["kernel"])
        return found

    def _read(self, part: Part, columns: Sequence[str]) -> Columns:
        return _comparable_rows(part.columns(schema_of("packets", columns)), self._unknown)


def _uses(rows: pd.DataFrame, repeats: Numbers) -> tuple[Counter[str], Counter[str]]:
    """Return each symbol's launches and work-items, from distinct rows and how often they occur."""
    grids = rows[["grid_x", "grid_y", "grid_z"]].to_numpy(np.float64, na_value=0).prod(axis=1)
    codes, symbols = pd.factorize(rows["symbol"])
    launches, work_items = (
        Counter(dict(zip(symbols, map(int, np.bincount(codes + 1, weights)[1:]), strict=True)))
        for weights in (repeats, repeats * grids)
    )
    return launches, work_items


def _comparable_rows(part: Columns, unknown: Collection[str]) -> Columns:
    """Keep only dispatches if either trace does not record barriers."""
    return part.where(part.texts("kind").among("dispatch")) if "barriers" in unknown else part


def _distinct_rows(part: Columns, columns: Sequence[str]) -> tuple[Columns, Numbers]:
    """Return one row for each combination of values in `columns`, and which of them each row is."""
    groups = Groups(part, columns)
    codes = groups.codes()
    example_of_group = np.empty(len(groups.sizes), np.intp)
    example_of_group[codes] = np.arange(len(part))
    is_example = np.zeros(len(part), np.bool_)
    is_example[example_of_group] = True
    return part.where(is_example), example_of_group.argsort().argsort()[codes]
