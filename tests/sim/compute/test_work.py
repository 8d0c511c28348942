"""Counters keep all work and leave out waiting, and no work-group sees what another left."""

import pytest

pytestmark = [pytest.mark.mode("plain"), pytest.mark.runtimes("5.2")]

ROUNDS = 1000


@pytest.fixture(scope="module")
def run(run_traced):
    """In the eager mode, the program ends only if a wait with a heartbeat is recognised."""
    return run_traced("compute_work", ROUNDS, compute=True, eager=True)


def counted(run, kernel, figure):
    counters = run.trace.counters
    return counters[counters["kernel"] == kernel][figure].tolist()


@pytest.mark.parametrize("kernel", ["read_own_atomic", "time_a_stream", "follow_table"])
def test_a_loop_that_reads_one_address_is_still_work(run, kernel):
    assert counted(run, kernel, "matrix_instructions") == [ROUNDS]


def test_the_wait_for_a_lock_is_left_out_however_short_it_is(run):
    short, longer, longest = counted(run, "wait_for_lock", "vector_memory_instructions")
    assert short == longer == longest


def test_a_wait_is_left_out_though_it_looks_at_another_flag_now_and_then(run):
    short, long = counted(run, "wait_with_abort_flag", "vector_memory_instructions")
    assert short == long


def test_registers_lds_and_scratch_start_as_zeros(run):
    assert run.stdout == "leftovers 0\n"
