"""The runtime and its agents, from which everything else is made."""

import os
from ctypes import c_char, c_int, c_uint32
from functools import cached_property, partial
from pathlib import Path
from typing import Self

from rocproxy.hsa import abi
from rocproxy.hsa.abi import AgentInfo, AmdAgentInfo, Device, PoolFlag, QueueType
from rocproxy.hsa.executable import Executable
from rocproxy.hsa.library import HsaError, Library, collect, output
from rocproxy.hsa.memory import Buffer, MemoryPool, find_pools
from rocproxy.hsa.queues import ErrorHandler, Queue
from rocproxy.hsa.resource import Session
from rocproxy.hsa.signals import Signal

_Name = c_char * 64


class Agent:
    """A CPU or a GPU."""

    def __init__(self, session: Session, handle: int, gpus: list[int]) -> None:
        self._session, self._gpus = session, gpus
        self.handle = handle
        info = partial(session.api.hsa_agent_get_info, handle)
        self.name: str = output(_Name, info, AgentInfo.NAME).decode(errors="replace")
        """A GPU's target, such as gfx90a."""
        self.product: str = output(_Name, info, AmdAgentInfo.PRODUCT_NAME).decode(errors="replace")
        self.node: int = output(c_uint32, info, AgentInfo.NODE)
        self.is_gpu = handle in gpus
        self.compute_units: int = output(c_uint32, info, AmdAgentInfo.COMPUTE_UNIT_COUNT)
        self.max_queue_size: int = output(c_uint32, info, AgentInfo.QUEUE_MAX_SIZE)

    def __repr__(self) -> str:
        return f"<Agent {self.name!r} on node {self.node}>"

    @cached_property
    def pools(self) -> list[MemoryPool]:
        """The agent's memory pools from which a program can allocate."""
        return find_pools(self._session, self.handle, [] if self.is_gpu else self._gpus)

    def pool(self, flags: PoolFlag = PoolFlag.COARSE_GRAINED) -> MemoryPool:
        """Return the first pool that has all of these flags."""
        for pool in self.pools:
            if flags in pool.flags:
                return pool
        raise HsaError(f"{self!r} has no {flags.name} memory pool.")

    def create_queue(
        self,
        size: int = 1024,
        kind: QueueType = QueueType.MULTI,
        *,
        on_error: ErrorHandler | None = None,
    ) -> Queue:
        """Create a queue of `size` slots, a power of two.

        If the GPU stops it, `on_error` is called on a thread of the runtime.
        """
        if not 0 < size <= self.max_queue_size:
            raise ValueError(f"{self!r} has queues of 1 to {self.max_queue_size} slots, not {size}")
        return Queue(self._session, self.handle, size, kind, on_error)

    def load(self, code: bytes | str | os.PathLike[str]) -> Executable:
        """Load a code object that was built for this GPU, from its bytes or its path."""
        content = code if isinstance(code, bytes) else Path(code).read_bytes()
        return Executable(self._session, self.handle, content)


class Runtime:
    """The HSA runtime. Closing it releases everything that was made from it.

    `library` is the path of libhsa-runtime64.so.1. By default the dynamic loader looks for it,
    and then it is sought in $ROCM_PATH/lib.
    """

    def __init__(self, library: str | os.PathLike[str] | None = None) -> None:
        self._session = Session(Library(library))
        api = self._session.api
        handles = collect(abi.Visitor, api.hsa_iterate_agents)
        kinds = {h: output(c_int, api.hsa_agent_get_info, h, AgentInfo.DEVICE) for h in handles}
        gpus = [handle for handle, kind in kinds.items() if kind == Device.GPU]
        self.agents = [Agent(self._session, handle, gpus) for handle in handles]
        self.cpus = [agent for agent in self.agents if kinds[agent.handle] == Device.CPU]
        self.gpus = [agent for agent in self.agents if agent.is_gpu]

    def create_signal(self, value: int = 1) -> Signal:
        """Create a signal. With the default value, one completion brings it to zero."""
        return Signal(self._session, value)

    def create_kernarg(self, arguments: bytes) -> Buffer:
        """Put a kernel's packed arguments in memory from which every GPU can read them."""
        buffer = self.cpus[0].pool(PoolFlag.KERNARG_INIT).allocate(len(arguments))
        buffer.write(arguments)
        return buffer

    def close(self) -> None:
        """Release what is still open and shut the runtime down. Queued work is abandoned."""
        self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()
