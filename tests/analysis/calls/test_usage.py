"""Functions, graphs and unseen calls, in traces whose calls are scripted."""

import pytest
from analysis.calls.scripted import rows
from capture.spools import packets
from formats.scene import barrier

import rocproxy
from rocproxy.analysis.calls import api_times, graph_use, stream_use, unseen_packets


def test_a_doorbell_counts_once_whatever_it_carries(script):
    run = script()
    graph = run.call("hipGraphLaunch", 10, 50, stream=1)
    for time in (20, 30, 40):
        run.send(time, call=graph, doorbell=0)
        run.cut()
    run.launch(100)
    run.launch(200, queue=2)
    assert rows(
        graph_use(run.finish()), "launched", "calls", "kernels", "doorbells", "host_ns"
    ) == [
        ("in graphs", 1, 3, 1, 40),
        ("outside graphs", 2, 2, 2, 40),
    ]


def test_kernels_that_have_no_call_leave_the_counts_unknown(script):
    run = script(variables=["AMD_DIRECT_DISPATCH=0"])
    run.call("hipGraphLaunch", 10, 50, stream=1)
    run.send(60, tid=8)
    trace = run.finish()
    assert rows(graph_use(trace), "calls", "kernels") == [(1, None), (0, None)]
    assert rows(stream_use(trace), "graph_launches", "kernels") == [(1, None)]
    assert rows(api_times(trace), "packets") == [(None,)]


def test_polls_failures_and_open_calls_are_told_apart(script):
    run = script()
    run.call("hipEventQuery", 10, 1010, bytes=40, result=600)
    run.call("hipMalloc", 2000, 2030, 8, handle=1)
    run.call("hipMalloc", 3000, 3010, 1 << 50, result=2)
    run.call("hipDeviceSynchronize", 4000, 0)
    columns = "api", "calls", "failed", "unfinished", "total_ns", "mean_ns", "max_ns", "bytes"
    assert rows(api_times(run.finish()), *columns) == [
        ("hipEventQuery", 40, 0, 0, 1000, None, 1000, None),
        ("hipMalloc", 2, 1, 0, 40, 20, 30, 8),
        ("hipDeviceSynchronize", 1, 0, 1, None, None, None, None),
    ]


@pytest.mark.parametrize(
    ("variables", "by_another_thread"),
    [([], "other_thread"), (["AMD_DIRECT_DISPATCH=0"], "no_direct_dispatch")],
)
def test_packets_without_a_call_are_counted_by_cause(script, variables, by_another_thread):
    run = script(variables=variables)
    run.launch(100)
    for count, fields in enumerate([{}, {"queue": 2}, {"tid": 8}], 1):
        for _ in range(count):
            run.send(200, **fields)
    assert rows(unseen_packets(run.finish()), "cause", "packets") == [
        (by_another_thread, 3),
        ("other_queue", 2),
        ("other_function", 1),
    ]


@pytest.mark.parametrize(("calls", "expected"), [(True, [("not_hip", 1)]), (False, [])])
def test_a_call_is_missed_only_if_calls_were_recorded(script, calls, expected):
    run = script(features={"calls": calls})
    run.send(200)
    assert rows(unseen_packets(run.finish()), "cause", "packets") == expected


def test_barriers_with_no_call_are_hips_own_unless_their_queue_is_anothers(script):
    run = script()
    run.launch(100)
    run.send(200, queue=2)
    for queue, tid in (1, 7), (1, 8), (2, 7):
        run.process.submit(packets(barrier()), queue, ticks=600, tid=tid)
    assert sorted(rows(unseen_packets(run.finish()), "cause", "packets")) == [
        ("other_queue", 2),
        ("own_barrier", 2),
    ]


def test_launches_are_unknown_even_if_a_graphs_kernels_have_their_call(script, tmp_path):
    run = script(variables=["AMD_DIRECT_DISPATCH=0"])
    run.send(20, call=run.call("hipGraphLaunch", 10, 50, stream=1))
    run.call("hipLaunchKernel", 60, 70, stream=1)
    run.send(80, tid=8)
    trace = run.finish()
    assert rows(graph_use(trace), "calls", "kernels") == [(1, None), (1, None)]
    assert rocproxy.export(trace, "perfetto", tmp_path / "out").written["packets"] == 2


def test_a_launch_that_loads_code_does_not_move_the_median(script):
    run = script()
    for number, time in enumerate([90_000_000, 5000, 4000, 7000, 3000], 1):
        run.call("hipLaunchKernel", number * 10**8, number * 10**8 + time, stream=0)
        run.cut()
    in_graphs, outside = rows(graph_use(run.finish()), "median_ns")
    assert (in_graphs, outside) == ((None,), (pytest.approx(5000, rel=0.02),))


@pytest.mark.parametrize(("wait_left_out", "expected"), [(False, True), (True, False)])
def test_streams_do_not_take_turns_across_packets_that_were_left_out(
    script, wait_left_out, expected
):
    run = script()
    for number in range(1, 31):
        time = 100 * number
        run.send(time, call=run.call("hipLaunchKernel", time, time + 1, stream=1 + number % 2))
        if wait_left_out:
            run.launch_in_a_pause(time + 50, 1)
    found = rocproxy.findings(run.finish())["finding"].tolist()
    assert ("streams_share_queue" in found) == expected
