"""The enumerations of spool/shmem.h and the structures of shmem_plan.h, which document them."""

from enum import IntEnum

from rocproxy.capture.spool.layout import structure

SHMEM_PROXY_BIT = 16
FIRST_SHMEM_FUNCTION = 32
MAX_SHMEM_PATCHES = 4096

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
