"""Turns packet records into rows of `packets`."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rocproxy.capture.decode.base import Batch, SharedState
from rocproxy.capture.decode.calls import CallDecoder, Direction
from rocproxy.capture.decode.kernels import Kernels
from rocproxy.capture.decode.process import Process
from rocproxy.capture.decode.ranges import RangeDecoder
from rocproxy.capture.decode.times import TimedDecoder
from rocproxy.capture.spool.events import NoteKind, note
from rocproxy.capture.spool.layout import CHUNK_BYTES, ChunkKind, structure
from rocproxy.capture.spool.reader import DamagedSpoolError, Span, Spool
from rocproxy.trace import aql
from rocproxy.trace.compute import arrays
from rocproxy.trace.files.store import queue_number
from rocproxy.trace.tables.copies import DIRECTIONS
from rocproxy.trace.tables.packets import PACKETS, TABLE

PACKET_RECORD = structure(
    packet="64u1",
    ticks="u8",
    tid="u4",
    context="u4",
    call="u8",
    index="u4",
    doorbell="u4",
    depth="u4",
    code_epoch="u4",
)
PACKET_CHUNKS = ChunkKind("PACKETS", 1, PACKET_RECORD)
TRANSFER_RECORD = structure(mark="u8", bytes="u8", direction="u1", unused="87u1")
TRANSFER_MARK = 0x7265_6673_6E61_7201

_RECORD_WORDS = PACKET_RECORD.itemsize // 8
_RECORD_FIELDS: dict[str, Any] = dict(PACKET_RECORD.fields or {})
_KERNEL_FIELDS = {"kernel": "name", "symbol": "symbol", "origin": "origin", "transfer": "transfer"}


class PacketDecoder(TimedDecoder):
    """Decodes the packets that the program wrote, and counts them for their queues."""

    table = TABLE
    chunk_kinds = (PACKET_CHUNKS,)
    newest: pa.Table | None = None
    """The rows of the batch in hand, if kernels compute."""

    def decode(self, batch: Batch) -> None:
        """Append a row for each packet."""
        spans = [span for span in batch.spans if span.kind is PACKET_CHUNKS and span.size]
        self.newest = None
        if not spans:
            return
        process, records = self.process, _Records(batch.spool, spans)
        process.extend_clock(int(records.ticks.max()))
        rows = records.table(self.shared)
        self.appender.append(rows)
        self.newest = rows if self.shared.computes else None
        for queue, indices in records.indices_by_queue():
            progress = process.queues[queue].progress(indices)
            process.learn(note(NoteKind.PROGRESS, 0, queue, *progress))


class _Records:
    """The records of some spans, queue by queue, transposed so that each field is contiguous."""

    def __init__(self, spool: Spool, spans: Sequence[Span]) -> None:
        self._spans = sorted(spans, key=attrgetter("queue", "sequence"))
        self._counts: list[int] = []
        self._transfers: list[tuple[NDArray[np.intp], NDArray[np.void]]] = []  # rows and records
        most = sum(span.size for span in spans) // PACKET_RECORD.itemsize
        words, start = np.empty((_RECORD_WORDS, most), np.uint64), 0
        # One chunk at a time, so that it is still in the cache when it is transposed.
        buffer = np.empty(CHUNK_BYTES, np.uint8)
        for span in self._spans:
            spool.read(span, buffer[: span.size])
            records = buffer[: span.size].view(np.uint64).reshape(-1, _RECORD_WORDS)
            words[:, start : start + len(records)] = records.T
            is_transfer = words[0, start : start + len(records)] == TRANSFER_MARK
            if is_transfer.any():
                self._keep_transfers(records, np.flatnonzero(is_transfer), start)
                records = records.compress(~is_transfer, axis=0)
                words[:, start : start + len(records)] = records.T
            self._counts.append(len(records))
            start += len(records)
        self._words = words[:, :start]
        self.ticks: NDArray[np.uint64] = self._field("ticks")
        self._indices = self._widen("index", "first_index")

    def indices_by_queue(self) -> Iterator[tuple[int, NDArray[np.int64]]]:
        """Yield each queue's number in its process, and its packets' indices."""
        for queue, group in groupby(self._span_rows(), lambda pair: pair[0].queue):
            rows = [rows for _, rows in group]
            yield queue, self._indices[rows[0].start : rows[-1].stop]

    def table(self, shared: SharedState) -> pa.Table:
        """Return the rows. The process's clock must cover `ticks`."""
        process, ranges, length = shared.process, shared.decoder(RangeDecoder), len(self.ticks)
        packets = aql.Packets(self._words[: aql.PACKET_BYTES // 8])
        queues = [queue_number(process.number, span.queue) for span in self._spans]
        columns = packets.columns() | {
            "queue": arrays.numbers(np.array(queues).repeat(self._counts), pa.int64()),
            "index": arrays.numbers(self._indices, pa.int64()),
            "time": arrays.numbers(process.clock.times(self.ticks), pa.int64()),
            "doorbell": arrays.numbers(self._widen("doorbell", "first_doorbell"), pa.int64()),
            "depth": arrays.numbers(self._field("depth"), pa.int64(), self._has_depth(process)),
            "range": ranges.column(self._field("context")),
        }
        columns |= process.identity_columns(length)
        columns |= shared.decoder(CallDecoder).sender_columns(
            self._field("tid"), self._field("call")
        )
        columns |= kernel_columns(
            process.kernels, *packets.field("kernel_object"), self._field("code_epoch")
        )
        return arrays.table_of(PACKETS, columns | self._transfer_columns(length), length)

    def _keep_transfers(self, records: NDArray[np.uint64], at: NDArray[np.intp], row: int) -> None:
        """Keep a span's transfers, which are `at` these records. Its first packet is in `row`."""
        transfers = records.take(at, axis=0).view(TRANSFER_RECORD).ravel()
        if at[0] == 0 or transfers["direction"].max() >= len(Direction):
            raise DamagedSpoolError("the size of a copy kernel is garbled")
        self._transfers.append((row + at - np.arange(1, len(at) + 1), transfers))

    def _transfer_columns(self, length: int) -> dict[str, pa.Array]:
        """Return what the runtime's copy and fill kernels moved."""
        if not self._transfers:
            return {}
        sizes, directions = np.full(length, -1, np.int64), np.zeros(length, np.int32)
        for rows, transfers in self._transfers:
            sizes[rows], directions[rows] = transfers["bytes"], transfers["direction"]
        return {
            "bytes": arrays.numbers(sizes, pa.int64(), sizes >= 0),
            "direction": arrays.categories(
                np.maximum(directions, 1) - 1, DIRECTIONS, directions != 0
            ),
        }

    def _has_depth(self, process: Process) -> arrays.Mask | None:
        """Return which rows have a depth, or None if all have."""
        queues = (process.queues.get(span.queue) for span in self._spans)
        known = [queue is None or queue.knows_depth for queue in queues]
        return None if all(known) else np.repeat(known, self._counts)

    def _span_rows(self) -> Iterator[tuple[Span, slice]]:
        start = 0
        for span, count in zip(self._spans, self._counts, strict=True):
            yield span, slice(start, start + count)
            start += count

    def _field(self, name: str) -> NDArray[Any]:
        dtype, offset = _RECORD_FIELDS[name][:2]
        return aql.Field(offset, 8 * dtype.itemsize).read(self._words)

    def _widen(self, name: str, base_name: str) -> NDArray[np.int64]:
        """Restore a counter from its low 32 bits and its chunk's whole first value."""
        low, whole = self._field(name), np.empty(self._words.shape[1], np.uint64)
        for span, rows in self._span_rows():
            base = getattr(span, base_name)
            above = low[rows] - np.uint32(base & 0xFFFFFFFF)
            np.add(above, np.uint64(base), out=whole[rows], dtype=np.uint64)
        return whole.view(np.int64)


def kernel_columns(
    kernels: Kernels, addresses: NDArray[Any], dispatches: arrays.Mask, epochs: NDArray[Any]
) -> dict[str, pa.Array]:
    """Return the columns that name kernels, with one look-up for each address and epoch."""
    # Other packets borrow an address for now: a zero among them would make `factorize` hash.
    others = np.flatnonzero(~dispatches)
    addresses = addresses.copy()
    addresses[others] = addresses[dispatches.argmax()]
    picks, unique_addresses = arrays.factorize(addresses)
    if (epochs == epochs[0]).all():
        pairs = [(address, int(epochs[0])) for address in unique_addresses.tolist()]
    else:
        picks, keys = arrays.factorize(picks.astype(np.uint64) << np.uint64(32) | epochs)
        pairs = [(int(unique_addresses[key >> 32]), key & 0xFFFFFFFF) for key in keys.tolist()]
    found = [kernels.find(address, epoch) for address, epoch in pairs]
    rows = picks.astype(np.intp)
    rows[others] = len(found)
    found.append(None)
    return {
        column: arrays.texts([getattr(kernel, field) if kernel else None for kernel in found], rows)
        for column, field in _KERNEL_FIELDS.items()
    }
