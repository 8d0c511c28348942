"""A small trace with one of everything that an export has to get right."""

import struct

import numpy as np
from capture.spools import BOOT, Recording, packets
from shmem.pes import Pe, element

from rocproxy.capture.decode.calls import (
    CALL_RECORD,
    NO_STREAM,
    CallFlag,
    CallKind,
    Direction,
    HostMemory,
)
from rocproxy.capture.decode.ranges import RANGE_RECORD, RangeKind
from rocproxy.capture.spool.layout import EventKind, FactKey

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
    _record_ranges(recording, process, RANGES)
    sent = pe.send([element("put", 1, 64), element("get", 1, 8), element("put_nbi", 1, 32)])
    pe.complete(sent[:2], [2500, 3500])
    process.exit()
    return recording.finish()


def _record_ranges(recording, process, ranges):
    for kind, id_, parent, time, label in ranges:
        record = np.array([(kind, 0, int(parent != 0), 7, id_, parent, 2 * time)], RANGE_RECORD)
        text = bytes([RangeKind.TEXT]) + label.ljust(31, b"\0") if label else b""
        process.append("RANGES", record.tobytes() + text)
        recording.collector.drain()


DEVICE, PINNED = 0x7F00_0000_1000, 0x2000
_UPLOAD = {"direction": Direction.HOST_TO_DEVICE, "host_memory": HostMemory.PINNED}
# Function, kind, start, end, and other fields. They are numbered from 1.
CALLS = [
    ("hipMalloc", "allocate", 10, 20, {"bytes": 4096, "handle": DEVICE, "gpu": 0}),
    ("hipHostMalloc", "allocate", 20, 30, {"bytes": 512, "handle": PINNED, "host_memory": 2}),
    ("hipMalloc", "allocate", 30, 40, {"bytes": 1 << 50, "result": 2}),
    ("hipMemcpyAsync", "copy", 100, 120, {"bytes": 512, "stream": 1, "context": 2, **_UPLOAD}),
    ("hipLaunchKernel", "launch", 120, 150, {"stream": 1, "context": 2}),
    ("hipGraphLaunch", "graph_launch", 155, 200, {"stream": 2, "context": 1}),
    ("hipStreamQuery", "poll", 210, 400, {"stream": 2, "bytes": 40}),
    ("hipFree", "free", 1000, 9_000_000, {"handle": DEVICE, "flags": CallFlag.BLOCKING}),
    ("hipLaunchKernel", "launch", 9_000_100, 9_000_200, {"stream": 0}),
    ("hipStreamSynchronize", "synchronize", 140, None, {"stream": 1, "tid": 8, "flags": 1}),
    ("hipEventSynchronize", "synchronize", 9_000_220, None, {"context": 3}),  # left by an exception
]
# Call, queue, packet, and its time, start and end.
SENT = [
    (5, 1, launch(HALF), 120, 300, 400),
    (6, 2, launch(JIT), 160, 310, 320),
    (6, 2, launch(JIT), 170, 320, 330),
    (6, 2, barrier(), 180, 330, 340),
    (None, 1, launch(JIT), 500, 510, 520),
    (9, 1, launch(HALF), 9_000_150, 9_000_300, 9_000_400),
]
# The first two start with the copy, and each ends with a call.
CALL_RANGES = [
    (RangeKind.PUSH, 1, 0, 100, b"=step"),
    (RangeKind.PUSH, 2, 1, 100, b"inner"),
    (RangeKind.END, 2, 0, 150, b""),
    (RangeKind.END, 1, 0, 200, b""),
    (RangeKind.PUSH, 3, 0, 9_000_210, b"last"),
    (RangeKind.END, 3, 0, 9_000_230, b""),
]


def record_calls(folder, timed=True):
    """Return a trace with HIP's calls, whose times count from BOOT."""
    recording = Recording(folder, features={"timing": timed})
    process = recording.process()
    functions = sorted({name for name, *_ in CALLS})
    process.event(EventKind.FACT, " ".join(functions), key=FactKey.HIP_FUNCTIONS)
    process.header["calls"] = len(CALLS)
    for number, symbol in enumerate(SYMBOLS, 1):
        process.kernel(0x1000 * number, symbol)
    process.queue(1)
    process.queue(2)
    _record_ranges(recording, process, CALL_RANGES)

    tags = {None: 0}
    for number, (name, kind, start, end, more) in enumerate(CALLS, 1):
        fields = {"call": number, "api": functions.index(name) + 1, "kind": CallKind[kind.upper()]}
        fields |= {"ticks": 2 * start, "end_ticks": 2 * (end or 0), "tid": 7, "gpu": -1}
        has_bytes = "bytes" in more and kind != "poll"
        fields |= {"stream": NO_STREAM, "flags": CallFlag.HAS_BYTES * has_bytes} | more
        record = tuple(fields.get(name, 0) for name in CALL_RECORD.names)
        process.append("CALLS", np.array([record], CALL_RECORD).tobytes())
        tags[number] = number | fields["api"] << 32 | fields["stream"] << 40
        recording.collector.drain()
    for call, queue, packet, time, *span in SENT:
        index = process.next_index[queue]
        process.submit(packets(packet), queue, ticks=2 * time, call=tags[call])
        if timed:
            process.times(queue, [index], *(BOOT + np.array(span)))
        recording.collector.drain()
    process.records("COPIES", 1, ticks=2 * 110, bytes=512, source_gpu=-1, tid=7, call=tags[4])
    if timed:
        process.times(0, [0], BOOT + 130, BOOT + 290)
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
