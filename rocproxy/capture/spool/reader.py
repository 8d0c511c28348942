"""The reader's side of one process's spool, by the contract in spool.h.

numpy's loads and stores are plain ones, in program order. x86 keeps that order, which makes them
the acquires and releases that the contract asks for.
"""

import fcntl
import mmap
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from io import FileIO
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rocproxy.capture.spool import layout
from rocproxy.capture.spool.layout import EVENTS, ChunkKind, ChunkState
from rocproxy.errors import TraceError

# Drained chunks keep this much of the disk at most, for a program that is about to fill them again.
_MOST_KEPT_BYTES = 32 << 20


class DamagedSpoolError(TraceError):
    """A spool breaks its contract. The message is a clause, such as "it is cut short"."""


class Span(NamedTuple):
    """The bytes of a chunk that are committed and not yet taken. There may be none."""

    slot: int
    kind: ChunkKind
    closed: bool
    queue: int
    sequence: int
    first_index: int
    first_doorbell: int
    offset: int  # of the chunk in the file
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
    """A spool, opened on demand. Only its tables are mapped, so a backlog costs no memory."""

    def __init__(self, path: Path, kinds: Sequence[ChunkKind]) -> None:
        """`kinds` are all but the events. A record may rely on the kinds before its own."""
        self._path, self._kinds = path, kinds
        self._last_kind = max(kind.number for kind in kinds)
        self._in_place = [kind.number for kind in kinds if kind.in_place]
        self._mapped: dict[tuple[int, int], mmap.mmap] = {}  # by offset and size
        self._kept: list[int] = []  # the slots of free chunks whose space was not given back
        self.lacks_tables = False  # because the file is cut short
        try:
            self._check_header()
        except DamagedSpoolError:
            self.close()
            raise

    def _check_header(self) -> None:
        raw = np.empty(1, layout.HEADER)
        self._read_at(0, raw.view(np.uint8))
        header = values(raw[0])
        if header["magic"] != layout.MAGIC:
            raise DamagedSpoolError("it is not a spool")
        if header["version"] != layout.VERSION:
            raise DamagedSpoolError(f"it has version {header['version']}, from another rocproxy")

    def close(self) -> None:
        """Give up all descriptors until the next use. A mapping goes with the last view of it."""
        self._mapped.clear()
        if file := vars(self).pop("_file", None):
            file.close()

    @cached_property
    def _file(self) -> FileIO:
        try:
            return self._path.open("r+b", buffering=0)
        except FileNotFoundError:
            raise DamagedSpoolError("it was deleted") from None

    def _view(self, offset: int, dtype: np.dtype[np.void], count: int) -> NDArray[np.void]:
        """Return a table as it changes in the file. It is empty if the file ends too soon."""
        size = count * dtype.itemsize
        if (offset, size) not in self._mapped:
            if offset % mmap.PAGESIZE:
                raise DamagedSpoolError("a table is out of place")
            if offset + size > os.fstat(self._file.fileno()).st_size:
                self.lacks_tables = True
                return np.empty(0, dtype)
            self._mapped[offset, size] = mmap.mmap(self._file.fileno(), size, offset=offset)
        return np.frombuffer(self._mapped[offset, size], dtype)

    def _header(self) -> np.void:
        view = self._view(0, layout.HEADER, 1)
        if not len(view):
            raise DamagedSpoolError("it is cut short")
        header: np.void = view[0]
        return header

    def header(self) -> dict[str, Any]:
        """Return the header's fields as they are now."""
        return values(self._header())

    def has_writer(self) -> bool:
        """Say whether more can come. Ask before reading what is there."""
        try:
            fcntl.flock(self._file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        return False

    def queue_states(self) -> list[dict[str, Any]]:
        """Return where each live queue stands."""
        offset = int(self._header()["queues_offset"])
        if not offset:
            return []
        queues = self._view(offset, layout.QUEUE_STATE, layout.MAX_QUEUES)
        before = queues["queue"].copy()
        slots = np.flatnonzero(before)
        states = queues[slots]
        return [values(state) for state in states[queues["queue"][slots] == before[slots]]]

    def stamp(self) -> bytes:
        """Return bytes that change whenever `header` or `spans` would, and are quicker to get."""
        return b"".join([self._header().tobytes(), *(piece.tobytes() for piece in self._pieces())])

    def changes_in_place(self) -> bool:
        """Say whether it has queue states or snapshots, which change while `stamp` does not."""
        kinds = self._column("kind")
        has_snapshots = any(kind in kinds for kind in self._in_place)
        return has_snapshots or bool(self._header()["queues_offset"])

    def committed_bytes(self) -> int:
        """Return the bytes of records in the chunks in use, with those that are already taken."""
        total = 0
        for piece in self._pieces():
            holds_records = piece["state"] != ChunkState.FREE.value
            for kind in self._in_place:
                holds_records &= piece["kind"] != kind
            total += int(piece["committed"].sum(where=holds_records, dtype=np.int64))
        return total

    def spans(self, taken: Mapping[int, int]) -> list[Span]:
        """List the chunks in use, by kind and events first. `taken` has the bytes read of each."""
        found: list[Span] = []
        present = set(self._column("kind").tolist())
        # Last kind first, so that everything that a record relies on is found.
        for kind in (*reversed(self._kinds), EVENTS):
            # Most kinds never occur. Events are always listed, which also checks the table.
            if kind is EVENTS or (not kind.in_place and kind.number in present):
                found[:0] = self.spans_of(kind, taken)
                # These records may rely on a kind that has occurred only meanwhile.
                present = set(self._column("kind").tolist())
        return found

    def spans_of(self, kind: ChunkKind, taken: Mapping[int, int]) -> list[Span]:
        """Return the chunks of one kind that are in use, in the order of their opening."""
        # A pass over the table can miss a chunk that opens meanwhile, yet see its successor. A
        # second pass sees all that opened before the newest of the first.
        newest = self._in_use(kind)[2]["sequence"].max(initial=0)
        if not newest:
            return []
        slots, closed, chunks = self._in_use(kind)
        spans, unit = [], 8 if kind.record is None else kind.record.itemsize
        fields = ["committed", "bytes", "queue", "sequence", "first_index", "first_doorbell"]
        rows = chunks[[*fields, "offset"]].tolist()
        for at in np.argsort(chunks["sequence"]).tolist():
            end, size, queue, sequence, first_index, first_doorbell, offset = rows[at]
            if sequence > newest:
                break
            start = taken.get(sequence, 0)
            if not start <= end <= size <= layout.CHUNK_BYTES or end % unit:
                raise DamagedSpoolError(f"chunk {sequence} claims {end} bytes")
            if not offset or offset % mmap.PAGESIZE:
                raise DamagedSpoolError(f"chunk {sequence} is out of place")
            place = int(slots[at]), kind, bool(closed[at]), queue, sequence
            spans.append(Span(*place, first_index, first_doorbell, offset, start, end))
        return spans

    def _pieces(self) -> list[NDArray[np.void]]:
        """Return the used part of the chunk table, as it changes in the file."""
        header = self._header()
        # Acquire, with the shim's release: the count before the offsets.
        left, length = int(header["used_chunks"]), layout.FIRST_TABLE_CHUNKS
        pieces = [np.empty(0, layout.CHUNK)]
        for offset in header["table_offsets"].tolist():
            if left <= 0:
                break
            if not offset:
                raise DamagedSpoolError("it counts more chunks than it has")
            pieces.append(self._view(offset, layout.CHUNK, length)[:left])
            left, length = left - length, length * layout.TABLE_GROWTH
        return pieces

    def _column(self, name: str) -> NDArray[Any]:
        """Return a copy of one field of every chunk, by slot."""
        return np.concatenate([piece[name] for piece in self._pieces()])

    def _in_use(self, kind: ChunkKind) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        # Acquire, with the shim's release of kOpen and kClosed: the states before all else.
        states = self._column("state")
        # As bytes, which numpy joins much faster than structures.
        table = np.concatenate([one.view(np.uint8) for one in self._pieces()]).view(layout.CHUNK)
        kinds = table["kind"][: len(states)]
        if (states > ChunkState.CLOSED.value).any() or (kinds > self._last_kind).any():
            raise DamagedSpoolError("a chunk has an unknown state or kind")
        slots = np.flatnonzero((states != ChunkState.FREE.value) & (kinds == kind.number))
        return slots, states[slots] == ChunkState.CLOSED.value, table.take(slots)

    def surviving(self, spans: Iterable[Span]) -> list[Span]:
        """Return the spans without any bytes that the file lacks because it was cut short."""
        size, kept = os.fstat(self._file.fileno()).st_size, []
        for span in spans:
            there = size - span.offset
            if span.end <= there or not span.size:
                kept.append(span)
            elif span.kind.record is not None and span.start < there:
                end = there - there % span.kind.record.itemsize
                kept.append(span._replace(end=end, closed=False))
        return kept

    def read(self, span: Span, into: NDArray[np.uint8]) -> None:
        """Copy a span's bytes into a buffer of its size."""
        self._read_at(span.offset + span.start, into)

    def records(self, kind: ChunkKind, spans: Iterable[Span]) -> NDArray[np.void]:
        """Return the records of one kind that are in these spans."""
        chosen = [span for span in spans if span.kind is kind]
        data, at = np.empty(sum(span.size for span in chosen), np.uint8), 0
        for span in chosen:
            self.read(span, data[at : at + span.size])
            at += span.size
        return data.view(np.dtype(kind.record))

    def pending_records(self, kind: ChunkKind) -> NDArray[np.void]:
        """Return the records of one kind that are written but not committed, as they are now."""
        record = np.dtype(kind.record)
        chunks = self._in_use(kind)[2]
        found = [np.empty(0, record)]
        for at in np.flatnonzero(chunks["pending"] > chunks["committed"]).tolist():
            chunk = values(chunks[at])
            size = chunk["pending"] - chunk["committed"]
            if chunk["pending"] > layout.CHUNK_BYTES or size % record.itemsize:
                raise DamagedSpoolError(f"chunk {chunk['sequence']} claims {size} pending bytes")
            # Only this reader frees a chunk, so the bytes stay where they are.
            data = np.empty(size, np.uint8)
            self._read_at(chunk["offset"] + chunk["committed"], data)
            found.append(data.view(record))
        return np.concatenate(found)

    def _read_at(self, offset: int, into: NDArray[np.uint8]) -> None:
        if offset >= 1 << 62 or os.preadv(self._file.fileno(), [into.data], offset) < len(into):
            raise DamagedSpoolError("it is cut short")

    def free(self, spans: Iterable[Span]) -> None:
        """Hand closed chunks back, once all their bytes are safe in the trace."""
        pieces = self._pieces()
        entries = {span.slot: _entry(pieces, span.slot) for span in spans}
        backlog = {
            slot: int(entry["offset"])
            for slot, entry in entries.items()
            if not entry["pooled"] and entry["bytes"] == layout.CHUNK_BYTES
        }
        if backlog:
            free = ChunkState.FREE.value
            self._kept = [slot for slot in self._kept if _entry(pieces, slot)["state"] == free]
            self._give_back(backlog)
        for entry in entries.values():
            # Release, with the shim's acquire as it looks for a free chunk.
            entry["state"] = ChunkState.FREE.value

    def _give_back(self, offsets: Mapping[int, int]) -> None:
        """Return the space of the chunks in these slots to the disk, except for a few.

        A program that outruns us takes those few at once, and then nothing is given back: it would
        pay for fresh pages, and its calls to the file system would wait for ours.
        """
        disk = os.fstatvfs(self._file.fileno())
        most_kept = min(_MOST_KEPT_BYTES, disk.f_bavail * disk.f_frsize // 16) // layout.CHUNK_BYTES
        slots, keep = list(offsets), max(most_kept - len(self._kept), 0)
        self._kept += slots[:keep]
        if len(slots) <= keep:
            return
        starts = np.sort([offsets[slot] for slot in slots[keep:]])
        for run in np.split(starts, np.flatnonzero(np.diff(starts) != layout.CHUNK_BYTES) + 1):
            size = len(run) * layout.CHUNK_BYTES
            # A file system without holes gets its space back when the spool is deleted.
            with (
                suppress(OSError, ValueError),
                mmap.mmap(self._file.fileno(), size, offset=int(run[0])) as chunks,
            ):
                chunks.madvise(mmap.MADV_REMOVE)


def _entry(pieces: Iterable[NDArray[np.void]], slot: int) -> np.void:
    """Return a chunk's entry as it changes in the file."""
    for piece in pieces:
        if slot < len(piece):
            entry: np.void = piece[slot]
            return entry
        slot -= len(piece)
    raise DamagedSpoolError("it is cut short")
