"""Statistics of GPU times, against values worked out by hand from capture/timeline.py."""

import numpy as np
import pandas as pd
import pytest
from capture.spools import BOOT, Recording, numbered
from capture.timeline import record_timeline

from rocproxy.analysis.summary import summarize
from rocproxy.analysis.summary.busy import BusyTime
from rocproxy.trace.files import parts


@pytest.fixture(scope="module", params=[1, 100], ids=["a part for each packet", "one part"])
def summary(request, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parts, "FULL_PART_ROWS", request.param)
        trace = record_timeline(tmp_path_factory.mktemp("timeline"))
    assert trace.complete
    return summarize(trace)


def rows(table, *columns):
    """Return the rows as lists, with nanoseconds as microseconds and None for null."""
    chosen = table[list(columns)]
    chosen = chosen.assign(**{name: chosen[name] / 1000 for name in columns if "_ns" in name})
    return [[None if pd.isna(cell) else cell for cell in row] for row in chosen.to_numpy(object)]


def test_a_packet_with_no_time_is_counted_and_left_out_of_sums(summary):
    assert summary.timing.untimed == {"dispatches": 2, "barriers": 1, "copies": 1}
    columns = "kernel", "calls", "timed", "total_ns", "mean_ns", "min_ns", "max_ns", "share"
    assert rows(summary.timing.kernels, *columns) == [
        ["gemm", 3, 2, 400, 200, 100, 300, 0.8],
        ["relu", 2, 2, 60, 30, 20, 40, 0.12],
        ["__amd_rocclr_copyBuffer", 1, 1, 40, 40, 40, 40, 0.08],
        ["hang", 1, 0, None, None, None, None, None],
    ]


def test_overlaps_count_once_and_barriers_are_not_work(summary):
    assert rows(summary.timing.queues, "queue", "busy_ns", "idle_ns") == [
        [1, 140, 790],
        [2, 300, 0],
        [3, 40, 0],
        [4, None, None],
    ]
    assert rows(summary.timing.gpus, "gpu", "busy_ns", "idle_ns") == [[0, 430, 500], [1, 40, 0]]


def test_launch_latency_runs_from_the_reservation_to_the_start(summary):
    assert summary.timing.latency == {"mean_ns": 53_000, "min_ns": 10_000, "max_ns": 100_000}
    columns = "latency_mean_ns", "latency_min_ns", "latency_max_ns"
    assert rows(summary.timing.kernels, *columns)[:2] == [[50, 10, 90], [32.5, 20, 45]]
    assert rows(summary.timing.queues, *columns)[:2] == [[51.667, 10, 100], [90, 90, 90]]


def test_copies_add_up_by_direction_with_those_done_by_kernels(summary):
    assert rows(summary.copies, *summary.copies.columns) == [
        ["host_to_device", 2, (1 << 20) + 96, 0, 1, 1 << 20, 1000, 1],
        ["device_to_host", 1, 2048, 0, 1, 2048, 2, 0],
        ["unknown", 1, None, 1, 1, None, 40, 0],
    ]
    assert summary.transfer_kernels == {"copy": 1, "fill": 0}


def test_the_gpus_of_two_processes_are_kept_apart(tmp_path):
    recording = Recording(tmp_path, features={"timing": True})
    for rank in range(2):
        process = recording.process(100 + rank, variables=[f"RANK={rank}"])
        process.queue()
        process.submit(numbered(1))
        process.times(1, [0], BOOT, BOOT + 1000 * (rank + 1))
        process.exit()
    timing = summarize(recording.finish()).timing
    assert rows(timing.gpus, "rank", "gpu", "busy_ns") == [[0, 0, 1], [1, 0, 2]]
    assert rows(timing.kernels, "kernel", "calls", "total_ns") == [[None, 2, 3]]


@pytest.mark.parametrize("seed", range(20))
def test_busy_time_is_the_number_of_moments_that_any_interval_covers(seed):
    random = np.random.default_rng(seed)
    starts = 40 * np.arange(10)[:, None] + random.integers(0, 150, (10, 6))
    ends = starts + random.geometric(0.15, starts.shape) - 1
    covered, busy = np.zeros(ends.max(), bool), BusyTime(starts[0], ends[0])
    for part in range(1, 10):
        busy.retire(lambda _, its_ends, part=part: its_ends < starts[part:].min())
        busy.absorb(BusyTime(starts[part], ends[part]))
    for start, end in zip(starts.flat, ends.flat, strict=True):
        covered[start:end] = True
    assert (busy.busy, busy.idle) == (covered.sum(), (~covered[starts.min() :]).sum())
