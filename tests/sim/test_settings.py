"""rocproxy.runner.simulator.Simulator"""

import signal
from pathlib import Path

import pytest

import rocproxy
from rocproxy.errors import RocproxyError
from rocproxy.runner.simulator import Simulator


def test_the_environment_holds_every_setting(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert Simulator("gfx942", 8, 1.5, Path("log"), harsh=0, fault_at=3).environment() == {
        "ROCPROXY_SIM_ARCH": "gfx942",
        "ROCPROXY_SIM_GPUS": "8",
        "ROCPROXY_SIM_CUS": "8",
        "ROCPROXY_SIM_MEMORY": str(16 << 30),
        "ROCPROXY_SIM_COMPUTE": "",
        "ROCPROXY_SIM_KERNEL_NS": "1500",
        "ROCPROXY_SIM_HARSH": "0",
        "ROCPROXY_SIM_EAGER": "",
        "ROCPROXY_SIM_FAULT_AT": "3",
        "ROCPROXY_SIM_LOG": str(tmp_path / "log"),
    }


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"arch": "sm_90"}, "'sm_90'. Choose one of: gfx900, .*gfx1201"),
        ({"gpus": 0}, "0 GPUs. Choose 1 to 8"),
        ({"gpus": 9}, "9 GPUs"),
        ({"gpus": 1.5}, "1.5 GPUs"),
        ({"cus": 0}, "0 compute units. Choose 1 to 320"),
        ({"cus": 321}, "321 compute units"),
        ({"cus": True}, "True compute units"),
        ({"memory": 64}, "64 bytes of memory. Choose 256 MiB to 512 GiB, as in `--sim-memory 64G`"),
        ({"memory": 1 << 40}, "bytes of memory"),
        ({"memory": "64G"}, "'64G' bytes of memory.*memory=64 << 30"),
        ({"compute": "no"}, "`compute` cannot be 'no'"),
        ({"compute": True, "arch": "gfx942"}, "not on gfx942. Build .* --offload-arch=gfx90a"),
        ({"kernel_us": -1}, "cannot take -1 microseconds"),
        ({"kernel_us": float("nan")}, "cannot take nan"),
        ({"kernel_us": float("inf")}, "cannot take inf"),
        ({"harsh": -1}, "seed of the harsh mode cannot be -1"),
        ({"harsh": False}, "seed of the harsh mode cannot be False"),
        ({"harsh": 2**63}, "from 0 to 2"),
        ({"eager": "no"}, "eager mode cannot be 'no'"),
        ({"eager": True, "harsh": 0}, "both eager and harsh"),
        ({"fault_at": 0}, "dispatch that faults cannot be 0. Choose a whole number from 1"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(RocproxyError, match=message):
        Simulator(**settings)


def test_the_options_reach_the_simulator_and_the_trace(run_cli, build, tmp_path):
    options = "--sim", "--sim-harsh", 0, "--sim-fault-at", 2
    done = run_cli("trace", "-o", "out", *options, "--", build("sim_scenes"), "send", 3)
    assert done.returncode == -signal.SIGABRT
    (launch,) = rocproxy.load(tmp_path / "out").launches
    assert (launch.simulator["harsh"], launch.simulator["fault_at"]) == (0, 2)


def test_compute_and_the_size_are_stored_with_the_trace(run_cli, tmp_path):
    options = "--sim", "--sim-compute", "--sim-cus", 104, "--sim-memory", "64G"
    run_cli("trace", "-o", "out", *options, "--", "true", check=True)
    (launch,) = rocproxy.load(tmp_path / "out").launches
    assert Simulator(**launch.simulator) == Simulator(compute=True, cus=104, memory=64 << 30)
