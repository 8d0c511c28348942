"""Gaps, in traces whose times are exact."""

import numpy as np
import pytest
from analysis.calls.scripted import MS, rows
from capture.spools import BOOT

from rocproxy.analysis.calls import activity, longest_gaps
from rocproxy.analysis.calls.gaps import explain

TIMED = {"features": {"timing": True}}


@pytest.mark.parametrize("in_parts", [False, True])
def test_each_gap_names_what_its_sender_was_in(script, in_parts):
    run = script()
    cut = run.cut if in_parts else lambda: None
    run.launch(1 * MS)
    run.call("hipDeviceSynchronize", 2 * MS, 3 * MS)
    cut()
    run.call("hipDeviceSynchronize", 4 * MS, 100 * MS, tid=8)  # another thread's wait
    cut()
    run.launch(101 * MS)
    run.call("hipMalloc", 102 * MS, 130 * MS)
    cut()
    run.call("hipMalloc", 131 * MS, 160 * MS)
    run.launch(161 * MS)
    run.call("hipEventQuery", 162 * MS, 200 * MS, bytes=500)
    cut()
    run.launch(201 * MS)
    for time in (209, 216, 223):
        run.call("hipFree", time * MS, time * MS + 10)
        cut()
    run.launch(231 * MS)
    run.launch(251 * MS, tid=9)
    run.launch(251 * MS + MS // 2)
    gaps = longest_gaps(run.finish())
    own = "the program's own code"
    assert rows(gaps, "duration", "tid", "cause", "cause_ns", "explanation") == [
        (
            100 * MS,
            7,
            "program",
            98 * MS - 10,
            f"{own}, between hipDeviceSynchronize and hipLaunchKernel",
        ),
        (60 * MS, 7, "call", 57 * MS, "2 calls of hipMalloc"),
        (40 * MS, 7, "call", 38 * MS, "500 calls of hipEventQuery"),
        (30 * MS, 7, "program", 30 * MS - 50, f"{own}, among 5 HIP calls"),
        (20 * MS, 9, "program", 20 * MS - 10, f"{own}, before hipLaunchKernel"),
    ]
    assert gaps["idle"].isna().all()


def test_with_times_a_gap_is_where_no_queue_and_no_copy_ran(script):
    run = script(**TIMED)
    run.launch(1 * MS, ran=(2 * MS, 50 * MS))
    run.launch(3 * MS, queue=2, ran=(4 * MS, 5 * MS))
    run.launch(6 * MS, ran=(90 * MS, 91 * MS))
    run.process.records("COPIES", 1, ticks=2 * 7 * MS, bytes=8, source_gpu=-1, tid=7)
    run.process.times(0, [0], BOOT + 50 * MS, BOOT + 60 * MS)
    run.launch(111 * MS)  # It has no time, so it may have run until the next one.
    run.launch(120 * MS, ran=(121 * MS, 122 * MS))
    assert rows(longest_gaps(run.finish()), "start", "duration", "idle", "cause") == [
        (BOOT + 60 * MS, 30 * MS, True, "queued"),
        (BOOT + 91 * MS, 20 * MS, True, "program"),
        (BOOT + 111 * MS, 10 * MS, None, "program"),
    ]


@pytest.mark.parametrize("paused_queue", [1, 2])
def test_a_pause_of_the_recording_is_no_gap(script, paused_queue):
    run = script()
    run.launch(1 * MS)
    run.cut()
    run.launch_in_a_pause(50 * MS, paused_queue)
    run.launch(100 * MS)
    run.launch(105 * MS)
    assert rows(longest_gaps(run.finish()), "duration", "cause") == [(5 * MS, "program")]


def test_without_calls_a_gap_has_no_cause(script):
    run = script(features={"calls": False})
    run.send(1 * MS)
    run.send(9 * MS)
    assert rows(longest_gaps(run.finish()), "duration", "cause", "explanation") == [
        (8 * MS, None, "unknown: no HIP call was recorded before work")
    ]


def test_work_that_a_thread_of_hip_sent_is_put_down_to_the_caller(script):
    run = script()
    run.send(1 * MS, tid=99)
    run.call("hipMalloc", 2 * MS, 30 * MS)
    run.call("hipLaunchKernel", 31 * MS, 31 * MS + 20)
    run.send(32 * MS, tid=99)
    assert rows(longest_gaps(run.finish()), "tid", "api") == [(7, "hipMalloc")]


@pytest.mark.parametrize("kept", [activity.MOST_STRETCHES, 24])
def test_parts_that_overlap_give_the_gaps_of_the_whole(script, monkeypatch, kept):
    monkeypatch.setattr(activity, "MOST_STRETCHES", kept)
    random, run = np.random.default_rng(3), script(**TIMED)
    starts = random.exponential(5 * MS, 200).astype(int).cumsum() + MS
    starts += random.integers(0, 20 * MS, 200)
    ends = starts + random.integers(1, 3 * MS, 200)
    for number, ran in enumerate(zip(starts.tolist(), ends.tolist(), strict=True)):
        run.send(1000 + number, 1 + number % 2, ran)
        if number % 20 == 0:
            run.cut()
    order = starts.argsort()
    lengths = starts[order][1:] - np.maximum.accumulate(ends[order])[:-1]
    trace = run.finish()
    assert len(trace.parts("packets")) > 9
    assert longest_gaps(trace, 10)["duration"].tolist() == sorted(lengths, reverse=True)[:10]


@pytest.mark.parametrize("in_parts", [False, True])
def test_a_call_with_no_end_explains_gaps_only_if_no_other_follows(script, in_parts):
    run = script()
    cut = run.cut if in_parts else lambda: None
    run.launch(1 * MS)
    run.call("hipMalloc", 2 * MS, 0)  # an exception leaves it
    cut()
    run.launch(50 * MS)
    cut()
    run.launch(90 * MS)
    run.call("hipDeviceSynchronize", 91 * MS, 0)
    cut()
    run.send(120 * MS, tid=8)
    run.send(140 * MS, tid=8)
    assert longest_gaps(run.finish())["explanation"].tolist() == [
        "the program's own code, between hipMalloc and hipLaunchKernel",
        "the program's own code, between hipLaunchKernel and hipLaunchKernel",
        "hipDeviceSynchronize",
        "hipDeviceSynchronize",
    ]


def test_a_site_in_a_template_is_shortened_like_a_kernel():
    site = f"lib.so+0x20e47f in void launch<half, 1>({', '.join(['long'] * 30)})"
    said = explain({"cause": "call", "calls": 1, "api": "hipLaunchKernel", "site": site})
    assert said == "hipLaunchKernel at lib.so+0x20e47f in launch<half, 1>"
