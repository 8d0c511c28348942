"""examples/serialize_plugin.c."""

import json

import numpy as np
import pytest
from support.programs import ROOT

EXAMPLE = ROOT / "examples" / "round_trip.hip"


def test_hip_runs_as_before_with_every_barrier_and_fence_set(run_traced, build, serialize):
    run = run_traced(build(EXAMPLE), plugins=[serialize])

    run.assert_whole()
    wrote, got = run.trace.packets, run.trace.gpu_packets
    strict = "barrier and acquire == 'system' and release == 'system'"
    assert len(got.query(strict)) == len(got) == len(wrote)
    assert len(run.trace.changes) == len(wrote) - len(wrote.query(strict)) > 0


@pytest.mark.runtimes("5.2")
@pytest.mark.mode("harsh")
def test_out_of_order_completion_disappears(run_traced, serialize):
    def overtaken(plugins):
        run = run_traced("sim_harsh", "batch", kernel_us=100, plugins=plugins)
        run.assert_whole()
        queue = next(queue for queue in run.log if not queue.internal)
        return np.count_nonzero(np.diff(queue.end_ns) < 0)

    assert overtaken([]) > 0
    assert overtaken([serialize]) == 0


def test_the_summary_names_the_plugins_and_counts_their_work(run_cli, build, plugin, serialize):
    options = ["--plugin", serialize, "--plugin", plugin("faulty_plugin")]
    done = run_cli("trace", "--sim", *options, "--", build("sim_harsh"), "batch", check=True)

    text = " ".join(done.stderr.split())
    assert "Plugins: serialize, faulty replaced 204 packets and injected 204." in text
    assert text.count("Plugin failed: faulty had changes refused") == 2
    use = json.loads(run_cli("summary", "--json").stdout)["plugins"]
    assert (use["names"], use["replaced"], use["injected"]) == (["serialize", "faulty"], 204, 204)


@pytest.mark.runtimes("5.2")
@pytest.mark.mode("plain")
def test_a_forked_child_that_starts_the_runtime_names_the_plugin_too(run_traced, serialize):
    changes = run_traced("sim_scenes", "restarts", plugins=[serialize]).trace.changes

    assert changes.groupby("pid")["plugin"].first().tolist() == ["serialize"] * 2
