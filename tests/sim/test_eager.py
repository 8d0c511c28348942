"""The eager mode: work has finished when the call that submitted it returns."""

import pytest

from rocproxy import Simulator, native
from rocproxy.runner.environment import simulator_settings, with_shim, with_simulator

pytestmark = pytest.mark.mode("plain")

# The values of completion signals. Only the barrier that waits for the host is 1, until it opens.
FINISHED = ["kernels 0", "scratch 0", "copy 0 7", "barrier 1 0", "callback 0"]


def test_work_has_finished_when_its_call_returns(run_sim):
    run = run_sim("sim_eager", eager=True, kernel_us=2000)
    assert (run.stdout.splitlines(), run.stderr) == (FINISHED, "")


def test_it_works_beneath_the_shim_and_the_trace_says_so(run_traced):
    run = run_traced("sim_eager", eager=True, kernel_us=2000)
    assert (run.stdout.splitlines(), run.stderr) == (FINISHED, "")
    run.assert_whole()
    assert run.trace.launches[0].simulator["eager"] is True


@pytest.mark.runtimes("5.2")
def test_a_callback_that_waits_for_the_program_is_given_up_on(run_sim):
    run = run_sim("sim_eager", "stuck", eager=True, timeout=60)
    assert run.stdout == "stuck 0\n"
    (notice,) = run.stderr.splitlines()
    assert "no longer waits for callbacks" in notice


def test_rocproxy_sim_takes_the_option(run_cli, build):
    done = run_cli("sim", "--sim-eager", "--sim-kernel-us", 2000, "--", build("sim_eager"))
    assert (done.stdout.splitlines(), done.stderr) == (FINISHED, "")


def test_a_program_that_drops_the_hook_is_told(run_cli, build):
    command = "env", "-u", "HSA_TOOLS_LIB", build("sim_scenes"), "send", 1
    done = run_cli("sim", "--sim-eager", "--", *command, check=True)
    assert "the eager mode is off, because the program changed HSA_TOOLS_LIB" in done.stderr


def test_the_hook_is_listed_once_and_before_every_other_tool():
    eager = Simulator(eager=True)
    outer = with_shim(with_simulator({"HSA_TOOLS_LIB": "theirs.so"}, eager))
    tools = with_simulator(outer, eager)["HSA_TOOLS_LIB"].split()
    order = str(native.library("shim").parent / "order" / "librocproxy_shim.so")
    assert tools == [str(native.library("sim")), order, "theirs.so", order]
    assert "eager" not in simulator_settings(with_simulator(outer, Simulator()))
