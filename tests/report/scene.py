"""A small timed trace with one of everything, at times that a test can click on."""

import struct

import numpy as np
from capture.spools import BOOT, Recording, dispatch, packets

from rocproxy.capture.decode.ranges import RANGE_RECORD, RangeKind

US = 1000
HOSTILE = f'k</script><img src=x onerror=alert(1)>, "q" \'\x1b[2J\n{"x" * 20_000}&amp;end'
SHOWN = HOSTILE.replace("\x1b", "\\x1b").replace("\n", "\\n")
SIGNAL, COPY_SIGNAL, KERNARG = 2**64 - 15, 0xC0, 2**63 + 2**53 + 1

_KERNELS = {"_Z4gemmPf": 0x1000, "relu": 0x2000, HOSTILE: 0x3000}


def _barrier(signal):
    return struct.pack("<H6x7Q", 0x0B03, signal, 0, 0, 0, 0, 0, 0)


# Queue, packet, depth, and time, start and end in microseconds.
_PACKETS = [
    (1, dispatch(0x1000, grid=(1 << 20, 2, 1), kernarg=KERNARG, signal=SIGNAL), 0, 0, 100, 300),
    (1, dispatch(0x3000), 1, 50, 400, 550),
    (1, dispatch(0x2000), 2, 90, 500, 600),  # overlaps the one before
    (2, _barrier(SIGNAL), 0, 60, 70, 310),
    (2, _barrier(COPY_SIGNAL), 1, 200, 320, 690),
    (2, dispatch(0x2000), 7, 250, 700, 1000),
]


def record_scene(folder):
    recording = Recording(
        folder, features={"timing": True}, simulator={"arch": "gfx90a", "gpus": 1}
    )
    process = recording.process()
    for name, address in _KERNELS.items():
        process.kernel(address, name)
    process.queue(1)
    process.queue(2)
    for queue, packet, depth, time, start, end in _PACKETS:
        index = process.next_index[queue]
        process.submit(packets(packet), queue, ticks=2 * US * time, depth=depth)
        process.times(queue, [index], BOOT + US * start, BOOT + US * end)
    copy = {"bytes": 4096, "source_gpu": -1, "completion_signal": COPY_SIGNAL}
    process.records("COPIES", 1, ticks=2 * US * 150, **copy)
    process.times(0, [0], BOOT + US * 600, BOOT + US * 680)
    _range(process, RangeKind.PUSH, 1, 10, b"<b>never ends")
    _range(process, RangeKind.PUSH, 2, 20, b"inner", parent=1)
    _range(process, RangeKind.END, 2, 260)
    process.exit()
    return recording.finish()


def _range(process, kind, number, time, name=b"", parent=0):
    record = np.array([(kind, 0, parent, 7, number, parent, 2 * US * time)], RANGE_RECORD)
    text = bytes([RangeKind.TEXT]) + name.ljust(31, b"\0") if name else b""
    process.append("RANGES", record.tobytes() + text)
