"""Imports the JSON of PyTorch's profiler."""

import json

import pandas as pd
import pytest
from formats.profiles import ADD, BASE, T0, call, imported, launch, on_gpu, span, write

import rocproxy


def step(number, start, **where):
    return [
        span("user_annotation", f"ProfilerStep#{number}", start, 100),
        span("python_function", "train.py(12): forward", start + 1, 50),
        span("python_function", "contextlib.py(78): inner", start + 2, 40),
        span("python_function", "torch/nn/functional.py(9): linear", start + 3, 30),
        span("python_function", "<built-in function linear>", start + 4, 20),
        span("cpu_op", "aten::addmm", start + 5, 8),
        span("cpu_op", "aten::linear", start + 5, 10),
        *launch(start + 6, start + 1, "hipExtModuleLaunchKernel", **where),
        call("hipGetDevicePropertiesR0600", start + 9, start + 2),
        span("cpu_op", "AddBackward0", start + 60, 10, tid=71),
        *launch(start + 61, start + 3, tid=71, stream=4, **where),
        on_gpu(f"ProfilerStep#{number}", start + 26, 0, "gpu_user_annotation", **where),
    ]


def cells(rows, *columns):
    return [
        [None if pd.isna(cell) else cell for cell in row]
        for row in rows[[*columns]].to_numpy(object)
    ]


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    return imported(tmp_path_factory.mktemp("pytorch"), [*step(6, 0), *step(7, 100)])


def test_kernels_have_exact_times_and_their_calls_and_streams(trace):
    zero = BASE + T0 * 1000
    assert cells(trace.packets.head(2), "time", "start", "duration", "api", "tid", "stream") == [
        [zero + 6000, zero + 26_007, 1501, "hipExtModuleLaunchKernel", 70, 0],
        [zero + 61_000, zero + 81_007, 1501, "hipLaunchKernel", 71, 4],
    ]
    assert trace.packets["call"].tolist() == trace.calls["call"].tolist() == [1, 2, 3, 4]
    assert cells(trace.queues, "gpu", "agent", "pid") == [[0, "gfx942", 70]] * 2
    assert (trace.imported, trace.complete, trace.simulated) == ("pytorch", True, False)


def test_a_grid_counts_work_items_whichever_call_launched_it(trace):
    shapes = cells(trace.packets.head(2), "grid_x", "grid_y", "workgroup_x")
    assert shapes == [[512, 2, 256], [512 * 256, 2, 256]]
    assert trace.lacks & {"grids", "scratch", "queues"} == {"scratch", "queues"}


def test_operators_are_ranges_and_the_profilers_steps_are_steps(trace):
    paths = ["ProfilerStep/aten::linear/aten::addmm", "AddBackward0"]
    assert trace.packets["range"].tolist() == paths * 2
    assert cells(trace.ranges.head(3), "name", "depth", "parent") == [
        ["ProfilerStep#6", 0, None],
        ["aten::linear", 1, 1],
        ["aten::addmm", 2, 2],
    ]
    second = rocproxy.load(trace.path, range="ProfilerStep", steps=1)
    assert second.packets["call"].tolist() == [3, 4]


def test_the_site_is_the_users_frame_on_the_calls_thread(trace):
    assert cells(trace.packets.head(2), "site") == [["train.py:12 in forward"], [None]]
    assert cells(trace.stacks, "function", "role") == [
        ["linear", "library"],
        ["inner", "system"],
        ["forward", "user"],
    ]


def test_copies_fills_graphs_and_work_from_before_the_profile(tmp_path):
    trace = imported(
        tmp_path,
        [
            on_gpu("early", 0, 1, grid=[4, 1, 1], block=[64, 1, 1]),
            call("hipMemcpyWithStream", 10, 2, bytes="8", kind="2"),
            on_gpu("Memcpy DtoD (Device -> Device)", 11, 2, "gpu_memcpy"),
            call("hipMemcpyAsync", 20, 3, size="64", kind="4"),
            on_gpu("CopyHostToDevice", 21, 3),
            on_gpu("Marker", 23, 3),
            call("hipMemsetAsync", 30, 4),
            on_gpu("Memset (Device)", 31, 4, "gpu_memset"),
            call("hipGraphLaunch", 40, 5),
            on_gpu("node", 41, 5),
            on_gpu("node", 43, 5, length=-1),
        ],
    )
    assert cells(trace.copies, "direction", "bytes", "source_gpu", "destination_gpu") == [
        ["device_to_host", 8, 0, None],
        ["host_to_device", 64, None, 0],
    ]
    assert "grids" in trace.lacks
    assert cells(trace.calls.head(2), "host_memory") == [["pinned"], [None]]
    assert cells(trace.packets, "transfer", "api", "grid_x", "duration") == [
        [None, None, None, 1501],
        ["fill", "hipMemsetAsync", None, 1501],
        [None, "hipGraphLaunch", None, 1501],
        [None, "hipGraphLaunch", None, None],
    ]


def test_lost_kernels_and_broken_events_are_counted_but_captured_launches_are_not(tmp_path):
    capture = ["hipStreamBeginCapture", "hipLaunchKernel", "hipStreamEndCapture", "hipLaunchKernel"]
    events = [*launch(0, 1), *(call(api, 10 * n, n) for n, api in enumerate(capture, 2))]
    broken = [on_gpu(ADD, 0, 9) | change for change in ({"ts": "x"}, {"ts": 1e300}, {"name": 5})]
    trace = imported(tmp_path, [*events, *broken, None])
    problems = {problem.cause: problem.count for problem in trace.problems}
    assert problems == {"missing_packets": 1, "unread_lines": 4}
    assert len(trace.packets) == 1


@pytest.mark.parametrize("spelled", [float, str])
def test_numbers_may_be_floats_or_text(tmp_path, spelled):
    events = json.loads(json.dumps(launch(0, 1)), parse_int=spelled, parse_float=spelled)
    packets = imported(tmp_path, events).packets
    assert cells(packets, "call", "grid_x", "duration") == [[1, 512 * 256, 1501]]


def test_a_folder_is_one_job_with_the_last_profile_of_each_rank(tmp_path):
    for name, rank, start in (("a.json.gz", 1, 500), ("b.json", 0, 500), ("c.json", 1, 0)):
        info = {"rank": rank, "world_size": 4}
        write(tmp_path / "job" / name, step(1, start, device=2 + rank), distributedInfo=info)
    shares = []
    trace = rocproxy.import_trace(tmp_path / "job", tmp_path / "t", on_progress=shares.append)
    assert sorted(cells(trace.queues, "rank", "gpu")) == [[0, 0], [0, 0], [1, 1], [1, 1]]
    assert trace.packets["time"].nunique() == 2
    notes = " ".join(trace.provenance.notes)
    assert "2 of the job's 4 ranks" in notes
    assert "(c.json)" in notes
    assert shares == sorted(shares)
    assert (len(shares), shares[-1]) == (3, 1)


@pytest.mark.parametrize(
    ("events", "facts", "cause"),
    [
        (launch(0, 1), {"schemaVersion": 2}, "has schemaVersion '2'"),
        (launch(0, 1, "cudaLaunchKernel"), {}, "on an NVIDIA GPU"),
        ([span("cpu_op", "aten::add", 0, 1)], {}, "has no kernel"),
        ([*launch(0, 1), call("hipFree", 5, 1, pid=80)], {}, "merged from several files"),
    ],
)
def test_a_refusal_names_its_cause(tmp_path, events, facts, cause):
    with pytest.raises(rocproxy.SourceError, match=cause):
        imported(tmp_path, events, **facts)
