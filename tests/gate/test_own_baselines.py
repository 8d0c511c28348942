"""The examples send what the baselines in traces/ say. docs/development.md says more."""

import pytest
from shmem import standin
from support.programs import ROOT
from support.runtimes import NEWEST, RUNTIMES

from rocproxy import Simulator

# The newest ROCm moves, so it can have no committed baseline.
pytestmark = pytest.mark.runtimes(*(runtime.name for runtime in RUNTIMES if runtime not in NEWEST))


def test_the_hip_example_sends_what_its_baseline_says(rocproxy_check, build, runtime):
    command = [build(ROOT / "examples" / "round_trip.hip")]
    baseline = ROOT / "traces" / "round-trip.toml"
    rocproxy_check(command, file=baseline, sim=True, env=runtime.environment())


@pytest.mark.parametrize(("name", "backend"), [("device", standin.RINGS), ("ipc", standin.BYPASS)])
def test_the_halo_exchange_sends_what_its_baseline_says(
    rocproxy_check, halo, runtime, name, backend
):
    baseline = ROOT / "traces" / f"halo-{name}.toml"
    options = {"sim": Simulator(compute=True, gpus=4), "env": runtime.environment() | backend}
    rocproxy_check([*standin.mpirun(4), halo], file=baseline, **options)
