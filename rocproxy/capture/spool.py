"""The reader's side of one process's spool, by the contract in spool.h.

numpy's loads and stores are plain ones, in program order. x86 keeps that order, which makes them
the acquires and releases that the contract asks for.
"""

import fcntl
import mmap
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rocproxy.capture import layout
from rocproxy.capture.layout import ChunkKind, ChunkState
from rocproxy.errors import TraceError


class DamagedSpoolError(TraceError):
    """A spool breaks its contract. The message is a clause, such as "it is cut short"."""


class Span(NamedTuple):
    """The bytes of a chunk that are committed and not yet taken. There may be none."""

    slot: int
    kind: int
    closed: bool
    queue: int
    sequence: int
    first_index: int
    first_doorbell: int
    start: int
    end: int

    @property
    def size(self) -> int:
        """Its length in bytes."""
        return self.end - self.start


def values(record: np.void) -> dict[str, Any]:
    """Return the fields of a structure as Python values."""
    return dict(zip(record.dtype.names or (), record.item(), strict=True))


class Spool:
    """An open spool. Only its header and tables are mapped, so a backlog costs no memory."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("r+b", buffering=0)
        try:
            header = self._check_header()
        except DamagedSpoolError:
            self._file.close()
            raise
        self._data_offset: int = header["data_offset"]
        self._map = mmap.mmap(self._file.fileno(), _tables_end(header))
        self._header = np.frombuffer(self._map, layout.HEADER, 1)
        self._queues = np.frombuffer(
            self._map, layout.QUEUE_STATE, layout.MAX_QUEUES, layout.QUEUE_STATES_OFFSET
        )
        self._chunks = np.frombuffer(self._map, layout.CHUNK, offset=layout.CHUNKS_OFFSET)

    def _check_header(self) -> dict[str, Any]:
        raw = np.empty(1, layout.HEADER)
        self._read_at(0, raw.view(np.uint8))
        header = values(raw[0])
        if header["magic"] != layout.MAGIC:
            raise DamagedSpoolError("it is not a spool")
        if header["version"] != layout.VERSION:
            raise DamagedSpoolError(f"it has version {header['version']}, from another rocproxy")
        size = os.fstat(self._file.fileno()).st_size
        if not _tables_end(header) <= min(size, header["data_offset"]):
            raise DamagedSpoolError("it is cut short")
        return header

    def close(self) -> None:
        """Let go of the file. The mapping goes with the last view of it."""
        self._file.close()
        del self._header, self._queues, self._chunks, self._map

    def header(self) -> dict[str, Any]:
        """Return the header's fields as they are now."""
        return values(self._header[0])

    def has_writer(self) -> bool:
        """Say whether more can come. Ask before reading what is there."""
        try:
            fcntl.flock(self._file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        return False

    def queue_states(self) -> list[dict[str, Any]]:
        """Return where each live queue stands."""
        before = self._queues["queue"].copy()
        slots = np.flatnonzero(before)
        states = self._queues[slots]
        return [values(state) for state in states[self._queues["queue"][slots] == before[slots]]]

    def stamp(self) -> bytes:
        """Return what changes whenever `spans` would, at a small part of its cost."""
        return self._table().tobytes()

    def spans(self, taken: Mapping[int, int]) -> list[Span]:
        """Return every chunk in use, given the bytes taken by sequence: by kind, events first."""
        found: list[Span] = []
        # Last kind first, so that everything that a record relies on is found.
        for kind in (*reversed(layout.RECORDS), ChunkKind.EVENTS):
            # Most kinds never occur. Events do, so the table is checked all the same.
            if kind == ChunkKind.EVENTS or int(kind) in self._table()["kind"]:
                found[:0] = self.spans_of(kind, taken)
        return found

    def spans_of(self, kind: int, taken: Mapping[int, int]) -> list[Span]:
        """Return the chunks of one kind that are in use, in the order of their opening."""
        # A pass over the table can miss a chunk that opens meanwhile, yet see its successor. A
        # second pass sees all that opened before the newest of the first.
        newest = self._in_use(kind)[2]["sequence"].max(initial=0)
        if not newest:
            return []
        slots, closed, chunks = self._in_use(kind)
        spans, unit = [], layout.RECORDS[kind].itemsize if kind in layout.RECORDS else 8
        rows = chunks[["committed", "queue", "sequence", "first_index", "first_doorbell"]].tolist()
        for at in np.argsort(chunks["sequence"]).tolist():
            end, queue, sequence, first_index, first_doorbell = rows[at]
            if sequence > newest:
                break
            start = taken.get(sequence, 0)
            if not start <= end <= layout.CHUNK_BYTES or end % unit:
                raise DamagedSpoolError(f"chunk {sequence} claims {end} bytes")
            place = int(slots[at]), kind, bool(closed[at]), queue, sequence
            spans.append(Span(*place, first_index, first_doorbell, start, end))
        return spans

    def _table(self) -> NDArray[np.void]:
        return self._chunks[: self._header["used_chunks"][0]]

    def _in_use(self, kind: int) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        table = self._table()
        # Acquire, with the shim's release of kOpen and kClosed: the states before all else.
        states = table["state"].copy()
        if (states > ChunkState.CLOSED.value).any() or (table["kind"] >= len(ChunkKind)).any():
            raise DamagedSpoolError("a chunk has an unknown state or kind")
        slots = np.flatnonzero((states != ChunkState.FREE.value) & (table["kind"] == int(kind)))
        return slots, states[slots] == ChunkState.CLOSED.value, table.take(slots)

    def surviving(self, spans: Iterable[Span]) -> list[Span]:
        """Return what the file has of these spans: less than all only if it was cut short."""
        size, kept = os.fstat(self._file.fileno()).st_size, []
        for span in spans:
            there = size - self._data_offset - span.slot * layout.CHUNK_BYTES
            if span.end <= there or not span.size:
                kept.append(span)
            elif span.kind in layout.RECORDS and span.start < there:
                end = there - there % layout.RECORDS[span.kind].itemsize
                kept.append(span._replace(end=end, closed=False))
        return kept

    def read(self, span: Span, into: NDArray[np.uint8]) -> None:
        """Copy a span's bytes into a buffer of its size."""
        self._read_at(self._data_offset + span.slot * layout.CHUNK_BYTES + span.start, into)

    def records(self, kind: int, spans: Iterable[Span]) -> NDArray[np.void]:
        """Return the records of one kind that are in these spans."""
        chosen = [span for span in spans if span.kind == kind]
        data, at = np.empty(sum(span.size for span in chosen), np.uint8), 0
        for span in chosen:
            self.read(span, data[at : at + span.size])
            at += span.size
        return data.view(layout.RECORDS[kind])

    def _read_at(self, offset: int, into: NDArray[np.uint8]) -> None:
        if offset >= 1 << 62 or os.preadv(self._file.fileno(), [into.data], offset) < len(into):
            raise DamagedSpoolError("it is cut short")

    def free(self, spans: Iterable[Span]) -> None:
        """Hand closed chunks back, once all their bytes are safe in the trace."""
        # Release, with the shim's acquire as it looks for a free chunk.
        self._chunks["state"][[span.slot for span in spans]] = ChunkState.FREE


def _tables_end(header: Mapping[str, int]) -> int:
    return layout.CHUNKS_OFFSET + header["max_chunks"] * layout.CHUNK.itemsize
