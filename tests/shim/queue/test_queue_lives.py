"""Queues from creation to their end, and those that the tracer cannot set up."""

import numpy as np
import pytest
from shim.scenes import assert_numbered, assert_ran, logged, queue_of, said, tool_beneath

pytestmark = pytest.mark.every_runtime

VENDOR_TYPE = 0


def consumed(run):
    return [queue.packets for queue in run.log if not queue.internal]


def test_a_reused_address_is_a_new_queue_while_16_threads_create_and_destroy(run_traced):
    run = run_traced("queue_lives", "churn")

    run.assert_whole()
    queues, packets = run.trace.queues, run.trace.packets
    assert queues["ring"].nunique() < len(queues) == 128
    assert queues["destroyed"].notna().all()
    sent = packets[packets["kind"] == "dispatch"]
    assert_numbered(sent)
    counts = sent.merge(queues[["queue", "hsa_id"]]).groupby(["hsa_id", "tid"]).size()
    assert counts.to_dict() == {(id_, tid): count for id_, count, tid in said(run, "churned")}


def test_a_cooperative_queue_made_twice_and_destroyed_once_still_works(run_traced):
    run = run_traced("queue_lives", "cooperative")

    assert said(run, "same_handle") == [[True]]
    assert run.trace.queues["type"].tolist() == ["cooperative"]
    assert_ran(run, "cooperative", 20)
    assert run.trace.complete


def test_unfinished_work_does_not_hold_up_destroy_and_a_restart_is_traced(run_traced):
    run = run_traced("queue_lives", "restart")

    queues, packets = run.trace.queues, run.trace.packets
    assert run.trace.complete
    assert queues["submitted"].tolist() == queues["recorded"].tolist() == [16, 15, 101]
    assert queues["destroyed"].notna().all()
    sent = packets[packets["kind"] == "dispatch"]
    assert_numbered(sent)
    assert sent["kernel"].tolist() == ["touch"] * 28 + ["stage"] * 100
    # After a restart of ROCm 7.2, the log does not mark ROCr's own queue, which has only PM4.
    ours = [raw for raw in consumed(run) if (raw[:, 0] != VENDOR_TYPE).any()]
    for queue, finished, on_gpu in zip(queues["queue"], [5, 15, 101], ours, strict=True):
        traced = run.trace.packet_bytes()[packets["queue"] == queue]
        assert np.array_equal(traced[:finished], on_gpu)


def test_eight_gpus_that_wait_on_each_other_finish_in_order(run_traced):
    run = run_traced("queue_lives", "chain", gpus=8)

    run.assert_whole()
    assert run.trace.queues[["gpu", "recorded"]].to_numpy().tolist() == [
        [gpu, 12] for gpu in reversed(range(8))
    ]
    assert (run.trace.packets["kernel"] == "touch").sum() == 80
    ends = {queue.gpu: queue.end_ns[-2] for queue in run.log if not queue.internal}
    assert sorted(ends, key=ends.get) == list(range(8))


@pytest.mark.parametrize(
    ("refused", "reason"),
    [
        ("memory", "there was no memory for its shadow ring"),
        ("signal", "the runtime gave no signal for its doorbell"),
    ],
)
def test_a_queue_whose_proxy_cannot_be_set_up_runs_and_is_reported(
    run_traced, build, refused, reason
):
    run = run_traced("queue_lives", "three", env=tool_beneath(build, REFUSE=refused))

    assert_ran(run, "first", 10)
    assert_ran(run, "third", 10)
    second = queue_of(run, "second")
    assert (second.submitted, second.recorded, second.unproxied_reason) == (11, 0, reason)
    assert len(logged(run, "second").packets) == 11
    assert [(each.cause, each.count) for each in run.trace.problems] == [("unproxied_queues", 1)]


def test_the_command_warns_of_a_queue_that_it_could_not_set_up(run_cli, build):
    command = build("queue_lives"), "three"
    done = run_cli("trace", "--sim", "--", *command, env=tool_beneath(build, REFUSE="memory"))

    assert done.returncode == 0
    assert "there was no memory for its shadow ring" in " ".join(done.stderr.split())


@pytest.mark.runtimes("5.2")
def test_a_queue_past_the_limit_runs_and_is_reported(run_traced):
    run = run_traced("queue_lives", "crowd")

    assert list(map(len, consumed(run))) == [11, 21, 31]
    assert_ran(run, "last_traced", 10)
    assert_ran(run, "after", 30)
    assert len(run.trace.packets) == 11 + 31
    problems = {problem.cause: problem.message for problem in run.trace.problems}
    assert problems["blind_spot"] == (
        "A queue is not traced, because 1,024 others were alive in its process."
    )


@pytest.mark.runtimes("5.2")
@pytest.mark.mode("harsh")
def test_50_exits_without_a_wait_each_leave_all_400_packets(run_traced, build):
    loop = 'for run in $(seq 50); do "$0" no_wait || exit; done'
    run = run_traced("/bin/sh", "-c", loop, build("queue_lives"), kernel_us=100)

    packets, raw = run.trace.packets, run.trace.packet_bytes()
    assert run.trace.complete
    assert packets.groupby("process").size().tolist() == [400] * 50
    assert_numbered(packets)
    for queue in (queue for queue in run.log if not queue.internal):
        traced = raw[packets["pid"] == queue.pid]
        assert np.array_equal(traced[queue.index], queue.packets)
