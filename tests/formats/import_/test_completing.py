"""An import has calls, streams, sites and ranges, and no figure comes from what it lacks."""

import gzip
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

import rocproxy
from rocproxy.analysis.summary.totals import summarize
from rocproxy.formats.import_.completing import complete
from rocproxy.formats.import_.hip_functions import hip_function
from rocproxy.formats.import_.reading import ImportedProcess, Reading

DATA = Path(__file__).parents[1] / "data"
API_LIST = Path(__file__).parents[3] / "hooks" / "shim" / "calls" / "api_list.cpp"
T = 10**18 + 1  # which a float cannot hold
SIZES = {f"{size}_Size_{axis}": 1 for size in ("Workgroup", "Grid") for axis in "XYZ"}


def values(column):
    return [None if pd.isna(value) else value for value in column]


def kernels(starts, **columns):
    numbers = range(1, len(starts) + 1)
    usual = {"Agent_Id": "Agent 1", "Queue_Id": 1, "Stream_Id": 3, "Kernel_Name": "k()"}
    usual |= {"Thread_Id": 7, "Dispatch_Id": numbers, "Correlation_Id": numbers, **SIZES}
    times = {"Start_Timestamp": [T + one for one in starts]}
    times["End_Timestamp"] = [T + one + 11 for one in starts]
    return pd.DataFrame(usual | times | columns)


def regions(*rows, **columns):
    """Each row is a function or a label, an id, a start and an end."""
    table = pd.DataFrame(
        [(name, number, T + start, T + end) for name, number, start, end in rows],
        columns=["Function", "Correlation_Id", "Start_Timestamp", "End_Timestamp"],
    )
    domains = ["HIP_RUNTIME_API" if row[0][:3] == "hip" else "MARKER_CORE_API" for row in rows]
    return table.assign(**{"Domain": domains, "Process_Id": 7, "Thread_Id": 7} | columns)


def imported(folder, **tables):
    for kind, rows in tables.items():
        rows.to_csv(folder / f"out_{kind}.csv", index=False)
    return rocproxy.import_trace(folder, folder / "trace")


def test_the_functions_are_those_that_the_shim_records():
    rows = re.findall(r'\{"(\w+)", k(\w+), (.*)', API_LIST.read_text())
    assert len(rows) > 100
    for name, kind, traits in rows:
        found = hip_function(f"{name}_spt")
        assert (found.api, found.kind.replace("_", "")) == (name, kind.lower())
        assert found.waits == ("kWaits" in traits or "waiting" in traits), name
    assert hip_function("hipGetDevice") is hip_function("hipGraphAddMemcpyNode") is None


def test_calls_are_numbered_folded_and_described_as_in_a_recording():
    apis = "GetDevice StreamBeginCapture LaunchKernel StreamEndCapture LaunchKernel EventQuery "
    apis = [f"hip{name}" for name in f"{apis} EventQuery MemcpyAsync MemcpyAsync".split()]
    starts = [T + 10 * n for n in range(9)]
    calls = {"api": apis, "call": range(50, 59), "tid": 7, "start": starts, "stack": 1}
    calls |= {"end": [one + 2 for one in starts], "host_memory": [None] * 8 + ["pageable"]}
    frames = {"function": ["add", "main"], "file": ["/x/site-packages/t.py", "app.py"]}
    packets = {"kernel": pd.Categorical(["k"]), "call": 54, "stream": 3}
    process = ImportedProcess(
        *(Path(), pd.DataFrame(packets), pd.DataFrame(), pd.DataFrame()),
        copies=pd.DataFrame({"call": [57, 57], "bytes": 8, "direction": "host_to_device"}),
        calls=pd.DataFrame(calls),
        stacks=pd.DataFrame({"stack": 1, "frame": [0, 1], "line": [5, 12], **frames}),
    )
    complete([process], Reading(print))
    calls, [packet] = process.calls, process.packets.to_dict("records")
    assert calls["call"].tolist() == [*range(1, 8)]
    assert calls["captured"].tolist() == [False, True, *[False] * 5]
    assert (calls["polls"][4], calls["end"][4]) == (2, T + 62)
    assert values(calls["blocking"][4:]) == [False, None, True]
    assert (calls["stream"][3], calls["bytes"][5]) == (3, 16)
    assert [packet[name] for name in ("call", "time", "site")] == [4, T + 40, "app.py:12 in main"]
    assert process.stacks["role"].tolist() == ["library", "user"]


@pytest.mark.parametrize("with_hsa", [True, False])
def test_a_copy_counts_once_whether_or_not_its_call_is_known(tmp_path, with_hsa):
    for path in DATA.glob("blur_*"):
        if with_hsa or "hsa" not in path.name:
            shutil.copy(path, tmp_path)
    trace = rocproxy.import_trace(tmp_path, tmp_path / "trace")
    assert values(trace.copies["call"]) == ([3, 4, 7] if with_hsa else [None] * 3)
    summary = summarize(trace)
    assert summary.copies["copies"].tolist() == [2, 1]
    apis = summary.apis.set_index("api")
    assert (apis["unfinished"].sum(), apis["failed"].count()) == (0, 0)
    assert apis["blocked_ns"]["hipDeviceSynchronize"] == 2_529_998


