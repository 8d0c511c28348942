"""Other HSA tools in the same process, and programs that change how tools are loaded."""

import numpy as np
import pytest

pytestmark = pytest.mark.every_runtime

GRIDS = list(range(1, 101))


def consumed_packets(run):
    (queue,) = (queue for queue in run.log if not queue.internal)
    return queue.packets


@pytest.mark.parametrize("method", ["intercept", "doorbell"])
@pytest.mark.parametrize("position", ["beneath", "above"])
def test_another_tool_and_rocproxy_each_see_every_packet_once(
    run_traced, rival_tool, position, method
):
    if position == "beneath":
        run = run_traced("with_tools", env={"RIVAL": method, "HSA_TOOLS_LIB": str(rival_tool)})
    else:
        run = run_traced("with_tools", f"HSA_TOOLS_LIB+={rival_tool}", env={"RIVAL": method})

    assert run.stdout.split() == ["rival", "saw", *map(str, GRIDS)]
    assert run.trace.packets["grid_x"].dropna().tolist() == GRIDS
    assert np.array_equal(run.trace.packet_bytes(), consumed_packets(run))
    assert len(run.trace.queues) == 1
    assert run.trace.complete


def test_a_rocprofiler_client_cannot_make_the_runtime_skip_rocproxy(run_traced, rival_tool):
    # These runtimes are built without rocprofiler-register. One that has it obeys this variable.
    run = run_traced("with_tools", env={"LD_PRELOAD": str(rival_tool)})

    run.assert_whole()
    assert "HSA_TOOLS_ROCPROFILER_V1_TOOLS=1" in list(run.trace.processes["variables"][0])


def test_a_program_that_clears_the_tool_list_is_traced(run_traced):
    run = run_traced("with_tools", "HSA_TOOLS_LIB=")

    assert len(consumed_packets(run)) == 102
    run.assert_whole()
