"""Writes spools as the shim does, for the states that a real program cannot be steered into."""

import fcntl
import mmap
import os
import struct

import numpy as np

from rocproxy.capture.collector import Collector
from rocproxy.capture.decode.decoders import CHUNK_KINDS
from rocproxy.capture.decode.packets import PACKET_CHUNKS, PACKET_RECORD
from rocproxy.capture.spool import layout
from rocproxy.capture.spool.folder import make_spool_folder
from rocproxy.capture.spool.layout import ChunkState, EventKind, FactKey
from rocproxy.trace import load
from rocproxy.trace.files import store

KINDS = {kind.name: kind for kind in CHUNK_KINDS}
GPU = 0xA0
QUEUES_OFFSET = mmap.PAGESIZE
CHUNKS_OFFSET = QUEUES_OFFSET + layout.MAX_QUEUES * layout.QUEUE_STATE.itemsize
POOL_CHUNKS = 64
BOOT = 5_000_000_000
CHUNK_RECORDS = layout.CHUNK_BYTES // PACKET_RECORD.itemsize


class Recording:
    """A trace with one launch, and its collector."""

    def __init__(self, folder, join=None, **launch):
        self.path = join.path if join else folder / "trace"
        if not join:
            store.create_trace(self.path, store.Manifest(["app", "an argument"]))
        self.spools = make_spool_folder(folder)
        self.launch = store.Launch(command=["app"], spool=str(self.spools), **launch)
        self.collector = Collector(self.path, self.launch)

    def process(self, pid=100, **options):
        return SpoolWriter(self.spools / f"{pid}-0.spool", pid, **options)

    def finish(self, returncode=0, killed_on_hang_ns=None):
        self.collector.finish(returncode, killed_on_hang_ns)
        return load(self.path)


