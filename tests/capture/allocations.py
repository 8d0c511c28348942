"""Run by test_new_table.py, on a copy of the package that has the table `allocations`."""

import csv
import shutil
import sys
from pathlib import Path

import numpy as np
from capture.spools import BOOT, Recording

import rocproxy
from rocproxy.capture.collector import Collector
from rocproxy.capture.spool.layout import Unrecorded

STORED = Path(__file__).parents[2] / "traces" / "format-1"


def allocate(process, times, **fields):
    """Record an allocation at each time, with as many bytes as its time has nanoseconds."""
    times = np.array(times)
    process.records("ALLOCATIONS", len(times), ticks=2 * times, bytes=times, tid=7, **fields)


def record(folder, **features):
    recording = Recording(folder, features=features)
    process = recording.process()
    allocate(process, [30, 10, 40, 20])
    process.exit()
    return recording.finish()


def causes(trace):
    return {problem.cause: problem.count for problem in trace.problems}


def it_is_stored_in_order_and_counted(folder):
    trace = record(folder)
    assert trace.complete
    rows = trace.allocations[["pid", "time", "tid", "bytes"]].to_numpy().tolist()
    assert rows == [[100, BOOT + time, 7, time] for time in (10, 20, 30, 40)]
    assert trace.processes["allocations"].tolist() == [4]


def a_trace_that_lost_its_rows_or_its_folder_is_incomplete(folder):
    path = record(folder).path
    (path / "allocations" / "000000-000000.parquet").unlink()
    assert causes(rocproxy.load(path)) == {"missing_rows": 4}
    shutil.rmtree(path / "allocations")
    assert causes(rocproxy.load(path)) == {"damaged_parts": 1, "missing_rows": 4}


def keep_last_keeps_the_newest(folder):
    trace = record(folder, keep_last=2)
    assert trace.allocations["bytes"].tolist() == [30, 40]
    assert list(map(str, trace.problems)) == ["As requested, the trace leaves out 2 allocations."]


def a_window_leaves_out_the_rest(folder):
    trace = rocproxy.load(record(folder).path, window=(BOOT + 20, BOOT + 40))
    assert trace.allocations["bytes"].tolist() == [20, 30]
    assert causes(trace) == {"outside_window": 2}


def it_is_exported_as_csv(folder):
    rocproxy.export(record(folder), "csv", folder / "csv")
    with (folder / "csv" / "allocations.csv").open(encoding="utf-8-sig") as file:
        assert [row["bytes"] for row in csv.DictReader(file)] == ["30", "10", "40", "20"]


def a_second_collector_repeats_no_row_and_no_count_of_a_pause(folder):
    recording = Recording(folder)
    process = recording.process()
    allocate(process, [10, 20], context=[0, Unrecorded.PAUSED])
    recording.collector.drain()
    recording.collector.close()
    allocate(process, [30])
    process.exit()
    recording.collector = Collector(recording.path, recording.launch)
    trace = recording.finish()
    assert trace.allocations["bytes"].tolist() == [10, 30]
    assert causes(trace) == {"unrecorded_allocations": 1}


def an_older_trace_has_no_rows_and_is_complete(folder):
    trace = rocproxy.load(STORED / "steps")
    assert trace.complete
    assert trace.allocations.empty and "bytes" in trace.allocations
    assert trace.processes["allocations"].isna().all()
    rocproxy.export(trace, "csv", folder / "csv")
    assert len((folder / "csv" / "allocations.csv").read_text().splitlines()) == 1


if __name__ == "__main__":
    for check in (
        it_is_stored_in_order_and_counted,
        a_trace_that_lost_its_rows_or_its_folder_is_incomplete,
        keep_last_keeps_the_newest,
        a_window_leaves_out_the_rest,
        it_is_exported_as_csv,
        a_second_collector_repeats_no_row_and_no_count_of_a_pause,
        an_older_trace_has_no_rows_and_is_complete,
    ):
        folder = Path(sys.argv[1], check.__name__)
        folder.mkdir()
        check(folder)
