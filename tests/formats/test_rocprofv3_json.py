"""rocprofv3's JSON is imported, whether rocprofv3 wrote it or rocproxy did."""

import gzip
import json

import pytest
from formats.databases import T0, rows

import rocproxy
from rocproxy.analysis.diff import compare

KINDS = {
    "NONE": [],
    "HSA_CORE_API": ["hsa_signal_store_screlease"],
    "HIP_RUNTIME_API_EXT": ["hipLaunchKernel", "hipMemsetD32Async"],
    "MARKER_CORE_RANGE_API": ["roctxMarkA", "roctxThreadRangeA", "roctxProcessRangeA"],
    "MEMORY_COPY": ["MEMORY_COPY_NONE", "MEMORY_COPY_DEVICE_TO_HOST"],
}


def record(kind, operation, correlation, start, end, **more):
    times = {"start_timestamp": T0 + start, "end_timestamp": T0 + end}
    ids = {"thread_id": 701, "correlation_id": {"internal": correlation, "external": 0}}
    return {"kind": kind, "operation": operation, **ids, **times, **more}


def entry(pid=700):
    """The dispatch has the id of an HSA call inside the launch, and agents have large handles."""
    info = {"agent_id": {"handle": 9002}, "queue_id": {"handle": 1}, "kernel_id": 4}
    info |= {"dispatch_id": 1, "private_segment_size": 0, "group_segment_size": 32}
    info |= {"grid_size": {"x": 640, "y": 1, "z": 1}, "workgroup_size": {"x": 64, "y": 1, "z": 1}}
    ends = {"src_agent_id": {"handle": 9002}, "dst_agent_id": {"handle": 9000}}
    given = [{"name": "count", "value": "10"}, {"name": "stream", "value": "nullptr"}]
    return {
        "metadata": {"pid": pid},
        "agents": [
            {"id": {"handle": 9000 + n}, "type": 2 if n else 1, "logical_node_id": n, "name": name}
            for n, name in enumerate(["EPYC", "gfx90a", "gfx942"])
        ],
        "strings": {
            "buffer_records": [{"kind": kind, "operations": own} for kind, own in KINDS.items()],
            "marker_api": [{"key": 1, "value": "step"}, {"key": 6, "value": "epoch"}],
        },
        "kernel_symbols": [{"kernel_id": 4, "kernel_name": "_Z5scalePf.kd", "sgpr_count": 16}],
        "buffer_records": {
            "kernel_dispatch": [
                record(9, 2, 3, 31, 77, dispatch_info=info, stream_id={"handle": 2})
            ],
            "hip_api": [record(2, 0, 2, 10, 20), record(2, 1, 4, 40, 50, args=given)],
            "hsa_api": [record(1, 0, 3, 15, 16)],
            "marker_api": [record(3, 1, 1, 5, 25), record(3, 2, 6, 0, 99)],
            "memory_copy": [record(4, 1, 5, 81, 90, bytes=64, **ends)],
        },
    }


def text_of(*entries):
    return json.dumps({"rocprofiler-sdk-tool": entries})


def test_each_entry_is_a_process_with_its_calls_and_ranges(tmp_path):
    path = tmp_path / "run_results.json.gz"
    path.write_bytes(gzip.compress(text_of(entry(700), {}, entry(800)).encode()))
    trace = rocproxy.import_trace(path, tmp_path / "t")
    assert rows(trace.packets, "pid kernel time start lds api stream range") == [
        (pid, "scale(float*)", T0 + 15, T0 + 31, 32, "hipLaunchKernel", 2, "step")
        for pid in (700, 800)
    ]
    assert rows(trace.queues, "gpu agent") == [(1, "gfx942")] * 2
    assert rows(trace.calls, "api bytes stream")[1] == ("hipMemsetD32Async", 40, 0)
    assert rows(trace.copies, "direction bytes source_gpu") == [("device_to_host", 64, 1)] * 2
    assert rows(trace.ranges, "name kind")[:2] == [("epoch", "start"), ("step", "push")]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (text_of(entry())[:-9], "is cut short"),
        (text_of(), "has no dispatch"),
        (text_of(entry()).replace('"x": 640', '"x": "wide"'), "`buffer_records.kernel_dispatch`"),
        (text_of(entry()).replace("dispatch_info", "info"), "have no agent"),
    ],
    ids=range(4),
)
def test_a_refusal_names_its_cause(tmp_path, text, words):
    (tmp_path / "r.json").write_text(text)
    with pytest.raises(rocproxy.SourceError, match=words):
        rocproxy.import_trace(tmp_path / "r.json", tmp_path / "t")


@pytest.mark.mode("plain")
@pytest.mark.runtimes("6.3")
@pytest.mark.parametrize("timing", [True, False])
def test_an_export_comes_back_as_it_was_recorded(run_traced, tmp_path, timing):
    recorded = run_traced("gate_steps", 3, "none", timing=timing).trace
    rocproxy.export(recorded, "rocprofv3-json", tmp_path / "r.json")
    trace = rocproxy.import_trace(tmp_path / "r.json", tmp_path / "t")
    assert (trace.simulated, trace.timed, trace.complete) == (True, timing, True)
    columns = "symbol tid start end grid_x lds api stream range"
    dispatches = recorded.packets[recorded.packets["kind"] == "dispatch"]
    assert rows(trace.packets, columns) == rows(dispatches, columns)
    assert rows(trace.calls, "api start end") == rows(recorded.calls, "api start end")
    assert rows(trace.ranges, "path start end") == rows(recorded.ranges, "path start end")
    assert compare(recorded, trace).verdict == "same"
