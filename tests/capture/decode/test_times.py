"""GPU times reach their rows, however late they come and whenever the collector is killed."""

import numpy as np
import pandas as pd
import pytest
from capture.spools import Recording, numbered

from rocproxy.capture.checkpoint import Checkpoint
from rocproxy.capture.collector import Collector
from rocproxy.trace import load
from rocproxy.trace.files import parts, store

COPIES = 0  # in place of a queue


@pytest.fixture
def recording(tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "FULL_PART_ROWS", 100)
    return Recording(tmp_path, features={"timing": True})


def start_of(queue, index):
    return 10**9 * queue + 10 * index + 1


def send_times(process, queue, indices):
    starts = start_of(queue, np.array(indices))
    process.times(queue, indices, starts, starts + 5)


def timed_indices(rows, queue):
    """Return the indices that have a time, which must be their own."""
    timed = rows[rows["start"].notna() | rows["end"].notna()]
    assert timed["start"].tolist() == start_of(queue, timed["index"]).tolist()
    assert timed["end"].tolist() == (timed["start"] + 5).tolist()
    return sorted(timed["index"])


def test_times_in_any_order_reach_the_parts_that_pandas_reads(recording):
    random, process = np.random.default_rng(4), recording.process()
    firsts = {1: 0, 2: 2**40 - 200, 1001: 0, COPIES: 0}
    for queue in (1, 2, 1001):
        process.queue(queue, first_index=firsts[queue])
    waiting, sent = {queue: [] for queue in firsts}, {queue: [] for queue in firsts}
    for first in range(0, 600, 30):
        for queue, indices in waiting.items():
            if queue == COPIES:
                process.records("COPIES", 30, index=first + random.permutation(30))
            else:
                process.submit(numbered(30), queue, ticks=0)
            indices += range(firsts[queue] + first, firsts[queue] + first + 30)
            random.shuffle(indices)
            now = [indices.pop() for _ in range(25)]
            send_times(process, queue, now)
            sent[queue] += now
        recording.collector.drain()
    process.exit()
    trace = recording.finish()
    rows = pd.read_parquet(trace.path / "packets")
    assert len(rows) == 1800
    for queue in (1, 2, 1001):
        ours = rows[rows["queue"] == store.queue_number(0, queue)]
        assert timed_indices(ours, queue) == sorted(sent[queue])
    assert timed_indices(pd.read_parquet(trace.path / "copies"), COPIES) == sorted(sent[COPIES])


def five_parts(recording):
    """Return a process whose packets 7 and 450 have no time yet."""
    process = recording.process()
    process.queue()
    for first in range(0, 500, 100):
        process.submit(numbered(100, first))
        send_times(process, 1, [i for i in range(first, first + 100) if i not in (7, 450)])
        recording.collector.drain()
    return process


def test_an_unfinished_packet_holds_none_back_and_stays_null(recording):
    process = five_parts(recording)
    live = load(recording.path).packets
    assert live["index"][live["end"].isna()].tolist() == [7, 450]
    process.exit()
    trace = recording.finish()
    assert trace.packets.equals(live)
    assert (trace.timed, trace.complete) == (True, True)


def test_a_late_time_rewrites_its_own_part_and_changes_nothing_else(recording):
    process = five_parts(recording)
    paths = [store.part_path(recording.path, "packets", 0, part) for part in range(5)]
    files, before = [path.stat().st_ino for path in paths], load(recording.path)
    times = ["start", "end", "duration"]
    others, raw = before.packets.drop(columns=times), before.packet_bytes()
    send_times(process, 1, [7, 9999])  # the second has no row, as when its packet was lost
    process.exit()
    trace = recording.finish()
    same = [path.stat().st_ino == file for path, file in zip(paths, files, strict=True)]
    assert same == [False, True, True, True, True]
    assert timed_indices(trace.packets, 1) == [i for i in range(500) if i != 450]
    assert trace.packets.drop(columns=times).equals(others)
    assert (trace.packet_bytes() == raw).all()


@pytest.mark.parametrize("writes", range(4))
def test_a_collector_killed_between_any_two_writes_loses_no_time(recording, monkeypatch, writes):
    process = five_parts(recording)
    process.submit(numbered(10, 500))
    recording.collector.drain()
    process.submit(numbered(10, 510))
    send_times(process, 1, [450, *range(505, 515), 7])
    left = list(range(writes))

    def mortal(write):
        def call(*arguments):
            left.pop()
            write(*arguments)

        return call

    with monkeypatch.context() as patch:
        patch.setattr(parts, "_store", mortal(parts._store))
        patch.setattr(Checkpoint, "save", mortal(Checkpoint.save))
        with pytest.raises(IndexError):
            recording.collector.drain()
    recording.collector.close()
    send_times(process, 1, [500, 519])
    process.exit()
    recording.collector = Collector(recording.path, recording.launch)
    trace = recording.finish()
    assert trace.complete
    assert trace.packets["kernarg"].tolist() == list(range(520))
    assert timed_indices(trace.packets, 1) == [*range(501), *range(505, 515), 519]


def test_a_damaged_part_does_not_keep_times_from_the_others(recording):
    process = five_parts(recording)
    store.part_path(recording.path, "packets", 0, 0).write_bytes(b"")
    send_times(process, 1, [7, 450])
    process.exit()
    trace = recording.finish()
    assert not trace.complete
    assert timed_indices(trace.packets, 1) == list(range(100, 500))
