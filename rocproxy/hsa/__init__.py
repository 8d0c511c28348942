"""Python bindings for the HSA runtime: enough to send any AQL packet to a GPU."""

from rocproxy.hsa.abi import Condition, Packet, PacketType, PoolFlag, Priority, QueueType, Scope
from rocproxy.hsa.executable import Executable, Kernel
from rocproxy.hsa.library import HsaError, HsaTimeoutError
from rocproxy.hsa.memory import Buffer, MemoryPool
from rocproxy.hsa.packets import (
    agent_dispatch,
    barrier_and,
    barrier_or,
    barrier_value,
    dispatch,
    extended_dispatch,
    pm4,
)
from rocproxy.hsa.queues import Queue
from rocproxy.hsa.runtime import Agent, Runtime
from rocproxy.hsa.signals import Signal

__all__ = [
    "Agent",
    "Buffer",
    "Condition",
    "Executable",
    "HsaError",
    "HsaTimeoutError",
    "Kernel",
    "MemoryPool",
    "Packet",
    "PacketType",
    "PoolFlag",
    "Priority",
    "Queue",
    "QueueType",
    "Runtime",
    "Scope",
    "Signal",
    "agent_dispatch",
    "barrier_and",
    "barrier_or",
    "barrier_value",
    "dispatch",
    "extended_dispatch",
    "pm4",
]
