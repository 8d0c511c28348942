"""Each behaviour of the harsh mode occurs, and none breaks a rule of AQL."""

import numpy as np
import pytest

from rocproxy.runner.simulator import MAX_KERNEL_US

GRID_X = 3  # as a 32-bit word of a dispatch
KERNEL_NS = 100_000

any_runtime = pytest.mark.runtimes("5.2")
harsh = pytest.mark.mode("harsh")


def first_queue(run):
    return next(queue for queue in run.log if not queue.internal)


def batch(run_sim, **settings):
    """Return the starts and ends of 200 kernels, of which every fourth has the barrier bit."""
    run = run_sim("sim_harsh", "batch", kernel_us=KERNEL_NS / 1000, **settings)
    queue = first_queue(run)
    assert queue.index.tolist() == list(range(202))
    start, end = queue.start_ns[1:-1], queue.end_ns[1:-1]
    values, *ticks = np.array(run.stdout.split(), np.int64).reshape(-1, 3).T
    assert values.tolist() == [0] * 200
    assert ((ticks[1] - ticks[0]) * 10).tolist() == (end - start).tolist()
    return start, end


@any_runtime
def test_only_a_harsh_gpu_takes_a_packet_before_its_doorbell(run_sim, simulator):
    grid = first_queue(run_sim("sim_harsh", "changes")).packets.view("<u4")[1, GRID_X]
    assert grid == (2 if simulator.harsh is None else 1)


@any_runtime
@harsh
def test_the_read_index_passes_running_kernels_but_the_barrier_bit_waits(run_sim):
    run = run_sim("sim_harsh", "overtakes", kernel_us=MAX_KERNEL_US)
    assert run.stdout.split() == ["4", "3", "0", "1"]
    assert first_queue(run).index.tolist() == [0, 1, 2, 3]  # though three never ended


@any_runtime
def test_only_a_harsh_read_index_jumps(run_sim, simulator):
    furthest = max(map(int, run_sim("sim_harsh", "jumps").stdout.split()))
    assert furthest == (2 if simulator.harsh is None else 3)


@any_runtime
@pytest.mark.mode("plain")
def test_plain_kernels_run_back_to_back(run_sim):
    start, end = batch(run_sim)
    assert (end - start).tolist() == [KERNEL_NS] * 200
    assert start[1:].tolist() == end[:-1].tolist()


@any_runtime
@harsh
def test_harsh_kernels_stall_and_end_out_of_order_between_barrier_bits(run_sim):
    start, end = batch(run_sim)
    idle = start[1:] - np.maximum.accumulate(end)[:-1]
    assert np.all(np.diff(start) >= 0)
    assert np.all(idle[3::4] >= 0)
    assert np.any(idle > 0)
    assert np.any(np.diff(end) < 0)
    assert (end - start).min() == KERNEL_NS


@any_runtime
@harsh
def test_the_seed_decides_the_delays(run_sim):
    first, again, other = (np.subtract(*batch(run_sim, harsh=seed)).tolist() for seed in (0, 0, 7))
    assert first == again != other


@harsh
def test_an_event_after_a_slow_copy_completes_only_after_the_copy(run_sim):
    waited, followed, milliseconds = run_sim("sim_slow_copy").stdout.split()
    assert (waited, followed) == ("16", "16")
    assert float(milliseconds) > 16  # each of the 32 is held back for 1 ms on average
