"""What a source leaves open is shown as unknown, and blamed on no one."""

import pandas as pd
import pytest
from formats import profiles
from formats.import_.test_completing import DATA, imported, kernels, regions, values
from support import hip_log

from rocproxy import gate
from rocproxy.analysis.axis import process_starts
from rocproxy.analysis.calls import api_times, longest_gaps
from rocproxy.analysis.summary.totals import summarize
from rocproxy.report.names import Names
from rocproxy.report.reading import EventReader

MS = 1_000_000


def test_a_gap_inside_the_sending_call_is_the_hosts(tmp_path):
    calls = regions(
        ("hipLaunchKernel", 1, 0, 50),
        ("hipLaunchKernel", 2, 111, 6 * MS),  # It loads the kernel's code.
        ("hipLaunchKernel", 3, 6 * MS + 11, 6 * MS + 31),
    )
    trace = imported(
        tmp_path,
        kernel_trace=kernels([100, 6 * MS + 20, 9 * MS]),
        hip_api_trace=calls,
        memory_copy_trace=pd.read_csv(DATA / "blur_memory_copy_trace.csv", nrows=0),
    )
    idle = summarize(trace).idle[["cause", "idle_ns"]].to_numpy().tolist()
    assert idle == [["host", 6 * MS - 111], ["queued", 3 * MS - 11]]
    gaps = longest_gaps(trace)
    assert gaps["cause"].tolist() == ["call", "queued"]
    assert gaps["start"][0] - process_starts(trace)[0] == 111


@pytest.mark.parametrize("has_sizes", [True, False])
def test_pytorch_lacks_scratch_and_the_grids_that_it_does_not_give(tmp_path, has_sizes):
    bare = [profiles.call("hipGraphLaunch", 50, 2), profiles.on_gpu("k()", 70, 2)]
    trace = profiles.imported(tmp_path, profiles.launch(0, 1) + ([] if has_sizes else bare))
    assert trace.lacks & {"grids", "scratch"} == {"scratch"} | (set() if has_sizes else {"grids"})


@pytest.mark.parametrize("goes_on", [True, False])
def test_a_call_did_return_if_its_thread_goes_on(tmp_path, goes_on):
    log = hip_log.Log().enter("hipLaunchKernel").launch("k()").leave("hipLaunchKernel")
    log.enter("hipEventRecord", "0x5, 0x6")
    if goes_on:
        log.enter("hipDeviceSynchronize").leave("hipDeviceSynchronize")
    trace = hip_log.imported(tmp_path, log.text)
    unfinished = api_times(trace).set_index("api")["unfinished"]
    assert values(unfinished[["hipLaunchKernel", "hipEventRecord"]]) == [0, None if goes_on else 1]
    assert ("call_ends" in trace.lacks) == goes_on


@pytest.mark.parametrize("wrong", ["HIPLAUNCHKERNEL", "hipLáunchKernel"])
def test_a_function_in_another_spelling_is_read_or_reported(tmp_path, wrong):
    names = ["hipLaunchKernel()", wrong, "hipMemSetAccess", "__hipRegisterFunction"]
    calls = regions(*((name, n, 10 * n, 10 * n + 1) for n, name in enumerate(names, 1)))
    calls["Domain"] = "HIP_RUNTIME_API"
    trace = imported(tmp_path, kernel_trace=kernels([100, 200]), hip_api_trace=calls)
    assert trace.calls["api"].tolist() == ["hipLaunchKernel"]
    [problem] = trace.problems
    assert problem.count == 1 and f"{wrong!r} is no function" in problem.message


def test_a_range_of_another_thread_gives_no_kernel_its_name(tmp_path):
    markers = regions(("ours", 1, 0, 50), ("theirs", 2, 10, 21), Thread_Id=[7, 8])
    trace = imported(tmp_path, kernel_trace=kernels([100, 200]), marker_api_trace=markers)
    assert values(trace.packets["range"]) == ["ours", None]


def test_the_gate_tells_the_kernel_before_a_change_from_its_like(tmp_path):
    mul, div = (
        f"void at::native::vectorized_elementwise_kernel<4, at::native::BinaryFunctor<float, "
        f"float, float, at::native::{name}Functor<float> >, std::array<char*, 3ul> >(int)"
        for name in ("Mul", "Div")
    )
    traces = []
    for name, names in (("a", [div, mul, "k()"]), ("b", [div, mul, "new()"])):
        (tmp_path / name).mkdir()
        traces.append(
            imported(tmp_path / name, kernel_trace=kernels([1, 21, 41], Kernel_Name=names))
        )
    gate.update(tmp_path / "b.toml", traces[:1])
    changes = gate.check(tmp_path / "b.toml", traces[1]).changes
    assert [change.after for change in changes] == [mul, mul]
    assert all("MulFunctor" in change.places[0].text() for change in changes)


def test_the_report_draws_no_submission_that_is_unknown(tmp_path):
    calls = regions(("hipLaunchKernel", 2, 170, 179))
    trace = imported(tmp_path, kernel_trace=kernels([100, 200]), hip_api_trace=calls)
    reader = EventReader(trace, Names(), 100, print)
    events = reader.read("packets")
    records = {
        track.role: events["record"][events["track"] == number].tolist()
        for track, number in reader.tracks.items()
    }
    assert records == {"sent": [1], "gpu": [0, 1]}
