"""HolisticTraceAnalysis reads the export, and so does the import."""

import json

import pytest
from formats.scene import NAMES, record_calls, record_scene, record_two_hosts
from pandas.testing import assert_frame_equal

import rocproxy


def analysis_of(folder):
    from hta.trace_analysis import TraceAnalysis  # It is slow to load, so not while collecting.

    return TraceAnalysis(trace_dir=str(folder))


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    return record_calls(tmp_path_factory.mktemp("calls"))


def test_hta_links_kernels_to_their_calls_and_steps(trace, tmp_path):
    whole = analysis_of(rocproxy.export(trace, "pytorch", tmp_path / "all").path).t
    events, symbols = whole.get_trace(0), whole.symbol_table.get_sym_table()
    kernels = events[events["cat"] == symbols.index("kernel")]
    assert [symbols[name] for name in kernels["name"]] == trace.packets["kernel"].dropna().tolist()
    senders = [symbols[events["name"][at]] if at else None for at in kernels["index_correlation"]]
    launch, graph = "hipLaunchKernel", "hipGraphLaunch"
    assert senders == [launch, graph, graph, None, launch]
    assert kernels["stream"].tolist() == [2, 3, 3, 1_000_001, 1]

    done = rocproxy.export(trace.select("inner"), "pytorch", tmp_path / "step")
    assert '"name": "ProfilerStep#0"' in (done.path / done.files[0]).read_text()


def test_hta_finds_each_rank_and_its_times(tmp_path):
    job = tmp_path / "job"
    job.mkdir()
    out = rocproxy.export(record_two_hosts(job), "pytorch", tmp_path / "out").path
    traces = analysis_of(out).t.get_all_traces()
    assert {rank: events["ts"].tolist() for rank, events in traces.items()} == {
        0: [0],
        1: [1_000_000] * 2,  # Its host booted a second later.
    }


def test_an_export_imports_as_it_was(trace, tmp_path):
    done = rocproxy.export(trace, "pytorch", tmp_path / "out")
    assert done.left_out == {"open_calls": 2, "other_packets": 1}
    again = rocproxy.import_trace(done.path, tmp_path / "again")
    work = ["time", "start", "end", "stream", "api", "range", "bytes"]
    dispatches = trace.packets[trace.packets["kind"] == "dispatch"]
    for before, after, columns in (
        (dispatches, again.packets, [*work, "kernel", "queue", "grid_x", "workgroup_x"]),
        (trace.copies, again.copies, [*work, "direction"]),
        (trace.ranges, again.ranges, ["path", "start", "end", "tid"]),
    ):
        assert_frame_equal(*(plain(rows[columns]) for rows in (before, after)))


def plain(rows):
    return rows.astype("string").reset_index(drop=True)


def test_an_untimed_simulated_trace_stays_so_and_keeps_any_name(tmp_path):
    (tmp_path / "in").mkdir()
    scene = record_scene(tmp_path / "in", timed=False, simulator={"arch": "gfx90a", "gpus": 1})
    done = rocproxy.export(scene, "pytorch", tmp_path / "out")
    assert done.files[0].startswith("simulated_")
    assert json.loads((done.path / done.files[0]).read_text())["rocproxy"]["simulated"]
    again = rocproxy.import_trace(done.path, tmp_path / "again")
    assert (again.simulated, again.timed) == (True, False)
    assert set(again.packets["kernel"]) == set(NAMES)
    assert again.ranges["kind"].tolist() == ["push", "push", "mark"]
