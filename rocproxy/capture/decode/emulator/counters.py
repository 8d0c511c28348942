"""Makes a row of `counters` from a dispatch's packet and the emulator's record of its work.

The shim records a packet before the GPU sees it, and the simulator writes its record before it
hands the packet's slot back. So the read indices are read first, then the records, and then the
spool is listed. Once all of that list is decoded, a record without a packet is not of a recorded
one, and a packet before the read index without a record will never get one.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rocproxy.capture.decode.base import Batch, SharedState, TableDecoder
from rocproxy.capture.decode.changes import CHANGE_CHUNKS
from rocproxy.capture.decode.emulator.files import NO_RECORDS, OF_A_PEER, TOTALS, KernelLog
from rocproxy.capture.decode.emulator.indices import Injections
from rocproxy.capture.decode.emulator.peers import PeerDecoder
from rocproxy.capture.decode.emulator.states import kernel_states
from rocproxy.capture.decode.packets import PacketDecoder
from rocproxy.capture.decode.process import Row
from rocproxy.capture.spool.reader import Spool
from rocproxy.trace.compute import arrays
from rocproxy.trace.compute.columns import Columns
from rocproxy.trace.files import parts, store
from rocproxy.trace.tables.counters import CLASS_COLUMNS, COUNTERS, TABLE
from rocproxy.trace.tables.packets import PACKETS

_OF_PACKET = [name for name in COUNTERS.names if name in PACKETS.names]
_NONE = -1


@dataclass
class _Progress:
    """What a checkpoint keeps. Queues are numbered as in their process."""

    next_record: int = 0
    lost: int = 0
    unfinished: int = 0
    waiting: int = 0  # dispatches that have no record yet
    first_waiting: dict[int, int] = field(default_factory=dict)  # the lowest index, by queue
    injections: dict[int, Injections] = field(default_factory=dict)


class CounterDecoder(TableDecoder):
    """Stores each dispatch's counters, and tells the snapshot of kernels that run or faulted."""

    table = TABLE

    def __init__(self, shared: SharedState) -> None:
        super().__init__(shared)
        self._progress = self.saved_state(_Progress)
        self._log = KernelLog(shared.spool)
        self._waiting = [*self._waiting_in_trace()] if self._progress.waiting else []
        # Only --keep-last takes packets away.
        self.count_unrecorded(self._progress.waiting - sum(map(len, self._waiting)))
        self._note_waiting()
        self._is_read = False
        self._records, self._records_end = NO_RECORDS, 0
        self._consumed: dict[int, int] = {}
        self._destroyed: set[int] = set()
        self._running: list[dict[str, Any]] = []

    def read_counters(self, spool: Spool) -> None:
        """Read how far the queues are, and then the emulator's files."""
        if not self.shared.computes:
            return
        self._consumed = {state["queue"]: state["consumed"] for state in spool.queue_states()}
        self._note_destroyed()
        self._log.discard_before(self._progress.next_record)
        self._records, self._records_end = self._log.records(self._progress.next_record)
        self._running, self._is_read = self._log.running(), True

    def decode(self, batch: Batch) -> None:
        """Note the new dispatches, and append those whose records have been read."""
        if not self.shared.computes:
            return
        changes = batch.records(CHANGE_CHUNKS)
        for queue in np.unique(changes["queue"]).tolist():
            own = self._progress.injections.setdefault(queue, Injections())
            own.add(changes[changes["queue"] == queue])
        if (packets := self.shared.decoder(PacketDecoder).newest) is not None:
            self._waiting.append(self._dispatches(packets))
        if batch.is_last and self._is_read:
            self._join()
        self._note_waiting()

    def finish(self) -> None:
        """Append the last rows, and count the dispatches that get none."""
        if self.shared.computes:
            self._note_destroyed()
            self._destroyed = set(self.process.queues)
            self._join()
            self._note_waiting()

    def discard(self) -> None:
        """Delete the emulator's files."""
        if self.shared.computes:
            self._log.discard()

    def process_columns(self, final: bool) -> Row:
        """Return the counts of its rows, and of the dispatches that have none."""
        row = super().process_columns(final) | {"lost_counters": self._progress.lost}
        if self.shared.computes:
            row["unfinished_dispatches"] = self._progress.unfinished + self._progress.waiting
        return row

    def snapshot_fields(self) -> Row:
        """Return the kernels that have run for a while, or have faulted."""
        folder, injections = self.shared.spool.parent, self._progress.injections
        states = [*kernel_states(self._running, self.process, injections, folder)]
        return {"kernels": states} if states else {}

    def _note_destroyed(self) -> None:
        for number, queue in self.process.queues.items():
            if queue.destroyed:
                self._consumed[number] = queue.destroyed["consumed"]
                self._destroyed.add(number)

    def _dispatches(self, packets: pa.Table) -> pa.Table:
        """Return the packets that a GPU is to run. A soft queue has no agent."""
        rows = Columns(packets.select(["queue", "kind"]))
        soft = [n for n, q in self.process.queues.items() if q.created and not q.created["agent"]]
        on_gpu = ~np.isin(store.local_queue(rows.numbers("queue")), soft)
        return _where(packets.select(_OF_PACKET), rows.among("kind", "dispatch") & on_gpu)

    def _join(self) -> None:
        progress, records = self._progress, self._records
        progress.next_record = max(progress.next_record, self._records_end)
        self._records, self._is_read = NO_RECORDS, False
        if any(map(len, self._waiting)):
            rows = pa.concat_tables(self._waiting).combine_chunks()
            picks, waits_on = np.full(len(rows), _NONE), np.zeros(len(rows), np.bool_)
            is_free = records["peers"] != OF_A_PEER
            for queue, own, indices in _by_queue(rows):
                picks[own] = self._records_of(queue, indices, records, is_free)
                lacking = picks[own] == _NONE
                has_run = indices < self._consumed.get(queue, 0)
                progress.lost += int(np.count_nonzero(lacking & has_run))
                if queue in self._destroyed:
                    progress.unfinished += int(np.count_nonzero(lacking & ~has_run))
                else:
                    waits_on[own] = lacking & ~has_run
            if (found := picks != _NONE).any():
                dispatches, picks = _where(rows, found), picks[found]
                of_peers = self.shared.decoder(PeerDecoder).add(dispatches, records, picks)
                self.appender.append(_table(dispatches, records[picks], of_peers))
            self._waiting = [_where(rows, waits_on)]
        for queue, injections in progress.injections.items():
            injections.forget_before(self._consumed.get(queue, 0))

    def _records_of(
        self, queue: int, indices: NDArray[np.int64], records: NDArray[np.void], free: arrays.Mask
    ) -> NDArray[np.intp]:
        """Return the position of each dispatch's record, or _NONE, and mark those as not `free`.

        A ring's address is used again, but a queue's id repeats only if the runtime is unloaded.
        Then the earlier queue takes the earlier record.
        """
        picks = np.full(len(indices), _NONE, np.intp)
        if created := self.process.queues[queue].created:
            on_ring = records["ring"] == created["ring"]
            own = np.flatnonzero(on_ring & (records["queue_id"] == created["hsa_id"]) & free)
            wanted = self._progress.injections.get(queue, Injections()).in_ring(indices)
            _, rows, at = np.intersect1d(wanted, records["index"][own], return_indices=True)
            picks[rows], free[own[at]] = own[at], False
        return picks

    def _note_waiting(self) -> None:
        self._waiting = [rows for rows in self._waiting if len(rows)]
        self._progress.waiting = sum(map(len, self._waiting))
        self._progress.first_waiting = {
            queue: int(indices.min())
            for rows in reversed(self._waiting)
            for queue, _, indices in _by_queue(rows)
        }

    def _waiting_in_trace(self) -> Iterator[pa.Table]:
        """Yield the stored dispatches that had no record when an earlier collector was killed."""
        firsts, packets = self._progress.first_waiting, self.shared.appenders["packets"]
        # Kernels that overlap can finish in any order.
        done: set[tuple[int, int]] = set()
        for number in self.appender.position.parts:
            rows = self.appender.read(number, parts.select(TABLE.name, ["queue", "index"]))
            for queue, _, indices in _by_queue(rows):
                later = indices[indices >= firsts[queue]].tolist() if queue in firsts else ()
                done.update((queue, index) for index in later)
        schema = parts.select("packets", [*_OF_PACKET, "kind"])
        for number in packets.position.parts:
            rows = self._dispatches(packets.read(number, schema))
            waits = np.zeros(len(rows), np.bool_)
            for queue, own, indices in _by_queue(rows):
                if queue in firsts:
                    finished = [index for other, index in done if other == queue]
                    waits[own] = (indices >= firsts[queue]) & ~np.isin(indices, finished)
            yield _where(rows, waits)


def _by_queue(rows: pa.Table) -> Iterator[tuple[int, NDArray[np.intp], NDArray[np.int64]]]:
    """Yield each queue's number in its process, its rows, and their indices."""
    if len(rows):
        queues, indices = (arrays.int64_column(rows, name) for name in ("queue", "index"))
        order = np.argsort(queues, kind="stable")
        for own in np.split(order, np.flatnonzero(np.diff(queues[order])) + 1):
            yield store.local_queue(int(queues[own[0]])), own, indices[own]


def _where(rows: pa.Table, chosen: arrays.Mask) -> pa.Table:
    return rows.filter(arrays.numbers(chosen, pa.bool_())).combine_chunks()


def _table(
    dispatches: pa.Table, records: NDArray[np.void], of_peers: dict[str, NDArray[np.int64]]
) -> pa.Table:
    figures = {name: records[name] for name in TOTALS} | of_peers
    figures["instructions"] = np.sum([records[name] for name in CLASS_COLUMNS], axis=0)
    columns = {name: arrays.numbers(values, pa.int64()) for name, values in figures.items()}
    columns |= {name: dispatches[name].chunk(0) for name in _OF_PACKET}
    return arrays.table_of(COUNTERS, columns, len(records))
