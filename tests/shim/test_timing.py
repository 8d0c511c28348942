"""GPU times, held against the simulator's own clock."""

import numpy as np
import pytest
from shim.scenes import logged, packets_of, said

# The runtime translates the GPU's clock from two readings of it, taken in 10 ns ticks.
SLACK_NS = 1000
SIGNAL = slice(56, 64)


def assert_true_times(packets, queue):
    """Assert that each time in these rows is the one that the GPU logged for that packet."""
    known = packets.dropna(subset="start")
    at = np.searchsorted(queue.index, known["index"])
    start, end = known["start"].to_numpy(np.int64), known["end"].to_numpy(np.int64)
    assert len(known) > 0
    assert np.abs(start - queue.start_ns[at]).max() <= SLACK_NS
    assert np.abs(end - queue.end_ns[at]).max() <= SLACK_NS


def assert_all_timed(run):
    """Assert that every packet has its true time, and that only absent signals were changed."""
    trace, queues = run.trace, {queue.ring: queue for queue in run.log if not queue.internal}
    assert trace.complete
    assert trace.packets["start"].notna().all()
    written = trace.packet_bytes()
    for number, packets in trace.packets.groupby("queue"):
        queue = queues[trace.queues.set_index("queue")["ring"][number]]
        assert_true_times(packets, queue)
        consumed = queue.packets.copy()
        consumed[(packets["completion_signal"] == 0).to_numpy(bool), SIGNAL] = 0
        assert np.array_equal(consumed, written[packets.index])


def untimed(packets):
    return packets.loc[packets["start"].isna(), "index"].tolist()


@pytest.fixture(scope="module")
def run(run_traced, build):
    run = run_traced("timed", build("sleep_kernel"), timing=True)
    assert run.trace.complete
    return run


def scene(run, name):
    packets = packets_of(run, name)
    assert_true_times(packets, logged(run, name))
    return packets


def test_kernels_that_reuse_one_signal_each_keep_their_own_time(run):
    packets = scene(run, "reused")
    before, after, own_duration = np.array(said(run, "reused")).T

    durations = (packets["end"] - packets["start"]).to_numpy(np.int64)
    assert np.round(durations / 1e6).tolist() == [1, 10] * 3
    assert np.abs(durations - own_duration).max() <= SLACK_NS
    assert (before <= packets["start"] + SLACK_NS).all()
    assert (packets["end"] <= after + SLACK_NS).all()


def test_a_signal_that_is_destroyed_at_once_gives_its_time_first(run):
    packets = scene(run, "destroyed")

    assert (len(packets), untimed(packets)) == (200, [])


def test_a_counting_signal_gives_no_times_until_it_is_used_alone_again(run):
    assert untimed(scene(run, "counting")) == list(range(1, 51))
    assert said(run, "counting") == [[0]]


def test_a_counting_signal_never_gives_another_packets_time(run):
    assert len(scene(run, "counting_freely")) == 501
    assert said(run, "counting_freely") == [[0]]


def test_copies_are_timed_through_every_switch_but_not_with_a_shared_signal(run):
    copies = run.trace.copies.set_index("bytes")

    assert copies.index.tolist() == [0, 100, 200, 300, 400, 500]
    assert copies.index[copies["start"].isna()].tolist() == [0, 400]
    for size, before, after in said(run, "copy"):
        start, end = copies.loc[size, ["start", "end"]]
        assert before - SLACK_NS <= start <= end <= after + SLACK_NS
    assert untimed(scene(run, "copies")) == [1]


def test_a_long_kernel_keeps_its_time_and_holds_nobody_up(run, simulator):
    packets = scene(run, "lapped")

    assert (len(packets), untimed(packets)) == (3002, [])
    long, short = packets.iloc[0], packets.iloc[1:]
    assert round((long["end"] - long["start"]) / 1e6) == 300
    assert (short["end"] < long["end"]).any() == (simulator.harsh is not None)


def test_packets_that_never_run_have_no_time(run):
    assert untimed(scene(run, "abandoned")) == [2, 3]


def test_hip_is_timed_whole_with_streams_events_copies_and_a_graph(run_traced):
    run = run_traced("hip_workload", timing=True, kernel_us=20)

    assert_all_timed(run)
    assert len(run.trace.copies) > 0
    assert run.trace.copies["start"].notna().all()


def test_hips_own_events_stay_right_and_every_graph_kernel_is_timed(run_traced):
    run = run_traced("hip_timed", timing=True)

    assert_all_timed(run)
    packets = run.trace.packets
    assert (packets["kernel"] == "node()").sum() == 10_000
    [at] = packets.index[packets["kernel"] == "rocproxy_sleep()"]
    # HIP measures from the end of the first event's packet to the end of the second's.
    between = packets["end"][at + 1] - packets["end"][at - 1]
    assert int(run.stdout) == pytest.approx(between, abs=10 * SLACK_NS)
    assert between >= 5_000_000 - SLACK_NS


@pytest.mark.runtimes("5.2")
def test_a_flood_from_eight_threads_is_timed_whole(run_traced):
    assert_all_timed(run_traced("producers", 8, 40_000, 64, timing=True))


@pytest.mark.runtimes("5.2")
def test_long_batches_are_timed_whole_while_the_pool_grows_and_is_reused(run_traced):
    assert_all_timed(run_traced("batches", timing=True))


@pytest.mark.runtimes("5.2")
@pytest.mark.mode("plain")
def test_without_a_pool_of_signals_packets_run_untimed(run_traced, rival_tool):
    env = {"RIVAL": "no_signals", "HSA_TOOLS_LIB": str(rival_tool)}
    run = run_traced("with_tools", timing=True, env=env)

    run.assert_whole()
    assert untimed(run.trace.packets) == list(range(101))
