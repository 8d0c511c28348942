"""A simulated GPU of a real product's size."""

import re

import pytest

pytestmark = pytest.mark.mode("plain")


@pytest.mark.every_runtime
@pytest.mark.parametrize(("cus", "gibibytes"), [(1, 1), (110, 64), (304, 192)])
def test_the_runtime_finds_the_size_and_its_kernels_and_masks_work(run_sim, cus, gibibytes):
    run = run_sim("sim_scenes", "size", cus=cus, memory=gibibytes << 30)
    assert run.stdout == f"{cus} {gibibytes} 1\n"
    (queue,) = (queue for queue in run.log if queue.size == 256)
    assert queue.cu_mask == 1 | 1 << cus - 1


def test_hip_reports_the_size_and_has_scratch(run_sim):
    run = run_sim("sim_size", cus=104, memory=64 << 30)
    assert run.stdout == "104 64 64\n"
    assert max(size for queue in run.log for size in queue.scratch) >= 1024


@pytest.mark.runtimes("5.2")
def test_rocminfo_reports_the_size(run_cli, runtime):
    done = run_cli("sim", "--sim-cus", 104, "--sim-memory", "64G", "rocminfo", runtime=runtime)
    gpu = done.stdout.partition("gfx90a")[2]
    assert re.search(r"Compute Unit: +(\d+)", gpu)[1] == "104"
    assert re.search(r"GLOBAL.*\n +Size: +(\d+)", gpu)[1] == str(64 << 20)
