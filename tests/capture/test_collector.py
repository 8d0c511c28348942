import itertools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from capture.spools import BOOT, CHUNK_RECORDS, Recording, numbered

from rocproxy.capture import recorder
from rocproxy.capture.collector import Collector
from rocproxy.capture.spool import reader
from rocproxy.capture.spool.layout import CHUNK_BYTES, ChunkState, EventKind
from rocproxy.errors import TraceError
from rocproxy.trace import load
from rocproxy.trace.files import parts


@pytest.fixture
def eager(monkeypatch):
    """Every poll flushes, two chunks at most, and a part is full after about as many."""
    monkeypatch.setattr(recorder, "FLUSH_SECONDS", 0)
    monkeypatch.setattr(recorder, "BATCH_BYTES", 2 * CHUNK_BYTES)
    monkeypatch.setattr(parts, "FULL_PART_ROWS", 2 * CHUNK_RECORDS)


@pytest.fixture
def recording(tmp_path):
    recording = Recording(tmp_path)
    yield recording
    recording.collector.close()


def test_a_record_keeps_every_field_across_the_wrap_of_its_32_bit_counters(recording):
    process = recording.process(pid=42, variables=["SLURM_PROCID=9", "RANK=3"])
    first = 2**32 - 1
    process.queue(first_index=first)
    process.submit(numbered(3), ticks=[10, 20, 4000], tid=[5, 0, 6], depth=[0, 1, 2])
    process.exit(status=3)
    trace = recording.finish(3)
    columns = ["process", "pid", "rank", "queue", "index", "doorbell", "time", "tid", "depth"]
    assert trace.packets[columns].fillna(-1).to_numpy().tolist() == [
        [0, 42, 3, 1, first, first, BOOT + 5, 5, 0],
        [0, 42, 3, 1, first + 1, first + 1, BOOT + 10, -1, 1],
        [0, 42, 3, 1, first + 2, first + 2, BOOT + 2000, 6, 2],
    ]
    assert trace.processes[["command", "ending", "exit_status", "gpus"]].to_numpy().tolist() == [
        ["app 'an argument'", "exited", 3, 1]
    ]
    assert (trace.problems, trace.returncode) == ([], 3)
    assert not recording.spools.exists()


def test_a_queue_has_its_history(recording):
    process = recording.process()
    process.queue(ring=0x7F00, type=1, ticks=100)
    process.submit(numbered(4))
    process.event(EventKind.QUEUE_PRIORITY, queue=1, priority=2)
    process.event(EventKind.QUEUE_ERROR, "bad packet", queue=1)
    counts = {"reserved": 5, "submitted": 4, "consumed": 2}
    process.event(EventKind.QUEUE_DESTROYED, ticks=900, queue=1, **counts)
    process.kill()
    expected = counts | {"agent": "gfx90a", "ring": 0x7F00, "type": "single", "priority": "high"}
    expected |= {"error": "bad packet", "created": BOOT + 50, "destroyed": BOOT + 450}
    assert recording.finish().queues[list(expected)].to_dict("records") == [expected]


def test_drained_chunks_go_back_to_the_writer(recording):
    process = recording.process()
    process.queue()
    for _ in range(6):
        process.submit(numbered(25 * CHUNK_RECORDS))
        assert recording.collector.poll() is False
        assert np.count_nonzero(process.chunks["state"] == ChunkState.CLOSED) == 0
    assert process.header["used_chunks"] == 27
    process.exit()
    assert recording.finish().count("packets") == 6 * 25 * CHUNK_RECORDS


@pytest.mark.parametrize(("limit", "stored"), [(1 << 40, 0), (4 << 20, 6 * CHUNK_RECORDS)])
def test_a_small_spool_limit_makes_the_collector_flush_sooner(
    recording, monkeypatch, limit, stored
):
    monkeypatch.setattr(recorder, "FLUSH_SECONDS", 3600)
    recording.collector.close()
    recording.collector = Collector(recording.path, recording.launch, spool_limit=limit)
    process = recording.process()
    process.queue()
    process.submit(numbered(6 * CHUNK_RECORDS))
    recording.collector.poll()
    assert load(recording.path).count("packets") == stored


def test_a_poll_takes_one_batch_and_says_that_more_is_waiting(recording, eager):
    process = recording.process()
    process.queue()
    recording.collector.poll()
    process.submit(numbered(5 * CHUNK_RECORDS))
    seen = [(recording.collector.poll(), load(recording.path).count("packets")) for _ in range(3)]
    assert seen == [
        (True, 2 * CHUNK_RECORDS),
        (True, 4 * CHUNK_RECORDS),
        (False, 5 * CHUNK_RECORDS),
    ]


