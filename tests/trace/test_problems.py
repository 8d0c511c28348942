"""Each way to miss a packet makes the trace incomplete, under its own cause and count."""

import errno
import shutil

import pytest
from capture.spools import Recording, numbered
from support.compare import causes

from rocproxy.capture.spool.folder import COUNTERS, COUNTERS_FILE
from rocproxy.capture.spool.layout import EventKind, FactKey, QueueMode
from rocproxy.trace import load


@pytest.fixture
def recording(tmp_path):
    return Recording(tmp_path)


@pytest.fixture
def process(recording):
    process = recording.process(pid=42)
    process.queue()
    process.submit(numbered(5))
    return process


def test_a_killed_process_is_whole_though_its_indices_lag(recording, process):
    process.states[1]["submitted"] = 2
    process.kill()
    trace = recording.finish(-9)
    assert causes(trace) == {}
    assert trace.queues[["submitted", "recorded", "settled"]].to_numpy().tolist() == [[5, 5, False]]
    assert trace.processes["ending"].tolist() == ["abrupt"]


def test_lost_packets_are_counted_once_and_explained(recording, process):
    process.lose(3, errno.EFBIG)
    process.submit(numbered(1))
    process.exit()
    trace = recording.finish()
    assert causes(trace) == {"lost_packets": 3}
    assert "--spool-limit" in trace.problems[0].message


@pytest.mark.parametrize("rows_after", [0, 2])
def test_packets_that_only_the_real_queue_saw_are_missing(recording, process, rows_after):
    process.next_index[1] += 4
    process.submit(numbered(rows_after))
    process.exit()
    assert causes(recording.finish()) == {"missing_packets": 4}


def test_a_repeated_index_does_not_hide_a_gap(recording, process):
    process.submit(numbered(2), index=[4, 6])
    process.exit()
    assert causes(recording.finish()) == {"missing_packets": 1, "surplus_packets": 1}


def test_rows_beyond_a_destroyed_queues_write_index_are_surplus(recording, process):
    process.event(EventKind.QUEUE_DESTROYED, queue=1, submitted=3)
    process.exit()
    assert causes(recording.finish()) == {"surplus_packets": 2}


def test_what_the_shim_could_not_see_is_reported_in_its_words(recording, process):
    process.queue(2, "no memory for a ring", mode=QueueMode.UNPROXIED)
    process.event(EventKind.FACT, "another tool made a queue", key=FactKey.BLIND_SPOT)
    process.header["lost_events"] = 2
    process.exit()
    trace = recording.finish()
    assert causes(trace) == {"lost_events": 2, "blind_spot": 1, "unproxied_queues": 1}
    assert [problem.message for problem in trace.problems[1:]] == [
        "Another tool made a queue.",
        "1 queue ran without being recorded: 2 (no memory for a ring).",
    ]


def test_a_process_that_outlives_the_launch_is_recorded_so_far_and_named(recording, process):
    trace = recording.finish()
    process.kill()
    assert (causes(trace), len(trace.packets)) == ({"still_running": 1}, 5)
    assert "pid 42 (app 'an argument')" in trace.problems[0].message


@pytest.mark.parametrize(
    ("tally", "expected"),
    [
        ((2, 30, errno.ENOSPC, 0, 0), {"unrecorded_processes": 2}),
        ((0, 0, 0, 1, 1), {"tools_lib_changed": 1}),
        ((0, 0, 0, 1, 0), {}),
    ],
)
def test_processes_without_a_spool_count_if_they_may_have_sent_packets(recording, tally, expected):
    (recording.spools / COUNTERS_FILE).write_bytes(COUNTERS.pack(*tally))
    assert causes(recording.finish()) == expected


def test_missing_ranks_are_named(tmp_path):
    first = Recording(tmp_path, rank=0, world_size=4)
    first.finish()
    trace = Recording(tmp_path, join=first, rank=2, world_size=4).finish()
    assert list(map(str, trace.problems)) == ["The trace lacks 2 of the job's 4 ranks: 1, 3."]


def test_a_truncated_part_is_left_out_and_counted(recording, process):
    process.exit()
    part = min((recording.finish().path / "packets").iterdir())
    part.write_bytes(part.read_bytes()[:-1])
    trace = load(recording.path)
    assert (causes(trace), len(trace.packets)) == ({"damaged_parts": 1, "missing_rows": 5}, 0)


@pytest.mark.parametrize("table", ["packets", "queues", "processes"])
def test_a_deleted_table_is_noticed(recording, process, table):
    process.exit()
    shutil.rmtree(recording.finish().path / table)
    assert causes(load(recording.path))["missing_rows"] == (5 if table == "packets" else 1)
