"""Producers that use a queue's memory in place of the runtime's functions."""

import pytest
from shim.scenes import assert_ran


@pytest.fixture(scope="module")
def run(run_traced):
    run = run_traced("direct")
    run.assert_whole()
    return run


def test_the_program_is_valid_without_the_proxy(run_sim):
    log = run_sim("direct").log

    assert [len(queue.packets) for queue in log if not queue.internal] == [201, 201, 201, 3, 201]


def test_packets_reserved_through_the_index_fields_are_recorded_with_no_thread(run):
    assert assert_ran(run, "index_fields", 200)["tid"].isna().all()


@pytest.mark.parametrize("scene", ["hardware_doorbell", "doorbell_by_kind", "in_exit_handler"])
def test_a_program_that_writes_the_doorbell_itself_runs_and_is_recorded(run, scene):
    assert_ran(run, scene, 200)


def test_a_slot_that_turns_valid_after_its_doorbell_runs(run):
    assert_ran(run, "validated_later", 2)