def test_a_slow_program_is_visible_each_second_in_one_growing_part(recording, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(recorder, "monotonic", lambda: now[0])
    process = recording.process()
    process.queue()
    recording.collector.poll()
    for second in range(5):
        process.submit(numbered(1, second))
        recording.collector.poll()
        assert load(recording.path).count("packets") == second
        now[0] += 1
        recording.collector.poll()
        assert load(recording.path).packets["kernarg"].tolist() == list(range(second + 1))
    assert len(list((recording.path / "packets").glob("0*"))) == 1
    assert [problem.cause for problem in load(recording.path).problems] == ["unfinished"]


def test_an_idle_program_causes_no_writes(recording, eager):
    process = recording.process()
    process.queue()
    recording.collector.poll()
    before = {path: path.stat().st_mtime_ns for path in recording.path.rglob("*")}
    process.event(EventKind.ANCHOR, ticks=4000, boot_ns=BOOT + 2000)
    recording.collector.poll()
    assert {path: path.stat().st_mtime_ns for path in recording.path.rglob("*")} == before


class Killed(BaseException):
    pass


def test_a_collector_killed_at_any_step_loses_and_repeats_nothing(tmp_path, monkeypatch, eager):
    steps_left = 0

    def mortal(action):
        def step(*args, **options):
            nonlocal steps_left
            steps_left -= 1
            if steps_left == 0:
                raise Killed
            return action(*args, **options)

        return step

    # Between any two of these, the files hold nothing new that a reader or a successor uses.
    for owner, name in ((Path, "replace"), (Path, "unlink"), (reader.Spool, "free")):
        monkeypatch.setattr(owner, name, mortal(getattr(owner, name)))

    def survive(recording, method, *args):
        try:
            getattr(recording.collector, method)(*args)
        except Killed:
            recording.collector.close()
            if not load(recording.path).launches[0].finished:
                recording.collector = Collector(recording.path, recording.launch)
                if method == "finish":
                    recording.collector.finish(*args)

    sizes = (10, 3 * CHUNK_RECORDS, 10, CHUNK_RECORDS)
    for fatal_step in itertools.count(1):
        (tmp_path / str(fatal_step)).mkdir()
        recording = Recording(tmp_path / str(fatal_step))
        process = recording.process()
        process.queue()
        steps_left = fatal_step
        for turn, size in enumerate(sizes):
            # Long enough that a chunk of events is closed and freed too.
            process.kernel(0x1000, str(turn) * 100_000, epoch=turn)
            process.submit(numbered(size, sum(sizes[:turn])), code_epoch=turn)
            survive(recording, "poll")
        process.exit()
        survive(recording, "finish", 0)
        trace = load(recording.path)
        rows = next(trace.scan("queues", ["recorded"]))["recorded"].tolist()
        assert (trace.problems, rows) == ([], [sum(sizes)])
        found = [
            (kernarg, time - BOOT, symbol[0])
            for part in trace.scan("packets", ["kernarg", "time", "symbol"])
            for kernarg, time, symbol in part.astype(object).itertuples(index=False)
        ]
        turns = np.repeat(list("0123"), sizes).tolist()
        assert found == [(number, number, turn) for number, turn in enumerate(turns)]
        assert [symbol[0] for symbol in trace.kernels["symbol"]] == list("0123")
        if steps_left > 0:
            break
    assert fatal_step > 25


def test_a_second_collector_is_refused_while_the_first_lives(recording):
    with pytest.raises(TraceError, match="still recording"):
        Collector(recording.path, recording.launch)


def test_a_trace_that_cannot_be_written_leaves_the_spool_to_recover(recording):
    process = recording.process()
    process.queue()
    process.submit(numbered(3))
    process.exit()
    table, aside = recording.path / "packets", recording.path / "aside"
    table.rename(aside)
    with pytest.raises(TraceError, match="rocproxy recover"):
        recording.finish()
    aside.rename(table)
    recording.collector = Collector(recording.path, recording.launch)
    trace = recording.finish()
    assert (trace.packets["kernarg"].tolist(), trace.problems) == ([0, 1, 2], [])


@pytest.mark.parametrize("cut", [0, 100, -1])
def test_a_truncated_spool_is_named_and_kept_while_others_are_recorded(recording, cut):
    for pid in (1, 2):
        process = recording.process(pid)
        process.queue()
        process.submit(numbered(3))
        process.exit()
    os.truncate(process.path, cut % process.path.stat().st_size)
    trace = recording.finish()
    assert sorted(trace.packets["pid"]) == [1, 1, 1] + [2, 2] * (cut == -1)
    assert trace.problems[0].message == (
        f"The spool {process.path} could not be read to its end: it is cut short."
    )
    assert process.path.exists()


def test_launches_that_share_a_trace_and_a_pid_share_no_number(tmp_path):
    first = Recording(tmp_path, host="a", rank=0, world_size=2)
    second = Recording(tmp_path, join=first, host="b", rank=1, world_size=2)
    for recording, wall in ((first, 2000), (second, 1000)):
        process = recording.process(pid=7, wall=wall)
        process.queue()
        process.submit(numbered(2))
        process.exit()
        trace = recording.finish()
    assert trace.problems == []
    assert trace.packets["queue"].tolist() == [1001, 1001, 1, 1]  # by the hosts' wall clocks


def test_the_collector_loads_no_pandas(recording):
    process = recording.process()
    process.queue()
    process.kernel(0x1000, "_Z3fooi")
    process.submit(np.random.default_rng(0).integers(0, 6, (500, 64), np.uint8))
    process.exit()
    recording.collector.close()
    script = """if True:
        import pathlib, sys
        from rocproxy.capture.spool import folder
        from rocproxy.trace.files import store
        print([name for name in ("numpy", "pyarrow", "pandas") if name in sys.modules])
        from rocproxy.capture.collector import Collector
        path = pathlib.Path(sys.argv[1])
        Collector(path, *store.read_launches(path)).finish(0)
        print("pandas" in sys.modules)"""
    printed = subprocess.check_output([sys.executable, "-c", script, recording.path], text=True)
    assert printed == "[]\nFalse\n"
    assert load(recording.path).count("packets") == 500
