"""With no room or no collector the program runs to its end, and recorded + lost is the log."""

import numpy as np
import pytest
from support.compare import assert_whole
from support.simlog import read_log

import rocproxy
from rocproxy.analysis.summary.sent import count_sent

SENT = 12_001
# A chunk of 256 KiB holds 2,520 records of 104 bytes. The last is kept for the size of a copy.
PER_CHUNK = 2519
# The program's parent is rocproxy, which is stopped for as long as the program runs.
STOPPED = 'kill -STOP $PPID; ({limit} exec "$0" 1 12000 64); s=$?; kill -CONT $PPID; exit $s'


def trace_stopped(shell, options, limit="", disk=None):
    script = f'"$rocproxy" trace -q -o run --sim --sim-log log {options} -- sh -c "$1" "$app"'
    return shell(script, STOPPED.format(limit=limit), disk=disk)


def test_a_stopped_collector_costs_nothing(shell, tmp_path):
    trace_stopped(shell, "")
    assert_whole(rocproxy.load(tmp_path / "run"), read_log(tmp_path / "log"))


@pytest.mark.parametrize(
    ("options", "limit", "disk", "recorded", "advice"),
    [
        ("--spool-limit 1M", "", None, 3 * PER_CHUNK, "raise --spool-limit"),
        ("--spool .", "ulimit -f 3072;", None, 4 * PER_CHUNK, "ulimit -f"),
        ("--spool small", "", "1200k", 2 * PER_CHUNK, "No space left on device"),
        ("--spool small", "", "256k", 0, "No space left on device"),
    ],
    ids=["spool-limit", "ulimit", "full-disk", "room-for-the-tables-alone"],
)
def test_what_finds_no_room_is_counted_exactly(
    shell, tmp_path, options, limit, disk, recorded, advice
):
    done = trace_stopped(shell, options, limit, disk)
    trace = rocproxy.load(tmp_path / "run")
    (queue,) = [queue for queue in read_log(tmp_path / "log") if not queue.internal]
    assert len(queue.packets) == SENT
    assert np.array_equal(trace.packet_bytes(), queue.packets[:recorded])
    counts = {problem.cause: problem.count for problem in trace.problems}
    assert counts.pop("lost_packets") == trace.queues["lost"].sum() == SENT - recorded
    assert list(counts) == ([] if recorded else ["lost_events"])
    assert count_sent(trace) == SENT
    assert advice in done.stderr


def test_a_batch_that_outgrows_the_spool_is_recorded_as_far_as_it_fits(shell, tmp_path, build):
    script = 'kill -STOP $PPID; "$0"; kill -CONT $PPID'
    options = "-q -o run --sim --sim-log log --spool-limit 1M"
    shell(f'"$rocproxy" trace {options} -- sh -c "$1" "$2"', script, build("batches"))
    trace = rocproxy.load(tmp_path / "run")
    (queue,) = [queue for queue in read_log(tmp_path / "log") if not queue.internal]
    recorded = 3 * (PER_CHUNK + 1)  # A batch needs no room for the size of a copy.
    assert np.array_equal(trace.packet_bytes(), queue.packets[:recorded])
    assert trace.queues["lost"].sum() == len(queue.packets) - recorded


def test_a_process_with_no_room_for_a_header_is_counted_with_its_packets(shell, tmp_path):
    done = trace_stopped(shell, "--spool small", disk="4k")  # which the tally takes
    assert count_sent(rocproxy.load(tmp_path / "run")) == SENT
    assert f"could not make a spool, which left {SENT:,} packets unrecorded" in done.stderr
    log = read_log(tmp_path / "log")
    assert [len(queue.packets) for queue in log if not queue.internal] == [SENT]


def test_a_trace_whose_disk_fills_is_recovered_once_there_is_room(shell, tmp_path):
    script = """
        "$rocproxy" trace -o small/run --spool . --sim --sim-log log -- "$app" 1 12000 64 || echo $?
        mount -o remount,size=16m small
        "$rocproxy" recover small/run >&2
        cp -r small/run run"""
    done = shell(script, disk="100k")
    assert done.stdout == "125\n"
    for words in ("(exit status 0)", "No space left on device", "rocproxy recover"):
        assert words in done.stderr
    assert_whole(rocproxy.load(tmp_path / "run"), read_log(tmp_path / "log"))
