"""A small timed trace whose statistics can be worked out by hand."""

import numpy as np
from capture.spools import BOOT, GPU, Recording, dispatch, packets

from rocproxy.capture.spool.layout import EventKind

_BARRIER = bytes([3, 1]) + bytes(62)
_KERNELS = {"gemm": 0x1000, "relu": 0x2000, "hang": 0x3000, "__amd_rocclr_copyBuffer": 0x4000}

# Queue, kernel, and time, start and end in microseconds. Queue 3 is on the second GPU.
PACKETS = [
    (1, "gemm", 0, 10, 110),
    (1, "relu", 5, 50, 70),  # inside the first
    (2, "gemm", 10, 100, 400),  # overlaps the first
    (1, None, 20, 110, 900),  # a barrier, which waits and is not work
    (1, "gemm", 30, None, None),
    (3, "relu", 40, 60, 100),
    (1, "__amd_rocclr_copyBuffer", 800, 900, 940),
    (2, "hang", 810, None, None),
    (2, None, 820, None, None),
]
# Source and destination GPU, bytes, start, end.
COPIES = [(-1, 0, 1 << 20, 0, 1000), (-1, 0, 96, None, None), (0, -1, 2048, 1000, 1002)]


def record_timeline(folder, **launch):
    """Return the trace. The collector flushes after each packet."""
    recording = Recording(folder, features={"timing": True}, **launch)
    process = recording.process()
    process.event(EventKind.AGENT, "gfx90a", handle=GPU + 1, node=2, gpu=1)
    for name, address in _KERNELS.items():
        process.kernel(address, name)
    for queue, agent in {1: GPU, 2: GPU, 3: GPU + 1, 4: GPU}.items():
        process.queue(queue, agent=agent)
    for queue, kernel, time, *span in PACKETS:
        index, packet = (
            process.next_index[queue],
            dispatch(_KERNELS[kernel]) if kernel else _BARRIER,
        )
        process.submit(packets(packet), queue, ticks=2000 * time)
        _time(process, queue, index, span)
        recording.collector.drain()
    for index, (source, destination, size, *span) in enumerate(COPIES):
        ends = {"source_gpu": source, "destination_gpu": destination}
        process.records("COPIES", 1, index=index, bytes=size, **ends)
        _time(process, 0, index, span)
    process.exit()
    return recording.finish()


def _time(process, queue, index, span):
    if None not in span:
        process.times(queue, [index], *(BOOT + 1000 * np.array(span)))
