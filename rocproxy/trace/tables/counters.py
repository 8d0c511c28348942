"""One row for each dispatch whose instructions the simulator ran to their end."""

from rocproxy.trace.tables.packets import ORIGINS
from rocproxy.trace.tables.schema import CALL_SITE, HIP_CALL, INT32, INT64, TEXT, columns
from rocproxy.trace.tables.table import Loss, Table

CLASSES = (
    *("scalar", "vector", "matrix", "scalar_memory", "vector_memory", "lds", "branch", "control"),
)
"""The classes of instruction. Each has a column, and they add up to `instructions`."""
CLASS_COLUMNS = tuple(f"{name}_instructions" for name in CLASSES)
PEER_SUMS = ("peer_reads", "peer_writes", "peer_atomics", "peer_bytes_read", "peer_bytes_written")
"""The columns that add up a dispatch's rows in `peer_accesses`."""
FIGURES = (
    *("waves", "instructions", "bytes_read", "bytes_written", *CLASS_COLUMNS, "waits"),
    *(*PEER_SUMS, "peer_waits"),
)
"""The columns that measure a dispatch's work."""

COUNTERS = columns(
    ("queue", INT64),
    ("index", INT64),
    ("time", INT64),
    ("tid?", INT32),
    ("kernel?", TEXT),
    ("symbol?", TEXT),
    ("origin?", TEXT),
    *((name, INT64) for name in FIGURES),
    ("range?", TEXT),
    *CALL_SITE,
    *HIP_CALL,
)

TABLE = Table(
    name="counters",
    schema=COUNTERS,
    description="With --sim-compute, one row per dispatch that finished: the work that it did.",
    noun="row of counters",
    plural="rows of counters",
    order=("queue", "index"),
    categories={"origin": ORIGINS},
    rising=("queue", "index", "time", "call"),
    window=("time",),
    age="time",
    losses=(
        Loss(
            "lost_counters",
            "kernel",
            "The counters of {count} that ran are missing. The simulator could not write to the "
            "spool folder, or another profiler stood between it and rocproxy.",
        ),
    ),
    process_columns=(("unfinished_dispatches?", INT64),),
)
