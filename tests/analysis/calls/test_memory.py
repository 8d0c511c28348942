"""Memory held, in traces whose calls are scripted."""

import numpy as np
import pandas as pd
import pytest
from analysis.calls.scripted import PAUSED, rows

from rocproxy.analysis.calls import memory_changes, memory_use, never_freed
from rocproxy.capture.decode.calls import CallFlag

TOTALS = "memory", "gpu", "allocations", "peak_bytes", "never_freed", "never_freed_bytes"


def test_threads_that_are_stored_in_turns_give_the_peak_of_the_whole(script):
    random, run = np.random.default_rng(1), script()
    held, threads, totals = {}, {7: [], 8: []}, []
    for time in range(10, 3000, 10):
        address = int(random.integers(1, 30)) << 12
        if held.pop(address, None):
            call = "hipFree", time, time + 5, None
        else:
            held[address] = int(random.integers(1, 1000))
            call = "hipMalloc", time, time + 5, held[address]
        threads[int(random.choice([7, 8]))].append((call, address))
        totals.append(sum(held.values()))
    for first in range(0, 300, 40):
        for tid, calls in threads.items():
            for call, address in calls[first : first + 40]:
                run.call(*call, handle=address, tid=tid, gpu=0 if call[3] else -1)
            run.cut()
    trace = run.finish()
    assert len(trace.parts("calls")) > 6
    assert pd.concat(memory_changes(trace))["held"].tolist() == totals
    assert rows(memory_use(trace), *TOTALS[3:]) == [(max(totals), len(held), totals[-1])]


def test_each_gpu_and_the_host_have_their_own_figures(script):
    run = script()
    run.call("hipMalloc", 10, 11, 100, handle=1, gpu=0)
    run.call("hipMalloc", 20, 21, 30, handle=2, gpu=1)
    run.call("hipHostMalloc", 30, 31, 7, handle=3)
    run.call("hipMallocArray", 40, 41, handle=4)
    run.call("hipMalloc", 50, 51, 1 << 60, result=2)
    run.call("hipMalloc", 60, 61, 5, handle=5, gpu=0, flags=CallFlag.CAPTURED | CallFlag.HAS_BYTES)
    run.call("hipFree", 70, 71, handle=1)
    run.call("hipFree", 80, 81, handle=2, result=1)
    run.call("hipFree", 90, 91, handle=77)
    trace = run.finish()
    assert rows(memory_use(trace), *TOTALS) == [
        ("device", None, 1, None, 1, None),
        ("device", 0, 1, 100, 0, 0),
        ("device", 1, 1, 30, 1, 30),
        ("pinned", None, 1, 7, 1, 7),
    ]
    left = [("hipMalloc", 30), ("hipHostMalloc", 7), ("hipMallocArray", None)]
    assert rows(never_freed(trace), "api", "bytes") == left


def test_one_unmap_frees_all_its_mappings_and_a_reset_the_rest(script):
    run = script()
    for number in (1, 2, 3):
        run.call("hipMemMap", 10 * number, 10 * number + 1, 64, handle=64 * number, gpu=0)
    run.call("hipMemUnmap", 40, 41, 128, handle=64)
    run.call("hipDeviceReset", 50, 51)
    run.call("hipMalloc", 60, 61, 5, handle=192, gpu=0)
    held = pd.concat(memory_changes(run.finish()))["held"]
    assert held.tolist() == [64, 128, 192, 128, 64, 0, 5]


def test_a_reset_of_one_of_two_gpus_leaves_the_rest_unknown(script):
    run = script()
    run.call("hipMalloc", 10, 11, 100, handle=1, gpu=0)
    run.call("hipMalloc", 20, 21, 30, handle=2, gpu=1)
    run.call("hipDeviceReset", 30, 31)
    assert memory_use(run.finish())["never_freed"].isna().tolist() == [True, True]


def test_a_free_that_was_left_out_is_not_taken_for_a_leak(script):
    run = script()
    run.call("hipMalloc", 10, 11, 100, handle=1, gpu=0)
    run.call("hipFree", 20, 21, handle=1, **PAUSED)
    trace = run.finish()
    assert rows(memory_use(trace), *TOTALS) == [("device", 0, 1, None, None, None)]
    assert never_freed(trace).empty


@pytest.mark.parametrize(("ending", "heading"), [("exit", "Never freed"), ("kill", "Still held")])
def test_what_a_killed_process_held_is_not_called_never_freed(script, run_cli, ending, heading):
    run = script()
    run.call("hipMalloc", 10, 11, 100, handle=1, gpu=0)
    getattr(run.process, ending)()
    assert f"Peak  {heading}\n" in run_cli("summary", run.recording.finish().path).stdout
