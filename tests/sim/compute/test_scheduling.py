"""Kernels that wait for something else end, as they would on a GPU, and their counts repeat."""

import os

import pandas as pd
import pytest

# What each scene finds in the end.
WAITS = {
    "host": 10,
    "stream": 10,
    "gpu": 10,
    "later_group": 32,
    "later_wave": 3 * 16,
    "lock": 300 * 2,
    "grid_sync": 0 + 1 + 2 + 3 + 4,
    "clock": 1,
}
PRINTED = [f"{scene} {result}" for scene, result in WAITS.items()]


def test_no_wait_deadlocks(run_computing):
    run = run_computing("compute_scenes", *WAITS, gpus=2)
    assert (run.stdout.splitlines(), run.complaints) == (PRINTED, [])


@pytest.mark.mode("plain")
def test_no_wait_deadlocks_in_the_eager_mode(run_computing):
    run = run_computing("compute_scenes", *WAITS, gpus=2, eager=True)
    assert (run.stdout.splitlines(), run.complaints) == (PRINTED, [])


@pytest.mark.mode("plain")
def test_packets_counters_and_a_race_repeat_on_any_number_of_cores(run_traced, build):
    cores = sorted(os.sched_getaffinity(0))
    command = build("compute_scenes"), *WAITS, "race"
    one, two = (
        run_traced(
            *("taskset", "--cpu-list", ",".join(map(str, cores[:count])), *command),
            compute=True,
            eager=True,
            gpus=2,
        )
        for count in (1, 2)
    )

    two.assert_whole()
    assert one.stdout.splitlines()[:-1] == PRINTED
    assert two.stdout == one.stdout
    assert len(one.trace.counters) == (one.trace.packets["kind"] == "dispatch").sum() > 9
    pd.testing.assert_frame_equal(work_of(two.trace), work_of(one.trace))


def work_of(trace):
    """Return each packet with its counters, in an order that does not depend on time."""
    counters = trace.counters.filter(regex="^(queue|index|waves|.*instructions|bytes_.*)$")
    packets = trace.packets[["queue", "index", "kind", "kernel"]]
    return packets.merge(counters, how="left").sort_values(["queue", "index"], ignore_index=True)
