"""HIP's graphs, its own kernels, and launches that nobody waits for."""

import numpy as np
import pytest
from shim.scenes import said

pytestmark = pytest.mark.every_runtime

GRAPHS = [255, 256, 2000]


def test_graphs_replayed_until_the_ring_wraps_are_whole_and_memory_stays_flat(run_traced, run_sim):
    run = run_traced("hip_launches", "graphs")

    run.assert_whole()
    grids = [np.tile(np.arange(1, kernels + 1), 20_000 // kernels) for kernels in GRAPHS]
    assert np.array_equal(run.trace.packets.query("origin == 'user'")["grid_x"], np.hstack(grids))
    busiest = run.trace.queues.nlargest(1, "recorded").iloc[0]
    assert busiest["recorded"] > 3 * busiest["size"]
    # HIP grows by itself. To keep the 50,000 packets of the measured spans would take 3,125 KiB.
    untraced = run_sim("hip_launches", "graphs")
    assert growth_in_kib(run) - growth_in_kib(untraced) < 1024


def growth_in_kib(run):
    warm, last = np.array(said(run, "memory")).T
    assert warm.min() > 0
    return (last - warm).sum()


def test_hips_own_kernels_are_counted_apart_from_the_programs(run_traced):
    run = run_traced("hip_launches", "mixed")

    run.assert_whole()
    sent = run.trace.packets.query("kind == 'dispatch'")
    assert sent["origin"].tolist() == ["user"] * 10 + ["runtime"] * 2
    assert [name.removesuffix("Aligned") for name in sent["kernel"]] == [
        *["step()"] * 10,
        "__amd_rocclr_fillBuffer",
        "__amd_rocclr_copyBuffer",
    ]


def test_launches_that_the_program_never_waits_for_are_all_recorded(run_traced):
    run = run_traced("hip_launches", "no_wait", kernel_us=100)

    assert run.trace.complete
    assert run.trace.packets.query("origin == 'user'")["grid_x"].tolist() == list(range(1, 401))
