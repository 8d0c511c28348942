"""What rocproxy says when a program fails on the simulator, or runs on AMD's."""

import signal

import pytest

import rocproxy
from rocproxy.gate.platform import platform_of
from rocproxy.targets import warn_of_other_targets

ADVICE = "add --sim-compute"
BUILD = "hipcc --offload-arch=gfx90a"


def said(done):
    return " ".join((done.stdout + done.stderr).split())


@pytest.mark.parametrize(
    ("how", "returncode", "advised"),
    [
        ("exit", 3, True),
        ("assert", -signal.SIGABRT, True),
        ("throw", -signal.SIGABRT, True),
        ("early", 3, False),
        ("not", 0, False),
    ],
)
def test_sim_suggests_compute_after_kernels_and_a_failure(run_cli, build, how, returncode, advised):
    done = run_cli("sim", "--", build("sim_scenes"), "fails", how)
    assert (done.returncode, said(done).count(ADVICE)) == (returncode, advised)


@pytest.mark.parametrize(("how", "advised"), [("exit", True), ("early", False), ("not", False)])
def test_trace_suggests_it_too(run_cli, build, how, advised):
    done = run_cli("trace", "--sim", "--", build("sim_scenes"), "fails", how)
    assert said(done).count(ADVICE) == advised


def test_the_gate_suggests_it_too(run_cli, build):
    program = "--sim", "--", build("sim_scenes"), "fails"
    assert ADVICE in said(run_cli("baseline", "b.toml", "--runs", 1, *program, "exit"))
    run_cli("baseline", "b.toml", "--runs", 1, *program, "not", check=True)
    assert ADVICE in said(run_cli("check", "b.toml", *program, "exit"))


def test_a_program_for_another_target_is_told_how_to_build(run_cli, build):
    done = run_cli("sim", "--sim-compute", "--", build("sim_copies", arch="gfx1030"))
    assert "GPU code only for gfx1030" in said(done)
    assert BUILD in said(done)


def test_so_is_one_that_hides_its_target_and_fails_without_a_kernel(run_cli, build):
    done = run_cli("trace", "--sim", "--sim-compute", "--", build("sim_scenes"), "fails", "early")
    assert BUILD in said(done)


@pytest.mark.parametrize(
    ("targets", "warns"),
    [
        ([], False),
        (["gfx942", "gfx90a"], False),
        (["gfx90a:sramecc+:xnack-"], False),
        (["gfx90a:xnack+"], True),
        (["gfx9-4-generic", "gfx942"], True),
    ],
)
def test_one_runnable_target_is_enough(tmp_path, recwarn, targets, warns):
    table = "".join(f"hipv4-amdgcn-amd-amdhsa--{target}\0" for target in targets)
    (tmp_path / "app").write_text(f"__CLANG_OFFLOAD_BUNDLE__{table}")
    warn_of_other_targets(tmp_path / "app")
    assert len(recwarn) == warns


def test_a_trace_of_a_program_that_rocjitsu_starts_is_simulated(run_cli, build, tmp_path):
    # Our own simulator gives the program its GPU, out of the tracer's sight, as rocjitsu would.
    preload = f'LD_PRELOAD="{rocproxy.native.library("sim")} $LD_PRELOAD"'
    script = f'{preload} ROCJITSU_INVOCATION_DIR=/nowhere exec "$0" send 1'
    done = run_cli("trace", "-o", "out", "--", "sh", "-c", script, build("sim_scenes"), check=True)
    trace = rocproxy.load(tmp_path / "out")
    assert (trace.simulated, trace.computed) == (True, False)
    assert platform_of(trace).simulator == "free-running"
    assert "AMD's rocjitsu. Kernels were emulated" in said(done)


@pytest.mark.parametrize(
    ("library", "simulated"),
    [("librocjitsu.so", True), ("librocjitsu_kmd.so", True), ("librocjitsu_dbi_hooks.so", False)],
)
def test_so_is_one_that_is_taken_under_rocjitsu(tmp_path, library, simulated):
    env = {"LD_PRELOAD": str(tmp_path / library)}
    assert rocproxy.run(["/bin/true"], output=tmp_path / "out", env=env).simulated == simulated
