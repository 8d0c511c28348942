"""The libc functions that the simulator replaces behave as before for everything else."""

import pytest

REPLACED = ["open", "ioctl", "fopen", "popen", "opendir", "readdir", "readdir64", "closedir"]
REPLACED += ["openat", "stat", "faccessat", "realpath"]


@pytest.mark.runtimes("5.2")
@pytest.mark.mode("plain")
def test_a_first_call_does_not_clear_a_pending_dlerror(run_sim):
    assert run_sim("sim_dlerror").stdout.splitlines() == [f"{name} kept" for name in REPLACED]
