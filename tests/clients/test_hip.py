"""HIP's stream-ordered allocator, and HIP on two GPUs."""

import pytest

pytestmark = pytest.mark.every_runtime


def user_grids(packets):
    return packets.query("origin == 'user'")["grid_x"].value_counts().to_dict()


def test_stream_ordered_allocation_is_traced_whole(trace_whole):
    run = trace_whole("hip_clients", "pool", 1)

    assert run.stdout == "10\n"
    assert user_grids(run.trace.packets) == {64: 10}


def test_two_streams_that_share_a_pool_are_traced_whole(trace_whole):
    run = trace_whole("hip_clients", "pool", 2)

    assert run.stdout == "10\n110\n"
    assert user_grids(run.trace.packets) == {64: 10, 128: 10}


def test_each_of_two_gpus_gets_its_own_launches(trace_whole):
    run = trace_whole("hip_clients", "gpus", gpus=2)

    assert run.stdout == "40\n"
    queues, packets = run.trace.queues.set_index("queue"), run.trace.packets
    logged = {queue.ring: queue.gpu for queue in run.log if not queue.internal}
    assert dict(zip(queues["ring"], queues["gpu"], strict=True)) == logged
    by_gpu = packets.groupby(packets["queue"].map(queues["gpu"]))
    assert {gpu: user_grids(rows) for gpu, rows in by_gpu} == {0: {64: 5}, 1: {128: 7}}
