"""Each way in which rocprofiler-sdk sits in a process, in each order of loading."""

import re

import numpy as np
import pytest
from shim.test_timing import SLACK_NS
from support.launch import run_cli
from support.programs import ROOT, command_for
from support.runtimes import RUNTIMES

from rocproxy import ProgramHangError, native
from rocproxy.runner.environment import with_shim

INTERCEPTING = ["idle", "chain", "record"]
DISPATCH = 2
# Those that rocprofiler-sdk runs on.
RECENT = [runtime.name for runtime in RUNTIMES if runtime.version >= (6, 2)]


@pytest.fixture(scope="module")
def beside(run_traced, build, rival_tool, runtime):
    """beside(way, order, program, *args, ...) -> TracedRun, with the rival tool in the process."""

    def run(way, order, program, *args, **options):
        env, tools = {"RIVAL": way}, "$HSA_TOOLS_LIB"
        match order:
            case "listed":
                env["HSA_TOOLS_LIB"] = str(rival_tool)
            case "priority":
                flags = ("-shared", "-fPIC", f"-I{ROOT / 'hooks' / 'shim'}", "-DPRIORITY=50")
                env["LD_PRELOAD"] = str(build("rival_tool", *flags))
            case "appended":
                tools = f"{tools} {rival_tool}"
            case "prepended":
                tools = f"{rival_tool} {tools}"
            case "register":
                tools = f"{rival_tool} {tools}"
                env["RIVAL_START"] = "register"
            case "late":
                tools = f"{tools} {rival_tool}"
                env |= {"RIVAL_START": "late", "RIVAL_LIBRARY": str(rival_tool)}
        if program == "beside_sdk":
            args = (build("sleep_kernel"), *args)
        script = f'HSA_TOOLS_LIB="{tools}" exec "$@"'
        return run_traced(
            "sh", "-c", script, "sh", *command_for(program, *args), env=env, **options
        )

    return run


def dispatches(run):
    packets = run.trace.packets
    return packets[packets["kind"] == "dispatch"]


def assert_whole(run, count):
    """Assert that the trace and the tool each have every dispatch once, and no added barrier."""
    grids = list(range(1, count + 1))
    assert run.trace.complete
    assert run.stdout.split() == ["rival", "saw", *map(str, grids)]
    assert dispatches(run)["grid_x"].tolist() == grids
    assert len(run.trace.packets) == count + 2


def assert_true_times(run):
    (queue,) = (queue for queue in run.log if not queue.internal)
    ran = queue.packets[:, 0] == DISPATCH
    if run.trace.queues["injected"][0] > 0:
        ran[np.flatnonzero(ran)[::2]] = False  # wrap_plugin sends a copy before each
    for column, logged in (("start", queue.start_ns), ("end", queue.end_ns)):
        times = dispatches(run)[column]
        assert times.notna().all()
        assert np.abs(times.to_numpy(np.int64) - logged[ran]).max() <= SLACK_NS


def assert_threads_unknown(run):
    (note,) = run.trace.notes("tool_notes")
    assert note.startswith("Packets have no thread")
    assert dispatches(run)["tid"].isna().all()


def assert_all_right(run, way, position):
    assert f"rival is {position}" in run.stderr
    assert_whole(run, 100)
    assert dispatches(run)["depth"].tolist() == list(range(1, 101))
    assert_true_times(run)
    notes = run.trace.notes("tool_notes")
    if (way, position) == ("interpose", "above"):
        assert_threads_unknown(run)
    else:
        assert (dispatches(run)["tid"].notna().all(), notes) == (True, [])


@pytest.mark.mode("plain")
@pytest.mark.parametrize("way", [*INTERCEPTING, "interpose"])
def test_depth_and_times_are_the_gpus_own(beside, way):
    assert_all_right(beside(way, "listed", "beside_sdk", "held", timing=True), way, "beneath")


@pytest.mark.mode("plain")
@pytest.mark.runtimes(*RECENT)
@pytest.mark.parametrize("way", [*INTERCEPTING, "interpose"])
@pytest.mark.parametrize(
    ("order", "position"), [("priority", "beneath"), ("register", "beneath"), ("appended", "above")]
)
def test_the_order_of_loading_makes_no_difference(beside, way, order, position):
    assert_all_right(beside(way, order, "beside_sdk", "held", timing=True), way, position)


@pytest.mark.mode("plain")
def test_a_tool_that_takes_the_write_index_of_a_live_queue_does_not_hang_it(beside):
    run = beside("interpose", "late", "beside_sdk", "held", timing=True)

    assert_whole(run, 100)
    assert_true_times(run)
    assert_threads_unknown(run)


