"""Small rings on a slow GPU: full, wrapping and shared."""

import numpy as np
import pytest
from shim.scenes import assert_numbered, assert_ran, packets_of, said


@pytest.fixture(scope="module")
def run(run_traced):
    run = run_traced("rings", kernel_us=10)
    run.assert_whole()
    return run


@pytest.mark.parametrize("count", [63, 64, 640])
def test_a_burst_is_whole(run, count):
    assert_ran(run, f"burst_{count}", count)


def test_a_batch_crosses_the_end_of_the_ring_at_every_offset(run):
    packets = assert_ran(run, "every_offset", 64 * 63)

    assert sorted(packets.groupby("time")["index"].min() % 64) == list(range(64))


def test_one_reservation_of_three_laps_goes_out_in_chunks(run):
    packets = assert_ran(run, "three_laps", 5 + 3 * 64)

    assert packets["tid"].tolist() == packets["pid"].tolist()
    assert packets.groupby("time").size().tolist() == [1] * 5 + [3 * 64]


def test_threads_that_each_reserve_over_two_laps_keep_their_own_packets(run):
    packets = assert_ran(run, "laps_on_threads", 12 * 160)
    _, counts, tids = np.array(sorted(said(run, "reserved"))).T

    assert packets["tid"].tolist() == np.repeat(tids, counts).tolist()


@pytest.mark.parametrize("scene", ["refill_by_index", "refill_by_header"])
def test_a_ring_that_is_refilled_as_soon_as_a_slot_is_free_loses_nothing(run, scene):
    assert_ran(run, scene, 2000)


def test_a_slot_that_changes_its_type_on_every_lap_is_never_torn(run):
    packets = packets_of(run, "changing_types")[:-1]
    plain, extended, barriers = (packets[first::3] for first in range(3))

    assert packets["vendor_format"].fillna(0).tolist() == [0, 3, 2] * 500
    assert_numbered(plain)
    assert extended["kernarg"].tolist() == ((extended["index"] + 1) * 16).tolist()
    assert barriers["wait_value"].tolist() == (barriers["index"] + 1).tolist()


def test_the_gpu_never_passes_the_slot_of_a_producer_that_sleeps(run):
    assert_ran(run, "sleeper", 7 * 100 + 10)

    assert [read <= reserved for reserved, read in said(run, "slept")] == [True] * 10
