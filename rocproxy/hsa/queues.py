"""Queues: rings of AQL packets that a GPU consumes."""

import ctypes
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from ctypes import c_uint32, c_void_p

from rocproxy.hsa import abi
from rocproxy.hsa.abi import PACKET_BYTES, Packet, Priority, QueueType
from rocproxy.hsa.library import HsaError, HsaTimeoutError, output
from rocproxy.hsa.packets import barrier_and
from rocproxy.hsa.resource import Resource, Session
from rocproxy.hsa.signals import Signal, slices

ErrorHandler = Callable[[HsaError], object]

_WORD_BYTES = 4
_WORD_BITS = 32
_UNKNOWN_SEGMENT_SIZE = 2**32 - 1
_FULL_RING_SLEEP_SECONDS = 50e-6


class Queue(Resource):
    """A queue, from `Agent.create_queue`. Threads may share one of type MULTI."""

    uses_others = True

    def __init__(
        self,
        session: Session,
        agent: int,
        size: int,
        kind: QueueType,
        on_error: ErrorHandler | None,
    ) -> None:
        api = session.api
        self.error: HsaError | None = None
        """Why the GPU stopped this queue, if it has."""

        def report(status: int, _queue: int, _data: None) -> None:
            self.error = api.error("The GPU stopped the queue", status)
            if on_error:
                on_error(self.error)

        # Without a callback, the runtime ends the process at the first bad packet.
        self._callback = abi.QueueErrorCallback(report)
        segments = (_UNKNOWN_SEGMENT_SIZE, _UNKNOWN_SEGMENT_SIZE)
        arguments = (agent, size, kind, self._callback, None, *segments)
        address = output(c_void_p, api.hsa_queue_create, *arguments)
        super().__init__(session, address, api.hsa_queue_destroy)
        descriptor = abi.QueueDescriptor.from_address(address)
        self.size: int = descriptor.size
        """The number of slots, which may be more than was asked for."""
        self.ring: int = descriptor.base_address
        """The address of the first slot."""
        self.id: int = descriptor.id
        """The runtime's number for it, which is `hsa_id` in a trace."""
        self._doorbell: int = descriptor.doorbell_signal
        compute_units = abi.AmdAgentInfo.COMPUTE_UNIT_COUNT
        self._compute_units: int = output(c_uint32, api.hsa_agent_get_info, agent, compute_units)

    @property
    def read_index(self) -> int:
        """How many slots the GPU has given back. Their packets may still be running."""
        return int(self._api.hsa_queue_load_read_index_scacquire(self.handle))

    @property
    def write_index(self) -> int:
        """How many slots have been reserved."""
        return int(self._api.hsa_queue_load_write_index_scacquire(self.handle))

    def submit(self, packet: Packet | bytes, *, timeout: float | None = None) -> int:
        """Send one packet, waiting up to `timeout` seconds for room. Return its index."""
        raw = _packet_bytes(packet)
        # A slot is claimed only once it is free, so a timeout or Ctrl-C in the wait leaves no hole.
        for _ in slices(timeout):
            index = self.write_index
            while self._has_room(index):
                found = self._api.hsa_queue_cas_write_index_screlease(self.handle, index, index + 1)
                if found == index:
                    self._fill(index, raw)
                    self.ring_doorbell(index)
                    return index
                index = found
            time.sleep(_FULL_RING_SLEEP_SECONDS)
        raise self._still_full(timeout)

    def finish(self, *, timeout: float | None = None) -> None:
        """Send one barrier and wait for it. Raises the queue's error if it stops."""
        done = Signal(self._session, 1)
        self.submit(barrier_and(completion=done), timeout=timeout)
        for seconds in slices(timeout):
            with suppress(HsaTimeoutError):
                done.wait(timeout=seconds)
                done.close()  # only now: until then the GPU may still write to it
                return
            self._raise_if_stopped()
        raise HsaTimeoutError(
            f"The queue is at packet {self.read_index} of {self.write_index} after {timeout} s."
        )

    def reserve(self, count: int = 1) -> int:
        """Claim `count` slots and return the first index. Each must then be published."""
        if count < 1:
            raise ValueError(f"Cannot reserve {count} slots")
        return int(self._api.hsa_queue_add_write_index_screlease(self.handle, count))

    def publish(self, index: int, packet: Packet | bytes, *, timeout: float | None = None) -> None:
        """Wait until a reserved slot is free and fill it, without ringing the doorbell."""
        raw = _packet_bytes(packet)
        if not self.read_index <= index < self.write_index:
            raise ValueError(f"Slot {index} is not reserved")
        for _ in slices(timeout):
            if self._has_room(index):
                self._fill(index, raw)
                return
            time.sleep(_FULL_RING_SLEEP_SECONDS)
        raise self._still_full(timeout)

    def ring_doorbell(self, index: int) -> None:
        """Tell the GPU that packets up to `index` are published."""
        self._raise_if_stopped()
        self._api.hsa_signal_store_screlease(self._doorbell, index)

    def set_priority(self, priority: Priority) -> None:
        """Set the queue's priority in the GPU's scheduler."""
        self._api.hsa_amd_queue_set_priority(self.handle, priority)

    @property
    def compute_units(self) -> list[int]:
        """The compute units on which the queue's kernels may run (its CU mask). Assignable."""
        mask = self._empty_mask()
        self._api.hsa_amd_queue_cu_get_mask(self.handle, len(mask) * _WORD_BITS, mask)
        bits = int.from_bytes(bytes(mask), "little")
        return [unit for unit in range(self._compute_units) if bits >> unit & 1]

    @compute_units.setter
    def compute_units(self, units: Iterable[int]) -> None:
        chosen = set(units)
        if not chosen or not chosen <= set(range(self._compute_units)):
            raise ValueError(f"Choose one or more compute units of 0 to {self._compute_units - 1}")
        mask = self._empty_mask()
        for unit in chosen:
            mask[unit // _WORD_BITS] |= 1 << unit % _WORD_BITS
        self._api.hsa_amd_queue_cu_set_mask(self.handle, len(mask) * _WORD_BITS, mask)

    def _empty_mask(self) -> ctypes.Array[c_uint32]:
        return (c_uint32 * -(-self._compute_units // _WORD_BITS))()

    def _has_room(self, index: int) -> bool:
        self._raise_if_stopped()
        return index < self.read_index + self.size

    def _fill(self, index: int, raw: bytes) -> None:
        slot = self.ring + index % self.size * PACKET_BYTES
        ctypes.memmove(slot + _WORD_BYTES, raw[_WORD_BYTES:], PACKET_BYTES - _WORD_BYTES)
        # One aligned 32-bit store, which x86 orders after the body. It pairs with the packet
        # processor's read of the header, which may come before any doorbell.
        c_uint32.from_address(slot).value = int.from_bytes(raw[:_WORD_BYTES], "little")

    def _raise_if_stopped(self) -> None:
        if self.closed:
            raise HsaError("This Queue has been closed.")
        if self.error:
            raise self.error

    def _still_full(self, timeout: float | None) -> HsaTimeoutError:
        return HsaTimeoutError(
            f"The queue's {self.size} slots are still full after {timeout} s: "
            f"the GPU is at packet {self.read_index}."
        )


def _packet_bytes(packet: Packet | bytes) -> bytes:
    raw = memoryview(packet).tobytes()
    if len(raw) != PACKET_BYTES:
        raise ValueError(f"A packet has {PACKET_BYTES} bytes, not {len(raw)}")
    return raw
