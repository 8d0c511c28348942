"""A kernel that goes wrong ends its program as on a GPU, and the cause is named."""

import pytest

pytestmark = pytest.mark.mode("plain")


def failing(run_computing, scene):
    run = run_computing("compute_scenes", scene, check=False)
    assert run.returncode != 0
    assert not any(line.startswith(scene) for line in run.stdout.splitlines())
    return run


def test_an_unknown_instruction_is_named_with_its_kernel(run_computing):
    (line,) = [x for x in failing(run_computing, "unknown").stderr.splitlines() if "bfff0000" in x]
    assert "meet_unknown" in line


@pytest.mark.parametrize("access", ["read", "write", "jump"])
def test_a_wild_address_is_a_page_fault(run_computing, runtime, access):
    lines = failing(run_computing, access).stderr.splitlines()
    assert any("0x123456" in line and f"{access}_wildly" in line for line in lines)
    if runtime.name < "7":  # Later, HIP returns an error, and the runtime prints nothing.
        (report,) = [line for line in lines if line.startswith("Memory access fault")]
        assert "0x123456000" in report


def test_a_failed_assert_prints_its_condition(run_computing):
    run = failing(run_computing, "false_assert")
    assert "threadIdx.x < limit" in run.stdout + run.stderr
