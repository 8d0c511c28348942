"""The constants, structures and functions of the HSA runtime that the bindings use.

Fields are named as in the runtime's headers, against which the tests check all of this.
"""

from ctypes import (
    CFUNCTYPE,
    Structure,
    c_char_p,
    c_int,
    c_int64,
    c_size_t,
    c_uint8,
    c_uint16,
    c_uint32,
    c_uint64,
    c_void_p,
)
from enum import IntEnum, IntFlag
from typing import Any

PACKET_BYTES = 64

# Agents, signals and the like are structures of one uint64_t, which are passed as that integer.
Handle = c_uint64


class PacketType(IntEnum):
    """The low byte of a packet's header."""

    VENDOR_SPECIFIC = 0
    INVALID = 1
    KERNEL_DISPATCH = 2
    BARRIER_AND = 3
    AGENT_DISPATCH = 4
    BARRIER_OR = 5


class VendorFormat(IntEnum):
    """Byte 2 of a vendor packet."""

    PM4 = 1
    BARRIER_VALUE = 2
    EXTENDED_DISPATCH = 3


class HeaderBit(IntEnum):
    """Where each field of a packet's header starts."""

    BARRIER = 8
    SCACQUIRE_FENCE_SCOPE = 9
    SCRELEASE_FENCE_SCOPE = 11


class Scope(IntEnum):
    """How far a packet's memory fence reaches."""

    NONE = 0
    AGENT = 1
    SYSTEM = 2


class Condition(IntEnum):
    """How a signal's value is compared."""

    EQ = 0
    NE = 1
    LT = 2
    GTE = 3


class Device(IntEnum):
    """The kind of an agent."""

    CPU = 0
    GPU = 1


class QueueType(IntEnum):
    """Who may write to a queue."""

    MULTI = 0
    SINGLE = 1
    COOPERATIVE = 2


class Priority(IntEnum):
    """A queue's priority in the GPU's scheduler."""

    LOW = 0
    NORMAL = 1
    HIGH = 2


class PoolFlag(IntFlag):
    """What a memory pool is good for."""

    KERNARG_INIT = 1
    FINE_GRAINED = 2
    COARSE_GRAINED = 4


class SystemInfo(IntEnum):
    TIMESTAMP_FREQUENCY = 3


class AgentInfo(IntEnum):
    NAME = 0
    PROFILE = 4
    QUEUE_MAX_SIZE = 14
    NODE = 16
    DEVICE = 17


class AmdAgentInfo(IntEnum):
    COMPUTE_UNIT_COUNT = 0xA002
    PRODUCT_NAME = 0xA009


class PoolInfo(IntEnum):
    SEGMENT = 0
    GLOBAL_FLAGS = 1
    SIZE = 2
    RUNTIME_ALLOC_ALLOWED = 5


class SymbolInfo(IntEnum):
    TYPE = 0
    NAME_LENGTH = 1
    NAME = 2
    KERNEL_KERNARG_SEGMENT_SIZE = 11
    KERNEL_GROUP_SEGMENT_SIZE = 13
    KERNEL_PRIVATE_SEGMENT_SIZE = 14
    KERNEL_OBJECT = 22


class Constant(IntEnum):
    """Single members of enumerations of which the bindings need no other."""

    AMD_SEGMENT_GLOBAL = 0
    DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT = 0
    SYMBOL_KIND_KERNEL = 1
    WAIT_STATE_BLOCKED = 0


class QueueDescriptor(Structure):
    """The public part of a queue."""

    _fields_ = (
        ("type", c_uint32),
        ("features", c_uint32),
        ("base_address", c_uint64),
        ("doorbell_signal", Handle),
        ("size", c_uint32),
        ("reserved1", c_uint32),
        ("id", c_uint64),
    )


class Packet(Structure):
    """The 64 bytes of an AQL packet; `bytes(packet)` gives them. Every field can be assigned."""

    def __setattr__(self, name: str, value: Any) -> None:
        # ctypes would take a misspelt field, and cut a number to size, in silence.
        before = getattr(self, name)
        super().__setattr__(name, value)
        if isinstance(value, int) and getattr(self, name) != value:
            super().__setattr__(name, before)
            raise ValueError(f"{value} does not fit in the packet's field {name}")


_WORKGROUP = (
    *((f"workgroup_size_{axis}", c_uint16) for axis in "xyz"),
    ("reserved0", c_uint16),
)
_KERNEL = (
    ("private_segment_size", c_uint32),
    ("group_segment_size", c_uint32),
    ("kernel_object", c_uint64),
    ("kernarg_address", c_uint64),
)


class DispatchPacket(Packet):
    """Launches a kernel."""

    _fields_ = (
        ("header", c_uint16),
        ("setup", c_uint16),
        *_WORKGROUP,
        *((f"grid_size_{axis}", c_uint32) for axis in "xyz"),
        *_KERNEL,
        ("reserved2", c_uint64),
        ("completion_signal", Handle),
    )


class BarrierPacket(Packet):
    """Waits for all, or for any, of five signals."""

    _fields_ = (
        ("header", c_uint16),
        ("reserved0", c_uint16),
        ("reserved1", c_uint32),
        ("dep_signal", Handle * 5),
        ("reserved2", c_uint64),
        ("completion_signal", Handle),
    )


