"""Turns call records into rows of `calls`, and tells packets and copies which call sent them."""

from dataclasses import dataclass, fields
from enum import IntEnum

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rocproxy.capture.decode.base import Batch, SharedState
from rocproxy.capture.decode.process import Row
from rocproxy.capture.decode.ranges import RangeDecoder
from rocproxy.capture.decode.rccl import RCCL_RECORD, rccl_columns
from rocproxy.capture.decode.row_per_record import RowPerRecord
from rocproxy.capture.spool.layout import ChunkKind, FactKey, Unrecorded, structure
from rocproxy.capture.spool.reader import DamagedSpoolError, Spool
from rocproxy.trace.compute import arrays
from rocproxy.trace.files.snapshots import CallSnapshot, Collective
from rocproxy.trace.hip_errors import NOT_READY
from rocproxy.trace.tables.calls import CALL_KINDS, HOST_MEMORIES, TABLE
from rocproxy.trace.tables.copies import DIRECTIONS

CallKind = IntEnum(
    "CallKind",
    "LAUNCH GRAPH_LAUNCH COPY FILL PREFETCH RECORD WAIT CALLBACK SYNCHRONIZE POLL ALLOCATE FREE "
    "LOAD CREATE UPDATE DESTROY CAPTURE COLLECTIVE GROUP RCCL_DETAILS",
    start=0,
)
Direction = IntEnum(
    "Direction", "NONE HOST_TO_HOST HOST_TO_DEVICE DEVICE_TO_HOST DEVICE_TO_DEVICE", start=0
)
HostMemory = IntEnum("HostMemory", "NONE PAGEABLE PINNED MANAGED", start=0)
CallFlag = IntEnum("CallFlag", {"BLOCKING": 1, "CAPTURED": 2, "HAS_BYTES": 4, "BY_RCCL": 8})
NO_STREAM = (1 << 24) - 1
CALL_RECORD = structure(
    call="u8",
    ticks="u8",
    end_ticks="u8",
    bytes="u8",
    handle="u8",
    tid="u4",
    context="u4",
    stream="u4",
    result="i4",
    gpu="i2",
    api="u1",
    kind="u1",
    flags="u1",
    direction="u1",
    host_memory="u1",
    unused="u1",
)
CALL_CHUNKS = ChunkKind("CALLS", 12, CALL_RECORD)

_UNKNOWN_API = "unknown"  # the spool had no room for the names


@dataclass
class CallProgress:
    """What a checkpoint keeps."""

    has_pending: bool = False  # whether the calls that the process left open have their rows
    uses_rccl: bool = False


