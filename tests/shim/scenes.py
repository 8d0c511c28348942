"""Reads the runs of programs that are written with tests/programs/scenes.h."""

import numpy as np

GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


def said(run, name):
    """Return the numbers of each line that the program printed under `name`."""
    lines = (line.split() for line in run.stdout.splitlines())
    return [list(map(int, numbers)) for first, *numbers in lines if first == name]


def queue_of(run, scene):
    """Return the scene's row of `queues`."""
    [[hsa_id]] = said(run, f"queue:{scene}")
    [queue] = run.trace.queues.query(f"hsa_id == {hsa_id} and gpu.notna()").itertuples()
    return queue


def packets_of(run, scene):
    return run.trace.packets.query(f"queue == {queue_of(run, scene).queue}")


def logged(run, scene):
    """Return the scene's queue in the simulator's log. Rings at one address pair off in order."""
    queue = queue_of(run, scene)
    traced = sorted(run.trace.queues.query(f"ring == {queue.ring}")["queue"])
    same_ring = [other for other in run.log if other.ring == queue.ring and not other.internal]
    return same_ring[traced.index(queue.queue)]


def assert_numbered(packets):
    """Assert that each of these rows is the packet that `numbered` makes for its index."""
    numbers = packets["index"].to_numpy(np.uint64) + np.uint64(1)
    assert len(numbers) > 0
    assert np.array_equal(packets["grid_x"].to_numpy(np.uint64), numbers)
    assert np.array_equal(packets["kernarg"].to_numpy(np.uint64), numbers * np.uint64(16))
    assert np.array_equal(packets["correlation"].to_numpy(np.uint64), numbers * GOLDEN_RATIO)


def assert_ran(run, scene, count):
    """Assert that trace and GPU both got `count` numbered packets and a barrier. Return those."""
    packets = packets_of(run, scene)
    assert packets["index"].tolist() == list(range(count + 1))
    assert packets["kind"].tolist() == ["dispatch"] * count + ["barrier_and"]
    assert np.array_equal(run.trace.packet_bytes()[packets.index], logged(run, scene).packets)
    assert_numbered(packets[:count])
    return packets[:count]


def tool_beneath(build, **settings):
    """Return the variables that put tests/programs/tool_beneath.cpp under the shim."""
    return {"HSA_TOOLS_LIB": str(build("tool_beneath", "-shared", "-fPIC")), **settings}
