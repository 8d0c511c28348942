"""Queues, through the real runtime, against what the simulated GPU consumed."""

import ctypes
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.programs import build
from support.scenario import on_simulator, run_scenario

from rocproxy import hsa

pytestmark = pytest.mark.every_runtime

PRODUCERS, EACH = 4, 300


def own_queue(run):
    (queue,) = (queue for queue in run.log if not queue.internal)
    return queue


def send_each_kind(runtime):
    gpu = runtime.gpus[0]
    kernel = gpu.load(build("kernels")).kernel("touch")
    zero, six, done = (runtime.create_signal(value) for value in (0, 6, 4))
    packets = [
        hsa.dispatch(kernel, 640, 64, kernarg=runtime.create_kernarg(bytes(8)), completion=done),
        hsa.barrier_and(zero, zero, completion=done),
        hsa.barrier_or(six, zero, completion=done),
        hsa.barrier_value(six, hsa.Condition.EQ, 2, mask=3, completion=done),
    ]
    queue = gpu.create_queue()
    assert [queue.submit(packet) for packet in packets] == [0, 1, 2, 3]
    done.wait(timeout=60)
    return [bytes(packet).hex() for packet in packets]


def test_the_gpu_consumes_the_bytes_that_were_sent(run_sim):
    sent, run = run_scenario(run_sim, send_each_kind)
    assert [packet.tobytes().hex() for packet in own_queue(run).packets] == sent


def send_from_threads(runtime):
    queue = runtime.gpus[0].create_queue(64)

    def produce(producer):
        packet, indices = hsa.barrier_and(), []
        for serial in range(producer * EACH, (producer + 1) * EACH):
            packet.reserved2 = serial
            indices.append(queue.submit(packet))
        return indices

    with ThreadPoolExecutor(PRODUCERS) as pool:
        indices = [index for some in pool.map(produce, range(PRODUCERS)) for index in some]
    queue.finish()
    return indices


def test_threads_share_a_small_ring_without_loss(run_sim):
    indices, run = run_scenario(run_sim, send_from_threads)
    serials = own_queue(run).packets.view("<u8")[:, 6]
    assert len(serials) == PRODUCERS * EACH + 1
    assert serials[indices].tolist() == list(range(PRODUCERS * EACH))


@on_simulator()
def test_the_header_is_published_after_the_body(runtime):
    queue, gate = runtime.gpus[0].create_queue(), runtime.create_signal()
    queue.submit(hsa.barrier_and(gate))  # keeps the GPU away from the next slot
    packet = bytes(hsa.barrier_value(gate, hsa.Condition.EQ, 0, completion=runtime.create_signal()))
    states = {}

    def watch(frame, _event, _argument):
        frame.f_trace_opcodes = True
        states[ctypes.string_at(queue.ring + 64, 64)] = None
        return watch

    sys.settrace(watch)
    queue.submit(packet)
    sys.settrace(None)
    empty, *later = states
    assert empty[0] == hsa.PacketType.INVALID
    assert later == [empty[:4] + packet[4:], packet]


@on_simulator()
def test_slots_may_be_published_out_of_order(runtime):
    queue, done = runtime.gpus[0].create_queue(), runtime.create_signal(2)
    first = queue.reserve(2)
    queue.publish(first + 1, hsa.barrier_and(completion=done))
    assert (queue.read_index, queue.write_index, done.value) == (0, 2, 2)
    queue.publish(first, hsa.barrier_and(completion=done))
    queue.ring_doorbell(first + 1)
    assert done.wait(timeout=60) == 0
    with pytest.raises(ValueError, match="Slot 2 is not reserved"):
        queue.publish(2, hsa.barrier_and())
    with pytest.raises(ValueError, match="64 bytes, not 63"):
        queue.submit(bytes(63))


@on_simulator()
def test_a_timeout_on_a_full_ring_leaves_the_queue_usable(runtime):
    queue, gate = runtime.gpus[0].create_queue(64), runtime.create_signal()
    with pytest.raises(hsa.HsaTimeoutError, match="64 slots are still full"):
        for _ in range(1000):
            queue.submit(hsa.barrier_and(gate), timeout=0.05)
    gate.value = 0
    queue.finish(timeout=60)
    assert queue.read_index == queue.write_index == 65


@on_simulator()
def test_a_bad_packet_becomes_an_exception(runtime):
    errors, reported = [], threading.Event()
    queue = runtime.gpus[0].create_queue(on_error=lambda e: (errors.append(e), reported.set()))
    with pytest.raises(hsa.HsaError, match="stopped the queue: HSA_STATUS_ERROR_INVALID_PACKET"):
        queue.submit(hsa.agent_dispatch(1))
        queue.finish(timeout=60)
    assert reported.wait(60)
    assert errors == [queue.error]
    assert queue.error.status == 0x1009


def configure_queue(runtime):
    queue = runtime.gpus[0].create_queue(128)
    queue.set_priority(hsa.Priority.HIGH)
    queue.compute_units = [0, 1, 4, 5]
    with pytest.raises(ValueError, match="compute units of 0 to"):
        queue.compute_units = [9999]
    queue.finish(timeout=60)
    return queue.compute_units


def test_priority_and_cu_mask_reach_the_driver(run_sim, runtime):
    units, run = run_scenario(run_sim, configure_queue)
    queue = own_queue(run)
    if runtime.version < (7, 2):  # 7.2 reports every unit, whatever it gave the driver
        assert units == [0, 1, 4, 5]
    high = 15 if runtime.version < (6, 3) else 11  # on the driver's scale, where 7 is normal
    assert (queue.size, queue.priority, queue.cu_mask) == (128, high, 0b110011)
