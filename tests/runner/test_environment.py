"""The variables that preload rocproxy's libraries."""

import os
import re
import shutil
import subprocess
import tempfile

import pytest

from rocproxy import RocproxyError, Simulator, native
from rocproxy.runner.environment import simulator_settings, with_shim, with_simulator


@pytest.fixture(params=["with space", "with:colon", "$LIB"])
def awkward_install(request, tmp_path, monkeypatch):
    folder = tmp_path / request.param
    folder.mkdir()
    for name in ("shim", "sim"):
        shutil.copy(native.library(name), folder)
    monkeypatch.setattr(native, "library", lambda name: folder / f"librocproxy_{name}.so")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return folder


def test_the_libraries_load_from_a_path_that_ld_preload_cannot_hold(awkward_install):
    env = with_shim(with_simulator(os.environ, Simulator()))
    maps = subprocess.check_output(["cat", "/proc/self/maps"], env=env, text=True)
    assert f"{awkward_install}/librocproxy_shim.so\n" in maps
    assert f"{awkward_install}/librocproxy_sim.so\n" in maps


def test_links_are_not_kept_where_others_could_replace_them(awkward_install, tmp_path):
    links = tmp_path / f"rocproxy-links-{os.geteuid()}"
    links.mkdir()
    links.chmod(0o777)
    with pytest.raises(RocproxyError, match="others can write"):
        with_shim({})


def test_an_inner_rocproxy_replaces_the_libraries_of_an_outer_one():
    outer = {"LD_PRELOAD": "a.so:/old/librocproxy_shim.so b.so"}
    assert with_shim(outer)["LD_PRELOAD"] == f"a.so b.so:{native.library('shim')}"


def test_the_simulator_is_recognised_from_the_environment_alone():
    env = with_shim(with_simulator({}, Simulator("gfx942", 4, 2.5)))
    assert simulator_settings(env) == {"arch": "gfx942", "gpus": 4, "kernel_us": 2.5}
    assert simulator_settings(env | {"LD_PRELOAD": ""}) is None


def test_each_variable_that_is_overwritten_is_reported(run_cli):
    overwritten = {
        "HSA_TOOLS_ROCPROFILER_V1_TOOLS": "0",
        "DEBUG_CLR_DIRECT_DOORBELL": "1",
        "ROCPROXY_TIMING": "1",
        "ROCPROXY_SIM_GPUS": "4",
    }
    kept = {"DEBUG_CLR_AQL_DEV_QUEUE": "1", "ROCPROXY_STACKS": "0"}
    done = run_cli("trace", "-q", "--sim", "printenv", *kept, env=overwritten | kept, check=True)
    assert done.stdout.split() == [*kept.values()]
    reported = re.findall(r"^rocproxy: .* gets (\w+)=.* in place of your '(.*)'", done.stderr, re.M)
    assert (dict(reported), done.stderr.count("\n")) == (overwritten, len(overwritten))


def test_where_hip_puts_its_rings_is_left_to_hip():
    assert "DEBUG_CLR_AQL_DEV_QUEUE" not in with_shim({})
