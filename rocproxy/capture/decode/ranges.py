"""Turns range records into rows of `ranges`, and contexts into the column `range`.

A range becomes a row when it ends. Only the records of open ranges are carried from one batch to
the next, so memory does not grow with the number of ranges or of names.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rocproxy.capture.decode.base import Batch, SharedState, TableDecoder
from rocproxy.capture.decode.process import Process, Row
from rocproxy.capture.decode.step_numbers import next_numbers
from rocproxy.capture.spool.layout import ChunkKind, structure
from rocproxy.capture.spool.reader import DamagedSpoolError
from rocproxy.trace.compute import arrays
from rocproxy.trace.files import parts
from rocproxy.trace.steps.found import UNKNOWN
from rocproxy.trace.tables.ranges import RANGE_KINDS, RANGES, TABLE
from rocproxy.trace.tables.schema import TEXT

RangeKind = IntEnum("RangeKind", "PUSH START MARK END TEXT", start=0)
LeftOut = IntEnum("LeftOut", "NOTHING ALL SOME", start=0)
RANGE_RECORD = structure(
    kind="u1", unrecorded="u1", depth="u2", tid="u4", id="u8", parent="u8", ticks="u8"
)
RANGE_TEXT_RECORD = structure(kind="u1", text="31u1")
RANGE_CHUNKS = ChunkKind("RANGES", 5, RANGE_RECORD)

_Integers = NDArray[Any]
_LOOKED_UP = parts.select("ranges", ["id", "path"])
_MOST_LISTED = 16


@dataclass
class RangeProgress:
    """What a checkpoint keeps."""

    carried: str = ""  # in hex: records whose other end has not come
    carried_numbers: list[int] = field(default_factory=list)  # all by name, then all by path
    names: dict[str, int] = field(default_factory=dict)  # how many ranges have begun
    paths: dict[str, int] = field(default_factory=dict)


class _Paths(NamedTuple):
    """The paths of some ranges."""

    contexts: _Integers
    codes: _Integers
    texts: list[str]


class RangeDecoder(TableDecoder):
    """Decodes ranges, and finds the path of the range that another record names."""

    table = TABLE
    chunk_kinds = (RANGE_CHUNKS,)
    is_looked_up = True

    def __init__(self, shared: SharedState) -> None:
        super().__init__(shared)
        self._progress = self.saved_state(RangeProgress)
        self._wanted: str | None = shared.features.get("range")
        self._latest = _MatchedRanges(self._carried()).paths
        if self._wanted is not None:  # It is counted, however many other names come before it.
            self._progress.names.setdefault(self._wanted, 0)
            self._progress.paths.setdefault(self._wanted, 0)
        self._bounds: dict[int, tuple[int, int]] = {}  # of the contexts in each full part

    def decode(self, batch: Batch) -> None:
        """Store the ranges that end in this batch."""
        records = batch.records(RANGE_CHUNKS)
        if not len(records):
            return
        has_ticks = records["kind"] != RangeKind.TEXT.value
        self.process.extend_clock(int(records["ticks"].max(initial=0, where=has_ticks)))
        ranges = _MatchedRanges(np.concatenate([self._carried(), records.view(np.uint8)]))
        self._latest = ranges.paths
        ranges.number(self._progress)
        if self._wanted is not None:
            ranges.take_step_numbers(self._wanted)
        self._progress.carried = ranges.unmatched().hex()
        self.count_unrecorded(int(np.count_nonzero(ranges.unrecorded)))
        self._append(ranges, ranges.ended & ~ranges.unrecorded)

    def finish(self) -> None:
        """Store the ranges that the process left open."""
        ranges = _MatchedRanges(self._carried())
        ranges.number(self._progress)
        self._progress.carried, self._progress.carried_numbers = "", []
        self._append(ranges, ~ranges.ended)

    def process_columns(self, final: bool) -> Row:
        """Add how often the most frequent ranges ran, unless the trace has them all."""
        row = super().process_columns(final)
        counts = self._progress.names
        names = sorted(counts, key=lambda name: -counts[name])[:_MOST_LISTED]
        listed = {name: counts[name] for name in names}
        if (wanted := self._wanted) is not None:
            listed[wanted] = max(counts[wanted], self._progress.paths[wanted])
        elif not row["unrecorded_ranges"]:
            listed = {}
        return row | {
            "range_counts": [f"{count} {name}" for name, count in listed.items() if count]
        }

    def column(self, contexts: _Integers) -> pa.Array:
        """Return the path for each context of another kind of record."""
        if not contexts.any():
            return pa.nulls(len(contexts), TEXT)
        picks, distinct = arrays.factorize(contexts)
        found: list[str | None] = [None] * len(distinct)
        wanted = np.flatnonzero(distinct)
        sources = self._sources(distinct[wanted])
        while len(wanted) and (paths := next(sources, None)):
            rows = _positions(paths.contexts, distinct[wanted])
            hits = rows >= 0
            codes = paths.codes[rows[hits]].tolist()
            for at, code in zip(wanted[hits].tolist(), codes, strict=True):
                found[at] = paths.texts[code]
            wanted = wanted[~hits]
        return arrays.texts(found, picks.astype(np.intp))

    def _sources(self, contexts: _Integers) -> Iterator[_Paths]:
        """Yield the latest batch, then the parts that can hold these contexts, newest first."""
        yield self._latest
        for number in reversed(self.appender.position.parts):
            low, high = self._bounds.get(number, (0, 1 << 32))
            if not ((low <= contexts) & (contexts <= high)).any():
                continue
            part = self.appender.read(number, _LOOKED_UP)
            ids, paths = (column.combine_chunks() for column in part.columns)
            held = arrays.values_of(ids, np.int64).astype(np.uint32)
            if number < self.appender.position.full_parts:
                self._bounds[number] = int(held.min()), int(held.max())
            codes = arrays.values_of(paths.indices, np.int32)
            yield _Paths(held, codes, _decode(paths.dictionary))

    def _carried(self) -> NDArray[np.uint8]:
        return np.frombuffer(bytes.fromhex(self._progress.carried), np.uint8)

    def _append(self, ranges: "_MatchedRanges", chosen: arrays.Mask) -> None:
        if chosen.any():
            self.appender.append(ranges.table(np.flatnonzero(chosen), self.process))


class _MatchedRanges:
    """Records, with each beginning matched to its name, its parent and its end."""

    def __init__(self, data: NDArray[np.uint8]) -> None:
        self._cells = data.reshape(-1, RANGE_RECORD.itemsize)
        self._records = records = data.view(RANGE_RECORD)
        kinds = records["kind"].copy()
        if (kinds > max(RangeKind).value).any():
            raise DamagedSpoolError("a range has an unknown kind")
        self._is_text = kinds == RangeKind.TEXT.value
        self._begins = np.flatnonzero(kinds < RangeKind.END.value)
        self._ends = np.flatnonzero(kinds == RangeKind.END.value)
        self._ids = records["id"][self._begins]

        # The record that ends each. A mark is its own end.
        self._last = np.where(kinds[self._begins] == RangeKind.MARK.value, self._begins, -1)
        self._owners = _positions(self._ids, records["id"][self._ends])
        self._last[self._owners[self._owners >= 0]] = self._ends[self._owners >= 0]
        self.ended = self._last >= 0
        self._left_out = records["unrecorded"][self._last]
        self.unrecorded = self.ended & (self._left_out == LeftOut.ALL.value)
        self._numbers = np.full((2, len(self._begins)), UNKNOWN)  # by name, and by path

        self._name_codes, self._names = self._read_names()
        self.paths = self._join_paths()

    def number(self, progress: RangeProgress) -> None:
        """Number the ranges that are new, and keep the numbers of those that stay open."""
        carried = np.reshape(progress.carried_numbers, (2, -1))
        known = carried.shape[1]
        self._numbers[:, :known] = carried
        new = np.flatnonzero(self._last != self._begins)  # all but the marks
        new = new[new >= known]
        new = new[np.argsort(self._records["ticks"][self._begins[new]], kind="stable")]
        self._numbers[0, new] = next_numbers(progress.names, self._name_codes[new], self._names)
        nested = new[self.paths.codes[new] >= len(self._names)]
        codes = self.paths.codes[nested]
        self._numbers[1, nested] = next_numbers(progress.paths, codes, self.paths.texts)
        progress.carried_numbers = self._numbers[:, ~self.ended].ravel().tolist()

    def take_step_numbers(self, wanted: str) -> None:
        """Prefer the numbers by which the shim chose steps. Racing threads can change the order."""
        has_end_record = self.ended & (self._last != self._begins)
        told = np.where(has_end_record, self._records["parent"][self._last], 0)
        steps = np.flatnonzero(told)
        is_by_path = np.array([name != wanted for name in self._names], np.intp)
        self._numbers[is_by_path[self._name_codes[steps]], steps] = told[steps] - 1

    def _read_names(self) -> tuple[_Integers, list[str]]:
        if not len(self._begins):  # Encoding would import pyarrow.compute, for 0.1 CPU seconds.
            return np.empty(0, np.int32), []
        pieces = self._cells[self._is_text, 1:]
        bounds = np.append(np.cumsum(self._is_text)[self._begins], len(pieces))
        offsets = (bounds * RANGE_TEXT_RECORD["text"].itemsize).astype(np.int32)
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(pieces.tobytes())]
        padded = pa.Array.from_buffers(pa.binary(), len(self._begins), buffers).dictionary_encode()
        return (
            arrays.values_of(padded.indices, np.int32),
            _decode(padded.dictionary),
        )

    def _join_paths(self) -> _Paths:
        """Go down level by level, and join each distinct pair of parent and name once."""
        parents = _positions(self._ids, self._records["parent"][self._begins])
        depths = np.where(parents >= 0, self._records["depth"][self._begins], 0)
        codes, texts = self._name_codes.astype(np.int64), list(self._names)
        for depth in np.flatnonzero(np.bincount(depths)[1:]) + 1:
            rows = np.flatnonzero(depths == depth)
            picks, pairs = arrays.factorize(codes[parents[rows]] << 32 | self._name_codes[rows])
            codes[rows] = picks.astype(np.int64) + len(texts)
            texts += [f"{texts[pair >> 32]}/{texts[pair & 0xFFFFFFFF]}" for pair in pairs.tolist()]
        return _Paths(self._ids.astype(np.uint32), codes, texts)

    def unmatched(self) -> bytes:
        """Return the open ranges' records, and the ends that overtook another thread's start."""
        kept = np.zeros(len(self._records), np.bool_)
        kept[self._begins[~self.ended]] = kept[self._ends[self._owners < 0]] = True
        heads = np.maximum.accumulate(np.where(self._is_text, 0, np.arange(len(kept))))
        return self._cells[kept[heads]].tobytes()

    def table(self, rows: _Integers, process: Process) -> pa.Table:
        """Return some of the ranges as rows."""
        first, ended = self._records.take(self._begins[rows]), self.ended[rows]
        end_ticks = np.where(ended, self._records["ticks"][self._last[rows]], first["ticks"])
        by_name, by_path = self._numbers[0, rows], self._numbers[1, rows]
        columns = process.identity_columns(len(rows)) | {
            "id": arrays.numbers(first["id"], pa.int64()),
            "parent": arrays.numbers(first["parent"], pa.int64(), first["parent"] != 0),
            "kind": arrays.categories(first["kind"], RANGE_KINDS),
            "name": _texts(self._name_codes[rows], self._names),
            "path": _texts(self.paths.codes[rows], self.paths.texts),
            "depth": arrays.numbers(first["depth"], pa.int64()),
            "tid": arrays.numbers(first["tid"], pa.int32()),
            "start": arrays.numbers(process.clock.times(first["ticks"]), pa.int64()),
            "end": arrays.numbers(process.clock.times(end_ticks), pa.int64(), ended),
            "open": arrays.numbers(~ended, pa.bool_()),
            "number": arrays.numbers(by_name, pa.int64(), by_name != UNKNOWN),
            "path_number": arrays.numbers(by_path, pa.int64(), by_path != UNKNOWN),
            "whole": arrays.numbers(
                self._left_out[rows] == LeftOut.NOTHING.value, pa.bool_(), ended
            ),
        }
        return arrays.table_of(RANGES, columns, len(rows))


def _decode(strings: pa.Array) -> list[str]:
    """Return the texts without their padding. This is several times quicker than `to_pylist`."""
    _, offsets, data = strings.buffers()
    bounds, raw = np.frombuffer(offsets, np.int32, len(strings) + 1).tolist(), data.to_pybytes()
    return [raw[a:b].rstrip(b"\0").decode(errors="backslashreplace") for a, b in pairwise(bounds)]


def _texts(codes: _Integers, texts: list[str]) -> pa.Array:
    picks, used = arrays.factorize(codes)
    return arrays.texts([texts[code] for code in used.tolist()], picks.astype(np.intp))


def _positions(values: _Integers, wanted: _Integers) -> _Integers:
    """Return where each of `wanted` is among `values`, or -1."""
    if not len(values):
        return np.full(len(wanted), -1)
    order = np.argsort(values, kind="stable")
    found = order.take(np.searchsorted(values[order], wanted), mode="clip")
    return np.where(values[found] == wanted, found, -1)