@pytest.mark.mode("plain")
def test_above_a_tool_that_came_first_depth_is_right_and_times_are_null_with_a_reason(beside):
    run = beside("record", "prepended", "beside_sdk", "held", timing=True)

    assert_whole(run, 100)
    assert dispatches(run)["depth"].tolist() == list(range(1, 101))
    assert run.trace.packets["start"].isna().all()
    summary = run_cli("summary", run.trace.path)
    assert "Other profiler: Packets have no GPU times" in summary.stdout + summary.stderr


@pytest.mark.mode("plain")
@pytest.mark.runtimes(*RECENT)
def test_if_the_gpus_own_queue_is_not_found_depth_and_times_are_null_with_a_reason(beside):
    run = beside("renumber", "listed", "beside_sdk", "held", timing=True)

    assert_whole(run, 100)
    assert run.trace.packets[["depth", "start", "end"]].isna().all(axis=None)
    summary = run_cli("summary", run.trace.path, check=True)
    assert "Depth and GPU times are unknown" in " ".join(summary.stdout.split())


@pytest.mark.runtimes(*RECENT)
def test_added_packets_that_overflow_the_ring_lose_nothing(beside):
    run = beside("record", "listed", "beside_sdk", "flood", timing=True)

    assert_whole(run, 600)
    assert_true_times(run)
    assert dispatches(run)["depth"].max() < 128
    assert run.trace.queues["consumed"].tolist() == [602]


@pytest.mark.mode("plain")
@pytest.mark.runtimes(*RECENT)
def test_times_stay_with_their_packets_when_a_plugin_injects_too(beside, build):
    plugin = build("wrap_plugin", "-shared", "-fPIC")
    run = beside("record", "listed", "beside_sdk", "held", timing=True, plugins=[plugin])

    assert run.trace.complete
    assert run.trace.queues["injected"][0] > 0
    assert_true_times(run)


@pytest.mark.mode("plain")
@pytest.mark.runtimes(*RECENT)
@pytest.mark.parametrize("way", ["idle", "record"])
def test_a_hung_kernel_is_unfinished(beside, way):
    hangs = []
    options = {"hang_after": 0.3, "kill_on_hang": True, "on_hang": hangs.append}
    with pytest.raises(ProgramHangError):
        beside(way, "listed", "hip_hang", kernel_us=1e8, **options)

    (process,) = hangs[0].status.processes
    busy = [queue for queue in process.queues if queue.unfinished]
    assert [queue.presumed_finished for queue in busy] == [0, 0]
    assert "all_reduce(float*)" in [work.kernel for queue in busy for work in queue.unfinished]
    assert all(queue.consumed < queue.submitted for queue in busy)


@pytest.mark.mode("plain")
@pytest.mark.newest_only("older HIP does not look for the packet at fault")
@pytest.mark.parametrize("with_plugin", [False, True])
def test_after_a_queue_error_hip_names_the_kernel_as_it_does_untraced(
    run_sim, run_traced, rival_tool, build, with_plugin
):
    env = {"RIVAL": "spoil", "HSA_TOOLS_LIB": str(rival_tool)}
    plugins = [build("wrap_plugin", "-shared", "-fPIC")] if with_plugin else []
    untraced = run_sim("hip_launches", "mixed", env=env, check=False)
    traced = run_traced("hip_launches", "mixed", env=env, check=False, plugins=plugins)

    for run in (untraced, traced):
        assert set(re.findall(r"Kernel Name: (\S+)", run.stdout + run.stderr)) == {"_Z4stepv"}
    assert traced.returncode == untraced.returncode


@pytest.mark.mode("plain")
@pytest.mark.runtimes("5.2", "6.3")
def test_beside_another_tool_a_child_without_ld_preload_is_still_traced(run_traced, rival_tool):
    env = {"RIVAL": "idle", "HSA_TOOLS_LIB": str(rival_tool)}
    preload = f"LD_PRELOAD={native.library('sim')}"
    run = run_traced("env", preload, *command_for("with_tools"), env=env)

    assert_whole(run, 100)


def test_an_inner_rocproxy_lists_the_tools_as_the_outer_one_did():
    outer = with_shim({"HSA_TOOLS_LIB": "a.so b.so"})
    order = native.library("shim").parent / "order" / "librocproxy_shim.so"

    assert outer["HSA_TOOLS_LIB"] == f"{order} a.so b.so {order}"
    assert with_shim(outer)["HSA_TOOLS_LIB"] == outer["HSA_TOOLS_LIB"]
    assert with_shim({})["HSA_TOOLS_LIB"] == str(native.library("shim"))