class CallDecoder(RowPerRecord):
    """Decodes HIP's and RCCL's calls. Each gets its row when it returns, or its process ends."""

    table = TABLE
    chunk_kinds = (CALL_CHUNKS,)

    def __init__(self, shared: SharedState) -> None:
        super().__init__(shared)
        self._progress = self.saved_state(CallProgress)
        self._newest = self._lost = 0
        self._pending: NDArray[np.void] = np.empty(0, CALL_RECORD)
        # For the records that are being decoded: the numbers of RCCL's calls, and their details.
        self._rccl_calls: NDArray[np.uint64] = np.empty(0, np.uint64)
        self._details: NDArray[np.void] = np.empty(0, RCCL_RECORD)

    def read_counters(self, spool: Spool) -> None:
        """Read the calls that are open, and how many were lost."""
        self._lost = spool.header()["lost_calls"]
        self._pending = spool.pending_records(CALL_CHUNKS)

    def prepare(self, batch: Batch) -> None:
        """Read the number of the newest call, which no record of this batch can be above."""
        self._newest = batch.spool.header()["calls"]

    def finish(self) -> None:
        """Store the calls that never returned, and each thread's last run of polls."""
        if not self._progress.has_pending:
            self._progress.has_pending = True
            self.append(self._pending)

    def append(self, records: NDArray[np.void]) -> None:
        """Append a row for each call among these records."""
        super().append(self._take_details(records))

    def _take_details(self, records: NDArray[np.void]) -> NDArray[np.void]:
        """Keep the details of RCCL's calls for `columns`, and return the other records."""
        is_details = records["kind"] == CallKind.RCCL_DETAILS.value
        places = np.flatnonzero(is_details)
        if len(places) and is_details[-1]:
            raise DamagedSpoolError("a call of RCCL is cut short")
        places = places[np.argsort(records["call"][places + 1])]
        self._rccl_calls = records["call"][places + 1]
        self._details = records[places].view(RCCL_RECORD)
        self._progress.uses_rccl |= len(places) > 0
        return records[~is_details] if len(places) else records

    def _rccl_columns(
        self, calls: NDArray[np.uint64], flags: NDArray[np.uint8]
    ) -> dict[str, pa.Array]:
        by_rccl = flags & CallFlag.BY_RCCL.value != 0
        columns = {"by_rccl": arrays.numbers(by_rccl, pa.bool_())}
        if len(self._rccl_calls):
            places = self._rccl_calls.searchsorted(calls).clip(max=len(self._rccl_calls) - 1)
            is_rccl = self._rccl_calls[places] == calls
            columns |= rccl_columns(self._details[places[is_rccl]], is_rccl)
        return columns

    def columns(self, records: NDArray[np.void]) -> dict[str, pa.Array]:
        """Return what each call did, and how it ended."""
        # The small fields are read several times, which is slow while they lie 64 bytes apart.
        kinds, flags, directions, memories, ends, streams, sizes = (
            np.ascontiguousarray(records[name])
            for name in (
                "kind",
                "flags",
                "direction",
                "host_memory",
                "end_ticks",
                "stream",
                "bytes",
            )
        )
        for values, known in ((kinds, CALL_KINDS), (directions, Direction), (memories, HostMemory)):
            if values.max() >= len(known):
                raise DamagedSpoolError("a HIP call has an unknown kind")
        returned = ends != 0
        self.process.extend_clock(int(ends.max()))
        times = self.process.clock.times(np.where(returned, ends, records["ticks"]))
        has_bytes = (flags & CallFlag.HAS_BYTES.value != 0) & (sizes < 1 << 63)
        return {
            **self._rccl_columns(records["call"], flags),
            "call": arrays.numbers(records["call"], pa.int64()),
            "api": self._names(records["api"], None),
            "kind": arrays.categories(kinds, CALL_KINDS),
            "end": arrays.numbers(times, pa.int64(), returned),
            "stream": arrays.numbers(streams, pa.int32(), streams != NO_STREAM),
            "bytes": arrays.numbers(sizes, pa.int64(), has_bytes),
            "direction": _unless_none(directions, DIRECTIONS),
            "host_memory": _unless_none(memories, HOST_MEMORIES),
            "gpu": arrays.numbers(records["gpu"], pa.int32(), records["gpu"] >= 0),
            "blocking": arrays.numbers(flags & CallFlag.BLOCKING.value != 0, pa.bool_()),
            "captured": arrays.numbers(flags & CallFlag.CAPTURED.value != 0, pa.bool_()),
            "result": arrays.numbers(records["result"], pa.int32(), returned),
            "polls": arrays.numbers(sizes, pa.int64(), kinds == CallKind.POLL.value),
            "handle": arrays.numbers(records["handle"], pa.uint64(), records["handle"] != 0),
        }

    def sender_columns(
        self, tids: NDArray[np.uint32], tags: NDArray[np.uint64]
    ) -> dict[str, pa.Array]:
        """Return the thread, the call site and the call of some packets or copies."""
        columns = self.process.stacks.columns(tids)
        seen = tags != 0
        if not seen.any():
            return columns
        low, upper = np.ascontiguousarray(tags).view(np.uint32).reshape(-1, 2).T
        behind = np.uint32(self._newest & 0xFFFFFFFF) - low
        streams = upper >> 8
        return columns | {
            "call": arrays.numbers(self._newest - behind.astype(np.int64), pa.int64(), seen),
            "stream": arrays.numbers(streams, pa.int32(), seen & (streams != NO_STREAM)),
            "api": self._names(upper.astype(np.uint8), columns.get("api")),
        }

    def _names(self, numbers: NDArray[np.uint8], otherwise: pa.Array | None) -> pa.Array:
        """Return the name for each number of a function, or for 0 the text in `otherwise`."""
        listed = "".join(self.process.facts(FactKey.HIP_FUNCTIONS)[-1:]).split()
        picks, used = arrays.factorize(numbers)
        known = dict(enumerate(listed, 1))
        names = [known.get(number, _UNKNOWN_API) if number else None for number in used.tolist()]
        rows = picks.astype(np.intp)
        if otherwise is not None and None in names:
            codes = arrays.codes_of(otherwise).astype(np.intp)
            rows = np.where((numbers == 0) & (codes >= 0), len(names) + codes, rows)
            picks, used = arrays.factorize(rows)
            both = [*names, *otherwise.dictionary.to_pylist()]
            names, rows = [both[at] for at in used.tolist()], picks.astype(np.intp)
        return arrays.texts(names, rows)

    def snapshot_fields(self) -> Row:
        """Return the calls that threads are in, and the polls that have not succeeded."""
        pending = self._take_details(self._pending)
        records = pending[(pending["end_ticks"] == 0) | (pending["result"] == NOT_READY)]
        if not len(records):
            return {}
        records = np.sort(records, order="call")
        self.process.extend_clock(int(records["ticks"].max()))
        contexts = np.where(records["context"] < min(Unrecorded).value, records["context"], 0)
        columns = self.process.stacks.columns(records["tid"]) | self.columns(records)
        columns["range"] = self.shared.decoder(RangeDecoder).column(contexts)
        columns["start"] = arrays.numbers(self.process.clock.times(records["ticks"]), pa.int64())
        columns |= self.process.identity_columns(len(records))
        rows = arrays.table_of(TABLE.schema, columns, len(records))
        names = "call", "api", "tid", "stream", "range", "site", "start", "polls"
        return {
            "calls": [
                CallSnapshot(
                    **{name: row[name] for name in names},
                    last_poll=row["end"],
                    collective=_collective(row),
                )
                for row in rows.to_pylist()
            ]
        }

    def process_columns(self, final: bool) -> Row:
        """Return HIP's version, and the counts of its calls."""
        versions = self.process.facts(FactKey.HIP_VERSION)
        own = {"hip_version": versions[-1] if versions else None, "lost_calls": self._lost}
        return super().process_columns(final) | own | {"uses_rccl": self._progress.uses_rccl}


def _collective(row: Row) -> Collective | None:
    if None in (row["sequence"], row["communicator"], row["comm_size"]):
        return None
    return Collective(**{field.name: row[field.name] for field in fields(Collective)})


def _unless_none(codes: NDArray[np.uint8], names: tuple[str, ...]) -> pa.Array:
    """Return the names for an enumeration whose first value stands for null."""
    return arrays.categories(np.maximum(codes, 1) - 1, names, codes != 0)
