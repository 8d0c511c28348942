"""The structures of hooks/include/rocproxy/spool.h and shmem_plan.h, which document them.

tests/capture/test_layout.py holds every name, offset and value here against that header.
"""

from enum import IntEnum

import numpy as np

MAGIC = 0x4C4F4F5053505852
VERSION = 2
CHUNK_BYTES = 256 * 1024
MAX_QUEUES = 1024
TABLE_PIECES = 5
FIRST_TABLE_CHUNKS = 64
TABLE_GROWTH = 16
BUFFERS = 3
MAX_SNAPSHOT_SIGNALS = 900
UNREAD_VALUE = (1 << 63) - 1
SENDER_BIT = 1 << 31
SHMEM_PROXY_BIT = 16
FIRST_SHMEM_FUNCTION = 32
MAX_SHMEM_PATCHES = 4096

Ending = IntEnum("Ending", "UNKNOWN EXITED LEFT EXECED", start=0)
ChunkState = IntEnum("ChunkState", "FREE OPEN CLOSED", start=0)
ChunkKind = IntEnum(
    "ChunkKind",
    "EVENTS PACKETS COPIES TIMES CHANGES RANGES SNAPSHOTS SHMEM_ELEMENTS SHMEM_STEPS SHMEM_SNAPSHOT"
    " SHMEM_CALLS SHMEM_RETURNS",
    start=0,
)
RangeKind = IntEnum("RangeKind", "PUSH START MARK END TEXT", start=0)
Unrecorded = IntEnum("Unrecorded", "PAUSED BEFORE_DELAY AFTER_DURATION", start=0xFFFFFFFD)
QueueMode = IntEnum("QueueMode", "PROXIED UNPROXIED PROXIED_WITHOUT_DEPTH", start=0)
SignalSource = IntEnum("SignalSource", "HOST PACKET COPY", start=0)
ShmemStep = IntEnum("ShmemStep", "SUBMITTED COMPLETED", start=0)
ShmemState = IntEnum("ShmemState", "NO_RINGS TAPPED UNRECOGNISED", start=0)
ShmemLayout = IntEnum("ShmemLayout", "UNKNOWN V2 V2_OPEN_MPI V2_MPICH V3", start=0)
ShmemVerdict = IntEnum("ShmemVerdict", "UNCHECKED CONFIRMED CONTRADICTED", start=0)
ShmemMpiCall = IntEnum(
    "ShmemMpiCall",
    "PUT GET FETCH_AND_OP COMPARE_AND_SWAP POLL FLUSH BARRIER BROADCAST REDUCE",
    start=0,
)
ShmemPatchRole = IntEnum("ShmemPatchRole", "CALL NOTIFY_THREAD NOTIFY_STATUS", start=0)
FactKey = IntEnum(
    "FactKey",
    "COMMAND VARIABLE RUNTIME_FILE RUNTIME_API BLIND_SPOT PLUGIN PLUGIN_ERROR SHMEM_FUNCTION"
    " SHMEM_NOTE TOOL_NOTE",
)
EventKind = IntEnum(
    "EventKind",
    "ANCHOR FACT AGENT QUEUE_CREATED QUEUE_PRIORITY QUEUE_ERROR QUEUE_DESTROYED CODE_OBJECT KERNEL"
    " HOST_OBJECT RETURN_ADDRESS STACK SENDER SHMEM",
)


def structure(**fields: str) -> np.dtype[np.void]:
    """Return the dtype of a C structure that has no padding."""
    return np.dtype(list(fields.items()))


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
    unused="4u8",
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
    unused="u4",
)
PACKET_RECORD = structure(
    packet="64u1",
    ticks="u8",
    tid="u4",
    context="u4",
    index="u4",
    doorbell="u4",
    depth="u4",
    code_epoch="u4",
)
COPY_RECORD = structure(
    index="u8",
    ticks="u8",
    tid="u4",
    context="u4",
    bytes="u8",
    source="u8",
    destination="u8",
    source_gpu="i4",
    destination_gpu="i4",
    completion_signal="u8",
    dependency_count="u8",
    dependencies="5u8",
)
TIME_RECORD = structure(queue="u4", unused="u4", index="u8", start_ns="i8", end_ns="i8")
CHANGE_RECORD = structure(
    packet="64u1", ticks="u8", index="u8", queue="u4", offset="i4", plugins="u4", code_epoch="u4"
)
RANGE_RECORD = structure(
    kind="u1", unrecorded="u1", depth="u2", tid="u4", id="u8", parent="u8", ticks="u8"
)
RANGE_TEXT_RECORD = structure(kind="u1", text="31u1")
SHMEM_ELEMENT_RECORD = structure(
    element="192u1", ticks="u8", index="u8", seq="u8", queue="u4", context="u4"
)
SHMEM_STEP_RECORD = structure(index="u8", ticks="u8", step="u4", handler="u4")
SHMEM_CALL_RECORD = structure(
    index="u8", ticks="u8", tid="u4", context="u4", function="u4", pe="i4", arguments="10u8"
)
SHMEM_RETURN_RECORD = structure(index="u8", ticks="u8")
SHMEM_PLAN_REQUEST = structure(base="u8", stubs="u8", thunk="u8", path="S4096")
SHMEM_PLAN = structure(patches="u4", text_bytes="u4")
SHMEM_PATCH = structure(
    address="u8",
    resume="u8",
    role="u4",
    original_bytes="u4",
    original="S19",
    jump="S5",
    stub="S64",
    symbol="S256",
)

# The chunks that hold records of one size. A record may rely on events and on the kinds above it.
RECORDS: dict[int, np.dtype[np.void]] = {
    ChunkKind.RANGES: RANGE_RECORD,
    ChunkKind.PACKETS: PACKET_RECORD,
    ChunkKind.COPIES: COPY_RECORD,
    ChunkKind.TIMES: TIME_RECORD,
    ChunkKind.CHANGES: CHANGE_RECORD,
    ChunkKind.SHMEM_ELEMENTS: SHMEM_ELEMENT_RECORD,
    ChunkKind.SHMEM_STEPS: SHMEM_STEP_RECORD,
    ChunkKind.SHMEM_CALLS: SHMEM_CALL_RECORD,
    ChunkKind.SHMEM_RETURNS: SHMEM_RETURN_RECORD,
}

SNAPSHOT = structure(
    sequence="u8",
    ticks="u8",
    queues="u4",
    signals="u4",
    faulted="u4",
    fault_gpu="i4",
    fault_address="u8",
    callback_since="u8",
    callback_tid="u4",
    unused="u4",
)
QUEUE_SNAPSHOT = structure(
    queue="u4", unused="u4", reserved="u8", submitted="u8", consumed="u8", moved="u8", grew="u8"
)
SIGNAL_SNAPSHOT = structure(
    handle="u8", value="i8", spent="u8", advanced="u8", waiter="u4", source="u4"
)
SHMEM_SNAPSHOT = structure(
    picked_up="u8",
    lost_elements="u8",
    unrecorded="3u8",
    unused="3u8",
    submitted="u8",
    lost_steps="u8",
    heartbeat="u8",
    agreed="u8",
    disagreed="u8",
    spare="3u8",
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
