"""Indices and doorbells mean to the program what they mean without the proxy."""

import numpy as np
import pytest
from shim.scenes import assert_numbered, assert_ran, packets_of, queue_of, said, tool_beneath

BATCHES = [1, 2, 4, 8, 16, 32]  # behind the barrier of the held queue


@pytest.fixture(scope="module")
def run(run_traced, build):
    run = run_traced("doorbells", env=tool_beneath(build, SHOW_DOORBELLS="1"))
    run.assert_whole()
    return run


def real_doorbells(run, scene):
    hsa_id = queue_of(run, scene).hsa_id
    return [value for queue, value in said(run, "real_doorbell") if queue == hsa_id]


def test_every_index_function_answers_as_untraced(run, run_sim):
    expected = {
        "add": [[0, 0], [1, 1], [2, 2], [3, 3]],
        "swap": [[4, 4], [5, 5], [6, 6], [7, 7]],
        "store": [[9, 9], [10, 10]],
        "read": [[11, 11]],
    }

    for each in run, run_sim("doorbells"):
        assert {name: said(each, name) for name in expected} == expected


def test_every_kind_of_store_rings_and_every_kind_of_reservation_names_its_thread(run):
    packets = assert_ran(run, "variants", 10)

    assert packets["doorbell"].tolist() == list(range(10))
    assert packets["tid"].tolist() == packets["pid"].tolist()


def test_stores_to_other_signals_arrive(run):
    assert said(run, "kept") == [[20_000]] * 4


def test_ringing_past_an_unwritten_slot_neither_blocks_nor_reorders(run):
    assert said(run, "before_first_slot") == [[2, 0]]
    assert_ran(run, "second_slot_first", 2)
    assert real_doorbells(run, "second_slot_first") == [1, 2]


def test_stale_repeated_and_huge_doorbell_values_replay_nothing_and_never_reach_the_gpu(run):
    assert_ran(run, "odd_values", 10)
    assert real_doorbells(run, "odd_values") == list(range(11))


def test_a_held_ring_fills_to_its_last_slot_and_drains_unprompted(run):
    [[unfinished, write_index, read_index]] = said(run, "while_held")

    assert (unfinished, write_index) == (63, 64)
    assert read_index <= 1  # a GPU may free the slot of the barrier that it waits at
    assert real_doorbells(run, "held") == [0, 1, 3, 7, 15, 31, 63]
    assert_numbered(packets_of(run, "held")[1:])


def test_depth_and_doorbell_are_exact_on_a_held_queue(run):
    packets = packets_of(run, "held")
    read_before, read_after = np.repeat(said(run, "read_around_batch"), BATCHES, axis=0).T
    read_by_depth = (packets["index"] - packets["depth"]).to_numpy()

    assert packets["doorbell"].tolist() == np.repeat(range(7), [1, *BATCHES]).tolist()
    assert read_by_depth[0] == 0
    assert np.array_equal(read_by_depth[1:], read_by_depth[1:].clip(read_before, read_after))


def test_packet_times_lie_between_the_programs_own_readings_of_the_clock(run):
    conversion_ns = 2000  # from the CPU's counter; the packets are 50,000 or more apart
    times = assert_ran(run, "timed", 40)["time"].to_numpy()
    before, after = np.array(said(run, "clock")).T

    assert np.array_equal(times, times.clip(before - conversion_ns, after + conversion_ns))