def test_one_missing_call_leaves_the_other_submit_times(tmp_path):
    launches = [("hipLaunchKernel", n, 100 * n - 30, 100 * n - 21) for n in (2, 3)]
    trace = imported(
        tmp_path,
        kernel_trace=kernels([100, 200, 300]),
        regions_trace=regions(("step", 9, 50, 400), *launches),
    )
    for rows in (trace.packets, trace.read("packets", ["time"]), *trace.scan("packets", ["time"])):
        assert values(rows["time"]) == [None, T + 170, T + 270]
    assert values(trace.packets["range"]) == [None, "step", "step"]
    assert trace.select("step").packets["call"].tolist() == [1, 2]
    assert trace.calls["stream"].tolist() == [3, 3]
    summary = summarize(trace)
    assert set(summary.timing.latency.values()) == {30}
    # Without barriers, nothing tells a kernel's latency from a wait for another queue.
    assert summary.idle[["cause", "idle_ns"]].to_numpy().tolist() == [["host", 136], ["queued", 42]]


def test_without_calls_a_kernel_has_the_id_of_its_range_and_no_submit_time(tmp_path):
    markers = regions(("step", 1, 0, 50), ("inner", 2, 10, 21))
    trace = imported(tmp_path, kernel_trace=kernels([100, 200, 300]), marker_api_trace=markers)
    assert values(trace.packets["range"]) == ["step", "step/inner", None]
    assert (trace.packets["time"].count(), trace.has_calls) == (0, False)
    [stream] = summarize(trace).streams.to_dict("records")
    assert (stream["stream"], stream["kernels"], stream["launches"]) == (3, 3, None)


def test_a_filtered_trace_has_no_idle_time(tmp_path):
    launches = regions(*(("hipLaunchKernel", n, 100 * n - 30, 100 * n - 21) for n in (1, 2)))
    rows = kernels([100, 200], Dispatch_Id=[1, 9])
    summary = summarize(imported(tmp_path, kernel_trace=rows, hip_api_trace=launches))
    assert summary.timing.gpus["idle_ns"].count() == summary.timing.queues["idle_ns"].count() == 0
    assert summary.idle.empty
    assert dict(summary.not_judged.to_numpy())["launch_bound"] == "the source lacks some packets"


@pytest.mark.parametrize(
    ("used", "gpus"),
    [
        (["Agent 1", "Agent 3"], [0, 2]),
        (["Agent 3", "Agent 6"], [0, 2]),
        (["GPU 0", "GPU 2"], [0, 2]),
        (["Agent 1", "Agent 9"], [None, None]),
    ],
)
def test_each_way_to_name_an_agent_gives_its_gpu(tmp_path, used, gpus):
    agents = {"Node_Id": [0, 3, 5, 6], "Logical_Node_Id": range(4), "Name": "gfx942"}
    agents = pd.DataFrame(agents | {"Agent_Type": ["CPU", "GPU", "GPU", "GPU"]})
    trace = imported(tmp_path, kernel_trace=kernels([100, 200], Agent_Id=used), agent_info=agents)
    assert values(trace.queues["gpu"]) == gpus


def test_the_csv_of_several_databases_has_a_process_for_each(tmp_path):
    rows = kernels([100, 200], Guid=["a", "b"], Dispatch_Id=1, Correlation_Id=1)
    calls = [("hipLaunchKernel", 1, 70, 79), ("hipModuleLaunchKernel", 1, 170, 179)]
    calls = regions(*calls, Guid=["a", "b"], Process_Id=[7, 8])
    trace = imported(tmp_path, kernel_trace=rows, regions_trace=calls)
    found = trace.packets[["pid", "api"]].to_numpy().tolist()
    assert found == [[7, "hipLaunchKernel"], [8, "hipModuleLaunchKernel"]]
    assert trace.complete


def test_gzip_is_read_with_progress_unless_it_is_cut_short(tmp_path):
    for path in DATA.glob("blur_*"):
        (tmp_path / f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
    shutil.copy(DATA / "blur_kernel_trace.csv", tmp_path)
    shares = []
    trace = rocproxy.import_trace(tmp_path, tmp_path / "trace", on_progress=shares.append)
    assert (len(trace.packets), len(trace.copies), len(trace.calls)) == (1, 3, 9)
    assert shares == sorted(shares) and shares[0] < shares[-1] == 1
    cut = tmp_path / "blur_hip_api_trace.csv.gz"
    cut.write_bytes(cut.read_bytes()[:-20])
    with pytest.raises(rocproxy.SourceError, match=r"hip_api_trace\.csv\.gz is cut short"):
        rocproxy.import_trace(tmp_path, tmp_path / "again")
