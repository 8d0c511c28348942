"""A log gives the calls and streams that rocproxy recorded of the same run."""

import pandas as pd
import pytest
from support.hip_log import Log, imported

import rocproxy

pytestmark = pytest.mark.mode("plain")


def rows(frame, *columns):
    return frame[list(columns)].astype(object).fillna("null").to_numpy().tolist()


@pytest.mark.every_runtime
def test_calls_and_their_packets_equal_the_recorded_ones(run_traced, tmp_path):
    run = run_traced("hip_calls", "every_kind", env={"AMD_LOG_LEVEL": "5"})
    trace = imported(tmp_path, run.stderr)
    columns = "api", "kind", "stream", "result", "handle", "direction", "host_memory"
    assert rows(trace.calls, *columns) == rows(run.trace.calls, *columns)
    # ROCm 5.2 does not log the arguments of the first call.
    assert rows(trace.calls[1:], "bytes") == rows(run.trace.calls[1:], "bytes")
    for table in ("packets", "copies"):
        ours, recorded = (rows(getattr(one, table), "api", "stream") for one in (trace, run.trace))
        assert sorted(ours, key=str) == sorted(recorded, key=str)


@pytest.mark.every_runtime
def test_level_3_gives_each_launch_or_says_that_a_graph_hides_some(run_traced, tmp_path):
    run = run_traced("hip_calls", "graph", env={"AMD_LOG_LEVEL": "3"})
    trace = imported(tmp_path, run.stderr)
    assert {"barriers", "headers", "queues"} <= trace.lacks
    recorded = run.trace.packets.query("kind == 'dispatch'")
    ours, plain = (one[one["api"] != "hipGraphLaunch"] for one in (trace.packets, recorded))
    assert rows(ours, "kernel", "stream", "grid_x") == rows(plain, "kernel", "stream", "grid_x")
    causes = [problem.cause for problem in trace.problems]
    assert (len(trace.packets), causes) in ((len(recorded), []), (len(plain), ["missing_packets"]))


def test_a_log_below_level_3_names_the_fix(tmp_path):
    with pytest.raises(rocproxy.SourceError, match=r"up to level 1.*AMD_LOG_LEVEL=5"):
        imported(tmp_path, Log().say("Cannot find a symbol").text.replace(":3:", ":1:"))


def test_calls_that_overlap_without_thread_ids_are_left_out(tmp_path):
    log = Log(pid=None).enter("hipDeviceSynchronize").enter("hipLaunchKernel").launch("k()")
    trace = imported(tmp_path, log.leave("hipDeviceSynchronize").leave("hipLaunchKernel").text)
    assert ("calls" in trace.lacks, trace.packets["api"].isna().all()) == (True, True)


def test_work_belongs_to_the_outer_call_and_never_to_one_whose_return_is_not_logged(tmp_path):
    log = Log().enter("hipEventRecord", "0x5, 0x6").enter("hipGraphLaunch", "0x9, 0x6")
    log.enter("hipLaunchKernel").launch("inner()").leave("hipLaunchKernel").leave("hipGraphLaunch")
    trace = imported(tmp_path, log.launch("later()").text)
    assert trace.calls["api"].tolist() == ["hipEventRecord", "hipGraphLaunch"]
    assert trace.packets["call"].tolist() == [2, pd.NA]


def test_the_newest_lines_for_queues_and_extended_dispatches_are_understood(tmp_path):
    log = Log().say(
        "Created SWq=0x10 HWq=0x100 size 4096 priority 1 cooperative 0 flags 0x0",
        "ShaderName : k()",
        "SWq=0x10, HWq=0x100, id=1, Dispatch Header = 0xb00 (type=0, barrier=1, acquire=1, "
        "release=1), setup=3, cluster_count=[3, 1, 1], cluster_size=[2, 1, 1], workgroup="
        "[64, 1, 1], private_seg_size=0, group_seg_size=0, kernel_obj=0xa0, kernarg_address=0xb0, "
        "dep_signal=0xc0, completion_signal=0xd0, rptr=0, wptr=0",
    )
    trace = imported(tmp_path, log.text)
    columns = "kernel", "grid_x", "kernarg", "dep_signal_0", "completion_signal"
    assert rows(trace.packets, *columns) == [["k()", 384, 0xB0, 0xC0, 0xD0]]
    assert trace.queues["size"].tolist() == [4096]
