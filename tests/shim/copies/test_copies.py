"""Every asynchronous copy that succeeds is a row of `copies`."""

import pandas as pd
import pytest
from shim.scenes import said

from rocproxy.analysis.summary import summarize

pytestmark = pytest.mark.every_runtime

UP, DOWN = "host_to_device", "device_to_host"
# Direction, bytes, source GPU and destination GPU.
EXPECTED = {
    "upload": [UP, 100, None, 0],
    "download": [DOWN, 200, 1, None],
    "within": ["device_to_device", 300, 0, 0],
    "across": ["device_to_device", 400, 0, 1],
    "on_host": ["host_to_host", 500, None, None],
    "empty": [UP, 0, None, 0],
    "box_up": [UP, 384, None, 0],
    "box_down": [DOWN, 384, 0, None],
    "waiting": [UP, 700, None, 0],
}


@pytest.fixture(scope="module", params=[False, True], ids=["untimed", "timed"])
def run(request, run_traced):
    return run_traced("copies", gpus=2, timing=request.param)


def rows(table, *columns):
    cells = table[list(columns)].to_numpy(object)
    return [[None if pd.isna(cell) else cell for cell in row] for row in cells]


def test_each_copy_has_its_direction_bytes_and_agents(run):
    copies = run.trace.copies
    assert rows(copies, "direction", "bytes", "source_gpu", "destination_gpu") == [
        *EXPECTED.values()
    ]
    assert rows(copies[:2], "source_agent", "destination_agent") == [
        ["host", "gfx90a"],
        ["gfx90a", "host"],
    ]
    assert rows(copies, "destination", "source", "completion_signal") == [
        said(run, name)[0][1:] for name in EXPECTED
    ]
    assert rows(copies[-1:], "dependencies", "dep_signal_0", "dep_signal_1", "dep_signal_2") == [
        [2, *said(run, "awaited")[0], None]
    ]


def test_a_refused_copy_leaves_no_row_and_no_gap(run):
    invalid_argument = 0x1001
    assert [said(run, name)[0][0] for name in ("refused", "box_refused")] == [invalid_argument] * 2
    assert run.trace.copies["index"].tolist() == list(range(len(EXPECTED)))
    assert run.trace.complete


def test_the_summary_adds_copies_up_and_counts_those_with_no_time(run, runtime):
    copies, summary = run.trace.copies, summarize(run.trace)
    untimed = [name for name, end in zip(EXPECTED, copies["end"], strict=True) if pd.isna(end)]
    if run.trace.timed:
        assert untimed == (["on_host", "empty"] if runtime.name == "5.2" else ["empty"])
        assert summary.timing.untimed["copies"] == len(untimed)
    else:
        assert (untimed, summary.timing) == ([*EXPECTED], None)
    assert rows(summary.copies, "direction", "copies", "bytes") == [
        ["host_to_host", 1, 500],
        [UP, 4, 1184],
        [DOWN, 2, 584],
        ["device_to_device", 2, 700],
    ]
