"""Writes rocSHMEM's records as the tap does, for states that a program cannot be steered into."""

import os
import struct

import numpy as np
import pandas as pd
import pytest
from capture.spools import BOOT, Recording, numbered

from rocproxy.capture import recorder
from rocproxy.capture.decode.shmem.table import SHMEM_SNAPSHOT
from rocproxy.capture.spool import layout
from rocproxy.capture.spool.layout import EventKind
from rocproxy.capture.spool.shmem import ShmemLayout, ShmemState, ShmemStep
from rocproxy.trace.files import parts

V3_COMMANDS = [
    "put",
    "p",
    "get",
    "put_nbi",
    "get_nbi",
    "amo_fop",
    "amo_fcas",
    "fence",
    "quiet",
    "finalize",
    "team_reduce",
    "sync",
    "barrier",
    "team_broadcast",
    "alltoall",
    "fcollect",
    "team_reduce_scatter",
]
LONG = 6


def element(command, peer=0, size=0, team=0, datatype=LONG):
    """A 3.x element."""
    raw = bytearray(192)
    number = command if isinstance(command, int) else V3_COMMANDS.index(command)
    struct.pack_into("<ii", raw, 64, number, peer)
    struct.pack_into("<i", raw, 116, datatype)
    struct.pack_into("<Qq", raw, 136, team, size)
    return bytes(raw)


class Pe:
    """One PE's spool. Its n-th command is picked up at BOOT + 1000 (n + 1) ns, unless told."""

    def __init__(self, recording, pe=0, pes=1, layout_id=ShmemLayout.V3):
        self.spool = recording.process(100 + pe)
        self.pe, self.pes, self.seqs = pe, pes, {}
        self.counters = np.zeros(1, SHMEM_SNAPSHOT)
        self.spool.append("SHMEM_SNAPSHOT", self.counters.tobytes())
        self.tell(layout_id)

    def tell(self, layout_id):
        fields = {"state": ShmemState.TAPPED, "queues": 4, "pe": self.pe, "pes": self.pes}
        self.spool.event(EventKind.SHMEM, layout=layout_id, **fields)

    def send(self, elements, queue=1, submit_after=100, times=None):
        """Pick up elements, and submit each that many ns later. Return their indices."""
        steps = np.arange(len(elements))
        indices = int(self.counters["picked_up"][0]) + steps
        seqs = self.seqs.get(queue, 0) + steps
        self.seqs[queue] = seqs[-1] + 1
        times = 1000 * (indices + 1) if times is None else np.asarray(times)
        raw = np.frombuffer(b"".join(elements), np.uint8).reshape(-1, 192)
        for some in np.array_split(steps, len(steps) // 1000 + 1):
            fields = {"index": indices[some], "seq": seqs[some], "ticks": 2 * times[some]}
            self.spool.records(
                "SHMEM_ELEMENTS", len(some), element=raw[some], queue=queue, **fields
            )
        self.count(picked_up=len(elements))
        if submit_after is not None:
            self.submit(indices, times + submit_after)
        return indices

    def submit(self, indices, times):
        self._steps(ShmemStep.SUBMITTED, indices, times)
        self.count(submitted=len(indices))

    def complete(self, indices, times):
        self._steps(ShmemStep.COMPLETED, indices, times)

    def _steps(self, step, indices, times):
        for some in np.array_split(np.arange(len(indices)), len(indices) // 10000 + 1):
            fields = {"index": np.asarray(indices)[some], "ticks": 2 * np.asarray(times)[some]}
            self.spool.records("SHMEM_STEPS", len(some), step=step, **fields)

    def count(self, **increases):
        for name, increase in increases.items():
            self.counters[name] += np.asarray(increase, np.uint64)
        at = self.spool.data_offset + self.spool.open_slots["SHMEM_SNAPSHOT"] * layout.CHUNK_BYTES
        os.pwrite(self.spool.fd, self.counters.tobytes(), at)


def job(folder, *programs, kill=False):
    """Return the trace of PEs that each send a list of elements."""
    recording = Recording(folder)
    for number, elements in enumerate(programs):
        pe = Pe(recording, number, len(programs))
        if elements:
            pe.send(elements)
        pe.spool.kill() if kill else pe.spool.exit()
    return recording.finish()


def random_job(folder, seed, parts_each, commands=300):
    """Return the timed trace of two PEs whose backlogs swell and shrink, and are never cleared."""
    folder.mkdir()
    random = np.random.default_rng(seed)
    kinds = [
        element("put_nbi", 1, 8),
        element("get", 0, 4096),
        element("quiet"),
        element("barrier"),
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(recorder, "FLUSH_SECONDS", 0)
        patch.setattr(parts, "FULL_PART_ROWS", 1)
        recording = Recording(folder, features={"timing": True})
        for number in range(2):
            pe = Pe(recording, number, 2)
            pe.spool.kernel(0x1000, "halo")
            pe.spool.queue(1)
            pe.spool.submit(numbered(1), 1)
            pe.spool.times(1, [0], [BOOT + 100], [BOOT + 500 * commands])
            times = 1000 * np.arange(1, commands + 1)
            stalls = random.choice([1, 300 * commands], commands, p=[0.99, 0.01])
            starts = np.maximum.accumulate(times + stalls)
            for at in range(0, commands, 5):
                some = [kinds[kind] for kind in random.integers(len(kinds), size=5)]
                pe.send(some, int(random.integers(1, 4)), submit_after=None)
                if (at + 5) % (commands // parts_each) == 0:
                    recording.collector.poll()
            submitted = commands * 3 // 4
            pe.submit(np.arange(submitted), starts[:submitted])
            pe.spool.kill()
        return recording.finish()


def assert_same_summary(one, other):
    for name, value in vars(one).items():
        if isinstance(value, pd.DataFrame):
            pd.testing.assert_frame_equal(value, getattr(other, name), obj=name)
        else:
            assert value == getattr(other, name)