class SpoolWriter:
    """One process's spool, with one GPU. Its clock runs at two ticks a nanosecond from BOOT."""

    def __init__(self, path, pid, variables=(), max_chunks=4096, wall=10**18):
        self.path = path
        self.fd = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL)
        fcntl.flock(self.fd, fcntl.LOCK_EX)
        # The pieces of the chunk table follow each other, so that `chunks` can be one array.
        table_offsets, self.data_offset = [0] * layout.TABLE_PIECES, CHUNKS_OFFSET
        for piece in range(layout.TABLE_PIECES):
            if self.data_offset < CHUNKS_OFFSET + max_chunks * layout.CHUNK.itemsize:
                table_offsets[piece] = self.data_offset
                length = layout.FIRST_TABLE_CHUNKS * layout.TABLE_GROWTH**piece
                self.data_offset += length * layout.CHUNK.itemsize
        os.ftruncate(self.fd, self.data_offset)
        tables = mmap.mmap(self.fd, self.data_offset)
        self.header = np.frombuffer(tables, layout.HEADER, 1)[0]
        self.states = np.frombuffer(tables, layout.QUEUE_STATE, layout.MAX_QUEUES, QUEUES_OFFSET)
        self.chunks = np.frombuffer(tables, layout.CHUNK, offset=CHUNKS_OFFSET)
        _set(self.header, magic=layout.MAGIC, version=layout.VERSION, pid=pid)
        _set(self.header, queues_offset=QUEUES_OFFSET, table_offsets=table_offsets)
        self.open_slots, self.sequence, self.next_index = {}, 0, {}
        self.event(EventKind.ANCHOR, ticks=0, boot_ns=BOOT, wall_ns=wall)
        self.event(EventKind.ANCHOR, ticks=2000, boot_ns=BOOT + 1000, wall_ns=wall + 1000)
        self.event(EventKind.FACT, "app\0an argument\0", key=FactKey.COMMAND)
        for variable in variables:
            self.event(EventKind.FACT, variable, key=FactKey.VARIABLE)
        self.event(EventKind.AGENT, "gfx90a", handle=GPU, node=1, gpu=0)

    def event(self, kind, text="", ticks=0, **fields):
        payload = np.zeros(1, layout.PAYLOADS[kind])
        _set(payload, **fields)
        encoded = os.fsencode(text)
        body = payload.tobytes() + encoded + bytes(-len(encoded) % 8)
        header = (kind, layout.EVENT.itemsize + len(body), len(encoded), 0, ticks)
        self.append(0, np.array([header], layout.EVENT).tobytes() + body)

    def kernel(self, address, symbol, epoch=0, **fields):
        fields |= {"object": address, "agent": GPU, "code_epoch": epoch}
        self.event(EventKind.KERNEL, f"{symbol}.kd", **fields)

    def queue(self, queue=1, text="", first_index=0, **fields):
        fields = {"queue": queue, "agent": GPU, "size": 64, "first_index": first_index} | fields
        self.event(EventKind.QUEUE_CREATED, text, **fields)
        self.next_index[queue] = first_index
        self.states[queue]["queue"] = queue

    def submit(self, packets, queue=1, **fields):
        """Record [n, 64] bytes. By default each has its own doorbell, and ticks follow indices."""
        indices = self.next_index[queue] + np.arange(len(packets))
        self.next_index[queue] += len(packets)
        records = np.zeros(len(packets), PACKET_RECORD)
        defaults = {"index": indices, "doorbell": indices, "ticks": 2 * indices, "tid": 7}
        _set(records, packet=packets, **defaults | fields)
        at = 0
        while at < len(records):
            slot = self.open_slots.get(queue)
            used = 0 if slot is None else int(self.chunks[slot]["committed"]) // records.itemsize
            count = CHUNK_RECORDS - used % CHUNK_RECORDS
            self.append(queue, records[at : at + count].tobytes(), indices[at])
            at += count

    def records(self, kind, count, **fields):
        """Record up to a chunk of a kind that has no queue, such as "COPIES"."""
        records = np.zeros(count, KINDS[kind].record)
        _set(records, **fields)
        self.append(kind, records.tobytes())

    def times(self, queue, indices, starts, ends):
        """Record GPU times. Queue 0 stands for the copies."""
        fields = {"queue": queue, "index": indices, "start_ns": starts, "end_ns": ends}
        self.records("TIMES", len(indices), **fields)

    def append(self, queue, data, first_index=0):
        slot = self.open_slots.get(queue)
        if slot is None or self.chunks[slot]["committed"] + len(data) > layout.CHUNK_BYTES:
            if slot is not None:
                self.chunks[slot]["state"] = ChunkState.CLOSED
            slot = self.open_slots[queue] = self._open_chunk(queue, first_index)
        committed = int(self.chunks[slot]["committed"])
        os.pwrite(self.fd, data, self.data_offset + slot * layout.CHUNK_BYTES + committed)
        self.chunks[slot]["committed"] = committed + len(data)

    def _open_chunk(self, queue, first_index):
        slot = int(np.argmax(self.chunks["state"] == ChunkState.FREE))
        self.sequence += 1
        kind = PACKET_CHUNKS if queue else layout.EVENTS
        if isinstance(queue, str):
            kind, queue = KINDS[queue], 0
        _set(self.chunks[slot], kind=kind.number, committed=0, queue=queue, sequence=self.sequence)
        _set(self.chunks[slot], first_index=first_index, first_doorbell=first_index)
        offset = self.data_offset + slot * layout.CHUNK_BYTES
        _set(self.chunks[slot], offset=offset, bytes=layout.CHUNK_BYTES, pooled=slot < POOL_CHUNKS)
        self.header["used_chunks"] = max(self.header["used_chunks"], slot + 1)
        self.chunks[slot]["state"] = ChunkState.OPEN
        return slot

    def lose(self, count, errno, queue=1):
        self.next_index[queue] += count
        self.states[queue]["lost"] += count
        self.header["lost_packets"] += count
        self.header["loss_errno"] = errno

    def exit(self, status=0):
        for queue, index in self.next_index.items():
            _set(self.states[queue], reserved=index, submitted=index, consumed=index, settled=1)
        _set(self.header, ending=layout.Ending.EXITED, exit_status=status)
        self.kill()

    def kill(self):
        fcntl.flock(self.fd, fcntl.LOCK_UN)
        os.close(self.fd)


def _set(record, **fields):
    for name, value in fields.items():
        record[name] = value


def packets(*raw):
    return np.frombuffer(b"".join(raw), np.uint8).reshape(-1, 64)


def dispatch(kernel=0x1000, header=0x1502, grid=(1024, 2, 1), kernarg=0x7F0000000040, signal=0):
    sizes = (3, 256, 2, 1, 0, *grid, 16, 512)
    return struct.pack("<6H5I4Q", header, *sizes, kernel, kernarg, 0, signal)


def numbered(count, first=0):
    """Dispatches that can be told apart by their kernarg."""
    raw = np.tile(packets(dispatch()), (count, 1))
    raw.view(np.uint64)[:, 5] = np.arange(first, first + count)
    return raw
