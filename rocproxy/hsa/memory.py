"""Memory pools, and the buffers allocated from them."""

import ctypes
from collections.abc import Iterable
from ctypes import c_bool, c_int, c_size_t, c_uint32, c_void_p
from functools import partial

from rocproxy.hsa import abi
from rocproxy.hsa.abi import PoolFlag, PoolInfo
from rocproxy.hsa.library import collect, handle_array, output
from rocproxy.hsa.resource import HasHandle, Resource, Session
from rocproxy.hsa.signals import Signal


class MemoryPool:
    """Global memory that belongs to one agent."""

    def __init__(self, session: Session, handle: int, owner: int, agents: list[int]) -> None:
        self._session, self._owner, self._agents = session, owner, agents
        self.handle = handle
        info = partial(session.api.hsa_amd_memory_pool_get_info, handle)
        self.size: int = output(c_size_t, info, PoolInfo.SIZE)
        self.flags = PoolFlag(output(c_uint32, info, PoolInfo.GLOBAL_FLAGS))

    def allocate(self, size: int) -> "Buffer":
        """Allocate `size` bytes. Host memory is opened to every GPU."""
        if not 0 < size < 2**63:
            raise ValueError(f"Cannot allocate {size} bytes")
        api = self._session.api
        address = output(c_void_p, api.hsa_amd_memory_pool_allocate, self.handle, size, 0)
        buffer = Buffer(self._session, address, size, self._owner)
        if agents := self._agents:
            api.hsa_amd_agents_allow_access(len(agents), handle_array(agents), None, address)
        return buffer


def find_pools(session: Session, owner: int, shared_with: list[int]) -> list[MemoryPool]:
    """Return the pools of an agent from which a program can allocate."""
    api = session.api

    def usable(handle: int) -> bool:
        info = partial(api.hsa_amd_memory_pool_get_info, handle)
        is_global = output(c_int, info, PoolInfo.SEGMENT) == abi.Constant.AMD_SEGMENT_GLOBAL
        return bool(is_global and output(c_bool, info, PoolInfo.RUNTIME_ALLOC_ALLOWED))

    handles = collect(abi.Visitor, api.hsa_amd_agent_iterate_memory_pools, owner)
    return [MemoryPool(session, handle, owner, shared_with) for handle in filter(usable, handles)]


class Buffer(Resource):
    """Host or device memory, from `MemoryPool.allocate`."""

    def __init__(self, session: Session, address: int, size: int, owner: int) -> None:
        super().__init__(session, address, session.api.hsa_amd_memory_pool_free)
        self.size = size
        self._owner = owner

    @property
    def address(self) -> int:
        """Where it starts, for the host and for kernels."""
        return self.handle

    def write(self, data: bytes, offset: int = 0) -> None:
        """Copy bytes into the buffer, and wait until they are there."""
        self._api.hsa_memory_copy(self._span(offset, len(data)), data, len(data))

    def read(self, size: int | None = None, offset: int = 0) -> bytes:
        """Return `size` bytes of the buffer; by default all from `offset` on."""
        size = self.size - offset if size is None else size
        source = self._span(offset, size)
        data = ctypes.create_string_buffer(size)
        self._api.hsa_memory_copy(data, source, size)
        return data.raw

    def copy_from(
        self, source: "Buffer", completion: Signal, *, after: Iterable[Signal] = ()
    ) -> None:
        """Start to copy all of `source` here, once every signal of `after` is zero.

        `completion` is decremented when the copy ends.
        """
        waits = [signal.handle for signal in after]
        target = self._span(0, source.size)
        self._api.hsa_amd_memory_async_copy(
            *(target, self._owner, source.address, source._owner, source.size),
            *(len(waits), handle_array(waits), completion.handle),
        )

    def share_with(self, *agents: HasHandle) -> None:
        """Let these agents reach the buffer, as a copy between two GPUs needs."""
        handles = [self._owner, *(agent.handle for agent in agents)]
        self._api.hsa_amd_agents_allow_access(
            len(handles), handle_array(handles), None, self.address
        )

    def _span(self, offset: int, size: int) -> int:
        if offset < 0 or size < 0 or offset + size > self.size:
            raise ValueError(f"{size} bytes at offset {offset} exceed a buffer of {self.size}")
        return self.address + offset
