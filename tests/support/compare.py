"""Holds a trace against the simulator's own log of what it consumed."""

from collections import defaultdict

import numpy as np


def assert_whole(trace, log):
    """Assert that the trace equals the log of the program's queues, byte for byte and in order."""
    traced, consumed = traced_rings(trace), consumed_rings(log)
    assert any(len(packets) for ring in consumed.values() for packets in ring), "the log is empty"
    assert packet_counts(traced) == packet_counts(consumed)
    for key, queues in consumed.items():
        for expected, found in zip(queues, traced[key], strict=True):
            differing = np.flatnonzero((found != expected).any(axis=1))
            assert not differing.size, (
                f"(pid, ring) {key}: {differing.size} packets differ, first at {differing[0]}\n"
                f"traced   {found[differing[0]].tobytes().hex(' ', 8)}\n"
                f"consumed {expected[differing[0]].tobytes().hex(' ', 8)}"
            )
    assert trace.complete


def causes(trace):
    """Return how often each cause of incompleteness struck."""
    assert trace.complete == (not trace.problems)
    return {problem.cause: problem.count for problem in trace.problems}


def traced_rings(trace):
    """Map (pid, ring address) to the packets of each queue that lived there, oldest first."""
    raw, owners = trace.packet_bytes(), trace.packets["queue"].to_numpy()
    if trace.count("changes"):
        raw, owners = trace.gpu_packet_bytes(), trace.gpu_packets["queue"].to_numpy()
    rings = defaultdict(list)
    for queue in trace.queues.sort_values("queue").itertuples():
        rings[int(queue.pid), int(queue.ring)].append(raw[owners == queue.queue])
    return rings


def consumed_rings(log):
    """The same for the simulator's log, without the runtime's internal queues."""
    rings = defaultdict(list)
    for queue in log:
        if not queue.internal:
            rings[queue.pid, queue.ring].append(queue.packets)
    return rings


def packet_counts(rings):
    return {key: [len(packets) for packets in queues] for key, queues in rings.items()}


def assert_holds_all_consumed(trace, log):
    """Assert that the trace has each packet of the log, once, at its index.

    For programs that end without waiting, whose last packets the GPU never reached.
    """
    for _, indices in trace.packets.groupby("queue")["index"]:
        assert np.array_equal(indices, np.arange(len(indices)))
    traced = traced_rings(trace)
    used = [queue for queue in log if not queue.internal and len(queue.index)]
    assert used, "the log is empty"
    for queue in used:
        # Several, if exec or a new hsa_init put another ring at the same address.
        candidates = traced[queue.pid, queue.ring]
        assert any(
            len(raw) > queue.index.max() and np.array_equal(raw[queue.index], queue.packets)
            for raw in candidates
        ), f"pid {queue.pid} consumed packets that the trace lacks"
    assert trace.problems == []
