"""One row for each rocSHMEM command or host call."""

import pyarrow as pa

from rocproxy.trace.tables.schema import ADDRESS, INT32, INT64, TEXT, TEXTS, columns
from rocproxy.trace.tables.table import Loss, Table

SHMEM_SOURCES = ("device", "host")

# Device commands and host calls. Each names only the columns that mean something for it.
SHMEM = columns(
    ("source", TEXT),  # SHMEM_SOURCES
    ("index?", INT64),  # among the process's pickups, from 0; or host calls, from -1 down
    ("queue?", INT64),  # device: the ring
    ("seq?", INT64),
    ("slot?", INT32),
    ("command", TEXT),  # one of those in shmem_commands.py
    ("pe?", INT32),
    ("peer?", INT32),
    ("bytes?", INT64),
    ("count?", INT64),
    ("op?", TEXT),
    ("datatype?", TEXT),
    ("window?", INT32),
    ("team?", ADDRESS),
    ("root?", INT32),
    ("pe_start?", INT32),
    ("log_stride?", INT32),
    ("pe_size?", INT32),
    *((f"{name}?", ADDRESS) for name in ("src", "dst", "psync", "work", "status")),
    ("value?", INT64),
    ("compare?", INT64),
    ("thread?", INT32),
    ("time", INT64),  # device: pickup
    ("start?", INT64),  # device: submit
    ("end?", INT64),  # device: completion
    ("api?", TEXT),
    ("tid?", INT32),
    ("range?", TEXT),
    ("layout?", TEXT),
    ("element?", pa.binary()),
)

TABLE = Table(
    name="shmem",
    schema=SHMEM,
    description="One row per rocSHMEM command or host call, by process and time.",
    noun="rocSHMEM operation",
    plural="rocSHMEM operations",
    order=("process", "time"),
    hidden=("element",),
    rising=("index", "queue", "seq", "src", "dst", "time", "start", "end", "element"),
    window=("time",),
    duration=("time", "end"),
    age="time",
    losses=(
        Loss("lost_shmem", "command", "rocSHMEM's proxy took {count} that the trace lacks. {why}"),
        Loss("lost_shmem_times", "time", "The trace lacks {count} of rocSHMEM's commands. {why}"),
        Loss(
            "undecoded_shmem",
            "command",
            "rocproxy cannot decode {count} of rocSHMEM: it does not know this build's layout or "
            "command numbers. Their bytes are in `Trace.shmem_elements()`.",
        ),
    ),
    notes={"shmem_notes": "rocSHMEM:"},
    process_columns=(
        ("unrecorded_shmem?", INT64),  # named here because, unlike the others, it can be null
        ("shmem_notes?", TEXTS),
        ("pe?", INT32),
        ("pes?", INT32),
        ("shmem_state?", TEXT),
        ("shmem_backend?", TEXT),
        ("shmem_layout?", TEXT),
        ("shmem_version?", TEXT),
        ("shmem_rings?", INT32),
        ("shmem_heap?", INT64),
        ("shmem_heap_bytes?", INT64),
    ),
    in_every_trace=True,
)
