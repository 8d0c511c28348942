"""Plugins that inject: with and without a larger real ring, with timing, and in a chain."""

import numpy as np
import pyarrow.parquet as pq
import pytest
from shim.scenes import logged, packets_of, queue_of, said

import rocproxy
from rocproxy.trace.files import parts

SCENES = ("roomy", "tight", "largest")
one_runtime = pytest.mark.runtimes("5.2")


def expected_places(packets):
    """Return (index, offset, kind, change) of what wrap_plugin.cpp makes of these packets."""
    places = []
    for index, kind in zip(packets["index"], packets["kind"], strict=True):
        wrapped = kind == "dispatch"
        places += [(index, -1, "dispatch", "injected")] * wrapped
        places += [(index, 0, kind, "replaced" if wrapped and index % 2 == 0 else None)]
        places += [(index, 1, "barrier_and", "injected")] * (wrapped and index % 3 == 0)
    return places


def test_injection_keeps_every_promise_of_a_queue(run_traced, plugin):
    run = run_traced("plugin_scenes", plugins=[plugin("wrap_plugin")], timeout=60)

    run.assert_whole()
    [[cooperative]] = said(run, "size:tight")
    sizes = {scene: (queue_of(run, scene).size, logged(run, scene).size) for scene in SCENES}
    assert sizes == {"roomy": (64, 256), "tight": (cooperative,) * 2, "largest": (131072,) * 2}
    assert said(run, "size:roomy") == [[64]]
    assert said(run, "passed:roomy") == said(run, "passed:tight") == [[0]]
    for scene in SCENES:
        queue, packets = queue_of(run, scene), packets_of(run, scene)
        got = run.trace.gpu_packets.query(f"queue == {queue.queue}")
        places = got[["index", "offset", "kind", "change"]].to_numpy(object, na_value=None)
        assert list(map(tuple, places)) == expected_places(packets)
        assert said(run, f"faults:{scene}") == [[0]]
        assert not packets.query("kind == 'dispatch'")["barrier"].any()
        assert len(packets.query("grid_x == 7 and kernarg == 0")) == 10  # the echoes
        assert (queue.submitted, queue.consumed) == (len(packets), len(packets))
        assert queue.submitted + queue.injected == len(logged(run, scene).index)

        told = got.query("offset == -1")
        assert told["grid_y"].tolist() == (told["index"] + 1).tolist()
        assert set(told["grid_z"]) == {queue.hsa_id + 1}
        assert told["correlation"].tolist() == packets.query("kind == 'dispatch'")["tid"].tolist()
        assert set(zip(told["kernel"], told["plugin"], strict=True)) == {("touch", "wrap")}


@one_runtime
def test_timing_gives_each_packet_its_own_time_among_injected_ones(run_traced, plugin):
    run = run_traced("plugin_scenes", plugins=[plugin("wrap_plugin")], timing=True, timeout=60)

    assert run.trace.problems == []
    for scene in SCENES:
        log, packets = logged(run, scene), packets_of(run, scene)
        got = run.trace.gpu_packets.query(f"queue == {queue_of(run, scene).queue}")
        raw, own = run.trace.gpu_packet_bytes()[got.index], (got["offset"] == 0).to_numpy()
        assert np.array_equal(raw[:, :56], log.packets[:, :56])  # all but the lent signals
        assert np.array_equal(raw[~own], log.packets[~own])
        durations = (packets["end"] - packets["start"]).to_numpy(np.int64)
        assert np.allclose(durations, (log.end_ns - log.start_ns)[own], rtol=0.01, atol=20)


@one_runtime
@pytest.mark.mode("plain")
def test_a_plugin_is_told_the_thread_under_stacks_too(run_traced, plugin):
    run = run_traced("plugin_scenes", plugins=[plugin("wrap_plugin")], stacks=True, timeout=60)

    run.assert_whole()
    sent = run.trace.packets.query("kind == 'dispatch'").sort_values(["queue", "index"])
    assert run.trace.changes.query("offset == -1")["correlation"].tolist() == sent["tid"].tolist()


@one_runtime
@pytest.mark.mode("plain")
def test_plugins_run_in_order_and_a_lost_injection_is_noticed(run_traced, plugin, serialize):
    run = run_traced("plugin_scenes", plugins=[plugin("wrap_plugin"), serialize], timeout=60)

    run.assert_whole()
    changes = run.trace.changes.query("kind == 'dispatch'")
    replaced, injected = changes.query("offset == 0"), changes.query("offset != 0")
    authors = np.where(replaced["index"] % 2 == 0, "wrap, serialize", "serialize")
    assert replaced["plugin"].tolist() == authors.tolist()
    assert set(zip(injected["plugin"], injected["release"], strict=True)) == {("wrap", "none")}

    part = max((run.trace.path / "changes").glob("*.parquet"), key=lambda path: path.stat().st_size)
    rows = pq.read_table(part)
    first_injected = rows["offset"].to_pylist().index(-1)
    parts.write_part(part, rows.filter(np.arange(len(rows)) != first_injected))
    causes = {problem.cause: problem.count for problem in rocproxy.load(run.trace.path).problems}
    assert causes == {"missing_changes": 1, "missing_rows": 1}
