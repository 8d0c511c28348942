"""A small trace with one of everything that an export has to get right."""

import struct

import numpy as np
from capture.spools import BOOT, Recording, packets
from shmem.pes import Pe, element

from rocproxy.capture.decode.ranges import RANGE_RECORD, RangeKind

SIMULATOR = {"arch": "gfx90a", "gpus": 1}
HALF = "_Z4gemmIDF16_EvPT_"
JIT = 'triton$jit$1$, "fused"'
HUGE = '<b>,"\n\x1b[2J\\\r' + "é" * 10_000
FORMULA = "=cmd|' /C calc'!A0"
SYMBOLS = [HALF, JIT, HUGE, FORMULA]
NAMES = ["void gemm<_Float16>(_Float16*)", JIT, HUGE, FORMULA]
A, B = 0xFFFF_FFFF_FFFF_FFC0, 0xB0  # signals
_DESCRIPTOR = struct.pack("<I60x", 600)  # static LDS


def launch(symbol, signal=0):
    """1,024 blocks of 1,024 work-items."""
    sizes = (1, 1024, 1, 1, 0, 1 << 20, 1, 1, 16, 700)
    address = 0x1000 * (1 + SYMBOLS.index(symbol))
    return struct.pack("<6H5I4Q", 0x1502, *sizes, address, 0x7F00, 0, signal)


def barrier(*signals):
    return struct.pack("<H6x7Q", 0x1503, *signals, *[0] * (7 - len(signals)))


# Queue, packet, and its time, start and end.
PACKETS = [
    (1, launch(HALF, A), 10, 100, 300),
    (1, launch(JIT), 20, 200, 500),  # overlaps the first in part
    (2, barrier(A), 30, 40, 310),  # starts before what it waits for
    (1, launch(HUGE), 40, 300, 300),
    (1, launch(FORMULA), 50, 300, 400),
    (1, launch(HALF, A), 600, 610, 710),
    (2, barrier(A, B), 620, 630, 900),
    (2, launch(JIT), 950, None, None),
]
# Kind, id, parent, time and label. The first two start together.
RANGES = [
    (RangeKind.PUSH, 1, 0, 5, b"-step"),
    (RangeKind.PUSH, 2, 1, 5, b"inner"),
    (RangeKind.END, 2, 0, 60, b""),
    (RangeKind.MARK, 3, 1, 70, b"mark"),
    (RangeKind.END, 1, 0, 800, b""),
    (RangeKind.PUSH, 4, 0, 940, b"open"),
]


def record_scene(folder, timed=True, **settings):
    """Return the trace, whose times count from BOOT. The collector flushes after each record."""
    recording = Recording(folder, features={"timing": timed}, **settings)
    pe = Pe(recording, pes=2)
    process = pe.spool
    for number, symbol in enumerate(SYMBOLS, 1):
        process.kernel(0x1000 * number, symbol, has_descriptor=1, descriptor=_DESCRIPTOR)
    process.queue(1)
    process.queue(2)
    for queue, packet, time, *span in PACKETS:
        index = process.next_index[queue]
        process.submit(packets(packet), queue, ticks=2 * time, depth=index // 2)
        if timed and None not in span:
            process.times(queue, [index], *(BOOT + np.array(span)))
        recording.collector.drain()
    copy = {"bytes": 4096, "source_gpu": -1, "tid": 7, "completion_signal": B}
    process.records("COPIES", 1, ticks=2 * 605, **copy)
    if timed:
        process.times(0, [0], BOOT + 640, BOOT + 880)
    for kind, id_, parent, time, label in RANGES:
        record = np.array([(kind, 0, int(parent != 0), 7, id_, parent, 2 * time)], RANGE_RECORD)
        text = bytes([RangeKind.TEXT]) + label.ljust(31, b"\0") if label else b""
        process.append("RANGES", record.tobytes() + text)
        recording.collector.drain()
    sent = pe.send([element("put", 1, 64), element("get", 1, 8), element("put_nbi", 1, 32)])
    pe.complete(sent[:2], [2500, 3500])
    process.exit()
    return recording.finish()


def record_two_hosts(folder):
    """Return a trace of two ranks with one pid, whose hosts booted a second apart."""
    first = None
    for rank, host in enumerate(["a", "b"]):
        recording = Recording(folder, first, host=host, rank=rank, world_size=2)
        process = recording.process(wall=10**18 + rank * 10**9, variables=[f"RANK={rank}"])
        process.kernel(0x1000, HALF)
        process.queue()
        process.submit(packets(*[launch(HALF)] * (rank + 1)))
        process.exit()
        trace, first = recording.finish(), first or recording
    return trace