class AgentDispatchPacket(Packet):
    """Asks an agent to call one of its built-in functions."""

    _fields_ = (
        ("header", c_uint16),
        ("type", c_uint16),
        ("reserved0", c_uint32),
        ("return_address", c_uint64),
        ("arg", c_uint64 * 4),
        ("reserved2", c_uint64),
        ("completion_signal", Handle),
    )


class BarrierValuePacket(Packet):
    """Waits until a signal's masked value meets a condition."""

    _fields_ = (
        ("header", c_uint16),
        ("format", c_uint8),
        ("reserved", c_uint8),
        ("reserved0", c_uint32),
        ("signal", Handle),
        ("value", c_int64),
        ("mask", c_int64),
        ("cond", c_uint32),
        ("reserved1", c_uint32),
        ("reserved2", c_uint64),
        ("reserved3", c_uint64),
        ("completion_signal", Handle),
    )


class Pm4Packet(Packet):
    """Jumps to a buffer of PM4 commands."""

    _fields_ = (
        ("header", c_uint16),
        ("format", c_uint16),
        ("jump", c_uint32 * 4),
        ("remaining_words", c_uint32),
        ("reserved", c_uint32 * 8),
        ("completion_signal", Handle),
    )


class ExtendedDispatchPacket(Packet):
    """Launches a kernel in clusters of workgroups, after one signal."""

    _fields_ = (
        ("header", c_uint16),
        ("format", c_uint8),
        ("setup", c_uint8),
        *_WORKGROUP,
        ("cluster_count_x", c_uint32),
        ("cluster_count_y", c_uint16),
        ("cluster_count_z", c_uint16),
        *((f"cluster_size_{axis}", c_uint8) for axis in "xyz"),
        ("reserved1", c_uint8),
        *_KERNEL,
        ("dep_signal", Handle),
        ("completion_signal", Handle),
    )


Visitor = CFUNCTYPE(c_int, Handle, c_void_p)
SymbolVisitor = CFUNCTYPE(c_int, Handle, Handle, Handle, c_void_p)
QueueErrorCallback = CFUNCTYPE(None, c_int, c_void_p, c_void_p)

_GET_INFO = (Handle, c_int, c_void_p)

STATUS_FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "hsa_init": (),
    "hsa_shut_down": (),
    "hsa_system_get_info": (c_int, c_void_p),
    "hsa_iterate_agents": (Visitor, c_void_p),
    "hsa_agent_get_info": _GET_INFO,
    "hsa_amd_agent_iterate_memory_pools": (Handle, Visitor, c_void_p),
    "hsa_amd_memory_pool_get_info": _GET_INFO,
    "hsa_amd_memory_pool_allocate": (Handle, c_size_t, c_uint32, c_void_p),
    "hsa_amd_memory_pool_free": (c_void_p,),
    "hsa_amd_agents_allow_access": (c_uint32, c_void_p, c_void_p, c_void_p),
    "hsa_memory_copy": (c_void_p, c_void_p, c_size_t),
    "hsa_amd_memory_async_copy": (
        *(c_void_p, Handle, c_void_p, Handle, c_size_t),
        *(c_uint32, c_void_p, Handle),
    ),
    "hsa_signal_create": (c_int64, c_uint32, c_void_p, c_void_p),
    "hsa_signal_destroy": (Handle,),
    "hsa_queue_create": (
        *(Handle, c_uint32, c_uint32, QueueErrorCallback, c_void_p),
        *(c_uint32, c_uint32, c_void_p),
    ),
    "hsa_queue_destroy": (c_void_p,),
    "hsa_amd_queue_set_priority": (c_void_p, c_int),
    "hsa_amd_queue_cu_set_mask": (c_void_p, c_uint32, c_void_p),
    "hsa_amd_queue_cu_get_mask": (c_void_p, c_uint32, c_void_p),
    "hsa_code_object_reader_create_from_memory": (c_void_p, c_size_t, c_void_p),
    "hsa_code_object_reader_destroy": (Handle,),
    "hsa_executable_create_alt": (c_int, c_int, c_char_p, c_void_p),
    "hsa_executable_load_agent_code_object": (Handle, Handle, Handle, c_char_p, c_void_p),
    "hsa_executable_freeze": (Handle, c_char_p),
    "hsa_executable_iterate_agent_symbols": (Handle, Handle, SymbolVisitor, c_void_p),
    "hsa_executable_symbol_get_info": _GET_INFO,
    "hsa_executable_destroy": (Handle,),
}
"""The arguments of each function whose result is a status that must be success."""

VALUE_FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "hsa_status_string": (c_int, c_int, c_void_p),
    "hsa_signal_load_scacquire": (c_int64, Handle),
    "hsa_signal_store_screlease": (None, Handle, c_int64),
    "hsa_signal_add_screlease": (None, Handle, c_int64),
    "hsa_signal_wait_scacquire": (c_int64, Handle, c_int, c_int64, c_uint64, c_int),
    "hsa_queue_load_read_index_scacquire": (c_uint64, c_void_p),
    "hsa_queue_load_write_index_scacquire": (c_uint64, c_void_p),
    "hsa_queue_add_write_index_screlease": (c_uint64, c_void_p, c_uint64),
    "hsa_queue_cas_write_index_screlease": (c_uint64, c_void_p, c_uint64, c_uint64),
}
"""The result, then the arguments, of every other function."""
