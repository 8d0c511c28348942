"""A waiter is tied to the right use of a reused signal, whole or part by part."""

import struct

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from capture.spools import BOOT, Recording, dispatch
from capture.spools import packets as raw

import rocproxy
from rocproxy.analysis.dependencies import COPY, PACKET_COLUMNS, edges_of_parts, scan_edges
from rocproxy.capture.decode.ranges import RANGE_RECORD, RangeKind
from rocproxy.capture.spool.layout import Unrecorded
from rocproxy.trace.compute.columns import Columns

BARRIER = struct.pack("<H6x7Q", 0x0B03, 7, 0, 0, 0, 0, 0, 0)
PAUSED = Unrecorded.PAUSED


def with_two_queues(folder, **launch):
    recording = Recording(folder, **launch)
    process = recording.process()
    process.queue(1)
    process.queue(2)
    return recording, process


def send_in_a_pause(process, queue):
    process.next_index[queue] += 1
    process.states[queue]["unrecorded"][0] += 1


def work(*rows):
    """Rows of (queue, time, end, completion signal, *awaited signals); `index` is the time."""
    full = [(queue, 0, *[time] * 3, *rest, *[0] * (7 - len(rest))) for queue, time, *rest in rows]
    return pd.DataFrame(full, columns=PACKET_COLUMNS, dtype="Int64")


def columns(groups):
    return [Columns(pa.Table.from_pandas(part)) for _, part in groups]


def find_edges(packets, copies):
    """Return the edges when each table of each process comes in one part."""
    tables = (columns(table.groupby("process")) for table in (packets, copies))
    return pd.concat(edges_of_parts(*tables))


def pairs(edges):
    return sorted(zip(edges["producer_index"], edges["waiter_index"], strict=True))


def test_a_waiter_is_tied_to_the_latest_use_of_its_signal():
    packets = work((1, 10, None, 7), (2, 20, None, 0, 7, 7), (2, 40, None, 7, 7, 9))
    copies = work((0, 30, None, 7), (0, 50, None, 0, 7)).drop(columns="queue")
    edges = find_edges(packets, copies)
    assert pairs(edges) == [(10, 20), (30, 40), (40, 50)]
    assert edges["producer_queue"].tolist() == [1, COPY, 2]
    assert edges["waiter_row"].tolist() == [1, 2, 1]


def test_a_waiter_may_be_submitted_before_its_producer():
    first_use = [(2, 10, None, 0, 7), (1, 20, None, 7)]
    reuse_shown_by_times = [(1, 30, 31, 8), (2, 40, 60, 0, 8), (1, 50, 55, 8)]
    set_by_the_host = [(2, 70, 71, 0, 9), (1, 80, 81, 9), (2, 90, None, 0, 6), (2, 95, None, 6)]
    edges = find_edges(work(*first_use, *reuse_shown_by_times, *set_by_the_host), work())
    assert pairs(edges) == [(20, 10), (50, 40)]


def test_a_window_that_cuts_off_a_producer_ties_its_waiter_to_no_later_one(tmp_path):
    recording, process = with_two_queues(tmp_path)
    process.submit(raw(*[dispatch(signal=7)] * 2), 1, ticks=[20, 60])
    process.submit(raw(BARRIER, BARRIER), 2, ticks=[40, 80])
    process.exit()
    whole = recording.finish()
    assert pairs(pd.concat(scan_edges(whole))) == [(0, 0), (1, 1)]
    part = rocproxy.load(whole.path, window=(BOOT + 15, None))
    assert pairs(pd.concat(scan_edges(part))) == [(1, 1)]
    assert rocproxy.export(part, "perfetto", tmp_path / "out").written["dependencies"] == 1


@pytest.mark.parametrize("producers", [2, 3])
@pytest.mark.parametrize("table", ["packets", "copies"])
def test_no_edge_crosses_a_pause_that_may_hide_the_producer(tmp_path, table, producers):
    recording, process = with_two_queues(tmp_path)
    for index, (ticks, context) in enumerate([(20, 0), (60, PAUSED), (100, 0)][:producers]):
        if table == "copies":
            fields = {"index": index, "ticks": ticks, "context": context}
            process.records("COPIES", 1, completion_signal=7, **fields)
        elif context == PAUSED:
            send_in_a_pause(process, 1)
        else:
            process.submit(raw(dispatch(signal=7)), 1, ticks=ticks)
    process.submit(raw(*[BARRIER] * 3), 2, ticks=[10, 80, 120])
    process.exit()
    trace = recording.finish()
    wanted = [(2, 2)] if producers == 3 else []
    assert pairs(pd.concat(scan_edges(trace))) == wanted
    done = rocproxy.export(trace, "perfetto", tmp_path / "out")
    assert done.written.get("dependencies", 0) == len(wanted)


def test_a_producer_that_still_runs_keeps_its_edge_across_a_pause(tmp_path):
    recording, process = with_two_queues(tmp_path, features={"timing": True})
    process.submit(raw(dispatch(signal=7)), 1, ticks=20)
    send_in_a_pause(process, 1)
    process.submit(raw(BARRIER, BARRIER), 2, ticks=[80, 400])
    process.times(1, [0], BOOT + 11, BOOT + 100)
    process.exit()
    assert pairs(pd.concat(scan_edges(recording.finish()))) == [(0, 0)]


def test_chosen_steps_keep_only_the_edges_within_them(tmp_path):
    recording, process = with_two_queues(tmp_path)
    for step, start in enumerate((10, 110), 1):
        for kind, ticks, text in (
            (RangeKind.PUSH, start, bytes([RangeKind.TEXT]) + b"step".ljust(31, b"\0")),
            (RangeKind.END, start + 40, b""),
        ):
            row = np.array([(kind, 0, 0, 7, step, 0, ticks)], RANGE_RECORD)
            process.append("RANGES", row.tobytes() + text)
    process.submit(raw(*[dispatch(signal=7)] * 2), 1, ticks=[20, 80])
    process.submit(raw(*[BARRIER] * 3), 2, ticks=[40, 120, 200])
    process.exit()
    whole = recording.finish()
    assert pairs(pd.concat(scan_edges(whole))) == [(0, 0), (1, 1), (1, 2)]
    assert pairs(pd.concat(scan_edges(whole.select("step")))) == [(0, 0)]


def test_parts_give_the_edges_of_the_whole():
    random = np.random.default_rng(1)
    rows = work(
        *(
            (random.integers(1, 4), time, time + random.integers(90), *random.integers(0, 40, 3))
            for time in range(2000)
        )
    )
    rows["process"] = rows["time"] // 1000
    is_copy = random.random(len(rows)) < 0.1
    packets, copies = rows[~is_copy], rows[is_copy].drop(columns="queue")

    def parts(table, length):
        return columns(table.groupby(table["time"] // length))

    whole = find_edges(packets, copies)
    pieces = pd.concat(edges_of_parts(parts(packets, 50), parts(copies, 250)))
    assert len(whole) > 3000
    assert sorted(pieces.itertuples(index=False)) == sorted(whole.itertuples(index=False))
