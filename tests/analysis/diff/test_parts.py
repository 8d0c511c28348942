"""A comparison reads traces part by part, keeps little of them, and counts as the gate does."""

import json
import tracemalloc
from contextlib import redirect_stdout

import numpy as np
import pytest
from capture.spools import Recording, dispatch, packets
from rocproxy.cli.views import diff_lines, diff_view
from rocproxy.cli.views.diff_lines import lines_of

from rocproxy import gate
from rocproxy.analysis.diff import compare
from rocproxy.analysis.diff.align import Budget
from rocproxy.analysis.diff.script import edit_script
from rocproxy.trace.files import parts

KERNELS = {"a": 0x1000, "b": 0x2000, "x": 0x3000}


def record(folder, bursts):
    """Each burst is (queue, tid, ticks, packets), and is collected before the next is sent."""
    folder.mkdir()
    recording = Recording(folder)
    process = recording.process()
    for name, address in KERNELS.items():
        process.kernel(address, name)
    for queue in sorted({queue for queue, *_ in bursts}):
        process.queue(queue)
    for queue, tid, ticks, sent in bursts:
        process.submit(sent, queue, tid=tid, ticks=ticks)
        recording.collector.drain()
    process.exit()
    return recording.finish()


def launches(names):
    return packets(*(dispatch(KERNELS[name]) for name in names))


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(parts, "FULL_PART_ROWS", 2)


def test_shown_packets_are_read_from_the_right_parts(tmp_path, small_parts):
    def bursts(*names):
        return [(1, 1 + turn % 2, turn, launches(one)) for turn, one in enumerate(names)]

    a = record(tmp_path / "a", bursts("aa", "bb", "aa", "bb", "aa", "bb"))
    b = record(tmp_path / "b", bursts("aa", "bb", "aa", "bxb", "xaa", "bb"))
    assert len(b.parts("packets")) == 6
    [group] = compare(a, b).groups
    assert [(one.departure, one.packet_a["index"]) for one in group.sequences] == [(3, 7), (4, 8)]
    changes = [
        [(line.packet["symbol"], line.packet["index"]) for line in lines if line.sign == "+"]
        for lines in lines_of(group.sequences, None)
    ]
    assert changes == [[("x", 7)], [("x", 9)]]


@pytest.mark.parametrize(("ticks", "verdict"), [(0, "same"), (40, "different")])
def test_a_threads_packets_are_ordered_by_time_across_parts(tmp_path, small_parts, ticks, verdict):
    other_thread = (3, 2, 0, launches("xx"))
    a = record(tmp_path / "a", [(1, 1, 0, launches("aabb")), other_thread])
    late = [(1, 1, 20, launches("bb")), other_thread, (2, 1, ticks, launches("aa"))]
    assert compare(a, record(tmp_path / "b", late)).verdict == verdict


def test_diff_and_the_gate_count_the_same_fences(tmp_path):
    def headers(*values):
        return [(1, 1, 0, packets(*(dispatch(header=value) for value in values)))]

    # Each scope is acquired and released as often in A as in B, but by other packets.
    a = record(tmp_path / "a", headers(0x1502, 0x0B02, 0x1502))
    b = record(tmp_path / "b", headers(0x0D02, 0x1302, 0x1402))
    [group] = compare(a, b).groups
    in_diff = {f"fences: {one.name}": (one.a, one.b) for one in group.counts}
    gate.update(tmp_path / "app.toml", [a])
    changes = gate.check(tmp_path / "app.toml", b).changes
    in_gate = {one.name: (one.expected, one.found) for one in changes}
    assert in_gate == in_diff | {"launches without the barrier bit of a": (0, 1)}
    assert in_diff == {
        "fences: dispatch acquire=system release=system": (2, 0),
        "fences: dispatch acquire=agent release=agent": (1, 0),
        "fences: dispatch acquire=system release=agent": (0, 1),
        "fences: dispatch acquire=agent release=system": (0, 1),
        "fences: dispatch acquire=system release=system unordered": (0, 1),
    }


def test_a_script_that_cannot_be_folded_keeps_no_object_for_each_change():
    a, b = np.resize(np.uint8([1, 2]), 400_000), np.resize(np.uint8([1, 3]), 400_000)
    tracemalloc.start()
    try:
        script = edit_script(a, b, Budget(), Budget(0))
        kept, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (script.added, script.removed, script.cut_short) == (200_000, 200_000, True)
    assert kept < 10 * len(a)
    assert peak < 50 * len(a)


def test_json_with_all_lines_is_written_without_holding_it(tmp_path, monkeypatch):
    monkeypatch.setattr(diff_lines, "_LINES_READ_AT_ONCE", 100)
    unlike = packets(*(dispatch(KERNELS["x"], grid=(size, 1, 1)) for size in range(1, 6001)))
    a = record(tmp_path / "a", [(1, 1, 0, launches("a"))])
    diff = compare(a, record(tmp_path / "b", [(1, 1, 0, unlike)]))
    with (path := tmp_path / "diff.json").open("w") as file, redirect_stdout(file):
        tracemalloc.start()
        try:
            diff_view.show_json(diff, None)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    content = json.loads(text := path.read_text())
    assert len(content["groups"][0]["sequences"][0]["lines"]) == 6001
    assert text.splitlines(keepends=True) == f"{json.dumps(content, indent=2)}\n".splitlines(True)
    assert peak < len(text) / 2
