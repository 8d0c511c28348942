"""One row for each dispatch and each peer whose memory it touched."""

from rocproxy.trace.tables.packets import ORIGINS
from rocproxy.trace.tables.schema import CALL_SITE, HIP_CALL, INT32, INT64, TEXT, columns
from rocproxy.trace.tables.table import Table

ACCESSES = ("reads", "writes", "atomics", "bytes_read", "bytes_written", "atomic_bytes")
"""The columns that measure what a dispatch did to one peer's memory."""

PEER_ACCESSES = columns(
    ("queue", INT64),
    ("index", INT64),
    ("time", INT64),
    ("tid?", INT32),
    ("kernel?", TEXT),
    ("symbol?", TEXT),
    ("origin?", TEXT),
    ("gpu", INT32),  # as the machine numbers them, whichever are visible to the process
    ("peer_pid", INT32),
    ("peer_gpu?", INT32),  # null for host memory
    *((name, INT64) for name in ACCESSES),
    ("range?", TEXT),
    *CALL_SITE,
    *HIP_CALL,
)

TABLE = Table(
    name="peer_accesses",
    schema=PEER_ACCESSES,
    description="With --sim-compute, one row per dispatch and peer whose memory it touched.",
    noun="row of accesses to a peer",
    plural="rows of accesses to peers",
    order=("queue", "index"),
    categories={"origin": ORIGINS},
    rising=("queue", "index", "time", "call"),
    window=("time",),
    age="time",
)
