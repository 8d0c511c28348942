"""Thousands of packets from several reservations, behind one doorbell."""

import numpy as np
import pytest
from shim.scenes import assert_numbered, packets_of, said

EACH_ROUND = 9819


@pytest.fixture(scope="module")
def run(run_traced):
    run = run_traced("batches")
    run.assert_whole()
    return run


@pytest.fixture(scope="module")
def dispatches(run):
    return packets_of(run, "batches").query("kind == 'dispatch'")


def test_each_packet_keeps_the_thread_and_time_of_its_reservation(run, dispatches):
    _, counts, tids = np.array(said(run, "reserved")).T

    assert_numbered(dispatches)
    assert dispatches["tid"].tolist() == np.repeat(tids, counts).tolist()
    assert dispatches.groupby("time").size().tolist() == counts.tolist()


def test_the_packets_share_a_doorbell_and_each_has_its_own_depth(dispatches):
    # The GPU waits at the barrier before them, and may have freed that barrier's slot.
    beyond_place = dispatches["depth"].to_numpy() - np.tile(np.arange(EACH_ROUND), 3)

    assert dispatches["doorbell"].tolist() == np.repeat([1, 4, 7], EACH_ROUND).tolist()
    assert 0 <= beyond_place.min() <= beyond_place.max() <= 2


def test_every_packet_of_a_paused_batch_is_counted(run_traced):
    run = run_traced("batches", paused=True)

    assert run.trace.count("packets") == 0
    assert [(one.cause, one.count) for one in run.trace.problems] == [
        ("paused", 3 * (EACH_ROUND + 2))
    ]
