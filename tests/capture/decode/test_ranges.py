"""Range records in orders that a real program cannot be steered into."""

import numpy as np
from capture.spools import BOOT, Recording, numbered

from rocproxy.capture.collector import Collector
from rocproxy.capture.decode.ranges import RANGE_RECORD, RangeKind


def write(process, kind, id_, time, name=b"", parent=0):
    record = np.array([(kind, 0, int(parent != 0), 7, id_, parent, 2 * time)], RANGE_RECORD)
    text = bytes([RangeKind.TEXT]) + name.ljust(31, b"\0") if name else b""
    process.append("RANGES", record.tobytes() + text)


def kill_and_resume(recording):
    recording.collector.drain()
    recording.collector.close()
    recording.collector = Collector(recording.path, recording.launch)


def test_open_ranges_and_early_stops_survive_a_killed_collector(tmp_path):
    recording = Recording(tmp_path)
    process = recording.process()
    process.queue()
    wide = 2**32 + 5  # its context is 5
    write(process, RangeKind.PUSH, 1, 10, b"outer")
    write(process, RangeKind.PUSH, wide, 20, b"closed", parent=1)
    write(process, RangeKind.END, wide, 30)
    write(process, RangeKind.END, 9, 60)  # by a thread whose chunk is read first
    kill_and_resume(recording)
    write(process, RangeKind.START, 9, 40, b"overtaken")
    write(process, RangeKind.MARK, 10, 70, b"mark", parent=1)
    process.submit(numbered(4), context=[5, 1, 9, 0])
    kill_and_resume(recording)
    process.exit()
    trace = recording.finish()
    assert trace.ranges["path"].tolist() == ["outer", "outer/closed", "overtaken", "outer/mark"]
    assert (trace.ranges["end"] - BOOT).fillna(-1).tolist() == [-1, 30, 60, 70]
    assert trace.packets["range"].dropna().tolist() == ["outer/closed", "outer", "overtaken"]
    assert trace.ranges["number"].fillna(-1).tolist() == [0, 0, 0, -1]
    assert trace.complete


def test_a_step_keeps_the_number_by_which_the_shim_chose_it(tmp_path):
    recording = Recording(tmp_path, features={"range": "step", "steps": "1:2"})
    process = recording.process()
    write(process, RangeKind.START, 1, 10, b"step")  # counted second, and quicker to the clock
    write(process, RangeKind.START, 2, 11, b"step")
    write(process, RangeKind.END, 1, 20, parent=2)
    write(process, RangeKind.END, 2, 21, parent=1)
    process.exit()
    assert recording.finish().ranges["number"].tolist() == [1, 0]
