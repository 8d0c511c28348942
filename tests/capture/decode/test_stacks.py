"""Call sites outlast the collector, and events that were lost."""

from capture.spools import CHUNK_RECORDS, Recording, numbered

import rocproxy
from rocproxy.capture import recorder
from rocproxy.capture.spool.layout import SENDER_BIT, EventKind


def describe(process, number, addresses):
    """Announce a sender and a stack of that number, whose own return address is in a lost file."""
    process.event(EventKind.RETURN_ADDRESS, address=number, object=1, offset=16 * number + 1)
    process.event(EventKind.STACK, f"hsa_call {addresses}", stack=number)
    process.event(EventKind.SENDER, sender=number, tid=70 + number, stack=number)


def start(folder):
    recording = Recording(folder)
    process = recording.process()
    process.queue()
    process.event(EventKind.HOST_OBJECT, f"{folder}/app (deleted)", object=1)
    return recording, process


def test_recovery_keeps_earlier_stacks_and_repeats_no_frame(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "FLUSH_BYTES", 0)
    recording, process = start(tmp_path)
    describe(process, 1, "1")
    process.submit(numbered(CHUNK_RECORDS + 1), tid=SENDER_BIT | 1)
    recording.collector.poll()
    assert rocproxy.load(recording.path).count("stacks") == 1
    recording.collector.close()
    describe(process, 2, "2 1")
    process.submit(numbered(2), tid=[SENDER_BIT | 1, SENDER_BIT | 2])
    process.exit()

    trace = rocproxy.recover(recording.path)
    assert trace.complete
    assert trace.packets[["tid", "site"]].tail(2).to_numpy().tolist() == [
        [71, "app+0x10"],
        [72, "app+0x20"],
    ]
    frames = trace.stacks[["stack", "frame", "offset"]].to_numpy().tolist()
    assert frames == [[1, 0, 16], [2, 0, 32], [2, 1, 16]]


def test_a_lost_event_leaves_a_null_and_never_the_next_frame(tmp_path):
    recording, process = start(tmp_path)
    describe(process, 1, "99 1")
    process.submit(numbered(3), tid=[SENDER_BIT | 1, SENDER_BIT | 99, 7])
    process.exit()

    packets = recording.finish().packets
    assert packets["tid"].fillna(0).tolist() == [71, 0, 7]
    assert packets[["api", "site"]].isna().all(axis=None)
