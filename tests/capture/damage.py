"""Damages a spool, and checks what the collector makes of it.

For a coverage-guided search, with atheris installed:

    PYTHONPATH=tests python -m capture.damage -max_total_time=600
"""

import os
import struct
import sys
import tempfile
from pathlib import Path

from capture.spools import CHUNKS_OFFSET, QUEUES_OFFSET, Recording, numbered

from rocproxy.capture.spool import layout
from rocproxy.capture.spool.layout import EventKind

SENT = 9
EDIT = struct.Struct("<BHB")  # a region, a place in it, and the bits to flip there


def write_spool(recording):
    """Return an ended process that used every kind of event, and its regions that hold data."""
    process = recording.process(variables=["RANK=1"], max_chunks=4)
    process.event(EventKind.CODE_OBJECT, "file:///app", base=0x1000, bytes=64)
    process.kernel(0x1000, "_Z3fooi", has_descriptor=1)
    for queue, count in ((1, 4), (2, 5)):
        process.queue(queue)
        process.submit(numbered(count), queue)
    process.event(EventKind.QUEUE_PRIORITY, queue=1, priority=2)
    process.event(EventKind.QUEUE_ERROR, "fault", queue=2)
    process.event(EventKind.QUEUE_DESTROYED, queue=2, submitted=5)
    process.exit()
    header_and_queues = [*range(layout.HEADER.itemsize), *range(QUEUES_OFFSET, QUEUES_OFFSET + 192)]
    regions = [header_and_queues, range(CHUNKS_OFFSET, CHUNKS_OFFSET + 3 * 64)]
    for slot, chunk in enumerate(process.chunks[:3]):
        start = process.data_offset + slot * layout.CHUNK_BYTES
        regions.append(range(start, start + int(chunk["committed"])))
    return process, regions


def check_edits(edits):
    """Assert that the trace opens, and that one wrong byte never passes for a wrong count."""
    with tempfile.TemporaryDirectory() as folder:
        recording = Recording(Path(folder))
        process, regions = write_spool(recording)
        with process.path.open("r+b", buffering=0) as file:
            for region, place, bits in edits:
                offsets = regions[region % len(regions)]
                offset = offsets[place % len(offsets)]
                (byte,) = os.pread(file.fileno(), 1, offset)
                os.pwrite(file.fileno(), bytes([byte ^ bits]), offset)
        trace = recording.finish()
        complete, rows = trace.complete, len(trace.packets)
        if complete and len(edits) <= 1:
            assert rows == SENT


def check_bytes(data):
    check_edits(list(EDIT.iter_unpack(data[: len(data) - len(data) % EDIT.size])))


if __name__ == "__main__":
    import atheris

    for name, module in list(sys.modules.items()):
        if name.startswith("rocproxy.capture."):
            for owner in (module, *(v for v in vars(module).values() if isinstance(v, type))):
                for function in list(vars(owner).values()):
                    if hasattr(function, "__code__") and function.__module__ == name:
                        atheris.instrument_func(function)
    atheris.Setup([*sys.argv, "-max_len=32"], check_bytes)
    atheris.Fuzz()
