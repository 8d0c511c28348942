"""Reads what the simulated GPU consumed. The format is that of hooks/sim/gpu/log.h."""

from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

PROCESS, QUEUE, PACKET = 1, 2, 3
MAGIC = b"rpsimlg1"

RECORD = np.dtype(
    [
        ("kind", "<u4"),
        ("queue", "<u4"),
        ("index", "<u8"),
        ("start", "<u8"),
        ("end", "<u8"),
        ("body", "u1", 64),
    ]
)
PROCESS_BODY = np.dtype(
    [("magic", "S8"), ("pid", "<u8"), ("tick_epoch", "<u8"), ("tick_ns", "<u8")]
)
QUEUE_BODY = np.dtype(
    [
        ("ring", "<u8"),
        ("gpu", "<u4"),
        ("size", "<u4"),
        ("priority", "<u2"),
        ("internal", "<u2"),
        ("scratch", "<u4"),
        ("cu_mask", "u1", 40),
    ]
)


@dataclass(frozen=True, eq=False)
class SimQueue:
    """One AQL queue as the GPU saw it. Its settings are the last that it was given."""

    pid: int
    gpu: int  # from 0
    ring: int  # the ring's address
    size: int  # in packets
    priority: int  # the driver's scale: 0 is low, 7 normal and 15 high
    cu_mask: int  # bit n is compute unit n; all are set by default
    internal: bool  # the runtime made it for itself
    scratch: list[int]  # each size of scratch memory that it had, in bytes for each work-item
    created_ns: int
    index: np.ndarray  # uint64 [n]
    packets: np.ndarray  # uint8 [n, 64]; a packet that stopped the queue is the last
    start_ns: np.ndarray  # int64 [n], CLOCK_BOOTTIME
    end_ns: np.ndarray


def read_log(folder) -> list[SimQueue]:
    """Return the queues of every process that logged to `folder`, in order of creation."""
    queues = [queue for path in Path(folder).glob("*.simlog") for queue in _read_process(path)]
    return sorted(queues, key=lambda queue: queue.created_ns)


def _body(record, dtype):
    return np.frombuffer(record["body"].tobytes(), dtype, count=1)[0]


def _read_process(path):
    records = np.fromfile(path, RECORD)
    if len(records) == 0 or records[0]["kind"] != PROCESS:
        return  # killed while it made the file
    process = _body(records[0], PROCESS_BODY)
    assert process["magic"] == MAGIC, f"{path} is not a simulator log"

    def to_ns(ticks):
        return ((ticks - process["tick_epoch"]) * process["tick_ns"]).astype(np.int64)

    # A queue is described again whenever a setting changes.
    descriptions = records[records["kind"] == QUEUE]
    is_packet = records["kind"] == PACKET
    for serial in np.unique(descriptions["queue"]):
        history = descriptions[descriptions["queue"] == serial]
        record, settings = history[-1], _body(history[-1], QUEUE_BODY)
        sizes = (int(_body(past, QUEUE_BODY)["scratch"]) for past in history)
        rows = records[is_packet & (records["queue"] == serial)]
        yield SimQueue(
            pid=int(process["pid"]),
            gpu=int(settings["gpu"]),
            ring=int(settings["ring"]),
            size=int(settings["size"]),
            priority=int(settings["priority"]),
            cu_mask=int.from_bytes(settings["cu_mask"].tobytes(), "little"),
            internal=bool(settings["internal"]),
            scratch=[size for size, _ in groupby(sizes)],
            created_ns=int(to_ns(record["start"])),
            index=rows["index"].copy(),
            packets=rows["body"].copy(),
            start_ns=to_ns(rows["start"]),
            end_ns=to_ns(rows["end"]),
        )
