"""The self-test's scenes, each judged here by the signals that the GPU wrote.

Every packet is a barrier-AND with its reserved bytes zero, which any GPU takes and which touches
nothing but signals.
"""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from rocproxy import hsa

_SLOTS = 64
_PRODUCERS = 4
_HOLD_SECONDS = 0.05


class SceneError(Exception):
    """The GPU did not do what the packets asked."""


class Stage:
    """A small queue, and a record of every packet that was put in it."""

    def __init__(self, runtime: hsa.Runtime, gpu: hsa.Agent, patience: float) -> None:
        self.runtime, self.patience = runtime, patience
        self.queue = gpu.create_queue(_SLOTS)
        self.sent: dict[int, bytes] = {}
        self.done: dict[int, hsa.Signal] = {}
        self.gate = runtime.create_signal(1)
        self._open = runtime.create_signal(0)

    def send(self, after: hsa.Signal | None = None) -> int:
        """Send a packet, claiming its slot by compare-and-swap. Return its index."""
        packet, done = self._packet(after)
        index = self.queue.submit(packet, timeout=self.patience)
        self.sent[index], self.done[index] = packet, done
        return index

    def publish(self, index: int, after: hsa.Signal | None = None) -> None:
        """Fill a reserved slot, and ring no doorbell."""
        packet, done = self._packet(after)
        self.queue.publish(index, packet, timeout=self.patience)
        self.sent[index], self.done[index] = packet, done

    def wait(self, index: int) -> None:
        """Wait until a packet has finished."""
        try:
            self.done[index].wait(timeout=self.patience)
        except hsa.HsaTimeoutError:
            raise self.queue.error or SceneError(
                f"Packet {index} did not finish in {self.patience:g} s. The GPU has read "
                f"{self.queue.read_index} of {self.queue.write_index}."
            ) from None

    def expect_held(self, first: int) -> None:
        """Check that the gate holds back packet `first` and all that follow it."""
        time.sleep(_HOLD_SECONDS)
        if early := [i for i, done in self.done.items() if i >= first and done.value != 1]:
            raise SceneError(f"Packet {min(early)} ran before the gate at {first} was opened.")

    def expect_each_once(self) -> None:
        """Wait for the last packet, and check that each one ran exactly once."""
        self.wait(max(self.done))
        for index, done in sorted(self.done.items()):
            if (runs := 1 - done.value) != 1:
                raise SceneError(f"Packet {index} ran {runs} times, not once.")

    def _packet(self, after: hsa.Signal | None) -> tuple[bytes, hsa.Signal]:
        # A signal of its own makes each packet's bytes unique. The open ones fill its body.
        done = self.runtime.create_signal(1)
        waits = [after or self._open, *[self._open] * 4]
        return bytes(hsa.barrier_and(*waits, completion=done)), done


def wraparound(stage: Stage) -> None:
    """Go round the ring five times."""
    for _ in range(5 * stage.queue.size + 1):
        stage.send()


def producers(stage: Stage) -> None:
    """Threads share the queue. Half claim slots by compare-and-swap, and half by addition."""

    def produce(number: int) -> None:
        for _ in range(2 * stage.queue.size):
            if number % 2:
                stage.send()
            else:
                index = stage.queue.reserve()
                stage.publish(index)
                stage.queue.ring_doorbell(index)

    with ThreadPoolExecutor(_PRODUCERS) as threads:
        list(threads.map(produce, range(_PRODUCERS)))


def ordering(stage: Stage) -> None:
    """Slots filled last to first, and then a chain, must run in order up to a closed gate."""
    count = stage.queue.size // 4
    first = stage.queue.reserve(count)
    held = first + count // 2
    for index in reversed(range(first, first + count)):
        stage.publish(index, stage.gate if index == held else None)
    last = first + count - 1
    stage.queue.ring_doorbell(last)
    for _ in range(count):
        # Each waits for the one before it, so one that overtakes stops the queue.
        last = stage.send(stage.done[last])
    stage.wait(held - 1)
    stage.expect_held(held)
    stage.gate.value = 0


def full_ring(stage: Stage) -> None:
    """A ring that fills behind a gate must drain with no further doorbell, and then go on."""
    first = last = stage.send(stage.gate)
    for _ in range(stage.queue.size - 1):
        last = stage.send()
    stage.expect_held(first)
    stage.gate.value = 0
    stage.wait(last)
    for _ in range(stage.queue.size):
        stage.send()


def no_doorbell(stage: Stage) -> None:
    """A GPU may take a packet that nobody rang for, so the proxy must pass it on too."""
    stage.publish(stage.queue.reserve())


SCENES: dict[str, Callable[[Stage], None]] = {
    "wraparound": wraparound,
    "producers": producers,
    "ordering": ordering,
    "full ring": full_ring,
    "no doorbell": no_doorbell,
}
