"""The structures of hooks/include/rocproxy/spool.h, which documents them.

The structure of a record is not here, but in the module of its decoder.
tests/capture/spool/test_layout.py checks every name, offset and value of both against the header.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

MAGIC = 0x4C4F4F5053505852
VERSION = 3
CHUNK_BYTES = 256 * 1024
MAX_QUEUES = 1024
TABLE_PIECES = 5
FIRST_TABLE_CHUNKS = 64
TABLE_GROWTH = 16
SENDER_BIT = 1 << 31

Ending = IntEnum("Ending", "UNKNOWN EXITED LEFT EXECED", start=0)
ChunkState = IntEnum("ChunkState", "FREE OPEN CLOSED", start=0)
Unrecorded = IntEnum("Unrecorded", "PAUSED BEFORE_DELAY AFTER_DURATION", start=0xFFFFFFFD)
QueueMode = IntEnum("QueueMode", "PROXIED UNPROXIED PROXIED_WITHOUT_DEPTH", start=0)
FactKey = IntEnum(
    "FactKey",
    "COMMAND VARIABLE RUNTIME_FILE RUNTIME_API BLIND_SPOT PLUGIN PLUGIN_ERROR SHMEM_FUNCTION"
    " SHMEM_NOTE TOOL_NOTE HIP_FUNCTIONS HIP_VERSION CODE_COPY SHMEM_BACKEND SHMEM_HEAP",
)
EventKind = IntEnum(
    "EventKind",
    "ANCHOR FACT AGENT QUEUE_CREATED QUEUE_PRIORITY QUEUE_ERROR QUEUE_DESTROYED CODE_OBJECT KERNEL"
    " HOST_OBJECT RETURN_ADDRESS STACK SENDER SHMEM PYTHON PYTHON_CODE",
)


def structure(**fields: str) -> np.dtype[np.void]:
    """Return the dtype of a C structure that has no padding."""
    return np.dtype(list(fields.items()))


@dataclass(frozen=True)
class ChunkKind:
    """An enumerator of the header's ChunkKind, and what such a chunk holds."""

    name: str  # COPIES for kCopies
    number: int
    record: np.dtype[np.void] | None = None  # if it holds records of one size
    in_place: bool = False  # the shim overwrites it, and never closes it


EVENTS = ChunkKind("EVENTS", 0)

HEADER = structure(
    magic="u8",
    version="u4",
    pid="u4",
    used_chunks="u4",
    ending="u4",
    exit_status="i4",
    loss_errno="u4",
    lost_packets="u8",
    lost_events="u8",
    queues_offset="u8",
    table_offsets=f"{TABLE_PIECES}u8",
    calls="u8",
    lost_calls="u8",
    unused="2u8",
)
QUEUE_STATE = structure(
    queue="u4",
    settled="u4",
    reserved="u8",
    submitted="u8",
    consumed="u8",
    lost="u8",
    injected="u8",
    unrecorded="3u8",
    unused="7u8",
)
CHUNK = structure(
    state="u4",
    kind="u4",
    committed="u4",
    queue="u4",
    sequence="u8",
    first_index="u8",
    first_doorbell="u8",
    offset="u8",
    bytes="u4",
    pooled="u4",
    next_closed="u4",
    pending="u4",
)

EVENT = structure(kind="u4", bytes="u4", text_bytes="u4", unused="u4", ticks="u8")

PAYLOADS: dict[int, np.dtype[np.void]] = {
    EventKind.ANCHOR: structure(boot_ns="i8", wall_ns="i8"),
    EventKind.FACT: structure(key="u4", unused="u4"),
    EventKind.AGENT: structure(handle="u8", node="u4", gpu="i4"),
    EventKind.QUEUE_CREATED: structure(
        queue="u4",
        mode="u4",
        agent="u8",
        ring="u8",
        hsa_id="u8",
        first_index="u8",
        size="u4",
        type="u4",
    ),
    EventKind.QUEUE_PRIORITY: structure(queue="u4", priority="u4"),
    EventKind.QUEUE_ERROR: structure(queue="u4", status="u4"),
    EventKind.QUEUE_DESTROYED: structure(
        queue="u4",
        unused="u4",
        reserved="u8",
        submitted="u8",
        consumed="u8",
        lost="u8",
        injected="u8",
        unrecorded="3u8",
    ),
    EventKind.CODE_OBJECT: structure(base="u8", bytes="u8", code_epoch="u4", unused="u4"),
    EventKind.KERNEL: structure(
        object="u8", agent="u8", code_epoch="u4", has_descriptor="u4", descriptor="V64"
    ),
    EventKind.HOST_OBJECT: structure(
        object="u4",
        build_id_bytes="u4",
        base="u8",
        start="u8",
        bytes="u8",
        modified_ns="i8",
        build_id="V64",
    ),
    EventKind.RETURN_ADDRESS: structure(
        address="u4", object="u4", offset="u8", callee_offset="u8", callee_object="u4", unused="u4"
    ),
    EventKind.STACK: structure(stack="u4", unused="u4"),
    EventKind.SENDER: structure(sender="u4", tid="u4", stack="u4", unused="u4"),
    EventKind.PYTHON: structure(object="u4", version="u4", is_readable="u4", unused="u4"),
    EventKind.PYTHON_CODE: structure(
        code="u4",
        first_line="i4",
        file_bytes="u4",
        name_bytes="u4",
        table_bytes="u4",
        file_width="u1",
        name_width="u1",
        minor="u2",
    ),
    EventKind.SHMEM: structure(
        state="u4",
        layout="u4",
        verdict="u4",
        slots="u4",
        queues="u4",
        pe="i4",
        pes="i4",
        unused="u4",
    ),
}
