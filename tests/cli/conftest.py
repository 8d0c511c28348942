import struct

import pytest
from capture.spools import Recording, dispatch, packets

BARRIER = struct.pack("<H6x7Q", 0x0B03, 0xA0, 0, 0xB0, 0, 0, 0, 0xC0)
WAIT_VALUE = struct.pack("<HH4xQqQI20xQ", 0x0100, 2, 0xD0, 1, 2**64 - 1, 2, 0)
VENDOR = bytes([0, 0, 99]) + bytes(range(3, 64))


@pytest.fixture(scope="session")
def sample_packets():
    """The packets of the sample's two queues."""
    first = [dispatch(0x2000), *[dispatch(0x1000)] * 3, BARRIER]
    return first, [WAIT_VALUE, dispatch(0x3000, grid=(7, 1, 1)), VENDOR]


@pytest.fixture(scope="session")
def sample(tmp_path_factory, sample_packets):
    """The folder of a small trace with known times, which no real run would give."""
    recording = Recording(
        tmp_path_factory.mktemp("sample"), simulator={"arch": "gfx90a", "gpus": 1}
    )
    process = recording.process()
    process.kernel(0x1000, "_Z5saxpyPf")
    process.kernel(0x2000, "__amd_rocclr_fillBuffer")
    process.kernel(0x3000, "[/b]\x1b[2J" + "x" * 20_000 + "end")
    for queue, sent in enumerate(sample_packets, 1):
        process.queue(queue)
        process.submit(packets(*sent), queue, ticks=2_000_000 * queue)
    process.exit()
    return recording.finish().path
